//! Which files of bound folders the manifests of `convert` carry.

use std::path::PathBuf;

use davit_document::{Code, Diagnostic, Disk, Report, Text};
use davit_object::release::Bind;

use super::{Plan, Volume, files_in};

/// Each file with its path in the volume, its path on this machine, and whether it is executable.
pub(crate) type Content = Vec<(Text, PathBuf, bool)>;

pub(super) fn decide(plan: &mut Plan, disk: &Disk, report: &mut Report) {
    let found = Vec::from_iter(plan.volumes.iter().map(|(key, volume)| of_volume(plan, key, volume, disk, report)));
    plan.volumes.values_mut().zip(found).for_each(|(volume, content)| volume.content = content.unwrap_or_default());
}

/// None if the manifests have no content to carry for it.
fn of_volume(plan: &Plan, key: &str, volume: &Volume, disk: &Disk, report: &mut Report) -> Option<Content> {
    let is_carried = |bind: &&Bind| bind.is_uploaded && bind.has_content && !plan.options.is_for_cluster;
    let bind = volume.bind().filter(is_carried).filter(|_| !plan.options.skips_content)?;
    let paths = match bind.is_in_project {
        true => files_in(disk, &bind.path, &plan.project.folder),
        false => Err("it lies outside the project's folder".into()),
    };
    let refuse = |cause: String| {
        let error =
            Diagnostic::error(Code::UploadNeeded, format!("manifests cannot carry the content of `{key}`: {cause}"));
        let help = "deploy with `davit up`, which uploads it. Or pass `--no-upload`, and fill the volume with `davit volumes import`";
        report.add(error.at(volume.identity.span, "").help(help));
    };
    let top = bind.path.parent().filter(|_| bind.is_file).unwrap_or(&bind.path);
    let own = |path: PathBuf| {
        let inner = path.strip_prefix(top).ok()?.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let is_nested = bind.nested.iter().any(|folder| inner.starts_with(&format!("{folder}/")));
        (!is_nested).then(|| (inner.into(), path.clone(), disk.is_executable(&path)))
    };
    Some(paths.map_err(refuse).ok()?.into_iter().filter_map(own).collect())
}
