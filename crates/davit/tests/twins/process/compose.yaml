# What a process is started with.
services:
  plain:
    image: ${IMAGES}/probe
    command:
      - |
        see "process id" echo $$$$
        see folder pwd
        see umask umask
        can "use a terminal" test -t 1
        can "read input to its end" timeout 15 cat
        see variables sh -c 'env | cut -d= -f1 | grep -v ^KUBERNETES_ | sort'
        can "find KUBERNETES_SERVICE_HOST" variable KUBERNETES_SERVICE_HOST
        can "find a token" test -e /var/run/secrets/kubernetes.io
        see devices ls /dev/null /dev/zero /dev/urandom /dev/tty /dev/stdout
        can "write to sysctls" sh -c 'echo 1 >/proc/sys/net/ipv4/tcp_syncookies'
        see "memory limit" cat /sys/fs/cgroup/memory/memory.limit_in_bytes
        see "CPU quota" cat /sys/fs/cgroup/cpu/cpu.cfs_quota_us

  arguments:
    extends: {file: base.yaml, service: base}
    entrypoint:
      - probe
      - |
        shift
        see arguments printf '[%s]' "$$@"
        for name in INHERITED FROM_FILE QUOTED OVERRULED DOLLARS LINES EMPTY NUMBER; do
          see "$$name" hex variable $$name
        done
        see folder pwd
        see architecture uname -m
    command: ['$$A', '$$(EMPTY)', '$$$$', '', "two\nlines", 'yes', '0755', 'é "q"']
    env_file: variables.env
    environment: {OVERRULED: by environment, DOLLARS: '$$(EMPTY) $$$$', LINES: "a\nb\n", EMPTY: '', NUMBER: 1.50}
    working_dir: /made/on/demand
    platform: linux
    pull_policy: always
    profiles: [chosen]

  terminal:
    image: ${IMAGES}/probe
    tty: true
    stdin_open: true
    command:
      - |
        can "use a terminal" test -t 0
        can "read input to its end" timeout 15 cat
        see terminal variable TERM

  limited:
    image: ${IMAGES}/probe
    mem_limit: 48m
    cpus: 0.25
    sysctls: {net.ipv4.ip_local_port_range: 20000 30000, net.ipv4.tcp_keepalive_time: 77}
    ulimits: {nofile: 321}
    command:
      - &limits |
        see "memory limit" cat /sys/fs/cgroup/memory/memory.limit_in_bytes
        see "CPU percent" sh -c 'cd /sys/fs/cgroup/cpu; expr 100 \* $$(cat cpu.cfs_quota_us) / $$(cat cpu.cfs_period_us)'
        see "local ports" cat /proc/sys/net/ipv4/ip_local_port_range
        see keepalive cat /proc/sys/net/ipv4/tcp_keepalive_time
        can "open over 321 files" test "$$(ulimit -n)" -gt 321
  quota:
    image: ${IMAGES}/probe
    cpu_period: 50000
    cpu_quota: 10000
    command: [*limits]
  resources:
    image: ${IMAGES}/probe
    deploy: {resources: {limits: {cpus: "0.3", memory: 40M}, reservations: {cpus: "0.01"}}}
    command: [*limits]

  init:
    image: ${IMAGES}/probe
    init: true
    command:
      - |
        can "be process 1" test $$$$ = 1
        orphan=$$(sh -c 'sleep 1 >/dev/null & echo $$!')
        can "leave an orphan to be reaped" patiently test ! -e /proc/$$orphan

  host:
    image: ${IMAGES}/probe
    pid: host
    ipc: host
    network_mode: host
    # Docker runs on that node.
    x-davit: {workload: {nodeSelector: {kubernetes.io/hostname: node}}}
    command:
      - |
        for kind in pid ipc net; do see "$$kind namespace" readlink /proc/self/ns/$$kind; done
