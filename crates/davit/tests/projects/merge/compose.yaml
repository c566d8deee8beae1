services:
  app:
    image: base
    build: ./app
    command: [a, b]
    entrypoint: e
    environment: {A: "1", B: "1", GONE: "1", NULLED: "1"}
    labels: [a=1, b=1]
    ports: ["80:80", "443:443"]
    expose: [1, "2"]
    volumes: ["./a:/a", "data:/data"]
    secrets: [s]
    configs: [c]
    dns: 1.1.1.1
    tmpfs: /tmp
    cap_add: [A]
    devices: ["/dev/a:/dev/x"]
    depends_on: {db: {condition: service_healthy, restart: true}}
    networks: {n: {aliases: [a]}}
    healthcheck: {test: [CMD, a], interval: 1s}
    logging: {driver: a, options: {x: "1"}}
    extra_hosts: ["a:1.1.1.1"]
    ulimits: {nofile: {soft: 1, hard: 2}, nproc: 1}
    env_file: one.env
    hostname: kept
    post_start: [{command: a}]
    deploy: {resources: {limits: {memory: 1g}}, placement: {constraints: [a==b]}}
  db:
    image: db
    ports: ["1:1"]
    command: x
    environment: [A=1]
    logging: {driver: a, options: {x: "1"}}
    healthcheck: {test: [CMD, a], interval: 1s}
    volumes: ["./x:/x"]
  gone: {image: x}
networks:
  n: {ipam: {config: [{subnet: 10.0.0.0/24}]}, labels: {a: "1"}}
volumes:
  data: {labels: [a=1]}
secrets: {s: {file: s}, t: {file: t}}
configs: {c: {content: a}}
x-list: [1]
x-map: {a: 1, l: [1]}
