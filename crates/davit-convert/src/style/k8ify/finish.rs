//! The last touches that make an object k8ify's to the byte.

use std::collections::HashMap;

use davit_document::{Map, Node, Text, Value};
use davit_object::kinds::SECRET;
use davit_object::names::hex;
use davit_object::{Object, Owner, Role};
use sha2::{Digest, Sha256};

pub(super) fn finish(objects: &mut [Object]) {
    let secrets = objects.iter().filter(|object| object.is(SECRET) && object.role != Role::VolumeKey);
    let secrets: HashMap<&str, &Node> = secrets.map(|secret| (secret.name(), secret.body.get("stringData"))).collect();
    let hashes: Vec<Option<Text>> =
        objects.iter().map(|object| restart_hash(object.pod_template().get("spec"), &secrets)).collect();
    // What a converter or a block made stays as it is, and k8ify has no aliases.
    let is_k8ifys =
        |object: &Object| matches!(object.owner, Owner::Service(_) | Owner::Volume(_)) && object.role != Role::Alias;
    for (object, hash) in objects.iter_mut().zip(hashes).filter(|(object, _)| is_k8ifys(object)) {
        if matches!(object.kind(), "Deployment" | "StatefulSet" | "DaemonSet") {
            finish_template(object.body.branch("spec").branch("template"), hash);
        }
        add_stubs(object);
    }
}

/// k8ify's hash of the Secrets that a pod reads and that this run made.
fn restart_hash(pod: &Node, secrets: &HashMap<&str, &Node>) -> Option<Text> {
    let containers = pod.get("containers").items().iter().chain(pod.get("initContainers").items());
    let of_containers = containers.flat_map(|container| {
        let whole = container.get("envFrom").items().iter().map(|source| source.dig(&["secretRef", "name"]));
        whole.chain(
            container.get("env").items().iter().map(|variable| variable.dig(&["valueFrom", "secretKeyRef", "name"])),
        )
    });
    let names = of_containers.chain(pod.get("imagePullSecrets").items().iter().map(|secret| secret.get("name")));
    let mut digest: Option<Sha256> = None;
    for data in names.filter_map(|name| secrets.get(name.text())) {
        let mut entries: Vec<(&str, &str)> = data.entries().map(|(key, value)| (key, value.text())).collect();
        entries.sort();
        entries
            .into_iter()
            .flat_map(|(key, value)| [key, value])
            .for_each(|text| digest.get_or_insert_default().update(text));
    }
    digest.map(|digest| hex(&digest.finalize()))
}

fn finish_template(template: &mut Node, hash: Option<Text>) {
    if let Some(hash) = hash {
        template.branch("metadata").branch("annotations").set("k8ify.restart-trigger-config", hash);
    }
    let pod = template.branch("spec");
    if let Some(volumes) = pod.get_mut("volumes") {
        volumes.items_mut().sort_by(|a, b| a.get("name").text().cmp(b.get("name").text()));
    }
    for container in pod.get_mut("containers").into_iter().flat_map(Node::items_mut) {
        container.branch("resources");
    }
}

/// `kubectl apply` keeps a copy of what it was given, and a Deployment counts a change of that copy as a new generation.
fn add_stubs(object: &mut Object) {
    let zeros = |keys: &[&str]| keys.iter().map(|key| (*key, 0_i64)).collect::<Map>();
    let status = match object.kind() {
        "Deployment" | "PersistentVolumeClaim" => Map::new(),
        "Service" | "Ingress" => Map::of("loadBalancer", Map::new()),
        "PodDisruptionBudget" => zeros(&["currentHealthy", "desiredHealthy", "disruptionsAllowed", "expectedPods"]),
        "StatefulSet" => {
            let spec = object.body.branch("spec");
            spec.branch("updateStrategy");
            if let Some(Value::List(templates)) = spec.get_mut("volumeClaimTemplates").map(|list| &mut list.value) {
                templates.iter_mut().for_each(|template| template.set("status", Map::new()));
            }
            zeros(&["availableReplicas", "replicas"])
        }
        "ServiceMonitor" => {
            let endpoints = object.body.branch("spec").branch("endpoints").items_mut();
            for tls in endpoints.iter_mut().filter_map(|endpoint| endpoint.get_mut("tlsConfig")) {
                tls.branch("ca");
                tls.branch("cert");
            }
            return;
        }
        _ => return,
    };
    object.body.set("status", status);
}
