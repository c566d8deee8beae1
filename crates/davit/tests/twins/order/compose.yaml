# What has happened when a process starts, and what happens when it ends.
services:
  db:
    image: ${IMAGES}/probe
    # It passes from its fifth run on, so a dependent that does not wait sees fewer.
    healthcheck: {test: "echo >>/tmp/checks; [ $$(wc -l </tmp/checks) -ge 5 ] && echo yes >/tmp/www/healthy", interval: 1s, retries: 100}
    command: [serve db 80]
  migrate:
    image: ${IMAGES}/probe
    depends_on: {db: {condition: service_healthy}}
    command:
      - |
        see "dependency is healthy" fetch db/healthy
        sleep 3
        echo yes | patiently nc journal 9000
        end
        exit
  journal:
    image: ${IMAGES}/probe
    command:
      - |
        serve journal 80
        nc -l -p 9000 -e sh -c 'read -r line; echo $$line >/tmp/www/migrated'
  app:
    image: ${IMAGES}/probe
    depends_on: {migrate: {condition: service_completed_successfully}}
    command: [see "job has completed" fetch journal/migrated]

  sick:
    image: ${IMAGES}/probe
    healthcheck: {test: [CMD, "false"], interval: 5s}
    command: [serve sick 80]
  after-start:
    image: ${IMAGES}/probe
    depends_on: [sick]
    command: [can "resolve a started dependency" resolve sick]

  # It calls the stranger, who so knows that it runs without depending on it.
  unhealthy:
    image: ${IMAGES}/probe
    healthcheck: {test: [CMD, "false"], interval: 5s}
    command: ["serve unhealthy 80; patiently nc stranger 9000 </dev/null"]
  stranger:
    image: ${IMAGES}/probe
    command:
      - |
        nc -l -p 9000 -e true
        can "unhealthy/be reached" fetch unhealthy

  hooks:
    image: ${IMAGES}/probe
    user: "1000"
    post_start:
      - {command: [sh, -c, 'echo first $$(id -u) >>/tmp/hooks']}
      - {command: [sh, -c, 'echo second $$PWD $$WORD >>/tmp/hooks'], working_dir: /etc, environment: {WORD: given}}
      - {command: [sh, -c, 'id -u >/tmp/user'], user: root}
    command:
      - |
        see "user of a hook" patiently grep . /tmp/user
        see hooks cat /tmp/hooks

  crasher:
    image: ${IMAGES}/probe
    restart: on-failure
    volumes: ["runs:/runs"]
    tmpfs: [/run]
    command:
      - |
        echo >>/runs/count
        if [ $$(wc -l </runs/count) = 1 ]; then touch /run/pid /tmp/file; exit 1; fi
        see runs grep -c '' /runs/count
        can "find its file in a tmpfs" test -e /run/pid
        can "find its file outside any mount" test -e /tmp/file

  # Each run of these two calls the counter. The kubelet's first restart comes at once, its second after ten seconds.
  once:
    image: ${IMAGES}/probe
    restart: "no"
    command: ["patiently nc counter 9001 </dev/null; exit 0"]
    x-silent: true
  retried:
    image: ${IMAGES}/probe
    restart: on-failure
    command: ["patiently nc counter 9002 </dev/null; exit 0"]
    x-silent: true
  counter:
    image: ${IMAGES}/probe
    command:
      - |
        count() { nc -l -p $$2 -e true; can "$$1/run again after success" timeout 60 nc -l -p $$2 -e true; }
        count once 9001 &
        count retried 9002
        wait

volumes: {runs: }
