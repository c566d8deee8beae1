services:
  a:
    image: i
    command: ""
    entrypoint: []
    environment: []
    labels: {}
    ports: []
    volumes: []
    networks: []
    depends_on: []
    dns: ""
    init: false
    privileged: false
    attach: true
    scale: 0
    deploy: {replicas: 0, restart_policy: {max_attempts: 0, delay: 0s}, update_config: {delay: 0s}, resources: {limits: {}}}
    healthcheck: {retries: 0, disable: false, test: []}
    stop_grace_period: 0s
    mem_limit: 0
    cpus: 0
    hostname: ""
    logging: {}
    ulimits: {core: 0, nofile: {soft: 0, hard: 0}, memlock: -1}
    pull_refresh_after: 1d
  b: {image: i, command: ~, deploy: ~, develop: ~, healthcheck: {disable: true}, secrets: [{source: s, mode: 0}], extra_hosts: []}
  c: {image: i, deploy: {}, build: {}, network_mode: none, ports: [{target: 80, published: 0}, "0:81"], environment: [A=, "B= x ", "C==", "D"]}
  d: {image: i, networks: {default: {}}, develop: {watch: []}, command: " "}
secrets:
  s: {file: x, external: false}
