name: ${PROJECT}
x-box: &box
  image: ${IMAGE}
  command: [sh, -c, 'trap exit TERM; sleep inf & wait']
  healthcheck: {test: 'true', interval: 20s}
services:
  app:
    <<: *box
    env_file: [{path: raw.env, format: raw}]
    environment: {COMMENTED: '${COMMENTED}'}
    volumes: ['data:/d', '/anonymous', './bound:/bound:ro']
    configs: [inline, of_variable]
    secrets: [token]
    pre_start: [{command: [sh, -c, 'echo first >>/d/steps']}, {command: [sh, -c, 'echo second >>/d/steps']}]
    post_start: [{command: [sh, -c, 'echo started >/tmp/hook']}]
    pre_stop: [{command: [sh, -c, 'echo stopped >/d/hook']}]
  tool: {image: '${IMAGE}', profiles: [tools]}
  unprepared: {<<: *box, pre_start: [{command: 'false'}], profiles: [unprepared]}
volumes: {data: {name: '${PROJECT}-own-name'}}
configs: {inline: {content: 'made of ${ORDER}'}, of_variable: {environment: COMMENTED}}
secrets: {token: {environment: TOKEN}}
