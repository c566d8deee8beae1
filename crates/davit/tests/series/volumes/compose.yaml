name: ${PROJECT}
x-box: &box
  image: ${IMAGE}
  command: [sh, -c, 'trap exit TERM; sleep inf & wait']
  healthcheck: {test: 'true', interval: 20s}
services:
  app: {<<: *box, environment: {V: '${V:-1}'}, volumes: ['/var/spool', 'own:/own']}
  db: {<<: *box, volumes: ['data:/d']}
  worker: {<<: *box, profiles: [workers]}
volumes: {own: , data: }
