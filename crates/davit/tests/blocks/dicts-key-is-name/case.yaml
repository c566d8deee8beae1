render: deployment
use: app
blocks:
  app:
    name: app
    selector: {app: app}
    init_containers_dict:
      fetch: {image: "busybox:1.37"}
      unpack: {image: "busybox:1.37"}
    containers_dict:
      web:
        image: "example.com/app:1"
        volumeMounts_dict:
          cache: {mountPath: /cache}
    volumes_dict:
      cache: {emptyDir: {}}
