//! Works out how to bring the output folder up to date, touching only files that davit or k8ify wrote.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;
use std::path::PathBuf;

use davit_changes::Current;
use davit_document::{Code, Diagnostic, Disk, Report, SecretValues, Span, Text, quoted_list};
use davit_object::{Object, Role};

use crate::export::{self, Content, NewFile};
use crate::manifest::{Manifest, Scope};
use crate::previous::{OldFile, is_named_after, read_files, read_objects};
use crate::{Application, Format, Secrets, chart, staging, stale};

pub struct Destination<'a> {
    pub folder: PathBuf,
    pub format: Format,
    pub secrets: Secrets,
    pub application: Application,
    /// Whether the folder is only compared, and not even made.
    pub is_check: bool,
    /// Whether any file may hold a password, so that a diff must only name the files.
    pub exposes_secrets: bool,
    /// Of the hashes in Secrets' names.
    pub salt: Option<&'a str>,
    /// davit's suffix for the ref, whatever the objects are called.
    pub slug: Option<Text>,
    pub k8ify_slug: Text,
    pub origin: Origin,
    /// Whether the objects have k8ify's names. None if the user has not said.
    pub like_k8ify: Option<bool>,
    /// Whether the user has seen to the changes that cannot simply be applied.
    pub accept_changes: bool,
    /// For the commands that copy data.
    pub helper_image: &'a str,
}

/// Where the objects come from. The files of each are kept apart from the others'.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Project,
    Blocks,
    Operator,
}

impl Destination<'_> {
    pub(crate) fn scope(&self) -> Scope {
        match self.origin {
            Origin::Project => self.slug.clone().map_or(Scope::NoRef, Scope::Ref),
            Origin::Blocks => Scope::Blocks,
            Origin::Operator => Scope::Operator,
        }
    }

    fn owns(&self, file: &OldFile) -> bool {
        file.scope.as_ref().is_some_and(|scope| {
            (*scope == Scope::Singleton && self.origin == Origin::Project) || *scope == self.scope()
        })
    }
}

/// What is to be written and removed. Other runs on the folder wait until it is dropped.
pub struct Update<'a> {
    folder: PathBuf,
    /// Each with the text that it replaces.
    writes: Vec<(NewFile<'a>, String)>,
    /// The name and the text of each file to remove.
    stale: Vec<(String, String)>,
    /// How many objects the folder is to hold.
    pub objects: usize,
    exposes_secrets: bool,
    _lock: Option<File>,
}

/// The previous output, as far as it has been gone through.
struct PreviousOutput<'a> {
    destination: &'a Destination<'a>,
    disk: &'a Disk,
    report: &'a mut Report,
    files: BTreeMap<String, OldFile>,
    /// The objects of the files that are replaced or removed.
    replaced: Vec<Object>,
    /// Singletons that this ref has dropped and another may still need.
    kept: Vec<Object>,
}

impl<'a> Update<'a> {
    /// Compares `manifests` with the previous output. An update that comes with errors must not be committed.
    pub fn prepare(
        manifests: &[Manifest<'a>],
        destination: &Destination,
        disk: &Disk,
        report: &mut Report,
    ) -> Option<Self> {
        let (folder, selected) = (&destination.folder, destination.secrets.select(manifests, report));
        let lock = if destination.is_check { Ok(None) } else { staging::lock(folder) };
        let opened = lock.and_then(|lock| Ok((lock, read_files(destination, disk)?)));
        let (lock, files) = opened.map_err(|error| report.add(unwritable(&disk.name(folder), &error))).ok()?;
        let new_files = export::files(&selected, destination, &report.sources);
        if destination.format == Format::Helm {
            chart::size::check(&new_files, &selected).into_iter().for_each(|warning| report.add(warning));
            chart::note_on_packing(&new_files, folder, disk).into_iter().for_each(|note| report.add(note));
        }
        let mut output = PreviousOutput { destination, disk, report, files, replaced: Vec::new(), kept: Vec::new() };
        output.check_k8ify()?;
        let (writes, mut old) = output.writes(new_files);
        let stale = output.stale();
        if !output.replaced.is_empty() || !output.kept.is_empty() {
            old.extend(&output.replaced);
            let wanted: Vec<&Object> = manifests.iter().map(|manifest| manifest.object).collect();
            let current = Current { objects: old, kept: output.kept.iter().collect(), claims: None };
            let mut changes = davit_changes::compare(&current, &wanted);
            if has_automatic_volumes(&wanted) && !has_automatic_volumes(&current.objects) {
                let advice = "the previous manifests follow k8ify's rules for storage; `--no-auto` keeps to those";
                changes.findings.iter_mut().for_each(|finding| finding.advice.push(advice.into()));
            }
            changes.report(destination.accept_changes, destination.helper_image, output.report);
        }
        let Destination { exposes_secrets, .. } = *destination;
        Some(Update { folder: folder.clone(), writes, stale, objects: selected.len(), exposes_secrets, _lock: lock })
    }

    /// How many files are written, and how many removed.
    pub fn counts(&self) -> (usize, usize) {
        (self.writes.len(), self.stale.len())
    }

    /// Empty if the folder is up to date.
    pub fn diff(&self, disk: &Disk, secrets: &SecretValues) -> String {
        // A checkout never has this file.
        let written = self.writes.iter().filter(|(file, old)| file.name != chart::SECRETS || !old.is_empty());
        let written = written.map(|(file, old)| (&file.name, [old.as_str(), &file.text]));
        let changes = written.chain(self.stale.iter().map(|(name, old)| (name, [old.as_str(), ""])));
        let path = |name: &str| disk.name(&self.folder.join(name));
        // The old file may hold a password that the project no longer has.
        let is_withheld = |old: &str| self.exposes_secrets || old.contains(davit_object::marks::HOLDS_SECRET);
        changes
            .map(|(name, texts)| secrets.mask(&stale::file_diff(&path(name), name, texts, is_withheld(texts[0])), ""))
            .collect()
    }

    pub fn commit(self, disk: &Disk, report: &mut Report) -> Option<()> {
        let writes = Vec::from_iter(self.writes.iter().map(|(file, _)| file));
        let outcome =
            staging::replace(&self.folder, &writes, &Vec::from_iter(self.stale.iter().map(|(name, _)| name.as_str())));
        outcome.map_err(|error| report.add(unwritable(&disk.name(&self.folder), &error))).ok()
    }
}

impl PreviousOutput<'_> {
    fn path(&self, name: &str) -> String {
        self.disk.name(&self.destination.folder.join(name))
    }

    /// Gives None if it is of no use to go on.
    fn check_k8ify(&mut self) -> Option<()> {
        let Destination { like_k8ify, accept_changes, .. } = *self.destination;
        let found = self
            .files
            .iter()
            .find(|(_, file)| file.is_k8ifys && file.is_removable && self.destination.origin == Origin::Project)
            .map(|(name, _)| self.path(name));
        if let Some(path) = found.filter(|_| like_k8ify.is_none_or(|like_k8ify| !like_k8ify && !accept_changes)) {
            self.report.add(
                Diagnostic::error(Code::K8ifyManifests, format!("the output folder holds k8ify's manifests, such as `{path}`"))
                    .help("davit's own names differ from k8ify's, so its pods would start on empty volumes beside the running ones")
                    .help("`--compat k8ify` takes the deployment over as it is")
                    .help("`--compat none` prints the steps to davit's names; after them, add `--accept-changes`"),
            );
            like_k8ify?;
        }
        Some(())
    }

    /// The files to write, and the objects whose files are there already.
    fn writes<'m>(&mut self, files: Vec<NewFile<'m>>) -> (Vec<(NewFile<'m>, String)>, Vec<&'m Object>) {
        let destination = self.destination;
        let like_k8ify = destination.like_k8ify == Some(true);
        // A converter's objects need not have k8ify's labels.
        let is_all_k8ifys = like_k8ify
            && self.files.values().any(|file| file.is_k8ifys)
            && self.files.values().all(|file| Scope::of(&file.text).is_none());
        let (mut writes, mut unchanged, mut names) = (Vec::new(), Vec::new(), HashMap::new());
        for file in files {
            let (name, span) = (&file.name, file.objects.first().map_or(Span::NOWHERE, |object| object.body.span));
            if let Some(first) = names.insert(name.clone(), span) {
                let error = Diagnostic::error(Code::NameCollision, format!("two objects would be written to `{name}`"));
                self.report.add(error.also(first, "").at(span, "").help("rename one"));
            }
            let replaced = match self.files.remove(name) {
                Some(old) if old.text == file.text => {
                    unchanged.extend(file.objects);
                    continue;
                }
                Some(old)
                    if destination.owns(&old)
                        || (is_all_k8ifys && old.scope.is_none() && Content::of(name) == Content::Object) =>
                {
                    let previous = self.read(name, &old);
                    self.replaced.extend(previous.into_iter().flatten());
                    old.text
                }
                Some(old) => {
                    self.report.add(in_the_way(&self.path(name), Content::of(name), old.scope).at(span, ""));
                    continue;
                }
                None => String::new(),
            };
            writes.push((file, replaced));
        }
        (writes, unchanged)
    }

    /// The files to remove, among those that no new one replaces.
    fn stale(&mut self) -> Vec<(String, String)> {
        let destination = self.destination;
        let has_other_refs = self.files.values().any(|file| {
            file.scope.as_ref().is_some_and(|scope| !matches!(scope, Scope::Blocks | Scope::Operator))
                && !destination.owns(file)
        });
        let (mut stale, mut kept) = (Vec::new(), Vec::new());
        for (name, old) in
            std::mem::take(&mut self.files).into_iter().filter(|(_, old)| destination.owns(old) && old.is_removable)
        {
            let stays = |object: &Object| !is_named_after(&name, object) || object.role == Role::VolumeKey;
            match self.read(&name, &old) {
                None => {}
                Some(objects) if Content::of(&name) == Content::Object && objects.iter().any(stays) => {}
                Some(objects) if has_other_refs && old.scope == Some(Scope::Singleton) => {
                    self.kept.extend(objects);
                    kept.push(name);
                }
                Some(objects) => {
                    self.replaced.extend(objects);
                    stale.push((name, old.text));
                }
            }
        }
        if !kept.is_empty() {
            let message = format!(
                "this ref no longer has these singletons, but their files stay for the other refs: {}",
                quoted_list(kept)
            );
            self.report.add(
                Diagnostic::note(Code::SingletonsKept, message)
                    .help("once no ref needs them, delete the files and their objects"),
            );
        }
        stale
    }

    fn read(&mut self, name: &str, file: &OldFile) -> Option<Vec<Object>> {
        let objects = read_objects(name, &file.text);
        if objects.is_none() && !self.destination.accept_changes {
            let message = format!(
                "`{}` has been damaged since davit wrote it, so davit cannot tell what changes",
                self.path(name)
            );
            let error = Diagnostic::error(Code::PreviousOutputDamaged, message);
            self.report.add(error.help("restore the file, or pass `--accept-changes` to go on without comparing it"));
        }
        objects
    }
}

fn unwritable(folder: &str, error: &io::Error) -> Diagnostic {
    Diagnostic::error(Code::OutputUnwritable, format!("cannot write to `{folder}`: {error}"))
        .help("choose another folder with `-o`")
}

fn in_the_way(file: &str, content: Content, scope: Option<Scope>) -> Diagnostic {
    let (owner, help) = match scope {
        Some(scope) if content != Content::Object => (
            format!("it belongs to another deployment ({scope})"),
            "in this format, each needs a folder of its own: use `-o`",
        ),
        Some(scope) => {
            (format!("it belongs to another deployment ({scope})"), "convert that one first, or choose another ref")
        }
        None => ("davit did not write it".into(), "move the file away, or choose another folder with `-o`"),
    };
    Diagnostic::error(Code::FileInTheWay, format!("`{file}` would be replaced, but {owner}")).help(help)
}

/// By default, each pod with a PVC has a container that fills it, or waits for the Job that does.
fn has_automatic_volumes(objects: &[&Object]) -> bool {
    let fills = |container: &davit_document::Node| {
        container.get("name").text().starts_with("davit-fill-")
            && container.get("args").items().first().is_some_and(|when| when.text() == "new")
    };
    objects.iter().flat_map(|object| object.containers()).any(fills)
}
