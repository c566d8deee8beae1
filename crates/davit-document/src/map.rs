//! A map that keeps the written order.

use crate::entries::Entries;
use crate::{Node, Text, Value};

#[derive(Clone, Debug, Default)]
pub struct Map(Entries);

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    /// A map of one entry.
    pub fn of(key: &str, value: impl Into<Node>) -> Self {
        Map::new().with(key, value)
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
        self.0.push(key, node);
        None
    }

    /// The child under `key`, which starts as an empty map if it is absent or null.
    pub fn branch(&mut self, key: &str) -> &mut Node {
        let position = self.0.position(key).unwrap_or_else(|| {
            self.0.push(key.into(), Node::default());
            self.len() - 1
        });
        let node = &mut self.0.list_mut()[position].1;
        if node.is_null() {
            node.value = Value::Map(Map::new());
        }
        node
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.0.position(key).map(|position| &self.0.list()[position].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.0.position(key).map(|position| &mut self.0.list_mut()[position].1)
    }

    pub fn contains(&self, key: &str) -> bool {
        self.0.position(key).is_some()
    }

    /// Takes time in proportion to the map's size; use [`Map::retain`] for many.
    pub fn remove(&mut self, key: &str) -> Option<Node> {
        let position = self.0.position(key)?;
        let (_, node) = self.0.list_mut().remove(position);
        self.0.reindex();
        Some(node)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str, &mut Node) -> bool) {
        let before = self.len();
        self.0.list_mut().retain_mut(|(key, node)| keep(key, node));
        if self.len() != before {
            self.0.reindex();
        }
    }

    pub fn sort(&mut self) {
        self.0.list_mut().sort_by(|a, b| a.0.cmp(&b.0));
        self.0.reindex();
    }

    pub fn len(&self) -> usize {
        self.0.list().len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.list().is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.0.list().iter().map(|(key, node)| (key.as_str(), node))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut Node)> {
        self.0.list_mut().iter_mut().map(|(key, node)| (key.as_str(), node))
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

    fn into_iter(mut self) -> Self::IntoIter {
        std::mem::take(self.0.list_mut()).into_iter()
    }
}

impl<K: Into<Text>, V: Into<Node>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        let entries = entries.into_iter();
        self.0.list_mut().reserve_exact(entries.size_hint().0);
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
    fn keys_that_look_alike_stay_apart_at_every_size() {
        let key = |n: i64| format!("a{n:02}z");
        let mut map = Map::of("", -1_i64);
        for size in 0..30 {
            assert_eq!(map.insert(key(size).into(), size.into()), None);
            for n in 0..30 {
                assert_eq!(map.get(&key(n)).and_then(Node::as_int), (n <= size).then_some(n));
            }
        }
        for removed in 0..30 {
            assert_eq!(map.remove(&key(removed)), Some(removed.into()));
            for n in 0..30 {
                assert_eq!(map.get(&key(n)).and_then(Node::as_int), (n > removed).then_some(n));
            }
        }
        assert_eq!(map.get("").and_then(Node::as_int), Some(-1));
    }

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
