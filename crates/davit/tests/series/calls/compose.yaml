name: ${PROJECT}
x-box: &box
  image: ${IMAGE}
  command: [sh, -c, 'trap exit TERM; sleep inf & wait']
  # Docker runs a first check only after its interval.
  healthcheck: {test: 'true', interval: 2s}
services:
  my_db:
    <<: *box
    command: [sh, -c, 'echo one; echo two; echo three; trap exit TERM; sleep inf & wait']
    environment: {WHO: db, odd.name: kept}
    volumes: ['data:/d']
  web: {<<: *box, scale: 2, depends_on: {migrate: {condition: service_completed_successfully}}}
  migrate: {image: '${IMAGE}', command: echo migrated}
  tool: {image: '${IMAGE}', profiles: [tools], entrypoint: [echo, tool], command: usual}
volumes: {data: }
