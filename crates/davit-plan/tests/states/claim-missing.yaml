services:
  app:
    volumes: ['data:/d']
    image: busybox:local
    command: [sh, -c, 'trap exit TERM; sleep inf & wait']
volumes: {data: {external: true}}
