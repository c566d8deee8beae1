//! What a render adds to a whole object, and never to an override.

use davit_document::{Map, Node, Value};

pub(super) fn default(node: &mut Node, key: &str, value: impl Into<Node>) {
    if node.as_map().is_some() && node.get(key).is_null() {
        node.set(key, value);
    }
}

fn protocols(owner: &mut Node) {
    owner.get_mut("ports").into_iter().flat_map(Node::items_mut).for_each(|port| default(port, "protocol", "TCP"));
}

/// Values often leave these empty, which means the same as leaving them out.
const OPTIONAL: [&str; 8] = [
    "affinity",
    "hostAliases",
    "nodeSelector",
    "restartPolicy",
    "securityContext",
    "serviceAccountName",
    "tolerations",
    "topologySpreadConstraints",
];

pub(super) fn pod(owner: &mut Node) {
    let is_empty = |node: &Node| node.is_blank() && !matches!(node.value, Value::Bool(_) | Value::Int(_));
    if let Some(spec) = owner.branch("spec").as_map_mut() {
        spec.retain(|key, node| !(OPTIONAL.contains(&key) && is_empty(node)));
    }
    let lists = owner.branch("spec").entries_mut().filter(|(key, _)| matches!(*key, "containers" | "initContainers"));
    for container in lists.flat_map(|(_, list)| list.items_mut()) {
        default(container, "name", "container");
        default(container, "imagePullPolicy", "IfNotPresent");
        protocols(container);
    }
}

pub(super) fn workload(object: &mut Node) {
    let spec = object.branch("spec");
    let mut labels: Map = spec.dig(&["selector", "matchLabels"]).clone().into_map();
    let template = spec.branch("template");
    labels.extend(template.dig(&["metadata", "labels"]).clone().into_map());
    template.branch("metadata").set("labels", labels);
    pod(template);
}

pub(super) fn job(owner: &mut Node) {
    let template = owner.branch("spec").branch("template");
    pod(template);
    default(template.branch("spec"), "restartPolicy", "Never");
}

pub(super) fn cron_job(object: &mut Node) {
    default(object.branch("spec"), "suspend", false);
    job(object.branch("spec").branch("jobTemplate"));
}

pub(super) fn test(object: &mut Node) {
    pod(object);
    object.branch("metadata").branch("annotations").set("helm.sh/hook", "test");
    object.branch("spec").set("restartPolicy", "Never");
}

pub(super) fn curl_test(object: &mut Node) {
    test(object);
    default(
        object.branch("metadata").branch("annotations"),
        "helm.sh/hook-delete-policy",
        "before-hook-creation,hook-succeeded",
    );
}

pub(super) fn service(object: &mut Node) {
    default(object.branch("spec"), "type", "ClusterIP");
    protocols(object.branch("spec"));
}
