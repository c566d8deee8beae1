lasting:
  "`stop_signal` is not sent": [second/signal/signals]
  "`pre_stop` also runs for a release": [second/hook/signals]
without auto:
  An anonymous volume is an emptyDir: [second/anonymous/find an earlier file in a volume]
