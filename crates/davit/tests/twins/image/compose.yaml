# What only the image knows: its user, files, volumes, health check, signal and configuration.
x-keeps: &keeps
  image: ${IMAGES}/own-volume
  command:
    - |
      can "find an earlier file" test -e /state/data/file
      touch /state/data/file

services:
  own-user:
    image: ${IMAGES}/own-user
    volumes: ["owned:/data"]
    command:
      - |
        see user id -u
        see owner owner /data
        see mode mode /data
        can write write /data/file
  numbered-user:
    image: ${IMAGES}/own-user
    user: "1500:1500"
    volumes: ["numbered:/data"]
    command:
      - |
        see owner owner /data
        see mode mode /data
        see groups id -G
        can write write /data/file
  named-user:
    image: ${IMAGES}/probe
    user: app
    group_add: [audio]
    command:
      - |
        see user id -u
        see groups sh -c 'id -G | xargs -n1 | sort -nu'
  filled:
    image: ${IMAGES}/filled
    volumes: ["site:/site"]
    command: [see content cat /site/page]

  own-volume: *keeps
  volume-above:
    <<: *keeps
    volumes: ["state:/state"]

  own-check:
    image: ${IMAGES}/own-check
    command: [serve checked 80]
  after-check:
    image: ${IMAGES}/probe
    depends_on: {own-check: {condition: service_healthy}}
    command: [can "find its dependency healthy" fetch own-check/healthy]

  own-signal:
    image: ${IMAGES}/own-signal
    volumes: ["log:/log"]
    command:
      - |
        trap 'touch /log/USR1; exit' USR1
        can "find that the last run got SIGUSR1" test -e /log/USR1

  # Docker hands out the lowest free address. On a network where it starts first, `web` gets its old one back.
  web:
    image: ${IMAGES}/own-port
    networks: [site]
    command: ["serve $${RELEASE:-first} 8000"]
  proxy:
    image: ${IMAGES}/proxy
    networks: [site]
    depends_on: [web]
    x-silent: true
  visitor:
    image: ${IMAGES}/probe
    networks: [site]
    depends_on: [web]
    command:
      - |
        answers() { fetch $$1 | grep -x $${RELEASE:-first}; }
        see "release of web" patiently answers web:8000
        [ "$$RELEASE" ] || patiently answers proxy
        can "reach web through the proxy" answers proxy

networks: {site: }
volumes: {owned: , numbered: , site: , state: , log: }
