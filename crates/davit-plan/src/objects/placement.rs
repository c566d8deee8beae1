//! What a workload says about where its pods run, and about how they are replaced.

use std::collections::BTreeSet;

use davit_document::{Map, Node, Text};
use davit_object::Object;
use davit_object::affinity::{NODE_TERMS, node_named, on_nodes};
use davit_object::kinds::{CRON_JOB, DEPLOYMENT, JOB};
use davit_object::marks::SAME_NODE;
use davit_pods::ordinals;

use super::claims::{claims_of_replica, named_claims};

/// Of a workload or a pod.
pub(crate) fn pod_spec(object: &Object) -> &Node {
    object.pod_template().get("spec")
}

/// The name of the group of pods that keep to one node.
pub(crate) fn node_group(object: &Object) -> Option<&str> {
    object.pod_template().dig(&["metadata", "labels", SAME_NODE]).as_str()
}

pub(crate) fn has_same_constraints(one: &Object, other: &Object) -> bool {
    let paths: [&[&str]; 3] = [&["nodeSelector"], &NODE_TERMS, &["tolerations"]];
    paths.iter().all(|path| pod_spec(one).dig(path) == pod_spec(other).dig(path))
}

/// Whether an old pod goes before its successor is ready.
pub(crate) fn stops_first(workload: &Object) -> bool {
    let unavailable = workload.spec().dig(&["strategy", "rollingUpdate", "maxUnavailable"]);
    !(workload.is(JOB) || workload.is(CRON_JOB) || (workload.is(DEPLOYMENT) && unavailable.as_int() == Some(0)))
}

/// The claims that one node must be able to mount for it. Outside a group, each replica may have another node.
pub(crate) fn claims_on_one_node(workload: &Object) -> BTreeSet<Text> {
    let replicas = ordinals::range(workload).take(if node_group(workload).is_some() { usize::MAX } else { 1 });
    let own = replicas.flat_map(|ordinal| claims_of_replica(workload, ordinal)).map(|(_, name)| name);
    own.chain(named_claims(workload).map(Text::from)).collect()
}

/// Likewise, with those of all `objects` in its group.
pub(crate) fn claims_of_group<'o>(
    workload: &'o Object,
    objects: impl IntoIterator<Item = &'o Object>,
) -> BTreeSet<Text> {
    let group = node_group(workload);
    let members = group.map(|_| objects).into_iter().flatten().filter(|other| node_group(other) == group);
    members.chain([workload]).flat_map(claims_on_one_node).collect()
}

/// The `affinity` for that node alone.
pub fn affinity_to(node: &str) -> Map {
    Map::of("nodeAffinity", on_nodes(node_named(node)))
}
