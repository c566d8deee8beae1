render: deployment
use: app
blocks:
  app:
    name: app
    namespace: default
    selector: {app: app}
    revisionHistoryLimit: 3
    priorityClassName: important
    init_containers:
      - {name: proxy, image: "example.com/proxy:1", restartPolicy: Always}
    containers:
      - name: web
        image: "example.com/app:1"
        env:
          - {name: MODE, value: fast}
