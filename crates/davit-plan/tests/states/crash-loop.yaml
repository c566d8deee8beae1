services:
  app:
    command: [sh, -c, 'exit 7']
    image: busybox:local
    restart: always
