//! Volumes that several pods mount on one node, which works with any storage class.

use std::collections::{BTreeMap, BTreeSet};

use davit_document::{Code, Diagnostic, Report, Text};

use super::volumes::Use;
use super::{Access, Plan, Volume, WorkloadKind};
use crate::labels::{ServiceLabel as Label, VolumeLabel};

/// Pods that are connected by such volumes, and so run on one node.
pub(crate) struct NodeGroup {
    /// That of its first claim.
    pub(crate) name: Text,
    pub(crate) pods: BTreeSet<usize>,
    /// Whether a service in a profile that is not active would be among them.
    pub(crate) has_inactive_members: bool,
}

/// With `--auto`. The replicas of one service keep a claim each where they can, so that scaling renames nothing.
pub(super) fn decide(plan: &mut Plan) {
    let is_open = |volume: &Volume| volume.access == Access::Unshared && !volume.labels.has(VolumeLabel::Shared);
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
            name: shared[first].identity.name.clone(),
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
    let shared = Vec::from_iter(
        plan.volumes.iter().filter(|(_, volume)| volume.access == Access::Node && !volume.uses.is_empty()),
    );
    let note = Diagnostic::note(Code::OneNode, "the services that share one of these volumes run on one node");
    let note = shared.iter().fold(note, |note, (key, volume)| note.at(volume.identity.span, format!("`{key}`")));
    if !shared.is_empty() {
        report.add(note.help(
            "if your cluster has ReadWriteMany storage, label the volumes `davit.shared: \"true\"` to lift that",
        ));
    }
}
