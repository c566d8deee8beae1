services:
  app:
    command: ['true']
    image: busybox:local
