render: deployment
use: app
blocks:
  app:
    name: app
    selector: {app: app}
    containers:
      - {name: web, image: "example.com/app:1"}
    volumes:
      - {name: shm, emptyDir: {medium: Memory, sizeLimit: 64Mi}}
      - {name: settings, configMap: {name: app}}
