//! A container's `volumeMounts`.

use davit_document::{Code, Diagnostic, Map, Node, Report, Text, text};
use davit_object::marks::DATA_FOLDER;

use super::files::{Files, MountPaths};
use super::host_names::Rewriter;
use super::inputs::PodInputs;
use super::{bound_files, claims, image_volumes, own_traefik, uploads};
use crate::labels::ServiceLabel as Label;
use crate::plan::{FileStore, Mount, Plan, Service, VolumeSource, is_scratch};

pub(super) fn build(
    plan: &Plan,
    service: &Service,
    files: &mut Files,
    inputs: &mut PodInputs,
    rewriter: &mut Rewriter,
    report: &mut Report,
) -> Vec<Node> {
    let paths = MountPaths::of(service);
    let mut mounts = Vec::new();
    for mount in &service.mounts {
        let (volume, read_only) = match &mount.source {
            VolumeSource::Files { path, store } => {
                // The runtime can make no mount point in a read-only volume, so such a folder has to be a copy.
                let has_mount_inside = paths.has_other_in(&mount.target, &mount.target);
                let is_copy = *store == FileStore::Copy || has_mount_inside;
                let bind = bound_files::Bind { service, mount, source: path, store: *store, is_copy };
                let read_only = (mount.read_only || *store != FileStore::Copy) && !has_mount_inside;
                (bound_files::volume(plan, files.disk, &bind, inputs, rewriter, report), read_only)
            }
            _ => (volume(plan, service, mount, inputs, report), mount.read_only),
        };
        bound_files::follow(plan, files.disk, (service, mount), inputs, rewriter, report);
        uploads::read_proxy_files(plan, service, mount, files.disk, rewriter, report);
        let Some((name, folder)) = volume else { continue };
        let sub_path: Vec<&str> = [&folder, &mount.subpath].into_iter().flatten().map(Text::as_str).collect();
        let fields = Map::of("name", name)
            .with("mountPath", &mount.target)
            .with_any("subPath", sub_path.join("/"))
            .with_any("readOnly", read_only);
        mounts.push(Node::from(fields).at(mount.span));
    }
    mounts.extend(own_traefik::repeat_orders(plan, service, inputs));
    mounts.extend(files.mounts(service, &paths, inputs, rewriter, report));
    mounts.extend(image_volumes::mounts(plan, service, &mounts, inputs, report));
    check_paths(service, &mounts, report);
    mounts
}

/// The name of the pod's volume, and the folder in it that the container sees.
fn volume(
    plan: &Plan,
    service: &Service,
    mount: &Mount,
    inputs: &mut PodInputs,
    report: &mut Report,
) -> Option<(Text, Option<Text>)> {
    Some(match &mount.source {
        VolumeSource::Volume(key) => {
            let volume = &plan.volumes[key];
            (volume.identity.base_name.clone(), volume.data_folder.map(Text::from))
        }
        VolumeSource::Scratch { owner, path } => {
            let owner = &plan.services[*owner];
            let name = inputs.volumes.add(&text!("scratch-{}{path}", owner.name()), Map::of("emptyDir", Map::new()));
            // Only the owner of a folder can give it the image's mode and dates.
            let is_labelled = is_scratch(owner, path);
            let folder = (is_labelled || owner.labels.is_on(Label::FillFromImage)).then_some(DATA_FOLDER);
            match folder.filter(|_| owner.id == service.id) {
                Some(folder) if is_labelled => {
                    image_volumes::fill(plan, service, path, (&name, &folder.into()), inputs, report)
                }
                Some(folder) => inputs.preparations.push(claims::fill(service, mount, &name, folder, report)),
                None => {}
            }
            (name, folder.map(Text::from))
        }
        VolumeSource::Memory { bytes } => {
            let (name, source) = (plan.style.tmpfs)(service.name(), &mount.target, *bytes);
            (inputs.volumes.add(&name, Map::of("emptyDir", source)), None)
        }
        VolumeSource::Host(path) => {
            let source = Map::of("hostPath", Map::of("path", &*path.to_string_lossy()));
            (inputs.volumes.add(&text!("host-{}{}", service.name(), mount.target), source), None)
        }
        VolumeSource::Files { .. } => return None,
    })
}

fn check_paths(service: &Service, mounts: &[Node], report: &mut Report) {
    let mut paths: Vec<(&str, &Node)> = mounts.iter().map(|mount| (mount.get("mountPath").text(), mount)).collect();
    paths.sort_by_key(|(path, _)| *path);
    for pair in paths.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
        let message = format!("service `{}` mounts two things at `{}`", service.name(), pair[0].0);
        let error = Diagnostic::error(Code::ConflictingKeys, message).also(pair[0].1.span, "").at(pair[1].1.span, "");
        report.add(error.help("remove or move one of them"));
    }
}
