//! Reads a folder of this machine. It follows no link inside it.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::{Entry, Error, Kind, Sink, at};

/// Gives each folder before its content, sorted by name. It passes over sockets, devices, and each path that `is_skipped`.
pub fn read_folder(top: &Path, is_skipped: &dyn Fn(&Entry) -> bool, sink: &mut Sink) -> Result<(), Error> {
    let (mut waiting, mut first_names) = (vec![(top.to_owned(), Vec::new())], HashMap::new());
    while let Some((path, name)) = waiting.pop() {
        let metadata =
            if name.is_empty() { fs::metadata(&path) } else { fs::symlink_metadata(&path) }.map_err(at(&path))?;
        let Some(mut entry) = entry(&path, name, &metadata)?.filter(|entry| !is_skipped(entry)) else { continue };
        if let Some(inode) = inode_with_further_names(&metadata) {
            let first = first_names.entry(inode).or_insert_with(|| entry.path.clone());
            if *first != entry.path {
                entry.kind = Kind::HardLink { target: first.clone() };
            }
        }
        if entry.kind == Kind::Folder {
            let names = fs::read_dir(&path)
                .and_then(|list| list.map(|found| Ok(found?.file_name())).collect::<io::Result<Vec<_>>>());
            let mut names = names.map_err(at(&path))?;
            names.sort_by(|one, other| other.cmp(one));
            let start = if entry.path.is_empty() { Vec::new() } else { [&entry.path[..], b"/"].concat() };
            waiting
                .extend(names.into_iter().map(|name| (path.join(&name), [&start, name.as_encoded_bytes()].concat())));
        }
        sink(entry, &mut OnDemand { path, file: None })?;
    }
    Ok(())
}

/// Gives one file, link or folder without its content, as the entry `name`.
pub fn read_one(path: &Path, name: &[u8], follows_link: bool, sink: &mut Sink) -> Result<(), Error> {
    let metadata = if follows_link { fs::metadata(path) } else { fs::symlink_metadata(path) }.map_err(at(path))?;
    entry(path, name.into(), &metadata)?
        .map_or(Ok(()), |entry| sink(entry, &mut OnDemand { path: path.into(), file: None }))
}

/// A file that is opened only if somebody reads it.
struct OnDemand {
    path: PathBuf,
    file: Option<File>,
}

impl Read for OnDemand {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(File::open(&self.path).map_err(|cause| io::Error::other(at(&self.path)(cause)))?),
        };
        file.read(buffer)
    }
}

fn entry(path: &Path, name: Vec<u8>, metadata: &Metadata) -> Result<Option<Entry>, Error> {
    let (mode, owner, is_pipe) = cfg_select! {
        unix => {{
            use std::os::unix::fs::{FileTypeExt, MetadataExt};
            (metadata.mode() & 0o7777, (metadata.uid().into(), metadata.gid().into()), metadata.file_type().is_fifo())
        }}
        // As Docker Desktop shows the files of Windows.
        _ => (0o755, (0, 0), false),
    };
    let kind = match metadata.file_type() {
        kind if kind.is_file() => Kind::File { size: metadata.len() },
        kind if kind.is_dir() => Kind::Folder,
        kind if kind.is_symlink() => {
            Kind::Symlink { target: fs::read_link(path).map_err(at(path))?.into_os_string().into_encoded_bytes() }
        }
        _ if is_pipe => Kind::Pipe,
        _ => return Ok(None),
    };
    let modified =
        metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default().as_secs();
    Ok(Some(Entry { path: name, kind, mode, owner, modified }))
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn inode_with_further_names(metadata: &Metadata) -> Option<(u64, u64)> {
    cfg_select! {
        unix => {
            use std::os::unix::fs::MetadataExt;
            (metadata.is_file() && metadata.nlink() > 1).then(|| (metadata.dev(), metadata.ino()))
        }
        _ => None,
    }
}
