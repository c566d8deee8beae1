# The keys that docs/keys.md calls carried and that no twin uses, each with the reason.
services.*.annotations: Only the engine and the API server show them.
services.*.label_file: Only the engine and the API server show labels.
services.*.deploy.labels: Only Swarm and the API server show them.
services.*.deploy.placement: Compose ignores it.
services.*.deploy.update_config: Compose ignores it. The tests in `node::proxy` make a start-first release.
services.*.mem_reservation: It has an effect only when pods are scheduled, or when the machine is short of memory.
services.*.privileged: Docker 20.10 cannot start such a container where root lacks a capability, as in many sandboxes.
volumes.*.external: It says who makes the volume, which a process cannot tell.
secrets.*.external: Compose refuses it without Swarm.
configs.*.external: Compose refuses it without Swarm.
