services:
  web:
    image: nginx:1.27-alpine
    ports: ["8080:80"]
  cache:
    image: redis:7.4-alpine
    command: redis-server --appendonly yes
    volumes: ["data:/data"]

volumes:
  data:
    labels:
      davit.size: 2Gi
