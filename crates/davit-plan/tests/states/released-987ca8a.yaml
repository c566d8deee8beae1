x-before: MODE=trial $UP
x-box: &box
  image: busybox:local
  command: [sh, -c, 'trap exit TERM; sleep inf & wait']
services:
  db:
    <<: *box
    healthcheck: {test: 'true', interval: 20s}
    volumes: ['data:/d']
  migrate:
    image: busybox:local
    command: ['true']
    depends_on: {db: {condition: service_healthy}}
  web:
    <<: *box
    environment: {MODE: '${MODE:-live}'}
    depends_on: {migrate: {condition: service_completed_successfully}}
volumes: {data: {}}
