name: ${PROJECT}
x-box: &box
  image: ${IMAGE}
  command: [sh, -c, 'trap exit TERM; sleep inf & wait']
  healthcheck: {test: 'true', interval: 20s}
services:
  greeter: {image: '${IMAGE}', command: echo hello, profiles: [greeting]}
  script: {image: '${IMAGE}', command: [sh, -c, 'eval "echo hello"'], profiles: [script]}
  server:
    <<: *box
    command: [sh, -c, 'trap exit TERM; trap "touch /tmp/reloaded" HUP; touch /tmp/ready; while :; do sleep inf & wait; done']
  tests:
    image: ${IMAGE}
    command: [sh, -c, 'eval "echo testing; exit $$CODE"']
    environment: {CODE: '${CODE:-3}'}
    depends_on: [server]
    profiles: [tests]
  batch:
    <<: *box
    command: [sh, -c, 'until [ -e /tmp/end ]; do sleep 0.2; done; exit 4']
    profiles: [batch]
