render: pod
use: hello
blocks:
  hello:
    name: hello
    labels: {app: hello}
    annotations: {owner: team-a}
    restartPolicy: OnFailure
    containers:
      - {name: main, image: "busybox:1.37"}
