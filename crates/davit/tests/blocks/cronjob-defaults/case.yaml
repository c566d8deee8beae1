render: cronjob
use: poll
blocks:
  poll:
    name: poll
    schedule: "*/5 * * * *"
    containers:
      - {name: poll, image: "example.com/poll:1"}
