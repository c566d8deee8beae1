//! Volumes that several pods mount on one node, which works with any storage class.

use davit_document::{Code, Diagnostic, Report};

use super::volumes::Use;
use super::{Access, Plan, Volume, WorkloadKind};
use crate::labels::{ServiceLabel as Label, VolumeLabel};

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
    let note = Diagnostic::note(Code::OneNode, "the services that share these volumes all run on one node");
    let note = shared.iter().fold(note, |note, (key, volume)| note.at(volume.identity.span, format!("`{key}`")));
    if !shared.is_empty() {
        report.add(note.help(
            "if your cluster has ReadWriteMany storage, label the volumes `davit.shared: \"true\"` to lift that",
        ));
    }
}
