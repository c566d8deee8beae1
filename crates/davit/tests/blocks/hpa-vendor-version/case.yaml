render: hpa
use: web
blocks:
  web:
    name: web
    version: v1.34.1-gke.100
    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
    maxReplicas: 3
    metrics:
      - type: Resource
        resource: {name: memory, target: {type: AverageValue, averageValue: 200Mi}}
