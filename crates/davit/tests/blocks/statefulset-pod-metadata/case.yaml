render: statefulset
use: db
blocks:
  db:
    name: db
    serviceName: db-headless
    selector: {app: db}
    pod_labels: {tier: data}
    pod_annotations: {example.com/backup: nightly}
    containers:
      - {name: db, image: "postgres:17"}
