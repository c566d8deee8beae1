//! An image's `VOLUME`s that the service mounts nothing on.
//!
//! Docker gives each an anonymous volume that outlives the container. containerd gives it a folder that goes with the
//! container and hides a volume that is mounted further up, and CRI-O does nothing. So davit mounts something itself.

use std::path::Path;

use davit_compose::Key;
use davit_document::{Code, Map, Node, Report, Text, text};
use davit_object::marks::DATA_FOLDER;

use super::helper::{FILL, Fill, in_image, keeping_owners};
use super::inputs::PodInputs;
use super::security;
use crate::plan::{Plan, Service, is_scratch, volume_above};

/// `mounts` are the container's others.
pub(super) fn mounts(
    plan: &Plan,
    service: &Service,
    mounts: &[Node],
    inputs: &mut PodInputs,
    report: &mut Report,
) -> Vec<Node> {
    warn_of_unshared(plan, service, report);
    let paths = service.image.facts.iter().flat_map(|facts| &facts.volumes);
    let is_mounted =
        |path: &&Text| mounts.iter().any(|mount| Path::new(mount.get("mountPath").text()) == Path::new(path));
    let mount = |path: &Text| {
        let span = service.image.span().or(service.identity.span);
        let (volume, folder) = match inside_claim(plan, service, path) {
            Some((key, volume, folder)) => {
                let message = format!("the image has a `VOLUME` at `{path}`, inside the mount of volume `{key}`");
                let help = format!(
                    "Docker keeps those files in an anonymous volume, so a backup of `{key}` from Docker lacks them. davit keeps them in `{key}`.\n\
                     To keep them there under Docker too, mount the volume at `{path}`"
                );
                let may_not_write = !plan.settings.is_auto && !inputs.has_fs_group && security::is_not_root(service);
                let fix = may_not_write
                    .then(|| "if the program may not write there, label the service `davit.fsGroup: \"1000\"`".into());
                report.add(service.warning(Code::ImageVolume, message).at(span, "").help(help).maybe_help(fix));
                (volume, folder)
            }
            // Each try of a Job is a new pod.
            None if plan.kind(service).ends() => return None,
            None => {
                let message = format!("the image keeps data in `{path}`, which is lost whenever the pod is replaced");
                let warning = service.warning(Code::ImageVolume, message).at(span, "");
                let is_meant = is_scratch(service, path)
                    || service.source_code.iter().any(|folder| Path::new(path).starts_with(folder));
                if !is_meant {
                    report.add(warning.help(format!("to keep it, mount a named volume at `{path}`, or pass `--auto`")));
                }
                let volume =
                    inputs.volumes.add(&text!("image-{}{path}", service.name()), Map::of("emptyDir", Map::new()));
                (volume, DATA_FOLDER.into())
            }
        };
        fill(plan, service, path, (&volume, &folder), inputs, report);
        Some(Node::from(Map::of("name", volume).with("mountPath", path).with("subPath", folder)).at(span))
    };
    paths.filter(|path| !is_mounted(path)).filter_map(mount).collect()
}

/// Under Docker, `volumes_from` also shares the anonymous volumes of the other service's image.
fn warn_of_unshared(plan: &Plan, service: &Service, report: &mut Report) {
    for item in service.get(Key::VolumesFrom).items() {
        let source = item.text().split(':').next().and_then(|name| plan.service(name));
        let paths = source.into_iter().flat_map(|source| &source.image.facts).flat_map(|facts| &facts.volumes);
        for path in paths.filter(|path| service.mounts.iter().all(|mount| Path::new(&mount.target) != Path::new(path)))
        {
            let message =
                format!("`volumes_from` does not share the `VOLUME` that the other service's image has at `{path}`");
            let help =
                format!("list `{path}` under that service's `volumes`, and label it `davit.fillFromImage: \"true\"`");
            report.add(service.warning(Code::ImageVolume, message).at(item.span, "").help(help));
        }
    }
}

/// The key and the pod's name of the writable volume that is mounted above `path`, and the folder in it.
fn inside_claim<'s>(plan: &Plan, service: &'s Service, path: &str) -> Option<(&'s Text, Text, Text)> {
    let (mount, key, below) = volume_above(&service.mounts, path)?;
    let volume = &plan.volumes[key];
    let parts = Vec::from_iter([volume.data_folder, mount.subpath.as_deref(), below.to_str()].into_iter().flatten());
    Some((key, volume.identity.base_name.clone(), parts.join("/").into()))
}

/// Gives the folder the image's content, owner and mode.
pub(super) fn fill(
    plan: &Plan,
    service: &Service,
    path: &Text,
    (volume, folder): (&str, &Text),
    inputs: &mut PodInputs,
    report: &mut Report,
) {
    let mut context = security::with_non_root(plan, service, security::container_context(service, report));
    if !security::is_not_root(service) && !service.get(Key::CapDrop).is_blank() {
        context.set("capabilities", keeping_owners());
    }
    let (purpose, arguments) =
        (text!("fill-{}{path}", service.name()), Fill::EmptyAndWritable.arguments(path, folder, ""));
    let container = in_image(plan, service, (&purpose, FILL, &arguments), volume, inputs, report);
    inputs.preparations.push(container.with_any("securityContext", context).into());
}
