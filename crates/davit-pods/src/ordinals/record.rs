//! The pins of the names that annotations give, as a last line of the first annotation.

use davit_document::{Node, Text, Value, text};

use super::{annotations, split_key};
use crate::pins::{self, Pins};

const START: &str = "\n# davit.dev/pins: ";

/// The user's text, and the record.
pub(super) fn split(value: &str) -> (&str, &str) {
    value.rsplit_once(START).filter(|(_, record)| !record.trim_end().contains('\n')).unwrap_or((value, ""))
}

pub(crate) fn read(template: &Node) -> Pins {
    annotations(template).flat_map(|(_, value)| pins::parse(split(value.text()).1)).collect()
}

pub(crate) fn write(template: &mut Node, pins: &Pins) {
    let first = annotations(template).map(|(key, _)| Text::from(key)).min();
    let all = template.dig_mut(&["metadata", "annotations"]).into_iter().flat_map(Node::entries_mut);
    for (key, value) in all.filter(|(key, _)| split_key(key).is_some()) {
        let own = split(value.text()).0;
        let is_first = first.as_deref() == Some(key);
        value.value = Value::Text(if is_first { text!("{own}{START}{}", pins::to_text(pins)) } else { own.into() });
    }
}
