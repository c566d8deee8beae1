//! A map that keeps the written order. Two maps are equal in any order.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::{Node, Text, Value};

/// Boxed, so that a node that is no map stays small.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Map(Box<IndexMap<Text, Node, RandomState>>);

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    /// A map of one entry.
    pub fn of(key: impl AsRef<str>, value: impl Into<Node>) -> Self {
        Map::new().with(key, value)
    }

    /// Adds an entry, unless the value is null.
    pub fn with(mut self, key: impl AsRef<str>, value: impl Into<Node>) -> Self {
        self.set(key, value);
        self
    }

    /// Adds all entries of `other`.
    pub fn with_all(mut self, other: Map) -> Self {
        self.extend(other);
        self
    }

    /// Adds an entry, unless the value is null, false, zero or empty.
    pub fn with_any(self, key: impl AsRef<str>, value: impl Into<Node>) -> Self {
        let node = value.into();
        if node.is_blank() { self } else { self.with(key, node) }
    }

    /// Sets an entry, unless the value is null.
    pub fn set(&mut self, key: impl AsRef<str>, value: impl Into<Node>) {
        let node = value.into();
        if !node.is_null() {
            self.insert(key.as_ref().into(), node);
        }
    }

    /// Sets an entry and returns the one that it replaces, whose position it keeps.
    pub fn insert(&mut self, key: Text, node: Node) -> Option<Node> {
        self.0.insert(key, node)
    }

    /// The child under `key`, which starts as null.
    pub fn entry(&mut self, key: impl AsRef<str>) -> &mut Node {
        self.0.entry(key.as_ref().into()).or_default()
    }

    /// The child under `key`, which starts as an empty map if it is absent or null.
    pub fn branch(&mut self, key: impl AsRef<str>) -> &mut Node {
        let node = self.entry(key);
        if node.is_null() {
            node.value = Value::Map(Map::new());
        }
        node
    }

    pub fn get(&self, key: impl AsRef<str>) -> Option<&Node> {
        self.0.get(key.as_ref())
    }

    pub fn get_mut(&mut self, key: impl AsRef<str>) -> Option<&mut Node> {
        self.0.get_mut(key.as_ref())
    }

    pub fn contains(&self, key: impl AsRef<str>) -> bool {
        self.0.contains_key(key.as_ref())
    }

    /// Takes time in proportion to the map's size; use [`Map::retain`] for many.
    pub fn remove(&mut self, key: impl AsRef<str>) -> Option<Node> {
        self.0.shift_remove(key.as_ref())
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str, &mut Node) -> bool) {
        self.0.retain(|key, node| keep(key, node));
    }

    pub fn sort(&mut self) {
        self.0.sort_keys();
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.0.iter().map(|(key, node)| (key.as_str(), node))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut Node)> {
        self.0.iter_mut().map(|(key, node)| (key.as_str(), node))
    }
}

impl IntoIterator for Map {
    type Item = (Text, Node);
    type IntoIter = indexmap::map::IntoIter<Text, Node>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<K: Into<Text>, V: Into<Node>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        self.0.extend(entries.into_iter().map(|(key, value)| (key.into(), value.into())));
    }
}

impl<K: Into<Text>, V: Into<Node>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Map::new();
        map.extend(entries);
        map
    }
}
