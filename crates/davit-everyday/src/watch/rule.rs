//! One rule of `watch`, with the paths that have changed under it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use davit_archive::{Entry, Error, Kind, Sink, read_folder, read_one};
use davit_document::Diagnostic;
use davit_object::release::{WatchAction, WatchRule};

use super::filter::Filter;
use crate::copy::renamed;
use davit_volume::Content;

pub(super) struct Rule<'a> {
    pub(super) written: &'a WatchRule,
    filter: Arc<Filter>,
    /// Each with the number of the last batch of changes that had it.
    pub(super) changed: BTreeMap<PathBuf, u64>,
    /// Each file and folder that has been on this machine. Nothing else is ever deleted in a container.
    known: BTreeSet<PathBuf>,
}

/// What brings a container up to date. Its paths count from the container's root.
pub(super) struct Update {
    pub(super) content: Content,
    pub(super) has_content: bool,
    /// Each folder comes after what was in it.
    pub(super) removed: Vec<String>,
}

impl<'a> Rule<'a> {
    pub(super) fn new(written: &'a WatchRule) -> Result<Self, Box<Diagnostic>> {
        let changed = written.initial_sync.then(|| (written.path.clone(), 1)).into_iter().collect();
        let mut rule = Rule { written, filter: Arc::new(Filter::new(written)?), changed, known: BTreeSet::new() };
        if written.action != WatchAction::Rebuild && written.action != WatchAction::Restart {
            rule.scan(&written.path);
        }
        Ok(rule)
    }

    /// Returns whether any of the paths counts.
    pub(super) fn note(&mut self, paths: &[PathBuf], batch: u64) -> bool {
        let mut has_any = false;
        for path in paths {
            let has_files = self.filter.may_have_inside(path) && self.scan(path);
            if has_files || self.filter.has(path) {
                self.known.insert(path.clone());
                self.changed.insert(path.clone(), batch);
                has_any = true;
            }
        }
        has_any
    }

    /// Gets to know what is in a folder. Returns whether it has files.
    fn scan(&mut self, folder: &Path) -> bool {
        let mut has_files = false;
        let mut note = |entry: Entry, _: &mut dyn std::io::Read| {
            has_files |= entry.kind != Kind::Folder;
            self.known.insert(folder.join(&*String::from_utf8_lossy(&entry.path)));
            Ok(())
        };
        folder.is_dir() && read(&self.filter, folder, b"", &mut note).is_ok() && has_files
    }

    /// Its place in the container, without the first `/`.
    fn target(&self, path: &Path) -> String {
        let inside = path.strip_prefix(&self.written.path).unwrap_or(path).to_string_lossy();
        let inside = inside.replace(std::path::MAIN_SEPARATOR, "/");
        format!("{}/{inside}", self.written.target.trim_matches('/')).trim_matches('/').to_owned()
    }

    /// For the changes after the batch `since`. The files get this `owner`.
    pub(super) fn update(&self, since: u64, owner: (u64, u64)) -> Update {
        let (mut present, mut gone) = (Vec::<(PathBuf, String)>::new(), BTreeSet::new());
        let exists = |path: &Path| path.symlink_metadata().is_ok();
        for (path, _) in self.changed.iter().filter(|(_, batch)| **batch > since) {
            let inside = self.known.range::<PathBuf, _>(path..).take_while(|known| known.starts_with(path));
            gone.extend(inside.filter(|known| !exists(known)));
            if exists(path) && present.last().is_none_or(|(folder, _)| !path.starts_with(folder)) {
                present.push((path.clone(), self.target(path)));
            }
        }
        // The top may be gone only for a moment, as when a branch is checked out.
        let gone = gone.into_iter().rev().filter(|path| **path != self.written.path);
        let removed = gone.map(|path| format!("/{}", self.target(path))).collect();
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
