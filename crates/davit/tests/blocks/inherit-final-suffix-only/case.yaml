render: configmap
use: files.@more
blocks:
  files:
    name: files
    data: {app.final.conf: one}
  files.@more:
    data: {job.finalizer: two, semifinal: three}
