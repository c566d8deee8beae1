name: ${PROJECT}
x-box: &box
  image: ${IMAGE}
  command: [sh, -c, 'trap exit TERM; sleep inf & wait']
  healthcheck: {test: 'true', interval: 20s}
services:
  base: {<<: *box, labels: {version: '${LABEL:-1}'}}
  top: {<<: *box, depends_on: {base: {condition: service_started, restart: true}}}
  extra: {<<: *box, profiles: [extra]}
  stubborn: {<<: *box, command: sleep inf, stop_grace_period: 10m, profiles: [stubborn]}
