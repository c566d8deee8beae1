//! A map that keeps the written order.

use std::collections::HashMap;

use crate::{Node, Text, Value};

/// Nearly all maps are smaller than this, and for those a scan beats hashing.
const SCAN_LIMIT: usize = 24;

#[derive(Clone, Debug, Default)]
pub struct Map {
    entries: Vec<(Text, Node)>,
    #[expect(clippy::box_collection, reason = "keeps every node small")]
    index: Option<Box<HashMap<Text, usize>>>,
}

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    /// A map of one entry.
    pub fn of(key: &str, value: impl Into<Node>) -> Self {
        let node = value.into();
        Map { entries: if node.is_null() { Vec::new() } else { vec![(key.into(), node)] }, index: None }
    }

    /// Adds an entry, unless the value is null.
    pub fn with(mut self, key: &str, value: impl Into<Node>) -> Self {
        self.set(key, value);
        self
    }

    /// Adds an entry, unless the value is null, false, zero or empty.
    pub fn with_any(self, key: &str, value: impl Into<Node>) -> Self {
        let node = value.into();
        if node.is_blank() { self } else { self.with(key, node) }
    }

    /// Sets an entry, unless the value is null.
    pub fn set(&mut self, key: &str, value: impl Into<Node>) {
        let node = value.into();
        if !node.is_null() {
            self.insert(key.into(), node);
        }
    }

    /// Sets an entry and returns the one that it replaces, whose position it keeps.
    pub fn insert(&mut self, key: Text, node: Node) -> Option<Node> {
        if let Some(existing) = self.get_mut(&key) {
            return Some(std::mem::replace(existing, node));
        }
        if let Some(index) = &mut self.index {
            index.insert(key.clone(), self.entries.len());
        }
        // Most maps stay tiny, and spare room in them would double the memory of a project.
        if self.entries.len() == self.entries.capacity() && self.entries.len() < 4 {
            self.entries.reserve_exact(self.entries.len().max(1));
        }
        self.entries.push((key, node));
        if self.index.is_none() && self.entries.len() > SCAN_LIMIT {
            self.reindex();
        }
        None
    }

    /// The child under `key`, which starts as an empty map if it is absent or null.
    pub fn branch(&mut self, key: &str) -> &mut Node {
        let position = self.position(key).unwrap_or_else(|| {
            self.insert(key.into(), Node::default());
            self.entries.len() - 1
        });
        let node = &mut self.entries[position].1;
        if node.is_null() {
            node.value = Value::Map(Map::new());
        }
        node
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.position(key).map(|position| &self.entries[position].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.position(key).map(|position| &mut self.entries[position].1)
    }

    pub fn contains(&self, key: &str) -> bool {
        self.position(key).is_some()
    }

    /// Takes time in proportion to the map's size; use [`Map::retain`] for many.
    pub fn remove(&mut self, key: &str) -> Option<Node> {
        let (_, node) = self.entries.remove(self.position(key)?);
        self.reindex();
        Some(node)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str, &mut Node) -> bool) {
        let before = self.entries.len();
        self.entries.retain_mut(|(key, node)| keep(key, node));
        if self.entries.len() != before {
            self.reindex();
        }
    }

    pub fn sort(&mut self) {
        self.entries.sort_by(|a, b| a.0.cmp(&b.0));
        self.reindex();
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.entries.iter().map(|(key, node)| (key.as_str(), node))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut Node)> {
        self.entries.iter_mut().map(|(key, node)| (key.as_str(), node))
    }

    fn position(&self, key: &str) -> Option<usize> {
        match &self.index {
            Some(index) => index.get(key).copied(),
            None => self.entries.iter().position(|(candidate, _)| candidate.len() == key.len() && candidate == key),
        }
    }

    fn reindex(&mut self) {
        self.index = (self.entries.len() > SCAN_LIMIT)
            .then(|| Box::new(self.entries.iter().enumerate().map(|(at, (key, _))| (key.clone(), at)).collect()));
    }
}

/// Order does not count.
impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(key, node)| other.get(key) == Some(node))
    }
}

impl IntoIterator for Map {
    type Item = (Text, Node);
    type IntoIter = std::vec::IntoIter<(Text, Node)>;

    fn into_iter(self) -> Self::IntoIter {
        self.entries.into_iter()
    }
}

impl<K: Into<Text>, V: Into<Node>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        let entries = entries.into_iter();
        self.entries.reserve_exact(entries.size_hint().0);
        for (key, value) in entries {
            self.insert(key.into(), value.into());
        }
    }
}

impl<K: Into<Text>, V: Into<Node>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Map::new();
        map.extend(entries);
        map
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_maps_find_their_keys_after_removal_and_sorting() {
        let mut map: Map = (0..100_i64).rev().map(|n| (format!("k{n:03}"), n)).collect();
        map.remove("k099");
        map.retain(|_, node| node.as_int().unwrap() % 2 == 0);
        map.sort();
        assert_eq!(map.len(), 50);
        assert_eq!(map.iter().next().unwrap().0, "k000");
        assert_eq!(map.get("k042").unwrap().as_int(), Some(42));
        assert!(!map.contains("k043"));
    }
}
