services:
  app:
    image: localhost:5001/private:1
    command: [sh, -c, 'trap exit TERM; sleep inf & wait']
