//! Lays one file over another, or a service over the one that it extends. Both are in long syntax.

use std::collections::{HashMap, HashSet};

use davit_document::{Node, Tag, Text, Value, text};

use crate::Key;
use crate::schema::{Identity, Shape};

/// Tags stay in the result, since those in a service that extends another also act on earlier files.
pub(crate) fn merge(base: &mut Node, over: Node, shape: &Shape) {
    let replaces = matches!(shape, Shape::Command | Shape::HealthTest);
    if over.tag.is_some() || base.tag == Some(Tag::Reset) || replaces {
        *base = over;
        return;
    }
    match (&mut base.value, over.value) {
        (_, Value::Null) => {}
        (Value::Map(base), Value::Map(over)) => {
            for (key, node) in over {
                if key.as_str() == Key::Logging && base.get(&key).is_some_and(|base| drivers_differ(base, &node)) {
                    base.remove(&key);
                }
                match base.get_mut(&key) {
                    Some(existing) if !matches!(shape, Shape::Variables) => merge(existing, node, shape.child(&key)),
                    _ => drop(base.insert(key, node)),
                }
            }
        }
        (Value::List(base), Value::List(over)) => match shape.long() {
            Shape::List(item, Identity::Subnet) => {
                *base = over.into_iter().map(|pool| over_subnet(base, pool, item)).collect()
            }
            Shape::List(_, identity) | Shape::Several(_, identity) if identity.picks_last() => {
                base.extend(over);
                keep_last_of_each(base, *identity);
            }
            _ => {
                let as_data = |item: &Node| serde_json::json!(item).to_string();
                let mut known: HashSet<String> = base.iter().map(as_data).collect();
                base.extend(over.into_iter().filter(|item| known.insert(as_data(item))));
            }
        },
        (_, value) => *base = Node { value, ..over },
    }
}

fn over_subnet(earlier: &[Node], pool: Node, shape: &Shape) -> Node {
    let mut merged =
        earlier.iter().find(|earlier| earlier.get(Key::Subnet) == pool.get(Key::Subnet)).cloned().unwrap_or_default();
    merge(&mut merged, pool, shape);
    merged
}

/// One driver's options mean nothing to another.
fn drivers_differ(base: &Node, over: &Node) -> bool {
    matches!((base.get(Key::Driver).as_str(), over.get(Key::Driver).as_str()), (Some(base), Some(over)) if base != over)
}

/// Of items with one identity, keeps the last, in the position of the first.
pub(crate) fn keep_last_of_each(items: &mut Vec<Node>, identity: Identity) {
    if !identity.picks_last() || items.len() < 2 {
        return;
    }
    let mut positions = HashMap::new();
    for item in std::mem::take(items) {
        let position = *positions.entry(identify(&item, identity)).or_insert(items.len());
        match items.get_mut(position) {
            Some(earlier) => *earlier = item,
            None => items.push(item),
        }
    }
}

fn identify(item: &Node, identity: Identity) -> Text {
    let or = |key: Key, default: &'static str| item.get(key).as_str().unwrap_or(default);
    match identity {
        Identity::Never | Identity::Unique | Identity::Subnet | Identity::Value => item.text().into(),
        Identity::Field(key) => or(key, "").into(),
        Identity::Port => {
            let target = item.get(Key::Target).as_int().unwrap_or_default();
            text!("{}:{}:{target}/{}", or(Key::HostIp, "0.0.0.0"), or(Key::Published, ""), or(Key::Protocol, "tcp"))
        }
        Identity::Target(folder) => {
            item.get(Key::Target).as_str().map_or_else(|| text!("{folder}{}", or(Key::Source, "")), Text::from)
        }
    }
}

/// Drops what was reset and forgets the tags.
pub(crate) fn apply_tags(node: &mut Node) {
    node.tag = None;
    match &mut node.value {
        Value::Map(map) => map.retain(|_, child| child.tag != Some(Tag::Reset)),
        Value::List(items) => items.retain(|item| item.tag != Some(Tag::Reset)),
        _ => return,
    }
    node.for_each_child(apply_tags);
}
