services:
  app:
    build: {target: t, args: {A: 1}}
    command: c
    entrypoint: ~
    environment: {B: "2", C: "2", GONE: !reset null, NULLED: }
    labels: {b: "2"}
    ports: ["80:80", "8080:80", {target: 443, published: "443", name: tls}]
    expose: ["1", 3]
    volumes: ["./b:/a:ro", "./c:/c"]
    secrets: [{source: t, target: /run/secrets/s}, t]
    configs: [{source: c, target: /c, mode: 0400}]
    dns: [8.8.8.8, 1.1.1.1]
    tmpfs: [/run]
    cap_add: [A, B]
    devices: ["/dev/b:/dev/x"]
    depends_on: [db]
    networks: {n: {aliases: [a, b]}, default: }
    healthcheck: {test: b}
    logging: {driver: b, options: {y: "2"}}
    extra_hosts: {a: 2.2.2.2, b: 1.1.1.1}
    ulimits: {nofile: 5, nproc: {soft: 3, hard: 4}}
    env_file: [two.env, {path: missing.env, required: false}]
    hostname: ~
    post_start: [{command: b}]
    deploy: {resources: {limits: {cpus: 1}}, placement: {constraints: [c==d]}}
  db:
    ports: !override ["2:2"]
    command: !reset
    environment: !override {B: 2}
    logging: {options: {y: "2"}}
    healthcheck: !override {test: b}
    volumes: !reset []
  gone: !reset
networks:
  n: {ipam: {config: [{subnet: 10.0.0.0/24, gateway: 10.0.0.1}, {subnet: 10.1.0.0/24}]}, labels: [b=2]}
volumes:
  data:
x-list: [2]
x-map: {b: 2, l: [2]}
