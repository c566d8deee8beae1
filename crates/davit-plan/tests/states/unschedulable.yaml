services:
  app:
    mem_reservation: 4000g
    image: busybox:local
    command: [sh, -c, 'trap exit TERM; sleep inf & wait']
