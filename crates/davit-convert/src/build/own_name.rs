//! Makes a service's name lead to its own pod, for a program that listens on that name.
//!
//! DNS cannot do that: it lists a pod some time after its start, or gives the Service's address. So the containers get
//! a copy of the kubelet's `/etc/hosts` with one more line. With `--auto`, that file also has the old names of dependencies
//! that DNS cannot have, such as `my_db`.

use davit_document::{Map, Node, Text};
use davit_object::marks::OWN_NAME;

use super::connections::Connections;
use super::helper::helper;
use super::inputs::PodVolumes;
use crate::labels::ServiceLabel as Label;
use crate::plan::{Plan, WorkloadKind};
use crate::ports::is_headless;

const HOSTS: &str = "/etc/hosts";
const SCRIPT: &str = r#"{ cat /etc/hosts; echo; echo "$POD_IP $*"; } >/davit/hosts && chmod 644 /davit/hosts"#;

/// Its arguments are a Service's name and the old name for it, in turns.
const OLD_NAMES: &str = r#"trap 'exit 1' TERM
address() { nslookup "$1" 2>/dev/null | awk '/^Name:.*\.svc\./ { getline; print $2; exit }' | grep .; }
while [ $# != 0 ]; do
  echo "looking up $1"
  until found=$(address "$1"); do sleep 1; done
  echo "$found $2" >>/davit/hosts
  shift 2
done"#;

/// The arguments of [`OLD_NAMES`].
pub(super) fn old_names(plan: &Plan, pod: usize) -> Vec<Text> {
    let is_own = |(user, _): &&(Text, Text)| plan.service(user).is_some_and(|service| service.pod == pod);
    let others = plan.decisions.old_names.iter().filter(is_own).filter_map(|(_, other)| plan.service(other));
    others.flat_map(|other| [other.identity.name.clone(), other.name().into()]).collect()
}

/// The names of a pod that its own settings use, and those that DNS leads to a lasting address. None if they may mean its peers too.
pub(super) fn names(plan: &Plan, pod: usize, connections: &Connections) -> Vec<Text> {
    let parent = plan.parent(pod);
    let has_peers = parent.replicas() > 1
        || plan.kind(parent) == WorkloadKind::DaemonSet
        || parent.labels.is_on(Label::ResolveUnready);
    let own = connections.names().filter(|(service, _)| plan.services[*service].pod == pod);
    let mut names = Vec::from_iter(own.map(|(_, name)| name.clone()));
    for service in plan.services_of(pod).filter(|service| plan.settings.is_auto && !is_headless(service.compose)) {
        for name in [service.identity.name.clone(), service.name().into()] {
            names.extend((!names.contains(&name)).then_some(name));
        }
    }
    if plan.style.has_docker_defaults && !has_peers { names } else { Vec::new() }
}

/// Gives the init containers that write the file, and mounts that in `containers`.
pub(super) fn mount<'c>(
    plan: &Plan,
    (names, old_names): (&[Text], &[Text]),
    volumes: &mut PodVolumes,
    containers: impl Iterator<Item = &'c mut Node>,
) -> Vec<Node> {
    let volume = Map::of("name", volumes.add("davit-hosts", Map::of("emptyDir", Map::new())));
    let has_own = |container: &Node| {
        container.get("volumeMounts").items().iter().any(|mount| mount.get("mountPath").text() == HOSTS)
    };
    for container in containers.filter(|container| !has_own(container)) {
        container.push("volumeMounts", volume.clone().with("mountPath", HOSTS).with("subPath", "hosts").into());
    }
    let address =
        Map::of("name", "POD_IP").with("valueFrom", Map::of("fieldRef", Map::of("fieldPath", "status.podIP")));
    let own = helper(plan, OWN_NAME, SCRIPT, names, None).with("env", vec![address]);
    let old = (!old_names.is_empty()).then(|| helper(plan, "old-names", OLD_NAMES, old_names, None));
    let mount = vec![volume.with("mountPath", "/davit")];
    [own].into_iter().chain(old).map(|container| container.with("volumeMounts", mount.clone()).into()).collect()
}
