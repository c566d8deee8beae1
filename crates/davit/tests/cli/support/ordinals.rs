//! StatefulSets with annotations for ordinals.

use serde_json::{Value, json};

/// `web`, whose container `app` has its claim at `/data`.
pub fn stateful_set(replicas: u32, annotations: &[(&str, String)]) -> Value {
    let annotations: serde_json::Map<_, _> =
        annotations.iter().map(|(key, value)| (key.to_string(), json!(value))).collect();
    let container = json!({"name": "app", "image": "app", "volumeMounts": [{"name": "data", "mountPath": "/data"}]});
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "web"}, "spec": {
        "replicas": replicas, "serviceName": "web", "podManagementPolicy": "Parallel", "selector": {"matchLabels": {"app": "web"}},
        "template": {"metadata": {"labels": {"app": "web"}, "annotations": annotations}, "spec": {"containers": [container]}},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    }})
}

/// A value for `spoditor.io/mount-volume`.
pub fn mounting(volume: &str, secret: &str, path: &str) -> String {
    let container = json!({"name": "app", "volumeMounts": [{"name": volume, "mountPath": path}]});
    json!({"volumes": [{"name": volume, "secret": {"secretName": secret}}], "containers": [container]}).to_string()
}

/// Each with its key, its value, and how the cause of its refusal starts.
pub fn bad_annotations() -> Vec<(&'static str, String, &'static str)> {
    let (volume, pod, good) = ("spoditor.io/mount-volume", "davit.dev/pod", mounting("v", "s", "/etc/v"));
    let app = |fields: &str| format!("containers_dict: {{app: {{{fields}}}}}");
    vec![
        (volume, "{\"volumes\": [".into(), "this is not valid YAML"),
        (volume, "[]".into(), "it must be a JSON object"),
        (volume, "{\"volumes\": 3}".into(), "`volumes` must be a list"),
        (volume, good.replace("\"secret\":", "\"secrets\":"), "the volume `v` needs a source"),
        ("spoditor.io/mount-volume_5-2", good.clone(), "the range `5-2` is reversed"),
        ("spoditor.io/mount-volume_x", good.clone(), "`x` is not an ordinal"),
        (
            "spoditor.io/mount-volume_9",
            good.replace("\"app\"", "\"apq\""),
            "the pod has no container `apq`; did you mean `app`?",
        ),
        (volume, mounting("v", "s", "/data/"), "the mount at `/data` clashes"),
        (volume, mounting("data", "s", "/etc/v"), "the volume `data` clashes"),
        (volume, good.replacen("\"v\"", "\"w\"", 1), "in pod 0, the pod has no volume `w`"),
        (pod, "text".into(), "it must be a pod block"),
        (pod, "name: other".into(), "an override cannot change the name"),
        (pod, "hostname: other".into(), "it cannot change the pod's `hostname`"),
        (pod, "labels: {app: other}".into(), "it cannot change the label `app`"),
        (
            pod,
            "volumes_dict: {data: {emptyDir: {}}}".into(),
            "it cannot change the pod's own PersistentVolumeClaim `data`",
        ),
        (pod, app("volumeMounts.final: []"), "it cannot change the pod's own PersistentVolumeClaim `data`"),
        (pod, "containers_dict: {apq: {args: [a]}}".into(), "`web-0` has no container `apq`"),
        (pod, "replicas: 2".into(), "`replicas` is not a field of a Pod"),
        (pod, app("args: [$(ordinal * 2)]"), "write the ordinal as"),
        (pod, app("imagePullPolicy: Sometimes"), "in pod 0, `imagePullPolicy` must be one of"),
        (
            "davit.dev/pod_-9",
            app("ports: [{containerPort: $(ordinal + 65530)}]"),
            "in pod 9, a port must be a number from 1 to 65535",
        ),
    ]
}
