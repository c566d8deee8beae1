//! The fields of one object that change.

use std::collections::{HashMap, HashSet};

use davit_changes::is_within;
use davit_document::{Node, is_secret_variable, masked_command};
use davit_object::marks::{APPLIED_HASH, HOLDS_SECRET};
use davit_object::{Object, leaves};

use crate::objects::managed_fields::stray_values;
use crate::objects::secrets::{MASK, Secrets};

const VALUE_LENGTH: usize = 120;

/// A field whose value is not the same before and after.
pub(super) struct Change {
    pub(super) path: String,
    before: Option<Node>,
    after: Option<Node>,
}

/// `after` is what the API server has made of `wanted`, if it has been asked.
pub(super) fn changes(live: &Object, wanted: &Object, after: Option<&Object>) -> Vec<Change> {
    let (before, asked, strays) = (fields(&live.body), fields(&wanted.body), stray_values(live));
    let old: HashMap<&str, &Node> = before.iter().map(|(path, value)| (path.as_str(), *value)).collect();
    let answered = after.map(|after| fields(&after.body));
    let new = answered.as_ref().unwrap_or(&asked);
    let change = |path: &str, after: Option<&Node>| Change {
        path: path.into(),
        before: old.get(path).copied().cloned(),
        after: after.cloned(),
    };
    let differs = |(path, value): &&(String, &Node)| {
        old.get(path.as_str()).map_or(!value.is_blank(), |old| !is_within(value, old))
    };
    let mut changes = Vec::from_iter(new.iter().filter(differs).map(|(path, value)| change(path, Some(value))));
    let paths = |fields: &[(String, &Node)]| HashSet::<String>::from_iter(fields.iter().map(|(path, _)| path.clone()));
    let (asked, answered) = (paths(&asked), answered.as_deref().map(paths));
    let set_by_kubectl: HashSet<String> = strays.iter().flat_map(|stray| paths(&fields(stray))).collect();
    let goes = |path: &String| {
        answered.as_ref().is_some_and(|paths| !paths.contains(path))
            || (set_by_kubectl.contains(path) && !asked.contains(path))
    };
    changes.extend(
        before.iter().filter(|(path, value)| goes(path) && !value.is_blank()).map(|(path, _)| change(path, None)),
    );
    changes
}

impl Change {
    /// `versions` are the object before and after.
    pub(super) fn line(&self, versions: [&Object; 2], secrets: &Secrets) -> String {
        let (path, holds_secret) =
            (&self.path, versions.iter().any(|version| version.annotation(HOLDS_SECRET).is_some()));
        let show = |value: &Node, version: &Object| match without_password(path, value, version) {
            Some(value) if !holds_secret && value.text() != MASK => {
                secrets.mask(&value.to_json()).chars().take(VALUE_LENGTH).collect()
            }
            _ => String::from(MASK),
        };
        let before = self.before.as_ref().map(|value| show(value, versions[0]));
        match (before, self.after.as_ref().map(|value| show(value, versions[1]))) {
            (Some(before), Some(after)) => format!("{path}: {before} -> {after}\n"),
            (None, Some(after)) => format!("{path}: added {after}\n"),
            _ => format!("{path}: removed\n"),
        }
    }
}

/// The fields that a user cares about. Data is compared apart, key by key.
fn fields(body: &Node) -> Vec<(String, &Node)> {
    let is_data = matches!(body.get("kind").text(), "Secret" | "ConfigMap");
    let is_shown = |path: &str| match path.split(['.', '[']).next() {
        Some("metadata") => {
            let is_noise = path.ends_with(APPLIED_HASH)
                || path.ends_with(HOLDS_SECRET)
                || path.ends_with("last-applied-configuration");
            (path.starts_with("metadata.labels.") || path.starts_with("metadata.annotations.")) && !is_noise
        }
        Some("data" | "binaryData" | "stringData") => !is_data,
        first => !matches!(first, Some("status" | "apiVersion" | "kind")),
    };
    leaves(body).into_iter().filter(|(path, _)| is_shown(path)).collect()
}

/// None if all of it may be secret.
fn without_password(path: &str, value: &Node, object: &Object) -> Option<Node> {
    let (list, _) = path.rsplit_once('[').unwrap_or_default();
    if let Some(container) = list.strip_suffix(".args").or(list.strip_suffix(".command")) {
        // The program may stand in `command`, and its password in `args`.
        let all = leaves(&object.body);
        let of = |key: &str| {
            Vec::from_iter(all.iter().filter(|(other, _)| other.starts_with(&format!("{container}.{key}["))))
        };
        let words = [of("command"), of("args")].concat();
        let position = words.iter().position(|(other, word)| other == path && *word == value)?;
        return Some(
            masked_command(&Vec::from_iter(words.iter().map(|(_, word)| word.text()))).swap_remove(position).into(),
        );
    }
    let name = match path.strip_suffix("].value") {
        Some(variable) => variable.rsplit('[').next(),
        None => path.rsplit('.').next().filter(|name| !matches!(*name, "secretName" | "key")),
    };
    Some(value.clone())
        .filter(|value| value.as_str().is_none_or(|text| !is_secret_variable(name.unwrap_or_default(), text)))
}
