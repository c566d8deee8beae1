//! Makes a service's name lead to its own pod, for a program that listens on that name.
//!
//! DNS cannot do that: it lists a pod some time after its start, or gives the Service's address. So the containers get
//! a copy of the kubelet's `/etc/hosts` with one more line.

use davit_document::{Map, Node, Text};

use super::connections::Connections;
use super::helper::helper;
use super::inputs::PodVolumes;
use crate::labels::ServiceLabel as Label;
use crate::plan::{Plan, WorkloadKind};

const HOSTS: &str = "/etc/hosts";
const SCRIPT: &str = r#"{ cat /etc/hosts; echo; echo "$POD_IP $*"; } >/davit/hosts && chmod 644 /davit/hosts"#;

/// The names of a pod that its own settings use. None if they may mean its peers too.
pub(super) fn names(plan: &Plan, pod: usize, connections: &Connections) -> Vec<Text> {
    let parent = plan.parent(pod);
    let has_peers = parent.replicas() > 1
        || plan.kind(parent) == WorkloadKind::DaemonSet
        || parent.labels.is_on(Label::ResolveUnready);
    let own = connections.names().filter(|(service, _)| plan.services[*service].pod == pod);
    own.filter(|_| plan.style.has_docker_defaults && !has_peers).map(|(_, name)| name.clone()).collect()
}

/// Gives the init container that writes the file, and mounts that in `containers`.
pub(super) fn mount<'c>(
    plan: &Plan,
    names: &[Text],
    volumes: &mut PodVolumes,
    containers: impl Iterator<Item = &'c mut Node>,
) -> Node {
    let volume = Map::of("name", volumes.add("davit-hosts", Map::of("emptyDir", Map::new())));
    let has_own = |container: &Node| {
        container.get("volumeMounts").items().iter().any(|mount| mount.get("mountPath").text() == HOSTS)
    };
    for container in containers.filter(|container| !has_own(container)) {
        container.push("volumeMounts", volume.clone().with("mountPath", HOSTS).with("subPath", "hosts").into());
    }
    let address =
        Map::of("name", "POD_IP").with("valueFrom", Map::of("fieldRef", Map::of("fieldPath", "status.podIP")));
    helper(plan, "own-name", SCRIPT, names, None)
        .with("env", vec![address])
        .with("volumeMounts", vec![volume.with("mountPath", "/davit")])
        .into()
}
