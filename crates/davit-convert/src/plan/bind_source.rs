//! What is at the source of a bind mount.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use davit_document::{Disk, ReadError, limits};
use davit_object::{OwnMark, STAGING_FOLDER};

const SYSTEM_FOLDERS: [&str; 11] =
    ["/bin", "/boot", "/dev", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/var/run", "/var/lib/docker"];
/// The host's own if they are only read; people also keep a container's data there.
const MIXED_FOLDERS: [&str; 3] = ["/etc", "/usr", "/var/log"];
/// What people put in a folder so that git keeps it.
const PLACEHOLDERS: [&str; 4] = [".gitkeep", ".gitignore", ".keep", ".DS_Store"];

/// No container keeps its own data at the very top of these.
const TOP_FOLDERS: [&str; 9] =
    ["/etc", "/home", "/root", "/tmp", "/tmp/.X11-unix", "/usr", "/var", "/var/lib", "/var/log"];

/// What is at the source of a bind.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Found {
    File,
    Folder,
    EmptyFolder,
    Nothing,
    /// A socket, device or system path.
    System,
    /// Outside the project, where davit looks only if a label says so.
    Outside,
    /// A file there. That only makes the advice better, and never changes the output.
    OutsideFile,
}

pub(super) fn look(source: &Path, read_only: bool, project: &Path, disk: &Disk) -> Found {
    let outside =
        || if disk.metadata(source).is_ok_and(|found| found.is_file()) { Found::OutsideFile } else { Found::Outside };
    if !source.starts_with(project) {
        let is_system = source.parent().is_none()
            || (read_only && MIXED_FOLDERS.iter().any(|folder| source.starts_with(folder)))
            || SYSTEM_FOLDERS.iter().any(|folder| source.starts_with(folder))
            || source.extension().is_some_and(|extension| extension == "sock");
        return if is_system { Found::System } else { outside() };
    }
    if disk.leads_out_of(source, project) {
        return outside();
    }
    match disk.metadata(source) {
        Err(_) => Found::Nothing,
        Ok(metadata) if metadata.is_file() => Found::File,
        Ok(metadata) if !metadata.is_dir() => Found::System,
        Ok(_) if !has_content(source, disk) => Found::EmptyFolder,
        Ok(_) => Found::Folder,
    }
}

/// What this user may not look into counts too.
pub(super) fn has_content(source: &Path, disk: &Disk) -> bool {
    let is_placeholder = |path: &PathBuf| PLACEHOLDERS.iter().any(|name| path.ends_with(name));
    disk.list(source)
        .map_or_else(|error| error.kind() != ErrorKind::NotFound, |paths| !paths.iter().all(is_placeholder))
}

pub(super) fn is_top_folder(source: &Path) -> bool {
    TOP_FOLDERS.iter().any(|folder| source == Path::new(folder))
}

/// Every file at or under `source`, sorted, or else why they cannot be carried.
pub(crate) fn files_in(disk: &Disk, source: &Path, project: &Path) -> Result<Vec<PathBuf>, String> {
    let refuse = |path: &Path, cause: &str| format!("`{}` {cause}", disk.name(path));
    let (mut files, mut bytes, mut pending) = (Vec::new(), 0, vec![source.to_owned()]);
    for _ in 0..limits::BOUND_FILES {
        let Some(path) = pending.pop() else { return Ok(files) };
        if path != source && is_left_out(disk, &path, project) {
            continue;
        }
        let unreadable = |error| refuse(&path, &format!("cannot be read: {}", ReadError::from(error)));
        let metadata = disk.metadata(&path).map_err(unreadable)?;
        if disk.leads_out_of(&path, project) {
            return Err(refuse(&path, "is a link that leads out of the project folder"));
        } else if path.file_name().is_some_and(|name| name.to_str().is_none_or(|name| name.starts_with(".."))) {
            return Err(refuse(&path, "has a name that Kubernetes does not allow in a volume"));
        } else if metadata.is_dir() {
            pending.extend(disk.list(&path).map_err(unreadable)?.into_iter().rev());
            continue;
        }
        bytes += metadata.len();
        if bytes > limits::DATA_BYTES as u64 {
            return Err(refuse(
                source,
                "is larger than the 1 MiB that a ConfigMap holds; you could build it into the image",
            ));
        }
        files.push(path);
    }
    Err(refuse(source, &format!("has more than the limit of {} files and folders", limits::BOUND_FILES)))
}

/// davit's own output would grow with each run, and bring its Secrets along.
fn is_left_out(disk: &Disk, path: &Path, project: &Path) -> bool {
    let is_manifest = || {
        !disk.leads_out_of(path, project)
            && disk.read(path).is_ok_and(|bytes| str::from_utf8(&bytes).ok().and_then(OwnMark::scope).is_some())
    };
    path.ends_with(".git")
        || path.ends_with(STAGING_FOLDER)
        || (path.extension().is_some_and(|extension| extension == "yaml") && is_manifest())
}
