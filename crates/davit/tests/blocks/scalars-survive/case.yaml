render: deployment
use: app
blocks:
  app:
    name: app
    selector: {app: app}
    annotations: {example.com/build: 20240131}
    containers:
      - name: "2048"
        image: "example.com/game:1"
        args: [--limit, 1000000]
        env_literal: {MAX_BYTES: 10485760, "ON": air}
