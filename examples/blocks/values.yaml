tag: "1.4"
resources:
  requests: {cpu: 100m, memory: 128Mi}
regions:
  eu: {replicas: 3}
  us: {}
