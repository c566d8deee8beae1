//! What is in the output folder, and whose it is.

use std::collections::BTreeMap;
use std::{fs, io};

use davit_document::{Disk, parse_single};
use davit_object::Object;
use davit_object::marks::{K8IFY_REF, K8IFY_SERVICE, K8IFY_VOLUME};

use crate::export::Content;
use crate::manifest::{Scope, file_name};
use crate::{Destination, Origin, chart};

pub(crate) struct OldFile {
    pub(crate) text: String,
    /// None if it is the user's.
    pub(crate) scope: Option<Scope>,
    /// Whether it holds an object under k8ify's names, whoever wrote it.
    pub(crate) is_k8ifys: bool,
    /// Whether it may be removed when it is no longer generated.
    pub(crate) is_removable: bool,
}

/// The files of the folder that davit might have written, by name.
pub(crate) fn read_files(destination: &Destination, disk: &Disk) -> io::Result<BTreeMap<String, OldFile>> {
    let entries = match fs::read_dir(&destination.folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        entries => entries?.collect::<io::Result<Vec<_>>>()?,
    };
    let listed =
        entries.iter().filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.file_type().ok()?)));
    let of_chart = chart::OTHER_FILES.into_iter().filter(|name| !name.ends_with(".yaml") || name.contains('/'));
    let of_chart = of_chart
        .filter_map(|name| Some((name.into(), fs::symlink_metadata(destination.folder.join(name)).ok()?.file_type())));
    let found: Vec<(String, fs::FileType)> = listed
        .filter(|(name, _)| name.ends_with(".yaml") || (name.starts_with("list") && name.ends_with(".json")))
        .chain(of_chart)
        .collect();
    let read = |(name, kind): &(String, fs::FileType)| {
        // A link, or what cannot be read, counts as the user's.
        let bytes = kind.is_file().then(|| disk.read(&destination.folder.join(name)).ok()).flatten();
        let mut text = bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
        // Git and editors on Windows do this to a committed file.
        if text.starts_with('\u{feff}') || text.contains('\r') {
            text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        }
        let (own, k8ifys) = (Scope::of(&text), k8ify_scope(name, &text, destination));
        (
            name.clone(),
            OldFile { is_k8ifys: k8ifys.is_some(), is_removable: own.is_some(), scope: own.or(k8ifys), text },
        )
    };
    let mut files: BTreeMap<String, OldFile> = found.iter().map(read).collect();
    // k8ify empties the folder at each run. Once davit has written there, a file with k8ify's labels may be the user's.
    let is_taken_over = files.values().any(|file| file.is_removable);
    files.values_mut().for_each(|file| file.is_removable |= file.is_k8ifys && !is_taken_over);
    Ok(files)
}

fn k8ify_scope(name: &str, text: &str, destination: &Destination) -> Option<Scope> {
    let object =
        text.contains(" k8ify.").then(|| read_object(text)).flatten().filter(|object| is_named_after(name, object))?;
    object.label(K8IFY_SERVICE).or(object.label(K8IFY_VOLUME))?;
    Some(match object.label(K8IFY_REF) {
        None => Scope::Singleton,
        Some(slug) if slug == destination.k8ify_slug && destination.origin == Origin::Project => destination.scope(),
        Some(slug) => Scope::Ref(slug.into()),
    })
}

/// Under any other name, a manifest is a copy that the user made.
pub(crate) fn is_named_after(name: &str, object: &Object) -> bool {
    [true, false].into_iter().any(|like_k8ify| file_name(object, like_k8ify) == name)
}

fn read_object(text: &str) -> Option<Object> {
    Some(Object::from(parse_single(text)?)).filter(|object| !object.name().is_empty())
}

/// None if the file is damaged.
pub(crate) fn read_objects(name: &str, text: &str) -> Option<Vec<Object>> {
    match Content::of(name) {
        Content::Other => Some(Vec::new()),
        Content::Object => Some(vec![read_object(text)?]),
        Content::List => {
            let mut items = parse_single(text)?.remove("items")?;
            let written = items.items_mut().iter_mut().filter(|item| !item.get("spare").is_true());
            let objects = written.map(|item| Object::from(item.remove("object").unwrap_or(std::mem::take(item))));
            Some(objects.filter(|object| !object.name().is_empty()).collect())
        }
    }
}
