//! The content of bound folders. `up` copies it into their volumes, and the manifests of `convert` carry it in Secrets.

use std::path::PathBuf;

use davit_document::{Disk, Map, Report, Text, text};
use davit_object::names::data_key;
use davit_object::{Object, Role};
use davit_pods::ConfigKind;

use super::files::{self, data_fields, live_if, volume_source};
use super::host_names::{Reader, Rewriter};
use super::inputs::PodInputs;
use crate::plan::{Mount, Plan, Service, Volume, files_in};

/// Where the container that fills a volume finds it.
pub(super) const CONTENT: &str = "/davit-content";
const PROXY_FILES: [&str; 4] = ["cfg", "conf", "template", "vcl"];

/// It is a Secret, since nobody knows what data holds. It keeps its name, since only a new volume gets its content.
pub(super) fn content_objects(plan: &Plan, disk: &Disk, report: &mut Report) -> Vec<Object> {
    let object = |volume: &Volume| {
        let read = |(inner, path, _): &(Text, PathBuf, bool)| {
            Some((data_key(inner), files::read_file(disk, path, volume.identity.span, report)?.0))
        };
        let fields = data_fields(ConfigKind::Secret, volume.content.iter().filter_map(read));
        live_if(&volume.identity, true).object(
            ConfigKind::Secret.kind(),
            &content_name(plan, volume),
            Role::Other,
            fields,
        )
    };
    plan.volumes.values().filter(|volume| !volume.content.is_empty()).map(object).collect()
}

fn content_name(plan: &Plan, volume: &Volume) -> Text {
    plan.naming.name(&text!("{}-content", volume.identity.base_name), volume.identity.is_singleton)
}

/// A subpath shows the files themselves, and not the kubelet's links to them.
pub(super) fn content_mount(plan: &Plan, volume: &Volume, inputs: &mut PodInputs) -> Option<Map> {
    volume.content.first()?;
    let item = |(inner, _, is_executable): &(Text, PathBuf, bool)| {
        Map::of("key", data_key(inner))
            .with("path", text!("files/{inner}"))
            .with("mode", is_executable.then_some(0o755_i64))
    };
    let source =
        volume_source(ConfigKind::Secret, &content_name(plan, volume), volume.content.iter().map(item).collect());
    let name = inputs.volumes.add(&text!("{}-content", volume.identity.base_name), source);
    Some(Map::of("name", name).with("mountPath", CONTENT).with("subPath", "files"))
}

/// A proxy's configuration in such a folder is copied as it is, but it tells which services stand behind the proxy.
pub(super) fn read_proxy_files(
    plan: &Plan,
    service: &Service,
    mount: &Mount,
    disk: &Disk,
    rewriter: &mut Rewriter,
    report: &mut Report,
) {
    let bind = mount.volume().and_then(|key| plan.volumes[key].bind());
    let Some(bind) = bind.filter(|bind| bind.is_uploaded && bind.is_in_project && service.image.caches_dns()) else {
        return;
    };
    let folder = bind.path.join(mount.subpath.as_deref().unwrap_or_default());
    let paths = files_in(disk, &folder, &plan.project.folder).unwrap_or_default();
    for path in
        paths.iter().filter(|path| PROXY_FILES.iter().any(|known| path.extension().is_some_and(|own| own == *known)))
    {
        let (reader, name) = (Reader { rewrites: false, ..service.into() }, format!("`{}`", disk.name(path)));
        files::translate(
            rewriter,
            &reader,
            ConfigKind::ConfigMap,
            disk.read(path).unwrap_or_default(),
            &name,
            mount.span,
            report,
        );
    }
}
