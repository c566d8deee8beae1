services:
  app:
    command: ['true']
    image: busybox:local
    restart: always
