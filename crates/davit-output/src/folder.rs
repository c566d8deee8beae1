//! Brings the output folder up to date, touching only files that davit wrote.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use davit_blocks::Object;
use davit_document::{Diagnostic, Disk, Report, Text};

use crate::changes;
use crate::manifest::{Manifest, Scope, file_name};

/// Holds the new files until all of them are whole.
const STAGING: &str = ".davit-staging";

pub struct Destination<'a> {
    pub folder: PathBuf,
    /// The suffix of the ref.
    pub slug: Option<Text>,
    /// Whether the user has seen to the changes that cannot simply be applied.
    pub accept_changes: bool,
    /// For the commands that copy data.
    pub helper_image: &'a str,
}

/// What is to be written and removed. Other runs on the folder wait until it is dropped.
pub struct Update {
    folder: PathBuf,
    writes: Vec<NewFile>,
    stale: Vec<String>,
    _lock: Option<File>,
}

struct NewFile {
    name: String,
    text: String,
    is_secret: bool,
}

/// A file that was there before.
struct OldFile {
    text: String,
    /// None if it is the user's.
    scope: Option<Scope>,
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
        let opened = lock(folder).and_then(|lock| Ok((lock, read_files(folder, disk)?)));
        let (lock, mut old_files) = opened.map_err(|error| report.add(unwritable(&disk.name(folder), &error))).ok()?;
        let scope = destination.slug.clone().map_or(Scope::NoRef, Scope::Ref);
        let is_own = |file: &OldFile| file.scope.as_ref().is_some_and(|own| *own == scope || *own == Scope::Singleton);
        let has_other_refs = old_files.values().any(|file| file.scope.is_some() && !is_own(file));
        let mut update = Update { folder: folder.clone(), writes: Vec::new(), stale: Vec::new(), _lock: lock };
        let (mut unchanged, mut replaced) = (Vec::new(), Vec::new());
        for manifest in manifests {
            let object = manifest.object;
            let (name, text) = (file_name(object), manifest.file_text(&scope));
            match old_files.remove(&name) {
                Some(old) if old.text == text => {
                    unchanged.push(object);
                    continue;
                }
                Some(old) if is_own(&old) => match read_object(&old.text) {
                    Some(previous) => replaced.push(previous),
                    None if destination.accept_changes => {}
                    None => report.add(damaged(&disk.name(&folder.join(&name)))),
                },
                Some(old) => report.add(in_the_way(&disk.name(&folder.join(&name)), object, old.scope)),
                None => {}
            }
            update.writes.push(NewFile { name, text, is_secret: object.kind() == "Secret" });
        }
        // Another ref may still need a singleton that this one has dropped.
        let is_stale = |file: &OldFile| is_own(file) && !(has_other_refs && file.scope == Some(Scope::Singleton));
        for (name, old) in old_files.into_iter().filter(|(_, old)| is_stale(old)) {
            match read_object(&old.text) {
                Some(previous) if file_name(&previous) == name => {
                    replaced.push(previous);
                    update.stale.push(name);
                }
                None if !destination.accept_changes => report.add(damaged(&disk.name(&folder.join(&name)))),
                // Under another name it is the user's copy.
                _ => {}
            }
        }
        if !replaced.is_empty() {
            unchanged.extend(&replaced);
            let new: Vec<&Object> = manifests.iter().map(|manifest| manifest.object).collect();
            changes::report(&unchanged, &new, destination, report);
        }
        Some(update)
    }

    pub fn commit(self, disk: &Disk, report: &mut Report) -> Option<()> {
        let staging = self.folder.join(STAGING);
        let outcome = self.replace_files(&staging);
        // What is left of it is of no use, and the next run tries again.
        let _ = fs::remove_dir_all(&staging);
        outcome.map_err(|error| report.add(unwritable(&disk.name(&self.folder), &error))).ok()
    }

    fn replace_files(&self, staging: &Path) -> io::Result<()> {
        if staging.exists() {
            fs::remove_dir_all(staging)?;
        }
        if !self.writes.is_empty() {
            fs::create_dir(staging)?;
        }
        // Without an extension, so that nothing takes them for manifests.
        let staged = |number: usize| staging.join(number.to_string());
        for (number, file) in self.writes.iter().enumerate() {
            create(&staged(number), file.is_secret)?.write_all(file.text.as_bytes())?;
        }
        for (number, file) in self.writes.iter().enumerate() {
            fs::rename(staged(number), self.folder.join(&file.name))?;
        }
        self.stale.iter().try_for_each(|name| fs::remove_file(self.folder.join(name)))
    }
}

fn lock(folder: &Path) -> io::Result<Option<File>> {
    fs::create_dir_all(folder)?;
    // Not every system can lock a folder; there, runs at the same time are the user's to avoid.
    Ok(File::open(folder).ok().filter(|handle| handle.lock().is_ok()))
}

fn create(path: &Path, is_secret: bool) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if is_secret { 0o600 } else { 0o666 });
    options.write(true).create_new(true).open(path)
}

fn read_files(folder: &Path, disk: &Disk) -> io::Result<BTreeMap<String, OldFile>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let Some(name) = entry.file_name().into_string().ok().filter(|name| name.ends_with(".yaml")) else { continue };
        let bytes = entry.file_type()?.is_file().then(|| disk.read(&entry.path()).ok()).flatten();
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
        files.insert(name, OldFile { scope: Scope::of(&text), text });
    }
    Ok(files)
}

/// In a report of its own, so that no message can quote a Secret.
fn read_object(text: &str) -> Option<Object> {
    let mut report = Report::default();
    let file = report.sources.add(String::new(), text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
    let [body] = davit_document::parse(file, &mut report)?.try_into().ok()?;
    Some(Object { body, singleton: false }).filter(|object| !report.has_errors() && !object.name().is_empty())
}

fn unwritable(folder: &str, error: &io::Error) -> Diagnostic {
    Diagnostic::error("output-unwritable", format!("cannot write to `{folder}`: {error}"))
        .help("choose another folder with `-o`")
}

fn damaged(file: &str) -> Diagnostic {
    Diagnostic::error(
        "previous-output-damaged",
        format!("`{file}` no longer holds one object, so davit cannot tell what changes"),
    )
    .help("restore the file, or pass `--accept-changes` to go on without comparing it")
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
