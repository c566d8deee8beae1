//! Volumes that several pods mount on one node, which works with any storage class.

use std::collections::{BTreeMap, BTreeSet};

use davit_document::{Code, Diagnostic, Report, Text, text};
use davit_object::names::{LABEL_LENGTH, legal_name};
use davit_object::release::Origin;

use super::volumes::Use;
use super::{Access, Mount, Plan, Volume, WorkloadKind};
use crate::labels::{ServiceLabel as Label, VolumeLabel};

/// Pods that are connected by such volumes, and so run on one node.
pub(crate) struct NodeGroup {
    /// That of its first claim.
    pub(crate) name: Text,
    pub(crate) pods: BTreeSet<usize>,
    /// Whether a service in a profile that is not active would be among them.
    pub(crate) has_inactive_members: bool,
}

fn is_open(volume: &Volume) -> bool {
    volume.access == Access::Unshared && !volume.labels.has(VolumeLabel::Shared)
}

/// The volumes that several services mount.
pub(super) fn decide(plan: &mut Plan) {
    let is_needed = |volume: &Volume| {
        let Some((first, _)) = plan.uses(volume).next() else { return false };
        let parent = plan.parent(first.pod);
        let mut inactive =
            plan.inactive.iter().filter(|service| volume.inactive_users.iter().any(|name| name == service.name()));
        plan.uses(volume).any(|(service, _)| service.pod != first.pod)
            || inactive
                .any(|service| plan.services_of(first.pod).all(|own| !crate::joins(service.compose, own.compose)))
            || (parent.replicas() > 1 && parent.labels.text(Label::Kind).is_some_and(|kind| kind != "statefulset"))
    };
    let shared =
        plan.volumes.iter().filter(|(_, volume)| plan.settings.is_auto && is_open(volume) && is_needed(volume));
    for key in Vec::from_iter(shared.map(|(key, _)| key.clone())) {
        plan.volumes.entry(key).and_modify(|volume| volume.access = Access::Node);
    }
}

/// Whether the user has asked for pods that each have a number of their own.
pub(crate) fn tells_replicas_apart(plan: &Plan, pod: usize) -> bool {
    let labels = &plan.parent(pod).labels;
    labels.has(Label::Kind)
        || labels.is_on(Label::ServicePerReplica)
        || plan.services_of(pod).any(|service| service.overrides("ordinals").is_some())
}

/// Several pods of one service share the claim that its first replica has by itself, so that scaling moves no data.
/// `pods` would otherwise be StatefulSets. Under Docker too, each replica has its own anonymous volumes.
pub(super) fn among_replicas(plan: &mut Plan, pods: &[usize]) {
    for &pod in pods {
        let parent = plan.parent(pod);
        let has_several = parent.replicas() > 1 || plan.decisions.starting_first.contains_key(parent.name());
        let keys = plan.services_of(pod).flat_map(|service| &service.mounts).filter_map(Mount::volume);
        let keys = Vec::from_iter(
            keys.filter(|_| plan.settings.is_auto && has_several && !tells_replicas_apart(plan, pod)).cloned(),
        );
        let workload = parent.identity.name.clone();
        for key in keys {
            let is_own = |volume: &&mut Volume| is_open(volume) && !matches!(volume.origin, Origin::Anonymous { .. });
            let Some(volume) = plan.volumes.get_mut(&key).filter(is_own) else { continue };
            (volume.access, volume.identity.name) = (Access::Node, text!("{}-{workload}-0", volume.identity.base_name));
        }
    }
}

/// A service that is not active connects its volumes too, so that it can start later.
pub(super) fn group(plan: &mut Plan) {
    let shared = Vec::from_iter(plan.volumes.values().filter(|volume| volume.access == Access::Node));
    let pods = |position: usize| plan.uses(shared[position]).map(|(service, _)| service.pod);
    let users = |position: usize| {
        let inactive = shared[position].inactive_users.iter().map(Text::as_str);
        pods(position).map(|pod| plan.parent(pod).name()).chain(inactive)
    };
    let mut by_user = BTreeMap::<&str, Vec<usize>>::new();
    for position in 0..shared.len() {
        users(position).for_each(|user| by_user.entry(user).or_default().push(position));
    }
    let (mut groups, mut open) = (Vec::new(), BTreeSet::from_iter(0..shared.len()));
    while let Some(first) = open.pop_first() {
        let neighbours = |position| users(position).flat_map(|user| &by_user[user]).copied().collect();
        let connected = davit_object::dependencies_first([first], neighbours);
        for position in &connected {
            open.remove(position);
        }
        groups.push(NodeGroup {
            name: legal_name(&shared[first].identity.name, LABEL_LENGTH),
            pods: connected.iter().flat_map(|position| pods(*position)).collect(),
            has_inactive_members: connected.iter().any(|position| !shared[*position].inactive_users.is_empty()),
        });
    }
    for (position, group) in groups.iter().enumerate() {
        group.pods.iter().for_each(|pod| plan.pods[*pod].node_group = Some(position));
    }
    plan.node_groups = groups;
}

pub(super) fn check(plan: &Plan, key: &str, uses: &[Use], report: &mut Report) {
    for (service, mount) in uses.iter().filter(|(service, _)| plan.kind(service) == WorkloadKind::DaemonSet) {
        let message =
            format!("volume `{key}` is shared on one node, but service `{}` runs on every node", service.name());
        let error = Diagnostic::error(Code::VolumeOnDaemonset, message).at(mount.span, "");
        report.add(error.help("label the volume `davit.shared: \"true\"` (needs ReadWriteMany storage)"));
    }
}

pub(super) fn note_one_node(plan: &Plan, report: &mut Report) {
    let has_several_pods = |volume: &Volume| {
        let pods = BTreeSet::from_iter(plan.uses(volume).map(|(service, _)| service.pod));
        pods.len() > 1 || pods.iter().any(|pod| plan.parent(*pod).replicas() > 1 || !volume.inactive_users.is_empty())
    };
    let shared = Vec::from_iter(
        plan.volumes.iter().filter(|(_, volume)| volume.access == Access::Node && has_several_pods(volume)),
    );
    let note = Diagnostic::note(Code::OneNode, "the pods that share one of these volumes run on one node");
    let note = shared.iter().fold(note, |note, (key, volume)| note.at(volume.identity.span, format!("`{key}`")));
    if !shared.is_empty() {
        report.add(
            note.help(
                "if your cluster has ReadWriteMany storage, label the volumes `davit.shared: \"true\"`, and the pods may run on any node",
            )
            .maybe_help(
                shared
                    .iter()
                    .any(|(_, volume)| volume.follows_project)
                    .then(|| "a file that is only read needs no volume; add `:ro` to its mount".into()),
            ),
        );
    }
}
