name: ${PROJECT}
x-box: &box
  image: ${IMAGE}
  command: [sh, -c, 'trap exit TERM; sleep inf & wait']
  healthcheck: {test: 'true', interval: 20s}
services:
  sick: {<<: *box, healthcheck: {test: 'false', interval: 1s, retries: 1}}
  needy: {<<: *box, depends_on: {sick: {condition: service_healthy}}}
  slow: {<<: *box, healthcheck: {test: 'false', interval: 2s, retries: 1000}}
  thorough: {<<: *box, healthcheck: {test: sleep 15, interval: 1s, retries: 1}}
  failing: {image: '${IMAGE}', command: [sh, -c, 'exit 2'], restart: 'no'}
  patient: {<<: *box, depends_on: {failing: {condition: service_completed_successfully, required: false}}}
  dormant: {<<: *box, profiles: [dormant]}
  tool: {image: '${IMAGE}', command: echo ran, depends_on: {dormant: {condition: service_started, required: false}}}
  linked: {<<: *box, links: ['target:other']}
  target:
    <<: *box
    command: [sh, -c, 'echo target >/tmp/index.html; httpd -p 8081 -h /tmp; trap "exit 9" TERM; sleep inf & wait']
    expose: [8080-8082]
  ender: {image: '${IMAGE}', command: [sh, -c, 'exit 0'], restart: 'no', depends_on: [target]}
