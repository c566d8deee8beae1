//! A map that keeps the written order. Two maps are equal in any order.

use either::Either::{self, Left, Right};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use self::Entries::{Few, Many};
use crate::{Node, Text, Value};

/// Most maps have no more entries than this. A plain list holds them in one allocation, where a table takes three.
/// With a table for every map, converting takes about a third longer.
const FEW: usize = 12;

#[derive(Clone, Debug, Default)]
pub struct Map(Entries);

#[derive(Clone, Debug)]
enum Entries {
    Few(Vec<(Text, Node)>),
    /// Boxed, so that every node stays small.
    Many(Box<IndexMap<Text, Node, RandomState>>),
}

impl Default for Entries {
    fn default() -> Self {
        Few(Vec::new())
    }
}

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
        if let Some(known) = self.get_mut(&key) {
            return Some(std::mem::replace(known, node));
        }
        self.append(key, node);
        None
    }

    /// `key` must be new.
    fn append(&mut self, key: Text, node: Node) {
        match &mut self.0 {
            Few(list) if list.len() < FEW => list.push((key, node)),
            Few(list) => self.0 = Many(Box::new(list.drain(..).chain([(key, node)]).collect())),
            Many(table) => table.extend([(key, node)]),
        }
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        match &mut self.0 {
            Few(list) => list.shrink_to_fit(),
            Many(table) => table.shrink_to_fit(),
        }
    }

    /// The child under `key`, which starts as null.
    pub fn entry(&mut self, key: impl AsRef<str>) -> &mut Node {
        let position = self.position(key.as_ref()).unwrap_or_else(|| {
            self.append(key.as_ref().into(), Node::default());
            self.len() - 1
        });
        self.at(position)
    }

    fn position(&self, key: &str) -> Option<usize> {
        match &self.0 {
            Few(list) => list.iter().position(|(known, _)| known == key),
            Many(table) => table.get_index_of(key),
        }
    }

    fn at(&mut self, position: usize) -> &mut Node {
        match &mut self.0 {
            Few(list) => &mut list[position].1,
            Many(table) => &mut table[position],
        }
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
        let position = self.position(key.as_ref())?;
        Some(match &self.0 {
            Few(list) => &list[position].1,
            Many(table) => &table[position],
        })
    }

    pub fn get_mut(&mut self, key: impl AsRef<str>) -> Option<&mut Node> {
        self.position(key.as_ref()).map(|position| self.at(position))
    }

    pub fn contains(&self, key: impl AsRef<str>) -> bool {
        self.position(key.as_ref()).is_some()
    }

    /// Takes time in proportion to the map's size; use [`Map::retain`] for many.
    pub fn remove(&mut self, key: impl AsRef<str>) -> Option<Node> {
        let position = self.position(key.as_ref())?;
        match &mut self.0 {
            Few(list) => Some(list.remove(position).1),
            Many(table) => table.shift_remove_index(position).map(|(_, node)| node),
        }
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str, &mut Node) -> bool) {
        match &mut self.0 {
            Few(list) => list.retain_mut(|(key, node)| keep(key, node)),
            Many(table) => table.retain(|key, node| keep(key, node)),
        }
    }

    pub fn sort(&mut self) {
        match &mut self.0 {
            Few(list) => list.sort_by(|(one, _), (other, _)| one.cmp(other)),
            Many(table) => table.sort_keys(),
        }
    }

    pub fn len(&self) -> usize {
        match &self.0 {
            Few(list) => list.len(),
            Many(table) => table.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Node)> {
        match &self.0 {
            Few(list) => Left(list.iter().map(|(key, node)| (key.as_str(), node))),
            Many(table) => Right(table.iter().map(|(key, node)| (key.as_str(), node))),
        }
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut Node)> {
        match &mut self.0 {
            Few(list) => Left(list.iter_mut().map(|(key, node)| (key.as_str(), node))),
            Many(table) => Right(table.iter_mut().map(|(key, node)| (key.as_str(), node))),
        }
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(key, node)| other.get(key) == Some(node))
    }
}

impl IntoIterator for Map {
    type Item = (Text, Node);
    type IntoIter = Either<std::vec::IntoIter<(Text, Node)>, indexmap::map::IntoIter<Text, Node>>;

    fn into_iter(self) -> Self::IntoIter {
        match self.0 {
            Few(list) => Left(list.into_iter()),
            Many(table) => Right(table.into_iter()),
        }
    }
}

impl<K: Into<Text>, V: Into<Node>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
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
    fn a_map_of_any_size_keeps_its_order_and_equals_its_reverse() {
        for size in 2..2 * FEW {
            let keys = Vec::from_iter((0..size).rev().map(|number| format!("{number:02}")));
            let order = |map: &Map| Vec::from_iter(map.iter().map(|(key, _)| key.to_owned()));
            let mut map = Map::from_iter(keys.iter().map(|key| (key.as_str(), key.as_str())));
            let mut sorted = map.clone();
            sorted.sort();
            assert!(sorted == map && order(&sorted).iter().eq(keys.iter().rev()));
            assert_eq!(map.insert("01".into(), "new".into()), Some("01".into()));
            assert!(sorted != map && order(&map) == keys);
            assert_eq!(map.entry("01").text(), "new");
            assert!(map.entry("last").is_null() && map.remove(&keys[0]).is_some());
            map.retain(|key, _| key != "last");
            assert_eq!(order(&map), keys[1..]);
        }
    }
}
