services:
  app:
    image: localhost:5000/none:1
    command: [sh, -c, 'trap exit TERM; sleep inf & wait']
