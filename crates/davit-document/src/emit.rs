//! Nodes to text.

use serde::{Serialize, Serializer};

use crate::{Node, Text, Value, text};

/// Appends one YAML document in which text stays text, also for Kubernetes' YAML 1.1 reader.
pub fn to_yaml(node: &Node, out: &mut String) {
    let _ = serde_saphyr::to_fmt_writer(out, node);
}

impl Node {
    /// On one line.
    pub fn to_json(&self) -> String {
        // Only a key that is not text could fail, and a node has none.
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// `text` as one word for a POSIX shell.
pub fn shell_word(text: &str) -> Text {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=,@".contains(c));
    if is_plain { text.into() } else { text!("'{}'", text.replace('\'', r"'\''")) }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        match &self.value {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(flag) => serializer.serialize_bool(*flag),
            Value::Int(number) => serializer.serialize_i64(*number),
            Value::Float(number) => serializer.serialize_f64(*number),
            Value::Text(text) => serializer.serialize_str(text),
            Value::List(items) => serializer.collect_seq(items),
            Value::Map(map) => {
                let mut entries = serializer.serialize_map(Some(map.len()))?;
                map.iter().try_for_each(|(key, node)| entries.serialize_entry(key, node))?;
                entries.end()
            }
        }
    }
}
