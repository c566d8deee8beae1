render: job
use: shards
blocks:
  shards:
    name: shards
    completionMode: Indexed
    completions: 4
    parallelism: 2
    restartPolicy: OnFailure
    containers:
      - {name: shard, image: "example.com/shard:1"}
