//! Nodes to text.

use serde::{Serialize, Serializer};

use crate::{Node, Value};

#[derive(Debug, thiserror::Error)]
#[error("cannot write YAML: {0}")]
pub struct EmitError(String);

/// Appends one YAML document in which text stays text, also for Kubernetes' YAML 1.1 reader.
pub fn to_yaml(node: &Node, out: &mut String) -> Result<(), EmitError> {
    serde_saphyr::to_fmt_writer(out, node).map_err(|error| EmitError(error.to_string()))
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
