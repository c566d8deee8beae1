name: ${PROJECT}
x-box: &box
  image: ${IMAGE}
  command: [sh, -c, 'trap exit TERM; sleep inf & wait']
  healthcheck: {test: 'true', interval: 20s}
services:
  db: {<<: *box, environment: {V: '${V:-1}'}, expose: [80], deploy: {update_config: {order: stop-first}}}
  migrate: {image: '${IMAGE}', command: cat /proc/sys/kernel/random/uuid, depends_on: [db]}
  web:
    <<: *box
    environment: {W: '${W:-1}'}
    depends_on: {migrate: {condition: service_completed_successfully}}
  client: {<<: *box, depends_on: {db: {condition: service_started, restart: true}}}
