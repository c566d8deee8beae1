//! Finds the values that run now, and that a variable which is not set would empty.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Code, Diagnostic, Node, Span};
use davit_object::kinds::{CONFIG_MAP, SECRET};
use davit_object::marks::SECRET_WORD;
use davit_object::release::UnsetVariable;
use davit_object::{Object, ObjectId, Role, leaves};
use davit_pods::config_refs;

use super::comparison::Comparison;
use crate::operation::Risk;

pub(super) fn emptied(comparison: &Comparison) -> Option<Risk> {
    let unset = &comparison.request.release.unset;
    let changes = if unset.is_empty() { Vec::new() } else { changes(comparison) };
    let is_cause = |variable: &&UnsetVariable| match &variable.left_out {
        Some((service, name)) => is_set_now(comparison, service, name),
        None => changes.iter().any(|span| overlap(*span, variable.with_key)),
    };
    let causes = Vec::from_iter(unset.iter().filter(is_cause));
    let message = |severity: fn(Code, &'static str) -> Diagnostic| {
        let message =
            severity(Code::ValueEmptied, "a value that is in use would become empty, since its variable is not set");
        causes.iter().fold(message, |message, variable| message.at(variable.span, &variable.label))
    };
    let help = "set it as in the last release, for example in `.env`; nothing has been changed.\n\
                If it is meant to be empty, set it to empty text, or pass `--accept-changes`";
    (!causes.is_empty()).then(|| Risk {
        changes: causes
            .iter()
            .map(|variable| format!("{}, so a value that is in use becomes empty", variable.label))
            .collect(),
        refusal: message(Diagnostic::error).help(help),
        accepted: Some(message(Diagnostic::note)),
        is_certain: true,
    })
}

fn overlap(one: Span, other: Span) -> bool {
    one.file == other.file && one.range().start < other.range().end && other.range().start < one.range().end
}

/// The places of the wanted values that are the present ones with pieces left out.
fn changes(comparison: &Comparison) -> Vec<Span> {
    let applied = comparison.entries.values().filter(|entry| entry.is_applied());
    let others = applied.filter_map(|entry| match entry.object.role {
        Role::Workload => Some((comparison.predecessor(&entry.object)?, &entry.object)),
        _ => Some((entry.live?, &entry.object)),
    });
    let mut spans = Vec::new();
    for (before, after) in others.chain(comparison.replaced_snapshots()).chain(no_longer_secret(comparison)) {
        let hidden = hidden_words(comparison, before);
        let mut before = values(before).into_iter().map(|(path, (text, _))| (path, text)).collect::<HashMap<_, _>>();
        for (variable, word) in hidden {
            let names_it = |text: &&mut Vec<u8>| text.windows(variable.len()).any(|part| part == variable.as_bytes());
            for text in before.values_mut().filter(names_it) {
                *text = String::from_utf8_lossy(text).replace(variable, &word).into();
            }
        }
        for (path, (text, places)) in values(after) {
            if before.get(&path).is_some_and(|old| lacks_pieces(&text, old)) {
                spans.extend(places);
            }
        }
    }
    spans
}

/// A file that has lost its password goes from a Secret into a ConfigMap.
fn no_longer_secret<'c>(comparison: &'c Comparison) -> impl Iterator<Item = (&'c Object, &'c Object)> {
    let read = comparison.existing.current.iter().flat_map(|object| config_refs(object.pod_template()));
    let read: HashSet<String> = read.map(|(config, _)| config.to_string()).collect();
    let maps = comparison.entries.values().filter(|entry| entry.is_applied() && entry.object.is(CONFIG_MAP));
    maps.filter_map(move |entry| {
        let mut secrets =
            comparison.existing.earlier.iter().filter(|old| old.is(SECRET) && read.contains(&old.id().to_string()));
        Some((*secrets.find(|secret| secret.base_name() == entry.object.base_name())?, &entry.object))
    })
}

/// The variables that stand for secret words of its commands, each with that word. The highest number comes first.
fn hidden_words<'o>(comparison: &Comparison, workload: &'o Object) -> Vec<(&'o str, String)> {
    let variables = workload.containers().flat_map(|container| container.get("env").items());
    let word = |variable: &'o Node| {
        let (name, source) = (variable.get("name").text(), variable.dig(&["valueFrom", "secretKeyRef"]));
        let secret =
            comparison.state.objects.get(&ObjectId::new(SECRET, workload.namespace(), source.get("name").text()))?;
        let word = BASE64_STANDARD.decode(secret.body.dig(&["data", name]).as_str()?).ok()?;
        name.starts_with(SECRET_WORD).then(|| (name, String::from_utf8_lossy(&word).into_owned()))
    };
    variables.filter_map(word).collect::<Vec<_>>().into_iter().rev().collect()
}

/// Each text by its path, with its places. The words of a command count as one text, since an empty one is dropped.
fn values(object: &Object) -> HashMap<String, (Vec<u8>, Vec<Span>)> {
    let mut values: HashMap<String, (Vec<u8>, Vec<Span>)> = HashMap::new();
    for (path, node) in leaves(&object.body) {
        let list = path.strip_suffix(']').and_then(|path| Some(path.rsplit_once('[')?.0));
        let decoded =
            (object.is(SECRET) && path.starts_with("data.")).then(|| BASE64_STANDARD.decode(node.text()).ok());
        let (text, places) = values.entry(list.unwrap_or(&path).into()).or_default();
        text.extend(decoded.flatten().unwrap_or_else(|| node.text().into()));
        places.push(node.span);
    }
    values
}

fn lacks_pieces(new: &[u8], old: &[u8]) -> bool {
    let mut rest = old.iter();
    new.len() < old.len() && new.iter().all(|byte| rest.any(|other| other == byte))
}

/// Whether the service runs with a value for this variable.
fn is_set_now(comparison: &Comparison, service: &str, variable: &str) -> bool {
    let secrets = || {
        let service = comparison.request.release.services.iter().find(|own| own.name == service)?;
        let entry = comparison.entries.values().find(|entry| {
            entry.is_applied() && entry.object.role == Role::Workload && entry.object.name() == service.workload.name
        })?;
        let running = comparison.predecessor(&entry.object)?;
        let container = running.containers().find(|fields| fields.get("name").text() == service.container)?;
        let id = |name| ObjectId::new(SECRET, running.namespace(), name);
        Some(
            container.get("envFrom").items().iter().filter_map(move |source| {
                comparison.state.objects.get(&id(source.dig(&["secretRef", "name"]).as_str()?))
            }),
        )
    };
    secrets().into_iter().flatten().any(|secret| !secret.body.dig(&["data", variable]).is_blank())
}
