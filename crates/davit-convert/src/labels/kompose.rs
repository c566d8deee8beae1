//! kompose's labels, as davit's.

use super::table::Owner;

/// davit's labels and their values, for one of kompose's. `Err` is what its value must be.
type Translation = Result<Vec<(&'static str, String)>, &'static str>;

/// None if davit does not read this label.
pub(super) fn translate(key: &str, value: &str, owner: Owner) -> Option<Translation> {
    let same = |label: &'static str| Ok(vec![(label, value.to_owned())]);
    let fixed = |labels: &[(&'static str, &str)]| {
        Ok(labels.iter().map(|(label, value)| (*label, (*value).to_owned())).collect())
    };
    let opened = |kind: &str| {
        fixed(&[("exposePlain", "true"), ("exposePlain.type", kind), ("exposePlain.externalTrafficPolicy", "Cluster")])
    };
    Some(match (owner, key, value.trim().to_lowercase().as_str()) {
        (Owner::Volume, "volume.size", _) => same("size"),
        (Owner::Volume, "volume.storage-class-name", _) => same("storageClass"),
        (Owner::Volume | Owner::File, ..) => return None,
        (_, "service.type", "loadbalancer") => opened("LoadBalancer"),
        (_, "service.type", "nodeport") => opened("NodePort"),
        (_, "service.type", "clusterip") => opened("ClusterIP"),
        (_, "service.type", "headless") => fixed(&[]),
        (_, "service.type", _) => Err("one of `nodeport`, `loadbalancer`, `clusterip`, `headless`"),
        (_, "service.nodeport.port", _) => same("exposePlain.nodePort"),
        (_, "service.expose", "true") => fixed(&[("expose", "*")]),
        (_, "service.expose", "false") => fixed(&[]),
        (_, "service.expose", _) => same("expose"),
        (_, "service.expose.tls-secret", _) => same("expose.tls"),
        (_, "service.expose.ingress-class-name", _) => same("expose.class"),
        (_, "volume.size", _) => same("volumes.size"),
        (_, "volume.storage-class-name", _) => same("volumes.storageClass"),
        (_, "volume.type", "configmap") => fixed(&[("bind", "config")]),
        (_, "volume.type", "persistentvolumeclaim") => fixed(&[("bind", "claim")]),
        (_, "volume.type", "hostpath") => fixed(&[("bind", "host")]),
        (_, "volume.type", "emptydir") => fixed(&[("volumes.ephemeral", "true")]),
        (_, "volume.type", _) => Err("one of `configMap`, `persistentVolumeClaim`, `hostPath`, `emptyDir`"),
        (_, "controller.type", kind @ ("deployment" | "statefulset" | "daemonset")) => fixed(&[("kind", kind)]),
        (_, "controller.type", _) => Err("one of `deployment`, `statefulset`, `daemonset`"),
        (_, "image-pull-secret", _) => same("imagePullSecretName"),
        (_, "image-pull-policy", _) => same("imagePullPolicy"),
        _ => return None,
    })
}

/// How to say in davit what a label that it does not read says.
pub(super) fn advice(key: &str) -> &'static str {
    const ADVICE: [(&str, &str); 19] = [
        ("volume.subpath", "write the mount in long syntax, with `volume: {subpath: …}`"),
        ("volume.selector", "make the claim yourself, and mark the volume `external`"),
        ("security-context.fsgroup", "use the label `davit.fsGroup`"),
        ("service.group", "label all but one of the group `davit.partOf: THAT_ONE`"),
        ("service.healthcheck.readiness.http_get_path", "use the label `davit.readiness.path`"),
        ("service.healthcheck.liveness.http_get_path", "use the label `davit.liveness.path`"),
        ("service.healthcheck.readiness.http_get_port", "use the label `davit.readiness.port`"),
        ("service.healthcheck.readiness.tcp_port", "use the label `davit.readiness.port`"),
        ("service.healthcheck.liveness.", "use the label `davit.liveness.port`"),
        ("service.healthcheck.readiness.", "Compose's own `healthcheck` is the readiness probe"),
        ("cronjob.schedule", "use the label `davit.schedule`"),
        ("cronjob.backoff_limit", "write `restart: on-failure:N`"),
        ("cronjob.concurrency_policy", "the runs of a CronJob never overlap"),
        ("init.containers.", "use Compose's `pre_start`"),
        ("hpa.", "leave `deploy.replicas` out, and add a HorizontalPodAutoscaler of your own"),
        ("serviceaccount-name", "use the label `davit.serviceAccountName`"),
        ("service.name_override", "add the name under the service's `networks.default.aliases`"),
        ("service.external-traffic-policy", "use the label `davit.exposePlain.PORT.externalTrafficPolicy`"),
        ("controller.port.expose", "use `network_mode: host`, or the label `davit.exposePlain.PORT.type: NodePort`"),
    ];
    let found = ADVICE.into_iter().find(|(start, _)| key.starts_with(start));
    found.map_or("`davit explain --reference` lists davit's labels", |(_, advice)| advice)
}
