//! A new volume gets the content, owner and mode of the image's folder, once, before anything mounts it.
//!
//! Init containers do that where all pods would do the same. Otherwise a Job does, and the pods wait for it, so that no pod
//! names another service's image and restarts with it.

use std::collections::BTreeSet;

use davit_document::{Map, Node, Report, Text, text};
use davit_object::marks::{CLAIM_ROOT, DATA_FOLDER};

use super::claims::whole_volume;
use super::helper::{FILL, Fill, NOBODY, helper, in_image, keeping_owners, security_context};
use super::inputs::PodInputs;
use super::security::{self, User};
use super::uploads;
use crate::labels::{ServiceLabel as Label, VolumeLabel};
use crate::plan::{Access, Mount, Plan, Service, Volume};

const WAIT: &str =
    r#"[ -d "$1" ] || echo "waiting for the Job $2 to fill this volume"; until [ -d "$1" ]; do sleep 0.2; done"#;

/// A volume at the root of its claim cannot be filled in one step, and so is prepared as without `--auto`.
pub(super) fn is_automatic(plan: &Plan, volume: &Volume) -> bool {
    plan.settings.is_auto && volume.access != Access::External && volume.data_folder.is_some()
}

/// The first user other than root that is known to write to it.
pub(crate) fn volume_owner(plan: &Plan, volume: &Volume) -> Option<User> {
    let writers = plan.uses(volume).filter(|(_, mount)| !mount.read_only);
    writers.filter_map(|(service, _)| security::numeric_user(service)).find(|user| user.uid != 0)
}

/// Whether the pod shows that root is not wanted in it. Its volumes then belong to its `fsGroup`, as does a file for a group.
pub(super) fn is_rootless(plan: &Plan, pod: usize) -> bool {
    let shows_it = |service: &Service| {
        let mut files = service.compose.secrets.iter().chain(&service.compose.configs);
        let needs_group =
            service.labels.has(Label::FsGroup) || files.any(|file| file.mode.is_some_and(|mode| mode & 0o004 == 0));
        security::hardened_user(service).is_some()
            || (needs_group && security::numeric_user(service).is_some_and(|user| user.uid != 0))
    };
    plan.settings.openshift || plan.services_of(pod).any(shows_it)
}

/// Who prepares the volume in a pod without root. OpenShift chooses that user itself.
pub(super) fn group(plan: &Plan, volume: &Volume, pod: usize) -> Option<User> {
    let own = || plan.services_of(pod).filter_map(security::numeric_user).find(|user| user.uid != 0);
    volume_owner(plan, volume).or_else(own).or(Some(NOBODY)).filter(|_| !plan.settings.openshift)
}

/// The mounts whose images may give it content, each image and path once.
fn sources<'p>(
    volume: &Volume,
    uses: impl Iterator<Item = (&'p Service<'p>, &'p Mount)>,
) -> Vec<(&'p Service<'p>, &'p Mount)> {
    let (mut seen, label) = (BTreeSet::new(), volume.labels.flag(VolumeLabel::FillFromImage));
    let fills = |(service, mount): &(&'p Service, &'p Mount)| {
        let is_wanted =
            label.or(service.labels.flag(Label::FillFromImage)).unwrap_or(volume.bind().is_none() && !mount.no_copy);
        is_wanted && mount.subpath.is_none() && seen.insert((&service.image.reference, &mount.target))
    };
    uses.filter(fills).collect()
}

pub(super) fn needs_job(plan: &Plan, volume: &Volume) -> bool {
    let (all, pods) = (
        sources(volume, plan.uses(volume)).len(),
        BTreeSet::from_iter(plan.uses(volume).map(|(service, _)| service.pod)),
    );
    let has_all =
        |pod: &usize| sources(volume, plan.uses(volume).filter(|(service, _)| service.pod == *pod)).len() == all;
    is_automatic(plan, volume) && !pods.iter().all(has_all)
}

pub(super) fn job_key(volume: &Volume) -> Text {
    text!("fill-{}", volume.identity.base_name)
}

pub(super) fn add(plan: &Plan, volume: &Volume, pod: usize, inputs: &mut PodInputs) {
    if !needs_job(plan, volume) {
        return fill(plan, volume, pod, plan.uses(volume).filter(|(service, _)| service.pod == pod), inputs);
    }
    let name = &volume.identity.base_name;
    let arguments =
        [text!("{CLAIM_ROOT}/{DATA_FOLDER}"), plan.naming.name(&job_key(volume), volume.identity.is_singleton)];
    let wait = helper(plan, &text!("wait-for-{name}"), WAIT, &arguments, None);
    inputs.preparations.push(wait.with("volumeMounts", whole_volume(name)).into());
}

/// Adds the containers that fill it from the images of `uses`.
pub(super) fn fill<'p>(
    plan: &'p Plan,
    volume: &'p Volume,
    pod: usize,
    uses: impl Iterator<Item = (&'p Service<'p>, &'p Mount)>,
    inputs: &mut PodInputs,
) {
    let (name, sources) = (&volume.identity.base_name, sources(volume, uses));
    let (uid, gid) = volume_owner(plan, volume).map_or((0, 0), User::ids);
    // A mount point cannot be made in a read-only mount, and the kubelet would make a subpath as root.
    let subpaths = plan.uses(volume).filter(|(_, mount)| !mount.is_file).filter_map(|(_, mount)| mount.subpath.clone());
    let folders =
        volume.bind().map(|bind| BTreeSet::from_iter(bind.nested.iter().cloned().chain(subpaths))).unwrap_or_default();
    let arguments = |from: &str, owner: &str| Fill::Missing.arguments(from, DATA_FOLDER, owner);
    let last = |from: &str| [arguments(from, &text!("{uid}:{gid}")), folders.iter().cloned().collect()].concat();
    let context = security(plan, volume, pod, inputs);
    if sources.is_empty() {
        let content = uploads::content_mount(plan, volume, inputs);
        let arguments = last(if content.is_some() { uploads::CONTENT } else { "" });
        let container =
            helper(plan, &text!("fill-{name}"), FILL, &arguments, None).with("securityContext", context.clone());
        inputs
            .preparations
            .push(container.with("volumeMounts", Node::list(whole_volume(name).into_iter().chain(content))).into());
    }
    for (position, (service, mount)) in sources.iter().enumerate() {
        let is_last = position + 1 == sources.len();
        let arguments = if is_last { last(&mount.target) } else { arguments(&mount.target, "") };
        let purpose = if position == 0 { text!("fill-{name}") } else { text!("fill-{position}-{name}") };
        let container = in_image(plan, service, (&purpose, FILL, &arguments), name, inputs, &mut Report::default());
        inputs.preparations.push(container.with("securityContext", context.clone()).into());
    }
}

/// The `securityContext` of a container that writes to the volume for its owner.
pub(super) fn security(plan: &Plan, volume: &Volume, pod: usize, inputs: &PodInputs) -> Map {
    match inputs.is_rootless {
        true => security_context(group(plan, volume, pod)),
        false => security_context(Some(User { uid: 0, gid: Some(0) })).with("capabilities", keeping_owners()),
    }
}
