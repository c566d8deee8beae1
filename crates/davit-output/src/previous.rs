//! What is in the output folder, and whose it is.

use std::collections::BTreeMap;
use std::{fs, io};

use davit_blocks::Object;
use davit_document::{Disk, parse_apart};

use crate::Destination;
use crate::manifest::{Scope, file_name};
use crate::parallel::map_in_parallel;

pub(crate) struct OldFile {
    pub(crate) text: String,
    /// None if it is the user's.
    pub(crate) scope: Option<Scope>,
    /// Whether it holds an object under k8ify's names, whoever wrote it.
    pub(crate) is_k8ifys: bool,
    /// Whether it may be removed when it is no longer generated.
    pub(crate) is_removable: bool,
}

/// The YAML files of the folder, by name.
pub(crate) fn read_files(destination: &Destination, disk: &Disk) -> io::Result<BTreeMap<String, OldFile>> {
    let entries = fs::read_dir(&destination.folder)?.collect::<io::Result<Vec<_>>>()?;
    let read = |entry: &fs::DirEntry| {
        let name = entry.file_name().into_string().ok().filter(|name| name.ends_with(".yaml"))?;
        // A link, or what cannot be read, counts as the user's.
        let bytes = entry.file_type().is_ok_and(|kind| kind.is_file()).then(|| disk.read(&entry.path()).ok()).flatten();
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
        let (own, k8ifys) = (Scope::of(&text), k8ify_scope(&name, &text, destination));
        Some((name, OldFile { is_k8ifys: k8ifys.is_some(), is_removable: own.is_some(), scope: own.or(k8ifys), text }))
    };
    let mut files: BTreeMap<String, OldFile> = map_in_parallel(&entries, read).into_iter().flatten().collect();
    // k8ify empties the folder at each run. Once davit has written there, a file with k8ify's labels may be the user's.
    let is_taken_over = files.values().any(|file| file.is_removable);
    files.values_mut().for_each(|file| file.is_removable |= file.is_k8ifys && !is_taken_over);
    Ok(files)
}

fn k8ify_scope(name: &str, text: &str, destination: &Destination) -> Option<Scope> {
    let object =
        text.contains(" k8ify.").then(|| read_object(text)).flatten().filter(|object| is_named_after(name, object))?;
    let label = |key: &str| object.body.dig(&["metadata", "labels", key]).as_str();
    label("k8ify.service").or(label("k8ify.volume"))?;
    Some(match label("k8ify.ref-slug") {
        None => Scope::Singleton,
        Some(slug) if slug == destination.k8ify_slug && !destination.from_blocks => destination.scope(),
        Some(slug) => Scope::Ref(slug.into()),
    })
}

/// Under any other name, a manifest is a copy that the user made.
pub(crate) fn is_named_after(name: &str, object: &Object) -> bool {
    [true, false].into_iter().any(|like_k8ify| file_name(object, like_k8ify) == name)
}

pub(crate) fn read_object(text: &str) -> Option<Object> {
    let [body] = parse_apart(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))?.try_into().ok()?;
    Some(Object { body, singleton: false }).filter(|object| !object.name().is_empty())
}
