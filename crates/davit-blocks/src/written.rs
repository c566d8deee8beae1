//! Values as the user wrote them.

use davit_document::{Code, Diagnostic, Node, Sources, Text, Value, text};

/// A number keeps its spelling, so that `1.10` and `0440` stay what the user typed.
pub(crate) fn scalar_text(node: &Node, sources: &Sources) -> Option<Text> {
    let written = Some(sources.written(node.span))
        .filter(|written| written.trim_start_matches(['+', '-', '.']).starts_with(|c: char| c.is_ascii_digit()));
    match &node.value {
        Value::Text(text) => Some(text.clone()),
        Value::Bool(flag) => Some(text!("{flag}")),
        Value::Int(number) => Some(written.map_or_else(|| text!("{number}"), Text::from)),
        Value::Float(number) => Some(written.map_or_else(|| text!("{number}"), Text::from)),
        _ => None,
    }
}

pub(crate) fn wrong_type(what: &str, expected: &str, node: &Node) -> Diagnostic {
    Diagnostic::error(Code::WrongType, format!("{what} must be {expected}, but is {}", node.describe()))
        .at(node.span.or(node.key_span), "")
}
