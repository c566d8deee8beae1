//! The one merge. Without a type, as between blocks, lists replace each other; with one, they merge by their keys.
//!
//! In a layer, null says nothing. A value tagged [`Tag::Override`] replaces, and deletes if it is null. A list item
//! tagged [`Tag::Reset`] deletes the item that it names.

use davit_document::{Map, Node, Span, Tag, Text, Value};

use crate::schema::{Shape, Type};

pub(crate) const FINAL: &str = ".final";

/// Turns each `key.final` into `key` with a tag. It beats a plain `key` beside it.
pub(crate) fn mark_finals(node: &mut Node) {
    node.tag = node.tag.map(|_| Tag::Override);
    node.for_each_child(mark_finals);
    let Some(map) = node.as_map_mut().filter(|map| map.iter().any(|(key, _)| key.ends_with(FINAL))) else { return };
    for (key, mut child) in std::mem::take(map) {
        if let Some(key) = key.strip_suffix(FINAL) {
            child.tag = Some(Tag::Override);
            map.insert(key.into(), child);
        } else if map.get(&key).is_none_or(|earlier| earlier.tag.is_none()) {
            map.insert(key, child);
        }
    }
}

/// Lays `layer` over `base`. Tags stay, so that the result can be a layer itself. `misses` gets each deletion of nothing.
pub(crate) fn merge(base: &mut Node, layer: Node, of: Type, misses: &mut Vec<Span>) {
    if layer.tag.is_some() {
        misses.extend((layer.is_null() && base.is_null()).then_some(layer.key_span));
        *base = layer;
        return;
    }
    match (&mut base.value, layer.value) {
        (_, Value::Null) => {}
        (Value::Map(base), Value::Map(layer)) => merge_maps(base, layer, of, misses),
        (Value::List(base), Value::List(layer)) if list_keys(of).is_some() => merge_lists(base, layer, of, misses),
        (_, value) => {
            *base = Node { value, tag: base.tag, ..layer };
            find_deletions(base, misses);
        }
    }
}

fn merge_maps(base: &mut Map, layer: Map, of: Type, misses: &mut Vec<Span>) {
    base.retain(|key, _| !is_displaced(of, key, &layer));
    for (key, child) in layer.into_iter().filter(|(_, child)| !child.is_null() || child.tag.is_some()) {
        if !base.contains(&key) {
            base.insert(key.clone(), Node::default());
        }
        base.get_mut(&key)
            .into_iter()
            .zip([child])
            .for_each(|(existing, child)| merge(existing, child, of.child(&key), misses));
    }
}

/// Whether a field of the base cannot stand beside what the layer sets.
fn is_displaced(of: Type, key: &str, layer: &Map) -> bool {
    let sets = |key: &str| layer.get(key).and_then(Node::present);
    let one_of =
        |group: &[&str]| group.contains(&key) && sets(key).is_none() && group.iter().any(|other| sets(other).is_some());
    let sets_another = || sets(key).is_none() && layer.iter().any(|(other, value)| other != "name" && !value.is_null());
    match (of.name(), sets("type").map(Node::text)) {
        ("EnvVar", _) => one_of(&["value", "valueFrom"]),
        ("Probe", _) => one_of(&["exec", "httpGet", "tcpSocket", "grpc"]),
        ("VolumeMount", _) => one_of(&["subPath", "subPathExpr"]),
        ("PodDisruptionBudgetSpec", _) => one_of(&["minAvailable", "maxUnavailable"]),
        ("ServiceBackendPort", _) => one_of(&["name", "number"]),
        ("EnvVarSource" | "LifecycleHandler" | "IngressBackend" | "Volume", _) => key != "name" && sets_another(),
        ("DeploymentStrategy", None) => key == "type" && sets("rollingUpdate").is_some(),
        (_, Some("Recreate" | "OnDelete")) => key == "rollingUpdate",
        ("ServiceSpec", Some("NodePort" | "LoadBalancer" | "ExternalName")) => key == "clusterIP",
        ("SeccompProfile" | "AppArmorProfile", Some("RuntimeDefault" | "Unconfined")) => key == "localhostProfile",
        _ => false,
    }
}

/// Kubernetes replaces the lists without keys whole, which would cost a pod its variables, claims or routes.
fn list_keys(of: Type) -> Option<(&'static str, Type)> {
    match of.shape() {
        Shape::List("", item) if item.name() == "EnvFromSource" => Some(("configMapRef.name+secretRef.name", item)),
        Shape::List("", item) if item.name() == "PersistentVolumeClaim" => Some(("metadata.name", item)),
        Shape::List("", item) if item.name() == "IngressRule" => Some(("host", item)),
        Shape::List("", item) if item.name() == "HTTPIngressPath" => Some(("path", item)),
        Shape::List(keys, item) if !keys.is_empty() => Some((keys, item)),
        _ => None,
    }
}

fn merge_lists(base: &mut Vec<Node>, layer: Vec<Node>, of: Type, misses: &mut Vec<Span>) {
    let Some((keys, item_type)) = list_keys(of) else { return };
    for mut item in layer {
        let wanted = identity(&item, keys);
        // An item of a `_dict` may have its name alone.
        let is_it = |known: &Node| match &wanted {
            Some(_) => identity(known, keys) == wanted,
            None => !item.get("name").is_null() && known.get("name") == item.get("name"),
        };
        match (base.iter().position(is_it), item.tag) {
            (Some(position), Some(Tag::Reset)) => drop(base.remove(position)),
            (None, Some(Tag::Reset)) => misses.push(item.span),
            (Some(position), tag) => {
                // The name only says which item is meant, so it keeps its first place.
                if let Some(fields) = item.as_map_mut().filter(|_| tag.is_none()) {
                    fields.retain(|key, value| key != "name" || value != base[position].get("name"));
                }
                merge(&mut base[position], item, item_type, misses);
            }
            (None, _) => {
                find_deletions(&mut item, misses);
                base.push(item);
            }
        }
    }
}

fn identity(item: &Node, keys: &str) -> Option<Vec<Text>> {
    let part = |key: &str| match key.split('.').fold(item, Node::get).present() {
        Some(value) => Some(value.to_json().into()),
        None => (key == "protocol").then(|| "\"TCP\"".into()),
    };
    let is_stated = keys.split('+').any(|key| key != "protocol" && part(key).is_some());
    is_stated.then(|| keys.split('+').map(|key| part(key).unwrap_or_default()).collect())
}

/// In a value that has no base, every deletion misses.
pub(crate) fn find_deletions(node: &mut Node, misses: &mut Vec<Span>) {
    node.for_each_child(|child| match child.tag {
        Some(Tag::Reset) => misses.push(child.span),
        Some(Tag::Override) => misses.extend(child.is_null().then_some(child.key_span)),
        None => find_deletions(child, misses),
    });
}

/// Takes out the nulls, deletions and tags, which have done their work.
pub(crate) fn settle(node: &mut Node) {
    node.tag = None;
    match &mut node.value {
        Value::Map(map) => map.retain(|_, child| !child.is_null()),
        Value::List(items) => items.retain(|item| item.tag != Some(Tag::Reset)),
        _ => {}
    }
    node.for_each_child(settle);
}

#[cfg(test)]
mod tests;
