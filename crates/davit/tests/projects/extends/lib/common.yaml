services:
  root:
    build: .
    env_file: common.env
    volumes: ["./conf:/conf"]
    labels: {a: b}
    depends_on: [db]
  middle:
    extends: {service: root}
    hostname: ${WHO:-nobody}
    ports: ["80:80"]
