x-davit: {auto: false}
services:
  app:
    image: busybox:local
    command: ['false']
    volumes: [/data]
    restart: always
