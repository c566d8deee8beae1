x-box: &box {image: 'busybox:local', command: [sleep, inf], mem_reservation: 8m, mem_limit: 64m}
x-before: kubectl -n $NAMESPACE create quota memory --hard limits.memory=300Mi
services:
  a: {<<: *box, volumes: ['sh:/sh', 'own:/own']}
  b: {<<: *box, volumes: ['sh:/sh'], depends_on: [a]}
  free: {<<: *box, environment: {URL: 'http://b:80'}}
volumes: {sh: {}, own: {}, more: {}}
