x-davit: {auto: false}
services:
  app:
    image: busybox:local
    command: [sh, -c, 'trap exit TERM; sleep inf & wait']
    volumes: [/data]
