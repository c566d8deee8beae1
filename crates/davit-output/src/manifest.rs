//! An object as a file: its name, its first line, and its turn to be applied.

use davit_blocks::Object;
use davit_document::{Report, Text, to_yaml};

const HEADER: &str = "# Written by davit, which replaces it. Scope: ";

/// What a pod needs comes before the pod, and a Job before those who wait for it.
const APPLY_ORDER: [&str; 9] = [
    "ServiceAccount",
    "Role",
    "RoleBinding",
    "NetworkPolicy",
    "Secret",
    "ConfigMap",
    "PersistentVolumeClaim",
    "Service",
    "Job",
];

/// Which runs a file belongs to. Several refs can share a folder.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scope {
    NoRef,
    Ref(Text),
    Singleton,
}

impl Scope {
    /// None if davit did not write this text.
    pub(crate) fn of(text: &str) -> Option<Scope> {
        match text.trim_start_matches('\u{feff}').strip_prefix(HEADER)?.lines().next()?.trim() {
            "no ref" => Some(Scope::NoRef),
            "singleton" => Some(Scope::Singleton),
            other => Some(Scope::Ref(other.strip_prefix("ref ")?.into())),
        }
    }
}

impl std::fmt::Display for Scope {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Scope::NoRef => formatter.write_str("no ref"),
            Scope::Singleton => formatter.write_str("singleton"),
            Scope::Ref(slug) => write!(formatter, "ref {slug}"),
        }
    }
}

pub(crate) fn file_name(object: &Object) -> String {
    format!("{}-{}.yaml", object.name(), object.kind().to_ascii_lowercase())
}

pub struct Manifest<'a> {
    pub(crate) object: &'a Object,
    pub(crate) yaml: String,
}

impl Manifest<'_> {
    pub(crate) fn file_text(&self, scope: &Scope) -> String {
        format!("{HEADER}{}\n{}", if self.object.singleton { &Scope::Singleton } else { scope }, self.yaml)
    }
}

/// Checks the objects, and puts them in an order that `kubectl apply` can take.
pub fn manifests<'a>(objects: &'a [Object], report: &mut Report) -> Vec<Manifest<'a>> {
    let mut manifests: Vec<Manifest> = objects.iter().map(|object| Manifest { object, yaml: String::new() }).collect();
    for_each_in_parallel(&mut manifests, |manifest| to_yaml(&manifest.object.body, &mut manifest.yaml));
    manifests.sort_by_cached_key(|manifest| {
        let (kind, name) = (manifest.object.kind(), manifest.object.name());
        (APPLY_ORDER.iter().position(|early| *early == kind).unwrap_or(APPLY_ORDER.len()), kind, name)
    });
    crate::check::check(&manifests, report);
    manifests
}

/// The pieces of one YAML stream.
pub fn to_stream<'a>(manifests: &'a [Manifest]) -> impl Iterator<Item = &'a str> {
    manifests.iter().flat_map(|manifest| ["---\n", &manifest.yaml])
}

fn for_each_in_parallel<T: Send>(items: &mut [T], work: impl Fn(&mut T) + Sync) {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let mut shares = items.chunks_mut(items.len().div_ceil(threads).max(256));
    let own = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        shares.for_each(|share| drop(scope.spawn(|| share.iter_mut().for_each(&work))));
        own.iter_mut().for_each(&work);
    });
}
