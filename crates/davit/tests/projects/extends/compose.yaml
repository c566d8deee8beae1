services:
  web:
    extends: {file: lib/common.yaml, service: middle}
    environment: {OWN: "1"}
    ports: ["81:81"]
    labels: !reset {}
  copy:
    extends: web
    image: other
    volumes: ["./mine:/conf"]
    ports: !override ["90:90"]
  db: {image: db}
