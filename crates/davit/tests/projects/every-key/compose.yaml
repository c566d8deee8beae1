version: "3.9"
name: Every_Key
x-top: {a: 1, b: [true, null, "${NOPE:-x}", 1.5]}
services:
  base: {image: base}
  all:
    x-mine: {a: b}
    annotations: [a=b, c]
    attach: false
    blkio_config:
      weight: 300
      weight_device: [{path: /dev/sda, weight: 400}]
      device_read_bps: [{path: /dev/sdb, rate: 12mb}]
      device_read_iops: [{path: /dev/sdb, rate: 120}]
      device_write_bps: [{path: /dev/sdb, rate: 1024k}]
      device_write_iops: [{path: /dev/sdb, rate: 30}]
    build:
      context: ./app
      dockerfile: sub/Dockerfile.prod
      args: [A=1, FROM_ENV, MISSING]
      ssh: [default]
      labels: {a: 1}
      cache_from: [a]
      cache_to: [b]
      no_cache: true
      no_cache_filter: one
      additional_contexts: {img: "docker-image://x", dir: ../other}
      network: host
      provenance: "mode=max"
      sbom: true
      pull: "true"
      target: t
      shm_size: 2g
      extra_hosts: ["h:1.2.3.4"]
      isolation: default
      privileged: true
      secrets: [plain, {source: fromenv, target: x}]
      tags: [a, b]
      ulimits: {nproc: 5}
      platforms: [linux/amd64]
      entitlements: [network.host]
      x-b: 1
    cap_add: [NET_ADMIN]
    cap_drop: [ALL]
    cgroup: host
    cgroup_parent: p
    command: echo "a b" 'c d' e\ f $$HOME
    configs: [inline, {source: filed, target: /etc/f, uid: "1", gid: "2", mode: 0440}, {source: ext, mode: "0755"}, {source: fromenv, target: rel}]
    container_name: all-1
    cpu_count: 2
    cpu_percent: 50
    cpu_shares: 73
    cpu_quota: 50000
    cpu_period: "100000"
    cpu_rt_period: 1400
    cpu_rt_runtime: 400
    cpus: 0.1
    cpuset: 0-1
    credential_spec: {file: spec.json}
    depends_on: {base: {condition: service_healthy, restart: true, required: false}}
    deploy:
      mode: replicated
      endpoint_mode: vip
      replicas: 1
      labels: [a=b]
      rollback_config: {parallelism: 0, delay: 90s, order: stop-first}
      update_config: {parallelism: 2, delay: 1h, failure_action: pause, monitor: 1500ms, max_failure_ratio: 0.3, order: start-first}
      resources:
        limits: {cpus: "0.1", memory: 1.5G, pids: 10}
        reservations:
          cpus: 0.05
          memory: 20M
          generic_resources: [{discrete_resource_spec: {kind: gpu, value: 2}}]
          devices: [{capabilities: [gpu], driver: nvidia}, {capabilities: [tpu], count: all, options: {a: b}}, {capabilities: [gpu], device_ids: ["0"]}]
      restart_policy: {condition: on-failure, delay: 5s, max_attempts: 3, window: 2m}
      placement: {constraints: [node.role==manager], preferences: [{spread: node.labels.zone}], max_replicas_per_node: 1}
    develop:
      watch:
        - {path: ./src, action: sync, target: /src, ignore: node_modules, include: ["*.js"], initial_sync: true}
        - {path: x, action: sync+exec, target: /x, exec: {command: make all}}
    device_cgroup_rules: ["c 1:3 mr"]
    devices: [/dev/a, "/dev/b:/dev/c", "/dev/d:/dev/e:r", vendor.com/device=gpu, {source: /dev/x, target: /dev/y}]
    dns: 8.8.8.8
    dns_opt: [use-vc]
    dns_search: [a.example]
    domainname: example.com
    entrypoint: ["/bin/sh", "-c"]
    environment: {A: 0440, B: 1.10, C: yes, D: true, E: ~, FROM_ENV: ~, F: 1e3, G: 0x1F, H: 1_000, I: 2001-01-01, J: 1e21, K: .5, L: 0o17, M: 12:30, N: +1, O: 09, P: 123456789012345678901, Q: "<a&b>", R: True, S: 0b11, T: 2001-01-01T10:00:00Z, U: 0.00001, V: 1000000.0, W: -0, X: 18446744073709551615}
    expose: [80, "81", 82-84/udp]
    external_links: ["x:y"]
    extra_hosts: {b: "::1", a: [1.1.1.2, 1.1.1.1], c: "[::2]"}
    gpus: all
    group_add: [mail, 10]
    healthcheck: {test: curl x, interval: 90s, timeout: 1m, retries: 3, start_period: 0s, start_interval: 500us}
    hostname: h
    image: i
    init: true
    ipc: host
    isolation: default
    labels: {a: 1, b: ~, c: true}
    links: ["base:alias"]
    logging: {driver: json-file, options: {max-file: 3, a: ~}}
    mac_address: 02:42:ac:11:65:43
    mem_limit: 1.5g
    mem_reservation: 20m
    mem_swappiness: 10
    memswap_limit: -1
    models: {m: {endpoint_var: U}}
    networks:
      n: {aliases: [x], ipv4_address: 10.0.0.2, priority: 5, gw_priority: 1, driver_opts: {a: 1}, link_local_ips: [1.1.1.1], interface_name: eth5}
      outer:
    oom_kill_disable: true
    oom_score_adj: -5
    pid: host
    pids_limit: 10
    platform: linux/amd64
    ports: [3000, "3001-3002", "8000:80", "9090-9091:8080-8081", "127.0.0.1:8001:8001/udp", "[::1]:6001:6001", "127.0.0.1::5000", "8100-8110:81", "6060:6060/TCP", {target: 82, published: 8082, name: web, app_protocol: http, mode: host}, {target: "83"}]
    pre_start: [{command: echo hi}, {command: [a], image: z, per_replica: true}]
    post_start: [{command: echo hi, user: root, privileged: true, working_dir: /x, environment: [A=1, FROM_ENV]}]
    pre_stop: [{command: [a]}]
    privileged: true
    pull_policy: if_not_present
    read_only: "yes"
    restart: "no"
    runtime: runc
    scale: 1
    secrets: [plain, {source: fromenv, target: other, mode: 0o400}, {source: ext}]
    security_opt: ["no-new-privileges:true"]
    shm_size: 64M
    stdin_open: true
    stop_grace_period: 1m30s
    stop_signal: SIGINT
    storage_opt: {size: 1G}
    sysctls: [net.core.somaxconn=1024]
    tmpfs: /run:size=64m
    tty: true
    ulimits: {nproc: 65535, nofile: {soft: 1, hard: 2}}
    use_api_socket: true
    user: "1000:1000"
    userns_mode: host
    uts: host
    volumes:
      - /anon/
      - data:/data/
      - ./rel:/rel:ro,z
      - ~/home:/home:rshared,cached
      - /abs/../x/:/abs
      - data:/nocopy:nocopy
      - 'C:\win:/win'
      - {type: bind, source: ./long, target: /long}
      - {type: bind, source: long2, target: /long2/, bind: {create_host_path: false, recursive: enabled}, consistency: cached}
      - {type: bind, source: long3, target: /long3, bind: {create_host_path: true}}
      - {type: bind, source: long4, target: /long4, bind: {propagation: shared}}
      - {type: volume, source: ext, target: /ext, read_only: true, volume: {subpath: s, labels: [a=b]}}
      - {type: volume, source: old, target: /old}
      - {type: tmpfs, target: /t, tmpfs: {size: 1m, mode: 01777}}
      - {type: image, source: img, target: /i, image: {subpath: x}}
    volumes_from: ["base:ro", "container:x"]
    working_dir: /w
  joined: {image: i, network_mode: "service:base", ipc: "service:all", models: [m], gpus: [{driver: x, count: 2}, {}]}
  provided: {provider: {type: t, options: {a: 1, b: [x, true]}}}
  inline: {build: {dockerfile_inline: FROM x}}
  remote: {build: "https://example.com/x.git#main"}
models:
  m: {model: ai/x, context_size: 10, runtime_flags: [a]}
  unused: {model: ai/y}
networks:
  n: {driver: bridge, driver_opts: {a: 1}, internal: true, attachable: true, enable_ipv6: false, enable_ipv4: true, labels: [a=b], ipam: {driver: default, config: [{subnet: 10.0.0.0/24, gateway: 10.0.0.1, aux_addresses: {a: 10.0.0.5}}], options: {a: b}}, x-n: 1}
  outer: {external: true}
  unused:
volumes:
  data: {driver: local, driver_opts: {type: none, o: bind, device: ./dev}, labels: {a: b}, x-v: 1}
  ext: {external: true, name: real}
  old: {external: {name: older}}
  unused:
secrets:
  plain: {file: ./secret.txt, x-s: 1}
  fromenv: {environment: FROM_ENV}
  ext: {external: true}
configs:
  inline: {content: "a $$b ${FROM_ENV}"}
  filed: {file: c.txt, name: named}
  fromenv: {environment: FROM_ENV}
  ext: {external: true}
