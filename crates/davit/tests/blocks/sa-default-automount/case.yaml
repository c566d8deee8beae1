render: sa
use: robot
blocks:
  robot:
    name: robot
    imagePullSecrets: [registry]
