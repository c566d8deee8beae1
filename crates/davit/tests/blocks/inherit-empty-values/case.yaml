render: deployment
use: web.@parked
blocks:
  web:
    name: web
    selector: {app: web}
    replicas: 3
    automountServiceAccountToken: true
    containers_dict:
      web:
        image: "example.com/web:1"
        args: [--debug]
        env_literal: {BANNER: hello}
  web.@parked:
    replicas: 0
    automountServiceAccountToken: false
    containers_dict:
      web:
        args: []
        env_literal: {BANNER: ""}
