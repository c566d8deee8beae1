//! The one merge. Without a type, as between blocks, lists replace each other; with one, they merge by their keys.
//!
//! In a layer, null says nothing. A value tagged [`Tag::Override`] replaces, and deletes if it is null. A list item
//! tagged [`Tag::Reset`] deletes the item that it names.

use davit_document::{Map, Node, Span, Tag, Text, Value, text};
use foldhash::HashMap;

use crate::Object;
use crate::schema::{Shape, Type};

pub const FINAL: &str = ".final";

/// Turns each `key.final` into `key` with a tag. It beats a plain `key` beside it.
pub fn mark_finals(node: &mut Node) {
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

/// Lays `layer` over `base`. Tags stay, so that the result can be a layer itself.
pub fn merge(base: &mut Node, layer: Node, of: Type) {
    Merge { keeps_tags: true, misses: Vec::new() }.node(base, layer, of, &mut Index::default());
}

/// An object over which layers are laid, one by one. Each takes time in proportion to its own size.
pub struct Layered<'a> {
    pub object: &'a mut Object,
    index: Index,
}

impl<'a> Layered<'a> {
    pub fn new(object: &'a mut Object) -> Self {
        settle(&mut object.body);
        Layered { object, index: Index::default() }
    }

    /// Returns the place of each deletion that found nothing to delete.
    pub fn add(&mut self, layer: Node) -> Vec<Span> {
        let of = Type::of_kind(self.object.api_version(), self.object.kind());
        let mut merge = Merge { keeps_tags: false, misses: Vec::new() };
        merge.node(&mut self.object.body, layer, of, &mut self.index);
        merge.misses
    }
}

/// Mirrors the parts of the base that layers have reached, so that no list is searched twice.
#[derive(Default)]
struct Index {
    /// By key, or by position in a list.
    children: HashMap<Text, Index>,
    /// Of the items of a list, by their identity.
    positions: Option<HashMap<Vec<Text>, usize>>,
}

struct Merge {
    keeps_tags: bool,
    misses: Vec<Span>,
}

impl Merge {
    fn node(&mut self, base: &mut Node, layer: Node, of: Type, index: &mut Index) {
        if layer.tag.is_some() {
            self.misses.extend((layer.is_null() && base.is_null()).then_some(layer.key_span));
            (*base, *index) = (self.finished(layer), Index::default());
            return;
        }
        match (&mut base.value, layer.value) {
            (_, Value::Null) => {}
            (Value::Map(base), Value::Map(layer)) => self.maps(base, layer, of, index),
            (Value::List(base), Value::List(layer)) if list_keys(of).is_some() => self.lists(base, layer, of, index),
            (_, value) => {
                let replacement = Node { value, tag: base.tag, ..layer };
                find_deletions(&replacement, &mut self.misses);
                (*base, *index) = (self.finished(replacement), Index::default());
            }
        }
    }

    fn finished(&self, mut node: Node) -> Node {
        if !self.keeps_tags {
            settle(&mut node);
        }
        node
    }

    fn maps(&mut self, base: &mut Map, layer: Map, of: Type, index: &mut Index) {
        // Only a map with fixed fields has any that displace each other, and such a map is small.
        if !of.fields().is_empty() || layer.contains("type") {
            base.retain(|key, _| !is_displaced(of, key, &layer));
        }
        for (key, child) in layer.into_iter().filter(|(_, child)| !child.is_null() || child.tag.is_some()) {
            let existing = base.entry(&key);
            self.node(existing, child, of.child(&key), index.children.entry(key.clone()).or_default());
            if existing.is_null() && !self.keeps_tags {
                base.remove(&key);
            }
        }
    }

    fn lists(&mut self, base: &mut Vec<Node>, layer: Vec<Node>, of: Type, index: &mut Index) {
        let Some((keys, item_type)) = list_keys(of) else { return };
        for mut item in layer {
            let wanted = identity(&item, keys);
            let positions = index.positions.get_or_insert_with(|| {
                // Of two items with one identity, the first counts.
                base.iter().enumerate().rev().filter_map(|(at, known)| Some((identity(known, keys)?, at))).collect()
            });
            let position = match (&wanted, item.get("name").present()) {
                (Some(wanted), _) => positions.get(wanted).copied(),
                // An item of a `_dict` may have its name alone.
                (None, name) => name.and_then(|name| base.iter().position(|known| known.get("name") == name)),
            };
            match (position, item.tag) {
                (Some(position), Some(Tag::Reset)) => {
                    base.remove(position);
                    *index = Index::default();
                }
                (None, Some(Tag::Reset)) => self.misses.push(item.span),
                (Some(position), tag) => {
                    // The name only says which item is meant, so it keeps its first place.
                    if let Some(fields) = item.as_map_mut().filter(|_| tag.is_none()) {
                        fields.retain(|key, value| key != "name" || value != base[position].get("name"));
                    }
                    let of_item = index.children.entry(text!("{position}")).or_default();
                    self.node(&mut base[position], item, item_type, of_item);
                    if identity(&base[position], keys) != wanted {
                        index.positions = None;
                    }
                }
                (None, _) => {
                    find_deletions(&item, &mut self.misses);
                    positions.extend(wanted.map(|wanted| (wanted, base.len())));
                    base.push(self.finished(item));
                }
            }
        }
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

fn identity(item: &Node, keys: &str) -> Option<Vec<Text>> {
    let part = |key: &str| match key.split('.').fold(item, Node::get).present() {
        Some(value) => Some(value.to_json().into()),
        None => (key == "protocol").then(|| "\"TCP\"".into()),
    };
    let is_stated = keys.split('+').any(|key| key != "protocol" && part(key).is_some());
    is_stated.then(|| keys.split('+').map(|key| part(key).unwrap_or_default()).collect())
}

/// In a value that has no base, every deletion misses.
pub fn find_deletions(node: &Node, misses: &mut Vec<Span>) {
    node.children().for_each(|child| match child.tag {
        Some(Tag::Reset) => misses.push(child.span),
        Some(Tag::Override) => misses.extend(child.is_null().then_some(child.key_span)),
        None => find_deletions(child, misses),
    });
}

/// Takes out the nulls, deletions and tags, which have done their work.
pub fn settle(node: &mut Node) {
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
