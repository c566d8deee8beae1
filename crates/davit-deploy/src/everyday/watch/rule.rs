//! One rule of `watch`, with the paths that have changed under it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use davit_archive::{Entry, Error, Kind, Sink, read_folder, read_one};
use davit_document::Diagnostic;
use davit_object::release::WatchRule;

use super::filter::Filter;
use crate::Content;
use crate::everyday::copy::renamed;

pub(super) struct Rule<'a> {
    pub(super) written: &'a WatchRule,
    filter: Arc<Filter>,
    /// Each with the number of the last batch of changes that had it.
    pub(super) changed: BTreeMap<PathBuf, u64>,
}

/// What brings a container up to date. Its paths count from the container's root.
pub(super) struct Update {
    pub(super) content: Content,
    pub(super) has_content: bool,
    pub(super) removed: Vec<String>,
}

impl<'a> Rule<'a> {
    pub(super) fn new(written: &'a WatchRule) -> Result<Self, Box<Diagnostic>> {
        let changed = written.initial_sync.then(|| (written.path.clone(), 1)).into_iter().collect();
        Ok(Rule { written, filter: Arc::new(Filter::new(written)?), changed })
    }

    /// Returns whether any of the paths counts.
    pub(super) fn note(&mut self, paths: &[PathBuf], batch: u64) -> bool {
        let counts = |path: &&PathBuf| {
            self.filter.has(path) || (path.is_dir() && self.filter.may_have_inside(path) && self.has_files_in(path))
        };
        let own = Vec::from_iter(paths.iter().filter(counts).map(|path| (path.clone(), batch)));
        let has_any = !own.is_empty();
        self.changed.extend(own);
        has_any
    }

    fn has_files_in(&self, folder: &Path) -> bool {
        let mut has_files = false;
        let outcome = read(&self.filter, folder, b"top", &mut |entry, _| {
            has_files |= entry.kind != Kind::Folder;
            Ok(())
        });
        has_files && outcome.is_ok()
    }

    /// For the changes after the batch `since`. The files get this `owner`.
    pub(super) fn update(&self, since: u64, owner: (u64, u64)) -> Update {
        let (mut present, mut removed) = (Vec::<(PathBuf, String)>::new(), Vec::new());
        for (path, _) in self.changed.iter().filter(|(_, batch)| **batch > since) {
            let inside = path
                .strip_prefix(&self.written.path)
                .unwrap_or(path)
                .to_string_lossy()
                .replace(std::path::MAIN_SEPARATOR, "/");
            let target = format!("{}/{inside}", self.written.target.trim_matches('/')).trim_matches('/').to_owned();
            if path.symlink_metadata().is_err() {
                // The top may be gone only for a moment, as when a branch is checked out.
                removed.extend((!inside.is_empty() && !self.filter.holds_mount(path)).then(|| format!("/{target}")));
            } else if present.last().is_none_or(|(folder, _)| !path.starts_with(folder)) {
                present.push((path.clone(), target));
            }
        }
        let (filter, has_content, top) =
            (Arc::clone(&self.filter), !present.is_empty(), self.written.target.trim_matches('/').to_owned());
        let content = Content::new(true, move |sink| {
            // The target itself keeps its owner and mode.
            let mut sink = |entry: Entry, content: &mut dyn std::io::Read| match entry.kind == Kind::Folder
                && entry.path == top.as_bytes()
            {
                true => Ok(()),
                false => sink(Entry { owner, ..entry }, content),
            };
            present.iter().try_for_each(|(path, target)| read(&filter, path, target.as_bytes(), &mut sink))
        });
        Update { content, has_content, removed }
    }
}

fn read(filter: &Filter, path: &Path, name: &[u8], sink: &mut Sink) -> Result<(), Error> {
    if !path.is_dir() || (path.is_symlink() && !filter.is_top(path)) {
        return read_one(path, name, filter.is_top(path), sink);
    }
    let is_skipped = |entry: &Entry| {
        let path = path.join(&*String::from_utf8_lossy(&entry.path));
        if entry.kind == Kind::Folder { !filter.may_have_inside(&path) } else { !filter.has(&path) }
    };
    read_folder(path, &is_skipped, &mut renamed(name, sink))
}
