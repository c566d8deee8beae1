//! kompose's labels, as davit's.

use super::set::Labels;
use super::table::{FileLabel, Label, ServiceLabel, VolumeLabel};

/// davit's labels and their values, for one of kompose's. `Err` is what its value must be.
type Translation<'a, L> = Result<Vec<(L, &'a str)>, &'static str>;

pub(crate) trait FromKompose: Label {
    /// None if davit does not read this label.
    fn from_kompose<'a>(key: &str, value: &'a str) -> Option<Translation<'a, Self>>;

    fn add_kompose_defaults(_: &mut Labels<Self>) {}
}

impl FromKompose for ServiceLabel {
    fn from_kompose<'a>(key: &str, value: &'a str) -> Option<Translation<'a, Self>> {
        use ServiceLabel::*;
        let one = |label, value| Ok(vec![(label, value)]);
        let opened = |kind| Ok(vec![(Plain, "true"), (PlainType, kind), (PlainTrafficPolicy, "Cluster")]);
        Some(match (key, value.trim().to_lowercase().as_str()) {
            ("service.type", "loadbalancer") => opened("LoadBalancer"),
            ("service.type", "nodeport") => opened("NodePort"),
            ("service.type", "clusterip") => opened("ClusterIP"),
            ("service.type", "headless") | ("service.expose", "false") => Ok(Vec::new()),
            ("service.type", _) => Err("one of `nodeport`, `loadbalancer`, `clusterip`, `headless`"),
            ("service.nodeport.port", _) => one(PlainNodePort, value),
            ("service.expose", "true") => one(ExposeHost, "*"),
            ("service.expose", _) => one(ExposeHost, value),
            ("service.expose.tls-secret", _) => one(ExposeTls, value),
            ("service.expose.ingress-class-name", _) => one(ExposeClass, value),
            ("volume.size", _) => one(VolumesSize, value),
            ("volume.storage-class-name", _) => one(VolumesStorageClass, value),
            ("volume.type", "configmap") => one(Bind, "config"),
            ("volume.type", "persistentvolumeclaim") => one(Bind, "claim"),
            ("volume.type", "hostpath") => one(Bind, "host"),
            ("volume.type", "emptydir") => one(VolumesEphemeral, "true"),
            ("volume.type", _) => Err("one of `configMap`, `persistentVolumeClaim`, `hostPath`, `emptyDir`"),
            ("controller.type", "deployment") => one(Kind, "deployment"),
            ("controller.type", "statefulset") => one(Kind, "statefulset"),
            ("controller.type", "daemonset") => one(Kind, "daemonset"),
            ("controller.type", _) => Err("one of `deployment`, `statefulset`, `daemonset`"),
            ("image-pull-secret", _) => one(ImagePullSecretName, value),
            ("image-pull-policy", _) => one(ImagePullPolicy, value),
            _ => return None,
        })
    }

    fn add_kompose_defaults(labels: &mut Labels<Self>) {
        if labels.has(ServiceLabel::ExposeHost) {
            labels.set_default(ServiceLabel::ExposeTls, "false");
        }
    }
}

impl FromKompose for VolumeLabel {
    fn from_kompose<'a>(key: &str, value: &'a str) -> Option<Translation<'a, Self>> {
        match key {
            "volume.size" => Some(Ok(vec![(VolumeLabel::Size, value)])),
            "volume.storage-class-name" => Some(Ok(vec![(VolumeLabel::StorageClass, value)])),
            _ => None,
        }
    }
}

impl FromKompose for FileLabel {
    fn from_kompose<'a>(_: &str, _: &'a str) -> Option<Translation<'a, Self>> {
        None
    }
}

/// How to say in davit what a label that it does not read says.
pub(super) fn advice(key: &str) -> &'static str {
    const ADVICE: [(&str, &str); 19] = [
        ("volume.subpath", "write the mount in long syntax, with `volume: {subpath: …}`"),
        ("volume.selector", "create the PersistentVolumeClaim yourself, and mark the volume `external`"),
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
