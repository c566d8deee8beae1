//! Finds secret values in objects that are not Secrets.

use davit_document::{Code, Diagnostic, Node, Report, Sources, Span};

use crate::Object;
use crate::kinds::SECRET;
use crate::marks::HOLDS_SECRET;

/// Warns of each place, and with `annotates` marks each such object. Returns whether there is any.
pub fn check_plain_secrets(objects: &mut [Object], annotates: bool, report: &mut Report) -> bool {
    let mut found = Vec::new();
    for object in objects.iter_mut().filter(|object| !object.is(SECRET)) {
        let before = found.len();
        search(&object.body, object.body.span, &report.sources, &mut found);
        if found.len() > before && annotates {
            object.body.branch("metadata").branch("annotations").set(HOLDS_SECRET, "true");
        }
    }
    found.sort();
    found.dedup();
    for (span, name) in &found {
        let message = "a secret value ends up in an object that is not a Secret, where more people can read it";
        let help = "in a command, let a shell read it: `sh -c '… \"$$NAME\"'`; in a file, use `secrets`";
        report.add(Diagnostic::warning(Code::SecretInManifest, message).at(*span, format!("from `{name}`")).help(help));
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
