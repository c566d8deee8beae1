lasting:
  "`stop_signal` is not sent": [second/signal/signals]
  "`pre_stop` also runs for a release": [second/hook/signals]
known:
  An anonymous volume is an emptyDir: [second/anonymous/find an earlier file in a volume]
fault:
  Docker kills after 10 seconds by default, and the kubelet after 30: [second/default-grace/finish]
  A changed Job restarts the dependents of its dependents: [second/visitor/find the same proxy]
