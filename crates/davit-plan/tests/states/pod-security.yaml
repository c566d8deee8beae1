services:
  app:
    image: busybox:local
    command: [sh, -c, 'trap exit TERM; sleep inf & wait']
x-before: kubectl label namespace $NAMESPACE pod-security.kubernetes.io/enforce=restricted
