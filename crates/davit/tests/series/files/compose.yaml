name: ${PROJECT}
x-box: &box
  image: ${IMAGE}
  command: [sh, -c, 'trap exit TERM; sleep inf & wait']
  healthcheck: {test: 'true', interval: 20s}
include: [part/compose.yaml]
services:
  app:
    <<: *box
    environment: {MODE: '${MODE}'}
    volumes: ['./app.conf:/app.conf:ro', './dashboards:/dashboards:ro', './site:/site', '../outside.conf:/outside.conf:ro']
    labels: {davit.bind./outside.conf: config}
    secrets: [token]
  tool: {image: '${IMAGE}', profiles: [tools], volumes: ['./out:/out']}
