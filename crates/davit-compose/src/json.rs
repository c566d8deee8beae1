//! Prints the model as `docker compose config --format json` does.

use davit_document::{Node, Value};
use serde_json::{Value as Json, json};

use crate::schema::{FILE, Field, Printed, Shape};
use crate::syntax::duration;

pub(crate) fn print(root: &Node) -> String {
    let mut json = value(root, &FILE);
    for (key, extension) in root.entries().filter(|(key, _)| key.starts_with("x-")) {
        json[key] = json!(extension);
    }
    // Escaped, so that the output is itself a Compose file with the same meaning.
    format!("{json:#}\n").replace('$', "$$")
}

fn value(node: &Node, shape: &Shape) -> Json {
    match (shape.long(), &node.value) {
        (_, Value::Null) => Json::Null,
        (Shape::Object(fields), _) => object(node, fields),
        (Shape::Named(inner), _) => node.entries().map(|(key, child)| (key, value(child, inner))).collect(),
        (Shape::List(inner, _) | Shape::Several(inner, _), _) => {
            node.items().iter().map(|item| value(item, inner)).collect()
        }
        (Shape::Size | Shape::SizeText, Value::Int(bytes)) => json!(bytes.to_string()),
        (Shape::Duration, Value::Int(nanoseconds)) => json!(duration::format(*nanoseconds)),
        (Shape::Mode, Value::Int(mode)) => json!(format!("0{mode:o}")),
        // Compose keeps these in 32 bits.
        (Shape::Float, Value::Float(number)) => serde_json::from_str(&(*number as f32).to_string()).unwrap_or_default(),
        (Shape::Ulimit, Value::Int(0)) => json!({}),
        (Shape::Ulimit, Value::Map(_)) => object(node, shape.fields()),
        (Shape::Hosts, _) => {
            let lines = node.entries().flat_map(|(host, addresses)| {
                addresses.items().iter().map(move |address| format!("{host}={}", address.text()))
            });
            let mut lines: Vec<String> = lines.collect();
            lines.sort();
            json!(lines)
        }
        _ => json!(node),
    }
}

fn object(node: &Node, fields: &[Field]) -> Json {
    let entry = |field: &Field| {
        let child = node.get(field.key.name());
        let json = match field.printed {
            Printed::Never => return None,
            Printed::UnlessBlank if child.is_blank() => return None,
            Printed::IfSet if child.is_null() => return None,
            Printed::Always if matches!(field.shape, Shape::Object(_)) => object(child, field.shape.fields()),
            _ => oddity(field.key.name(), value(child, &field.shape)),
        };
        Some((field.key.name(), json))
    };
    fields.iter().filter_map(entry).collect()
}

/// The few keys that Compose prints in a form of their own.
fn oddity(key: &str, mut json: Json) -> Json {
    match (key, &mut json) {
        ("ssh", Json::Object(keys)) => {
            keys.iter().map(|(id, path)| path.as_str().map_or(id.clone(), |path| format!("{id}: {path}"))).collect()
        }
        (
            "weight_device" | "device_read_bps" | "device_read_iops" | "device_write_bps" | "device_write_iops",
            Json::Array(devices),
        ) => {
            let capitalised = |(key, value): (&String, &Json)| (key[..1].to_uppercase() + &key[1..], value.clone());
            devices
                .iter()
                .map(|device| device.as_object().into_iter().flatten().map(capitalised).collect::<Json>())
                .collect()
        }
        _ => json,
    }
}
