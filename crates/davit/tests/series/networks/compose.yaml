name: ${PROJECT}
x-box: &box
  image: ${IMAGE}
  command: [sh, -c, 'trap exit TERM; sleep inf & wait']
  healthcheck: {test: 'true', interval: 20s}
x-serving: &serving
  <<: *box
  command: [sh, -c, 'echo $$WHO >/tmp/index.html; httpd -p 80 -h /tmp; trap exit TERM; sleep inf & wait']
services:
  vpn: {<<: *serving, container_name: '${PROJECT}-gate', environment: {WHO: vpn}}
  through: {<<: *box, network_mode: 'container:${PROJECT}-gate', profiles: [through]}
  debug: {<<: *box, network_mode: 'service:vpn', profiles: [debug]}
  listener:
    <<: *box
    # davit cannot read the name here.
    command:
      - sh
      - -c
      - |
        address=$$(ping -c 1 -W 1 "$$(echo renetsil | rev)" | sed -n '1s/.*(\(.*\)).*/\1/p')
        echo listener >/tmp/index.html
        httpd -p "$$address:80" -h /tmp || exit
        trap exit TERM; sleep inf & wait
    expose: [80]
  node:
    <<: *box
    command: [sh, -c, 'echo $$(hostname) >/d/index.html; httpd -p 80 -h /d; trap exit TERM; sleep inf & wait']
    volumes: ['data:/d']
  sick: {<<: *serving, environment: {WHO: sick}, healthcheck: {test: no-curl, interval: 1s, retries: 1}, profiles: [sick]}
  early:
    <<: *box
    command: [sh, -c, 'ping -c 1 -W 1 "$$(echo ylrae | rev)" 2>&1 | grep -c PING >/tmp/found; trap exit TERM; sleep inf & wait']
    healthcheck: {test: 'test -s /tmp/found', interval: 20s}
    profiles: [early]
  extra: {<<: *serving, profiles: [extra]}
volumes: {data: }
