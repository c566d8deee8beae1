//! Finds secret values in objects that are not Secrets.

use std::collections::BTreeSet;

use davit_document::{Code, Diagnostic, Node, Report, Sources, Span};

use crate::Object;
use crate::kinds::SECRET;
use crate::marks::HOLDS_SECRET;

/// Reports each place, and with `annotates` marks each such object. Returns whether there is any.
/// It is an error unless the object `is_allowed` to hold one.
pub fn check_plain_secrets(
    objects: &mut [Object],
    annotates: bool,
    is_allowed: impl Fn(&Object) -> bool,
    report: &mut Report,
) -> bool {
    let mut found = BTreeSet::new();
    for object in objects.iter_mut().filter(|object| !object.is(SECRET)) {
        let mut places = Vec::new();
        search(&object.body, object.body.span, &report.sources, &mut places);
        if !places.is_empty() && annotates {
            object.body.branch("metadata").branch("annotations").set(HOLDS_SECRET, "true");
        }
        found.extend(places.into_iter().map(|(span, name)| (span, name, is_allowed(object))));
    }
    for (span, name, is_allowed) in &found {
        let message = "a secret value ends up in an object that is not a Secret, where more people can read it";
        let (severity, help): (fn(Code, &'static str) -> Diagnostic, _) = match is_allowed {
            true => (Diagnostic::warning, "put it into a Secret, and refer to that"),
            false => (
                Diagnostic::error,
                "pass it in a variable or with `secrets`; if it may be public, label the service `davit.allow: secret-in-manifest`",
            ),
        };
        report.add(severity(Code::SecretInManifest, message).at(*span, format!("from `{name}`")).help(help));
    }
    !found.is_empty()
}

/// `around` is the place of the nearest field above that has one.
fn search(node: &Node, around: Span, sources: &Sources, found: &mut Vec<(Span, String)>) {
    let span = node.span.or(around);
    let number = node.as_int().map(|number| number.to_string());
    // The place of a whole service would name every variable in it.
    let written =
        if node.span == Span::NOWHERE && sources.written(span).contains('\n') { "" } else { sources.written(span) };
    for text in node.as_str().or(number.as_deref()).into_iter().chain(node.entries().map(|(key, _)| key)) {
        let written = if node.as_map().is_some() { "" } else { written };
        found.extend(sources.secrets.find(text, written).next().map(|(_, name)| (span, name.to_owned())));
    }
    node.children().for_each(|child| search(child, span, sources, found));
}
