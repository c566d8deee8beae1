services:
  app:
    mem_limit: 32m
    command: [dd, if=/dev/zero, of=/dev/null, bs=200M]
    image: busybox:local
