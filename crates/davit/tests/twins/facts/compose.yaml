# What davit learns from an image: its volumes, the host names in it, its ports and its health check.
services:
  crasher:
    image: ${IMAGES}/keeper
    restart: on-failure
    command:
      - |
        echo >>/state/runs
        [ $$(wc -l </state/runs) = 1 ] && exit 1
        see runs grep -c '' /state/runs
        see content cat /state/seed
        see owner owner /state
        see mode mode /state

  # Docker copies the folder's owner whatever the container may do.
  without-capabilities:
    image: ${IMAGES}/keeper
    user: root
    cap_drop: [ALL]
    command: [see owner owner /state]

  my_api:
    image: ${IMAGES}/exposing
    command: [serve api 7000]
  caller:
    image: ${IMAGES}/caller
    depends_on: [my_api]
    environment: {PEER: "my_api:7000"}

  # The image's test, with the Compose file's interval in place of one hour.
  slow:
    image: ${IMAGES}/slow-check
    healthcheck: {interval: 1s, retries: 100}
    command: [serve slow 80]
  unchecked:
    image: ${IMAGES}/slow-check
    healthcheck: {disable: true}
    command: [serve unchecked 80]
  after-check:
    image: ${IMAGES}/probe
    depends_on: {slow: {condition: service_healthy}}
    command:
      - |
        can "find its dependency healthy" fetch slow/healthy
        see "service without a check" patiently fetch unchecked
        can "find that a disabled check has run" fetch unchecked/healthy

  named-group:
    image: ${IMAGES}/probe
    user: "app:audio"
    command:
      - |
        see user id -u
        see group id -g
