//! Keys that YAML reads as something other than text, which Compose refuses wherever they stand.

use davit_document::{Code, Diagnostic, Node, Report};

use crate::syntax::retype;

pub(crate) fn check(node: &Node, report: &mut Report) {
    node.items().iter().for_each(|item| check(item, report));
    for (key, child) in node.entries() {
        if may_be_typed(key) && report.sources.written(child.key_span) == key && is_typed(key) {
            let error = Diagnostic::error(Code::WrongType, "Compose reads this key as a number, boolean, date or null");
            report.add(error.at(child.key_span, "").help("put it in quotes"));
        }
        check(child, report);
    }
}

/// Spares nearly every key the parser.
fn may_be_typed(key: &str) -> bool {
    key.starts_with(|c: char| c.is_ascii_digit() || "+-.~".contains(c))
        || ["true", "false", "null"].iter().any(|word| key.eq_ignore_ascii_case(word))
}

fn is_typed(key: &str) -> bool {
    let mut scratch = Report::default();
    let file = scratch.sources.add(String::new(), format!("as_value: {key}"));
    let documents = davit_document::parse(file, &mut scratch).unwrap_or_default();
    retype::is_timestamp(key) || documents.iter().any(|document| document.get("as_value").as_str().is_none())
}
