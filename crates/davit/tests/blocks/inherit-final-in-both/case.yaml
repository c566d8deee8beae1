render: configmap
use: files.@own
blocks:
  files:
    name: files
    data.final: {from-parent: one}
  files.@own:
    data.final: {from-child: two}
