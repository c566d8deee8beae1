lasting:
  "`user: UID:GID` keeps the user's other groups": [numbered-user/groups]
without auto:
  A new volume lacks the owner and mode of the image's folder: [own-user/mode, numbered-user/mode]
  A new volume lacks the image's files: [filled/content]
  The image's VOLUME is lost in a release: [second/own-volume/find an earlier file]
  A proxy that only its image reveals keeps an old address: [second/visitor/reach web through the proxy]
