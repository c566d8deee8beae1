services:
  app:
    image: busybox:local
    command: [sh, -c, 'trap exit TERM; sleep inf & wait']
x-before: kubectl create quota none --hard pods=0 -n $NAMESPACE
