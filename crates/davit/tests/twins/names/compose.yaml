# Which names lead where, and on which ports.
services:
  web:
    image: ${IMAGES}/probe
    hostname: web-host
    container_name: ${COMPOSE_PROJECT_NAME}-box
    networks: {default: {aliases: [www, web.internal]}}
    ports: ["127.0.0.1::80"]
    command:
      - |
        serve web 80 5672
        see "host name" hostname
        see "by its host name" fetch web-host
  beside:
    image: ${IMAGES}/probe
    network_mode: service:web
    command: [see loopback patiently fetch 127.0.0.1]
  my_api:
    image: ${IMAGES}/probe
    expose: ["7000-7001"]
    command: [serve api 7000 7001 7002]
  scaled:
    image: ${IMAGES}/probe
    scale: 2
    command: [":"]
  replicated:
    image: ${IMAGES}/probe
    deploy: {mode: replicated, replicas: 2}
    command: [":"]
  apart:
    image: ${IMAGES}/probe
    networks: [other]
    command: [serve apart 80]

  client:
    image: ${IMAGES}/probe
    links: ["web:linked", "web:linked.local"]
    extra_hosts: ["pinned:192.0.2.1", "pinned.example.com=192.0.2.2"]
    dns_search: [example.com]
    dns_opt: ["timeout:3", "attempts:4"]
    environment:
      BOX: ${COMPOSE_PROJECT_NAME}-box
      API_HOST: my_api
      UNEXPOSED_URL: http://my_api:7002
      DOTTED_LINK_URL: http://linked.local:80
      NETWORK_URL: http://web.${COMPOSE_PROJECT_NAME}_default:80
      CONTAINER_URL: http://${COMPOSE_PROJECT_NAME}-my_api-1:7000
    command:
      - |
        for name in web web:5672 www web-host linked; do see "$$name" patiently fetch $$name; done
        see "container name" patiently fetch $$BOX
        see "last exposed port" patiently fetch $$API_HOST:7001
        see "name that Compose gives a container" patiently fetch $${CONTAINER_URL#*//}
        can "my_api/reach a port that is not exposed" fetch $${UNEXPOSED_URL#*//}
        can "reach a dotted link from a variable" fetch $${DOTTED_LINK_URL#*//}
        can "reach a name with its network from a variable" fetch $${NETWORK_URL#*//}
        can "web/reach a dotted alias that no setting holds" fetch $$(echo web internal | tr ' ' .)
        can "my_api/reach a name that no setting holds" fetch $$(echo my api | tr ' ' _):7000
        see "extra hosts" sh -c 'grep pinned /etc/hosts | sort'
        see "search domain" grep -o example.com /etc/resolv.conf
        see "resolver options" sh -c "grep -oE '(timeout|attempts):[0-9]' /etc/resolv.conf | sort"
        see "service on both networks" patiently fetch bridge
        can "reach another network" fetch apart
  bridge:
    image: ${IMAGES}/probe
    networks: [default, other]
    command:
      - |
        see "other network" patiently fetch apart
        serve bridge 80
        two() { addresses $$1 | grep -x 2; }
        for name in scaled replicated; do see "$$name/addresses" patiently two $$name; done
        see "collector/listens on" patiently fetch collector:4317
        see "broker/listens on" patiently fetch broker:9092

  # Each listens on its own name at once, as Kafka and the OpenTelemetry collector are often set up to.
  collector:
    image: ${IMAGES}/probe
    environment: {ENDPOINT: "collector:4317"}
    ports: ["127.0.0.1::4317"]
    # DNS cannot list the pod before it listens, however slowly it starts.
    healthcheck: {test: test -e /tmp/www/index.html, interval: 2s, retries: 100}
    labels: {davit.resolveUnready: "false"}
    command:
      - &listen |
        address=$$(resolve $${ENDPOINT%:*}) && serve "its own name" $$address:$${ENDPOINT#*:} ||
          serve "any address, since its name is not its own" $${ENDPOINT#*:}
  broker:
    image: ${IMAGES}/probe
    environment: {ENDPOINT: "broker:9092"}
    expose: ["9092"]
    command: [*listen]

networks: {other: }
