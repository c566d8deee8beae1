//! An object as a file: its name, its first line, and its turn to be applied.

use davit_document::{Report, Text, to_yaml};
use davit_object::kinds::apply_order;
use davit_object::names::short_hash;
use davit_object::{Object, OwnMark};

/// A file's name has at most 255 bytes, and an object's alone may have 253.
const NAME_IN_FILE: usize = 170;

/// Which runs a file belongs to. Several refs can share a folder.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scope {
    NoRef,
    Ref(Text),
    Singleton,
    /// Made by `davit render`.
    Blocks,
    /// Made by `davit install`.
    Operator,
}

impl Scope {
    /// None if davit did not write this text.
    pub(crate) fn of(text: &str) -> Option<Scope> {
        match OwnMark::scope(text)? {
            "no ref" => Some(Scope::NoRef),
            "singleton" => Some(Scope::Singleton),
            "blocks" => Some(Scope::Blocks),
            "operator" => Some(Scope::Operator),
            other => Some(Scope::Ref(other.strip_prefix("ref ")?.into())),
        }
    }
}

impl std::fmt::Display for Scope {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Scope::NoRef => formatter.write_str("no ref"),
            Scope::Singleton => formatter.write_str("singleton"),
            Scope::Blocks => formatter.write_str("blocks"),
            Scope::Operator => formatter.write_str("operator"),
            Scope::Ref(slug) => write!(formatter, "ref {slug}"),
        }
    }
}

pub(crate) fn file_name(object: &Object, like_k8ify: bool) -> String {
    let cut = object.name().get(..NAME_IN_FILE).map(|start| format!("{start}-{}", short_hash(object.name())));
    match (cut.as_deref().unwrap_or(object.name()), object.kind()) {
        (name, "Secret") if like_k8ify && name.ends_with("-secret") => format!("{name}.yaml"),
        // kubectl takes a folder in the order of its names, and a workload should find its new map there.
        (name, "MutableMap") => format!("0-{name}-mutablemap.yaml"),
        (name, kind) => format!("{}-{}.yaml", name.replace(':', "_"), kind.to_ascii_lowercase()),
    }
}

pub struct Manifest<'a> {
    pub(crate) object: &'a Object,
    pub(crate) yaml: String,
    /// Among the objects as they were made.
    pub(crate) position: usize,
}

impl Manifest<'_> {
    pub(crate) fn file_text(&self, scope: &Scope) -> String {
        let scope = if self.object.is_singleton { &Scope::Singleton } else { scope };
        format!("{}\n{}", OwnMark::Yaml.line(scope), self.yaml)
    }
}

/// Checks the objects, and puts them in an order that `kubectl apply` can take.
pub fn manifests<'a>(objects: &'a [Object], report: &mut Report) -> Vec<Manifest<'a>> {
    let manifest = |(position, object): (usize, &'a Object)| {
        let mut yaml = String::new();
        to_yaml(&object.body, &mut yaml);
        yaml.shrink_to_fit();
        crate::check::check(object, &yaml, report);
        Manifest { object, yaml, position }
    };
    let mut manifests: Vec<Manifest> = objects.iter().enumerate().map(manifest).collect();
    manifests.sort_by_cached_key(|Manifest { object, .. }| (apply_order(object.kind()), object.kind(), object.name()));
    manifests
}

/// The pieces of one YAML stream.
pub fn to_stream<'a>(manifests: &[&'a Manifest]) -> impl Iterator<Item = &'a str> {
    manifests.iter().flat_map(|manifest| ["---\n", &manifest.yaml])
}
