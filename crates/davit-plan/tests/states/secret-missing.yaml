services:
  app:
    secrets: [login]
    image: busybox:local
    command: [sh, -c, 'trap exit TERM; sleep inf & wait']
secrets: {login: {external: true}}
