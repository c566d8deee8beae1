name: ${PROJECT}
x-davit: {registry: '${REGISTRY}'}
services:
  app:
    build: app
    volumes: ['./app:/app']
    environment: {DEBUG: }
    healthcheck: {test: 'true', interval: 20s}
  proxy:
    build: proxy
    healthcheck: {test: 'true', interval: 20s}
    develop:
      watch: [{action: sync+restart, path: proxy/proxy.conf, target: /etc/proxy.conf}]
