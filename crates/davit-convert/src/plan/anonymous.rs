//! Anonymous volumes and an image's `VOLUME`s. Compose keeps them when it recreates a container, and so does `--auto`.

use std::path::Path;

use davit_compose::Key;
use davit_document::{Text, text};
use davit_object::release::Origin;

use super::folders::distinct_name;
use super::{Mount, Plan, Service, Volume, VolumeSource};
use crate::labels::{Labels, ServiceLabel as Label};

pub(crate) fn is_scratch(service: &Service, path: &str) -> bool {
    service.labels.words(Label::Scratch).any(|listed| Path::new(listed) == Path::new(path))
}

/// Whether it gets a claim. The pods of a DaemonSet, and the replicas of a Deployment, cannot have one each.
pub(super) fn is_kept(plan: &Plan, service: &Service, path: &str) -> bool {
    let lacks_claims = match service.labels.text(Label::Kind) {
        Some("deployment") => service.replicas() > 1,
        kind => kind.map_or(service.deploy(Key::Mode).text() == "global", |kind| kind == "daemonset"),
    };
    plan.settings.is_auto
        && !lacks_claims
        && !is_scratch(service, path)
        && !service.labels.is_on(Label::VolumesEphemeral)
}

pub(super) fn key(service: &Service, path: &str) -> Text {
    text!("{}:{path}", service.name())
}

/// A mount for each `VOLUME` that is neither mounted on nor inside a volume that keeps its files.
pub(super) fn of_image(plan: &Plan, service: &Service, mounts: &[Mount]) -> Vec<Mount> {
    let is_open = |path: &&Text| {
        let files = service.compose.secrets.iter().chain(&service.compose.configs).map(|mount| &mount.target);
        let mut targets = mounts.iter().map(|mount| &mount.target).chain(files);
        !targets.any(|target| Path::new(target) == Path::new(path)) && volume_above(mounts, path).is_none()
    };
    let paths = service.image.facts.iter().flat_map(|facts| &facts.volumes);
    let span = service.image.span().or(service.identity.span);
    let mount = |path: &Text| Mount::implied(VolumeSource::Volume(key(service, path)), path, span);
    paths.filter(is_open).filter(|path| is_kept(plan, service, path)).map(mount).collect()
}

/// The nearest mount at or above `path` if that is a writable volume, with its key and the way down from it.
pub(crate) fn volume_above<'m, 'p>(mounts: &'m [Mount], path: &'p str) -> Option<(&'m Mount, &'m Text, &'p Path)> {
    let above = mounts.iter().filter_map(|mount| Some((mount, Path::new(path).strip_prefix(&mount.target).ok()?)));
    let (mount, below) = above.max_by_key(|(mount, _)| mount.target.len()).filter(|(mount, _)| !mount.read_only)?;
    Some((mount, mount.volume()?, below))
}

/// Those behind `mounts` that the plan does not have yet.
pub(super) fn volumes(plan: &Plan, service: &Service, mounts: &[Mount]) -> Vec<(Text, Volume)> {
    let volume = |mount: &Mount| {
        let key = mount.volume().filter(|key| !plan.volumes.contains_key(*key))?;
        let identity = plan.naming.volume(key, &distinct_name(key), service.is_singleton(), mount.span);
        let origin = Origin::Anonymous { service: service.name().into(), path: mount.target.clone() };
        Some((key.clone(), Volume::new(identity, Labels::default(), origin, plan)))
    };
    mounts.iter().filter_map(volume).collect()
}
