services:
  app:
    healthcheck: {test: [CMD, sh, -c, 'echo no database; exit 1'], interval: 30s, retries: 3}
    image: busybox:local
    command: [sh, -c, 'trap exit TERM; sleep inf & wait']
