# `davit convert prod` merges this over compose.yaml.
services:
  proxy:
    deploy: {replicas: 2}

volumes:
  data:
    labels:
      davit.size: 50Gi
