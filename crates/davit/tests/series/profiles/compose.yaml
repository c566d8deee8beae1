name: ${PROJECT}
x-box: &box
  image: ${IMAGE}
  command: [sh, -c, 'trap exit TERM; sleep inf & wait']
  healthcheck: {test: 'true', interval: 20s}
services:
  db: {<<: *box, env_file: [{path: db.env, required: false}], environment: {A: of-compose-file, B: }}
  tool: {<<: *box, profiles: [tools], depends_on: {absent: {condition: service_started, required: false}}}
  sibling: {<<: *box, profiles: [tools]}
  absent: {<<: *box, profiles: [absent]}
  setup: {image: '${IMAGE}', command: [sh, -c, 'exit 2'], profiles: [broken]}
  blocked: {<<: *box, depends_on: {setup: {condition: service_completed_successfully}}, profiles: [broken]}
