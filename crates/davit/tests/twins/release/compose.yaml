# How a process is stopped for the next release, and what its successor finds.
x-stopping: &stopping
  image: ${IMAGES}/probe
  command:
    - |
      stop() { echo $$1 >>/log/signals; sleep $${NEEDS:-0}; echo yes >/log/finished; exit; }
      if [ "$$RELEASE" ]; then
        see signals cat /log/signals
        can finish test -e /log/finished
      else
        trap 'stop TERM' TERM
        trap 'stop USR1' USR1
      fi

services:
  hook:
    <<: *stopping
    volumes: ["hook:/log"]
    # On a busy machine the hook alone may take the usual ten seconds.
    stop_grace_period: 1m
    pre_stop: [{command: [sh, -c, "echo hook >>/log/signals"]}]
  signal:
    <<: *stopping
    volumes: ["signal:/log"]
    stop_signal: SIGUSR1
  short-grace:
    <<: *stopping
    volumes: ["short-grace:/log"]
    stop_grace_period: 3s
    environment: {NEEDS: 9}
  default-grace:
    <<: *stopping
    volumes: ["default-grace:/log"]
    environment: {NEEDS: 20}

  anonymous:
    image: ${IMAGES}/probe
    volumes: [/anonymous]
    command:
      - |
        can "find an earlier file in a volume" test -e /anonymous/file
        can "find an earlier file outside any mount" test -e /tmp/file
        touch /anonymous/file /tmp/file

  # Only the job and the one that waits for it change. The proxy names its run with a random word.
  migrate:
    image: ${IMAGES}/probe
    command: ["end; exit"]
  web:
    image: ${IMAGES}/probe
    depends_on: {migrate: {condition: service_completed_successfully}}
    healthcheck: {test: [CMD, "true"], interval: 2s}
    command: ["serve web 80; echo runs >/tmp/www/$${RELEASE:-first}"]
  proxy:
    image: ${IMAGES}/probe
    depends_on: [web]
    command: ["serve $$(cat /proc/sys/kernel/random/uuid) 80"]
  visitor:
    image: ${IMAGES}/probe
    volumes: ["visitor:/log"]
    environment: {URL: "proxy:80"}
    command:
      - |
        if [ "$$RELEASE" ]; then
          see "release of web" patiently fetch web/second
          # A try that times out may have printed the answer too.
          can "find the same proxy" test "$$(patiently fetch $$URL | tail -n 1)" = "$$(tail -n 1 /log/proxy)"
        else
          patiently fetch $$URL >/log/proxy
        fi

volumes: {hook: , signal: , short-grace: , default-grace: , visitor: }
