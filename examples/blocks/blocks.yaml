# davit render blocks.yaml --values values.yaml
stash:
  image: example.com/shop/web:$(values.tag)

blocks:
  web:
    name: web-$(slot.name)
    selector: {app: web, region: $(slot.name)}
    replicas: 1
    containers_dict:
      web:
        image: $(stash.image)
        ports_dict: {http: 8080}
        env_literal: {LOG_LEVEL: debug, REGION: $(slot.name)}
    ports_dict:
      http: {service: 80, pod: http}

  web.@prod:
    replicas: $(slot.replicas)
    containers_dict:
      web:
        env_literal: {LOG_LEVEL.final: null}
        resources: $(values.resources)

objects:
  - {render: deployment, use: web.@prod, slots: $(values.regions)}
  - {render: service, use: web, slots: $(values.regions)}
