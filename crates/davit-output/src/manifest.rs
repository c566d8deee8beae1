//! An object as a file: its name, its first line, and its turn to be applied.

use davit_blocks::Object;
use davit_document::{Text, to_yaml};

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

pub(crate) fn file_text(object: &Object, scope: &Scope) -> String {
    let mut text = format!("{HEADER}{}\n", if object.singleton { &Scope::Singleton } else { scope });
    to_yaml(&object.body, &mut text);
    text
}

pub(crate) fn in_apply_order(objects: &[Object]) -> Vec<&Object> {
    let mut sorted: Vec<&Object> = objects.iter().collect();
    sorted.sort_by_cached_key(|object| {
        let turn = APPLY_ORDER.iter().position(|kind| *kind == object.kind()).unwrap_or(APPLY_ORDER.len());
        (turn, object.kind(), object.name())
    });
    sorted
}

/// All objects as one YAML stream, in an order that `kubectl apply` can take.
pub fn to_stream(objects: &[Object]) -> String {
    let mut text = String::new();
    for object in in_apply_order(objects) {
        text += "---\n";
        to_yaml(&object.body, &mut text);
    }
    text
}
