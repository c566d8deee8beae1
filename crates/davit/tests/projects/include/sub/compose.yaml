name: ignored
services:
  db:
    image: db:${TAG}-${BOTH}-${COMPOSE_PROJECT_NAME}
    volumes: ["data:/data", "./init:/init"]
    environment: [TAG]
    secrets: [s]
    build: {args: [TAG]}
volumes: {data: }
secrets: {s: {file: s.txt}}
x-sub: 1
