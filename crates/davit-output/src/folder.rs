//! Works out how to bring the output folder up to date, touching only files that davit or k8ify wrote.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;
use std::path::PathBuf;

use davit_blocks::Object;
use davit_document::{Diagnostic, Disk, Report, Text, quoted_list};

use crate::changes::{self, Outputs};
use crate::manifest::{Manifest, Scope, file_name};
use crate::previous::{OldFile, is_named_after, read_files, read_object};
use crate::staging::{self, NewFile};

pub struct Destination<'a> {
    pub folder: PathBuf,
    /// davit's suffix for the ref, whatever the objects are called.
    pub slug: Option<Text>,
    pub k8ify_slug: Text,
    /// Whether the objects come from block files, whose output is kept apart from a project's.
    pub from_blocks: bool,
    /// Whether the objects have k8ify's names. None if the user has not said.
    pub like_k8ify: Option<bool>,
    /// Whether the user has seen to the changes that cannot simply be applied.
    pub accept_changes: bool,
    /// For the commands that copy data.
    pub helper_image: &'a str,
}

impl Destination<'_> {
    pub(crate) fn scope(&self) -> Scope {
        if self.from_blocks { Scope::Blocks } else { self.slug.clone().map_or(Scope::NoRef, Scope::Ref) }
    }

    fn owns(&self, file: &OldFile) -> bool {
        file.scope
            .as_ref()
            .is_some_and(|scope| (*scope == Scope::Singleton && !self.from_blocks) || *scope == self.scope())
    }
}

/// What is to be written and removed. Other runs on the folder wait until it is dropped.
pub struct Update {
    folder: PathBuf,
    writes: Vec<NewFile>,
    stale: Vec<String>,
    _lock: Option<File>,
}

/// The previous output, as far as it has been gone through.
struct Survey<'a> {
    destination: &'a Destination<'a>,
    disk: &'a Disk,
    report: &'a mut Report,
    files: BTreeMap<String, OldFile>,
    /// The objects of the files that are replaced or removed.
    replaced: Vec<Object>,
    /// Singletons that this ref has dropped and another may still need.
    kept: Vec<Object>,
}

impl Update {
    /// Compares `manifests` with the previous output. An update that comes with errors must not be committed.
    pub fn prepare(
        manifests: &[Manifest],
        destination: &Destination,
        disk: &Disk,
        report: &mut Report,
    ) -> Option<Update> {
        let folder = &destination.folder;
        let opened = staging::lock(folder).and_then(|lock| Ok((lock, read_files(destination, disk)?)));
        let (lock, files) = opened.map_err(|error| report.add(unwritable(&disk.name(folder), &error))).ok()?;
        let mut survey = Survey { destination, disk, report, files, replaced: Vec::new(), kept: Vec::new() };
        survey.check_k8ify()?;
        let (writes, mut old) = survey.writes(manifests);
        let stale = survey.stale();
        if !survey.replaced.is_empty() || !survey.kept.is_empty() {
            old.extend(&survey.replaced);
            let new = manifests.iter().map(|manifest| manifest.object).collect();
            changes::report(&Outputs { old, kept: survey.kept.iter().collect(), new }, destination, survey.report);
        }
        Some(Update { folder: folder.clone(), writes, stale, _lock: lock })
    }

    pub fn commit(self, disk: &Disk, report: &mut Report) -> Option<()> {
        let outcome = staging::replace(&self.folder, &self.writes, &self.stale);
        outcome.map_err(|error| report.add(unwritable(&disk.name(&self.folder), &error))).ok()
    }
}

impl Survey<'_> {
    fn path(&self, name: &str) -> String {
        self.disk.name(&self.destination.folder.join(name))
    }

    /// Gives None if it is of no use to go on.
    fn check_k8ify(&mut self) -> Option<()> {
        let Destination { like_k8ify, accept_changes, .. } = *self.destination;
        let found = self
            .files
            .iter()
            .find(|(_, file)| file.is_k8ifys && file.is_removable && !self.destination.from_blocks)
            .map(|(name, _)| self.path(name));
        if let Some(path) = found.filter(|_| like_k8ify.is_none_or(|like_k8ify| !like_k8ify && !accept_changes)) {
            self.report.add(
                Diagnostic::error("k8ify-manifests", format!("the output folder holds k8ify's manifests, such as `{path}`"))
                    .help("davit's own names and claims differ: beside what k8ify deployed, they would start on empty volumes")
                    .help("`--compat k8ify` takes the deployment over as it is")
                    .help("`--compat none` prints the steps to davit's names; after them, add `--accept-changes`"),
            );
            like_k8ify?;
        }
        Some(())
    }

    /// The files to write, and the objects whose files are there already.
    fn writes<'m>(&mut self, manifests: &[Manifest<'m>]) -> (Vec<NewFile>, Vec<&'m Object>) {
        let (destination, scope) = (self.destination, self.destination.scope());
        let like_k8ify = destination.like_k8ify == Some(true);
        // A converter's objects need not have k8ify's labels.
        let is_all_k8ifys = like_k8ify
            && self.files.values().any(|file| file.is_k8ifys)
            && self.files.values().all(|file| Scope::of(&file.text).is_none());
        let (mut writes, mut unchanged, mut names) = (Vec::new(), Vec::new(), HashMap::new());
        for manifest in manifests {
            let object = manifest.object;
            let (name, text) = (file_name(object, like_k8ify), manifest.file_text(&scope));
            if let Some(first) = names.insert(name.clone(), object.body.span) {
                let error = Diagnostic::error("name-collision", format!("two objects would be written to `{name}`"));
                self.report.add(error.also(first, "").at(object.body.span, "").help("rename one"));
            }
            match self.files.remove(&name) {
                Some(old) if old.text == text => {
                    unchanged.push(object);
                    continue;
                }
                Some(old) if destination.owns(&old) || (is_all_k8ifys && old.scope.is_none()) => {
                    let previous = self.read(&name, &old);
                    self.replaced.extend(previous);
                }
                Some(old) => self.report.add(in_the_way(&self.path(&name), object, old.scope)),
                None => {}
            }
            writes.push(NewFile { name, text, is_secret: object.kind() == "Secret" });
        }
        (writes, unchanged)
    }

    /// The files to remove, among those that no new one replaces.
    fn stale(&mut self) -> Vec<String> {
        let destination = self.destination;
        let has_other_refs = self
            .files
            .values()
            .any(|file| file.scope.as_ref().is_some_and(|scope| *scope != Scope::Blocks) && !destination.owns(file));
        let (mut stale, mut kept) = (Vec::new(), Vec::new());
        for (name, old) in
            std::mem::take(&mut self.files).into_iter().filter(|(_, old)| destination.owns(old) && old.is_removable)
        {
            match self.read(&name, &old).filter(|object| is_named_after(&name, object) && !object.is_volume_key()) {
                Some(object) if has_other_refs && old.scope == Some(Scope::Singleton) => {
                    self.kept.push(object);
                    kept.push(name);
                }
                Some(object) => {
                    self.replaced.push(object);
                    stale.push(name);
                }
                None => {}
            }
        }
        if !kept.is_empty() {
            let message =
                format!("this ref no longer has these singletons, which stay for the others: {}", quoted_list(kept));
            self.report.add(
                Diagnostic::note("singletons-kept", message)
                    .help("once no ref needs them, delete the files and their objects"),
            );
        }
        stale
    }

    fn read(&mut self, name: &str, file: &OldFile) -> Option<Object> {
        let object = read_object(&file.text);
        if object.is_none() && !self.destination.accept_changes {
            let message =
                format!("`{}` no longer holds one object, so davit cannot tell what changes", self.path(name));
            let error = Diagnostic::error("previous-output-damaged", message);
            self.report.add(error.help("restore the file, or pass `--accept-changes` to go on without comparing it"));
        }
        object
    }
}

fn unwritable(folder: &str, error: &io::Error) -> Diagnostic {
    Diagnostic::error("output-unwritable", format!("cannot write to `{folder}`: {error}"))
        .help("choose another folder with `-o`")
}

fn in_the_way(file: &str, object: &Object, scope: Option<Scope>) -> Diagnostic {
    let (owner, help) = match scope {
        Some(scope) => {
            (format!("it belongs to another deployment ({scope})"), "convert that one first, or choose another ref")
        }
        None => ("davit did not write it".into(), "move the file away, or choose another folder with `-o`"),
    };
    Diagnostic::error("file-in-the-way", format!("`{file}` would be replaced, but {owner}"))
        .at(object.body.span, "")
        .help(help)
}
