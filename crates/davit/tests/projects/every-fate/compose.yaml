# Makes every kind of object and every field, under names that Kubernetes would refuse as they are.
services:
  1st_Service.with-a-name-that-goes-on-and-on:
    image: a
    environment: {"odd name!": x, 1A: y}
    ports: ["53:53/udp", "53:53/tcp", "9000-9200:9000-9200", {target: 80, name: web, app_protocol: http}]
    volumes: ["Own_Data:/data", "shared:/shared", "old:/old", "/anonymous", "./compose.yaml:/.odd name", "./new:/new"]
    tmpfs: [/run]
    shm_size: 1g
    user: "1000:1000"
    secrets: [{source: .key, mode: 0400}, {source: .key, target: again}]
    configs: [Conf]
    labels: {davit.fillFromImage: "true", "davit.bind./.odd name": copy, davit.liveness: /up, davit.allow: claim-shared-by-refs, team: a b}
    depends_on: {job: {condition: service_completed_successfully}, plain: {condition: service_healthy}}
    deploy: {replicas: 3}
  plain:
    image: a
    container_name: Plain_1
    hostname: box
    expose: ["80", "81/udp"]
    healthcheck: {test: ok, start_period: 1m}
    cap_add: [CAP_SYS_ADMIN]
    cap_drop: [ALL]
    security_opt: [no-new-privileges, "apparmor=custom", "seccomp=unconfined", "label=disable"]
    sysctls: {net.core.somaxconn: 1024}
    group_add: [5]
    extra_hosts: ["A:10.0.0.1", "b=[::1]"]
    dns: [1.1.1.1, 8.8.8.8, 9.9.9.9]
    dns_search: [example.com]
    dns_opt: [use-vc]
    init: true
    tty: true
    stdin_open: true
    gpus: all
    platform: linux/amd64
    runtime: kata
    pre_start: [{command: one, user: "5", environment: [A=b]}]
    post_start: [{command: one}, {command: two, working_dir: /tmp}]
    pre_stop: [{command: three}]
    networks: [default, inner]
    ports: ["2222:22", "5353:53/udp", "5353:53", "8443:443"]
    labels:
      davit.expose.80: "*.example.com/api, *"
      davit.allow: host-shared-by-refs
      davit.exposePlain.2222.type: NodePort
      davit.exposePlain.5353: "true"
      davit.exposePlain.8443.type: ClusterIP
      davit.imagePullSecret: '{"auths": {}}'
      davit.serviceAccountName: own
    deploy:
      update_config: {order: start-first, parallelism: 0, delay: 20m}
      resources: {limits: {cpus: "0.5", memory: 100M}, reservations: {cpus: "0.0001", memory: "1000000"}}
      placement:
        constraints: [node.role == worker, node.labels.disk == ssd]
        preferences: [{spread: node.labels.zone}]
        max_replicas_per_node: 1
  job:
    image: a
    restart: on-failure:2
    volumes: ["work:/work"]
    networks: [inner]
  beside-job:
    image: a
    labels: {davit.partOf: job}
  nightly:
    image: a
    network_mode: none
    labels: {davit.schedule: "0 3 * * *", davit.timeZone: Europe/Zurich}
  agent:
    image: a
    network_mode: host
    pid: host
    ipc: host
    privileged: true
    ports: ["9100:9100"]
    sysctls: {net.core.somaxconn: 1024}
    volumes: ["/proc:/host/proc:ro"]
    labels: {davit.bind./host/proc: host}
    deploy: {mode: global, update_config: {parallelism: 2}}
networks:
  inner: {internal: true}
volumes:
  Own_Data:
  work:
  shared: {labels: {davit.shared: "true", davit.storageClass: ""}}
  old: {external: true}
secrets:
  .key: {file: compose.yaml}
configs:
  Conf: {content: "a: b\n"}
x-davit: {binds: carry}
