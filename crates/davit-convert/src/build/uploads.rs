//! Bound folders whose content no manifest can carry, so that `up` has to copy it into their volumes.

use davit_document::{Code, Diagnostic, Disk, Report};
use davit_pods::ConfigKind;

use super::files;
use super::host_names::{Reader, Rewriter};
use crate::plan::{Mount, Plan, Service, files_in};

const PROXY_FILES: [&str; 4] = ["cfg", "conf", "template", "vcl"];

pub(super) fn warn_of_content(plan: &Plan, report: &mut Report) {
    for (key, volume) in &plan.volumes {
        let Some(bind) = volume.bind().filter(|bind| bind.is_uploaded) else { continue };
        // Data outside the project is often on another machine than the one that converts.
        if !bind.is_in_project || bind.has_content {
            let message = "this becomes a volume, and manifests cannot carry its content, so it starts empty";
            let warning =
                Diagnostic::warning(Code::VolumeNotFilled, message).at(volume.identity.span, format!("`{key}`"));
            let warning =
                plan.uses(volume).take(1).fold(warning, |warning, (service, _)| warning.about(service.name()));
            report.add(warning.help("copy it in with `davit volumes import`; `davit up` does that by itself"));
        }
    }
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
