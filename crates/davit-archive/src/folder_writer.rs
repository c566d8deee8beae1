//! Writes entries into a folder of this machine.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use filetime::FileTime;

use crate::{Entry, Error, Kind, at, shown};

pub struct FolderWriter {
    top: PathBuf,
    keeps_owners: bool,
    /// They get their modes and times last, since writing into a folder changes its time.
    folders: Vec<(PathBuf, Entry)>,
    has_lost_owners: bool,
    /// What each folder holds, as it is spelt there.
    names: HashMap<PathBuf, HashSet<OsString>>,
}

impl FolderWriter {
    pub fn new(top: &Path, keeps_owners: bool) -> Self {
        FolderWriter {
            top: top.into(),
            keeps_owners,
            folders: Vec::new(),
            has_lost_owners: false,
            names: HashMap::new(),
        }
    }

    /// It takes the place of a file or link of its name, once it is whole.
    pub fn add(&mut self, entry: Entry, content: &mut dyn Read) -> Result<(), Error> {
        let path = self.place(&entry.path)?;
        let parent = path.parent().filter(|_| !entry.path.is_empty()).unwrap_or(&path);
        fs::create_dir_all(parent).map_err(at(parent))?;
        if !entry.path.is_empty() && self.is_spelt_otherwise(&path).map_err(at(&path))? {
            return Err(Error::SameName(shown(&entry.path)));
        }
        let linked = match &entry.kind {
            Kind::Folder if path.is_symlink() && !entry.path.is_empty() => {
                return Err(Error::Escapes(shown(&entry.path)));
            }
            Kind::Folder => {
                fs::create_dir_all(&path).map_err(at(&path))?;
                self.folders.push((path, entry));
                return Ok(());
            }
            Kind::HardLink { target } => self.place(target)?,
            _ => PathBuf::new(),
        };
        let mut create = |new: &Path| match &entry.kind {
            Kind::File { size } => match io::copy(content, &mut File::create_new(new)?)? {
                copied if copied == *size => Ok(()),
                _ => Err(io::ErrorKind::UnexpectedEof.into()),
            },
            Kind::HardLink { .. } => fs::hard_link(&linked, new),
            other => special(other, new),
        };
        let new = tempfile::Builder::new()
            .prefix(".davit-")
            .make_in(parent, &mut create)
            .map_err(at(&path))?
            .into_temp_path();
        if !matches!(entry.kind, Kind::HardLink { .. }) {
            self.describe(&new, &entry).map_err(at(&path))?;
        }
        new.persist(&path).map_err(|error| at(&path)(error.error))
    }

    /// False if a file could not be given its owner, as only root can.
    pub fn finish(mut self) -> Result<bool, Error> {
        for (path, entry) in std::mem::take(&mut self.folders).into_iter().rev() {
            self.describe(&path, &entry).map_err(at(&path))?;
        }
        Ok(!self.keeps_owners || (cfg!(unix) && !self.has_lost_owners))
    }

    /// Whether the disk takes the name for another, as macOS and Windows take `logo.png` for `Logo.png`.
    fn is_spelt_otherwise(&mut self, path: &Path) -> io::Result<bool> {
        let Some((parent, name)) = path.parent().zip(path.file_name()) else { return Ok(false) };
        if !self.names.contains_key(parent) {
            let names = fs::read_dir(parent)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
            self.names.insert(parent.into(), names);
        }
        let exists = path.symlink_metadata().is_ok();
        let is_new = self.names.entry(parent.into()).or_default().insert(name.into());
        Ok(is_new && exists && !fs::read_dir(parent)?.flatten().any(|entry| entry.file_name() == name))
    }

    /// The way there may lead through no link. The reader has checked that too, but a disk may take `A` and `a` for one name.
    fn place(&self, name: &[u8]) -> Result<PathBuf, Error> {
        let mut path = self.top.clone();
        for part in name.split(|byte| *byte == b'/').filter(|part| !part.is_empty()) {
            let part = local_name(part).filter(|_| path == self.top || !path.is_symlink());
            path.push(part.ok_or_else(|| Error::Escapes(shown(name)))?);
        }
        Ok(path)
    }

    fn describe(&mut self, path: &Path, entry: &Entry) -> io::Result<()> {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{PermissionsExt, lchown};
            let (user, group) = (entry.owner.0.try_into().ok(), entry.owner.1.try_into().ok());
            let is_owned = self.keeps_owners && lchown(path, user, group).is_ok();
            self.has_lost_owners |= !is_owned;
            // A program must not come to run as whoever has copied it.
            let mode = if is_owned { entry.mode } else { entry.mode & 0o1777 };
            if !path.is_symlink() {
                fs::set_permissions(path, fs::Permissions::from_mode(mode))?;
            }
        }
        let time = FileTime::from_unix_time(entry.modified as i64, 0);
        filetime::set_symlink_file_times(path, time, time)
    }
}

fn local_name(part: &[u8]) -> Option<&Path> {
    cfg_select! {
        unix => Some(Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(part))),
        _ => str::from_utf8(part).ok().filter(|part| !part.contains(['\\', ':'])).map(Path::new),
    }
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn special(kind: &Kind, path: &Path) -> io::Result<()> {
    cfg_select! {
        unix => match kind {
            Kind::Symlink { target } => std::os::unix::fs::symlink(local_name(target).unwrap_or(path), path),
            _ if std::process::Command::new("mkfifo").arg("--").arg(path).status()?.success() => Ok(()),
            _ => Err(io::Error::other("cannot create a pipe")),
        },
        _ => Err(io::Error::other("this system has no such links or pipes; write a tar file")),
    }
}
