//! Nodes to text.
//!
//! davit writes its own YAML, which cannot fail, and leaves out quotes only where no YAML version could misread it. A
//! test sends over 11,000 awkward strings through kubectl and Helm to the API server.

use compact_str::ToCompactString;
use serde::{Serialize, Serializer};

use crate::{Map, Node, Value};

/// Appends one YAML document in which text stays text, also for Kubernetes' YAML 1.1 reader.
pub fn to_yaml(node: &Node, out: &mut String) {
    block(node, 0, out);
}

/// Writes `node` from the current column, which is `indent`, to the end of its last line.
fn block(node: &Node, indent: usize, out: &mut String) {
    match &node.value {
        Value::Map(map) if !map.is_empty() => {
            for (number, (key, child)) in map.iter().enumerate() {
                pad(if number > 0 { indent } else { 0 }, out);
                if is_plain(key) {
                    out.push_str(key)
                } else {
                    quote(key, out)
                }
                let inner = if child.items().is_empty() { indent + 2 } else { indent };
                if child.items().is_empty() && child.as_map().is_none_or(Map::is_empty) {
                    out.push_str(": ");
                } else {
                    out.push_str(":\n");
                    pad(inner, out);
                }
                block(child, inner, out);
            }
        }
        Value::List(items) if !items.is_empty() => {
            for (number, item) in items.iter().enumerate() {
                pad(if number > 0 { indent } else { 0 }, out);
                out.push_str("- ");
                block(item, indent + 2, out);
            }
        }
        Value::Text(text) if is_plain(text) => {
            out.push_str(text);
            out.push('\n');
        }
        Value::Text(text) if fits_literal_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                pad(if line.is_empty() { 0 } else { indent.max(2) }, out);
                out.push_str(line);
                out.push('\n');
            }
        }
        Value::Text(text) => {
            quote(text, out);
            out.push('\n');
        }
        Value::Int(number) => out.extend([&number.to_compact_string(), "\n"]),
        // JSON's spelling of these is YAML too.
        _ => {
            out.push_str(&node.to_json());
            out.push('\n');
        }
    }
}

fn pad(width: usize, out: &mut String) {
    out.extend(std::iter::repeat_n(' ', width));
}

fn quote(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            _ if is_printable(character) => out.push(character),
            _ => out.push_str(&format!("\\u{:04x}", u32::from(character))),
        }
    }
    out.push('"');
}

/// Allows only what no version of YAML reads as anything but this text.
fn is_plain(text: &str) -> bool {
    const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let bytes = text.as_bytes();
    let starts_well = match bytes {
        [b'-', b'-', first, ..] | [b'-', first, ..] if first.is_ascii_alphabetic() => true,
        [b'0'..=b'9', ..] => {
            matches!(text.trim_start_matches(|c: char| c.is_ascii_digit()), "m" | "Ki" | "Mi" | "Gi" | "Ti")
        }
        [first, ..] => first.is_ascii_alphabetic() || *first == b'/',
        [] => false,
    };
    let is_safe = |(at, byte): (usize, &u8)| match byte {
        b':' => bytes.get(at + 1).is_some_and(|next| *next != b' '),
        b' ' => bytes.get(at + 1).is_some_and(|next| *next != b'#'),
        _ => byte.is_ascii_graphic(),
    };
    let is_keyword = text.len() <= "false".len() && KEYWORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    starts_well && !is_keyword && bytes.iter().enumerate().all(is_safe)
}

/// Leaves out text with white space at a line's end, which editors would strip.
fn fits_literal_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.chars().all(|character| is_printable(character) || matches!(character, '\n' | '\t'))
        && !text.lines().any(|line| line.ends_with([' ', '\t']))
}

fn is_printable(character: char) -> bool {
    !character.is_control() && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

impl Node {
    /// On one line.
    pub fn to_json(&self) -> String {
        // Only a key that is not text could fail, and a node has none.
        serde_json::to_string(self).unwrap_or_default()
    }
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
