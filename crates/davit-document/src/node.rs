//! The tree that holds both what the user wrote and what davit makes of it.

use crate::{Map, Span, Text};

/// A value and where it was written.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub value: Value,
    pub span: Span,
    /// The key that this node stands under, if it is in a map.
    pub key_span: Span,
    pub tag: Option<Tag>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Text),
    List(Vec<Node>),
    Map(Map),
}

/// The YAML tags that steer a merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    Reset,
    Override,
}

/// A typed value and where it was written.
#[derive(Clone, Debug, Default)]
pub struct Located<T> {
    pub value: T,
    pub span: Span,
}

static ABSENT: Node = Node { value: Value::Null, span: Span::NOWHERE, key_span: Span::NOWHERE, tag: None };

impl Node {
    pub fn list(items: impl IntoIterator<Item = impl Into<Node>>) -> Self {
        Value::List(items.into_iter().map(Into::into).collect()).into()
    }

    /// Gives the node a place, and with it all that is inside and has none.
    pub fn at(mut self, span: Span) -> Self {
        self.place(span);
        self
    }

    fn place(&mut self, span: Span) {
        if self.span != Span::NOWHERE {
            return;
        }
        (self.span, self.key_span) = (span, span);
        self.for_each_child(|child| child.place(span));
    }

    pub fn forget_places(&mut self) {
        (self.span, self.key_span) = (Span::NOWHERE, Span::NOWHERE);
        self.for_each_child(Node::forget_places);
    }

    pub fn for_each_child(&mut self, mut visit: impl FnMut(&mut Node)) {
        match &mut self.value {
            Value::List(items) => items.iter_mut().for_each(visit),
            Value::Map(map) => map.iter_mut().for_each(|(_, child)| visit(child)),
            _ => {}
        }
    }

    /// The child under `key`, or null, so that look-ups chain.
    pub fn get(&self, key: impl AsRef<str>) -> &Node {
        self.as_map().and_then(|map| map.get(key)).unwrap_or(&ABSENT)
    }

    pub fn get_mut(&mut self, key: impl AsRef<str>) -> Option<&mut Node> {
        self.as_map_mut()?.get_mut(key)
    }

    /// Like [`Node::get`], through several maps.
    pub fn dig(&self, path: &[impl AsRef<str>]) -> &Node {
        path.iter().fold(self, |node, key| node.get(key))
    }

    pub fn dig_mut(&mut self, path: &[impl AsRef<str>]) -> Option<&mut Node> {
        path.iter().try_fold(self, |node, key| node.get_mut(key))
    }

    /// Takes an entry out of a map.
    pub fn remove(&mut self, key: impl AsRef<str>) -> Option<Node> {
        self.as_map_mut()?.remove(key)
    }

    /// Adds an item to the list under `key`, which starts as an empty one.
    pub fn push(&mut self, key: impl AsRef<str>, item: Node) {
        match self.get_mut(&key).map(|list| &mut list.value) {
            Some(Value::List(items)) => items.push(item),
            _ => self.set(key, vec![item]),
        }
    }

    /// The child under `key`, which starts as an empty map. A value that is no map gives way to one.
    pub fn branch(&mut self, key: impl AsRef<str>) -> &mut Node {
        self.make_map().branch(key)
    }

    /// Like [`Map::set`]. A value that is no map gives way to one.
    pub fn set(&mut self, key: impl AsRef<str>, value: impl Into<Node>) {
        self.make_map().set(key, value);
    }

    fn make_map(&mut self) -> &mut Map {
        loop {
            match self.value {
                Value::Map(ref mut map) => return map,
                _ => self.value = Value::Map(Map::new()),
            }
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub fn present(&self) -> Option<&Node> {
        (!self.is_null()).then_some(self)
    }

    /// Whether this is null, false, zero or has nothing in it.
    pub fn is_blank(&self) -> bool {
        match &self.value {
            Value::Null => true,
            Value::Bool(flag) => !flag,
            Value::Int(number) => *number == 0,
            Value::Float(number) => *number == 0.0,
            Value::Text(text) => text.is_empty(),
            Value::List(items) => items.is_empty(),
            Value::Map(map) => map.is_empty(),
        }
    }

    pub fn is_true(&self) -> bool {
        matches!(self.value, Value::Bool(true))
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Value::Int(number) = self.value { Some(number) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    /// The text, or `""` for any other value.
    pub fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// The items of a list; none for any other value.
    pub fn items(&self) -> &[Node] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    pub fn items_mut(&mut self) -> &mut [Node] {
        if let Value::List(items) = &mut self.value { items } else { &mut [] }
    }

    /// The items of a list, or the values of a map.
    pub fn children(&self) -> impl Iterator<Item = &Node> {
        self.entries().map(|(_, child)| child).chain(self.items())
    }

    /// The entries of a map; none for any other value.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.as_map().into_iter().flat_map(Map::iter)
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = (&str, &mut Node)> {
        self.as_map_mut().into_iter().flat_map(Map::iter_mut)
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Value::Map(map) = &self.value { Some(map) } else { None }
    }

    pub fn as_map_mut(&mut self) -> Option<&mut Map> {
        if let Value::Map(map) = &mut self.value { Some(map) } else { None }
    }

    /// The map; an empty one for any other value.
    pub fn into_map(self) -> Map {
        if let Value::Map(map) = self.value { map } else { Map::new() }
    }

    /// About how many bytes a copy takes.
    pub fn weight(&self) -> usize {
        let children =
            self.entries().map(|(key, child)| key.len() + child.weight()).chain(self.items().iter().map(Node::weight));
        2 * size_of::<Node>() + self.text().len() + children.sum::<usize>()
    }

    /// What sort of value this is, for a message.
    pub fn describe(&self) -> &'static str {
        match self.value {
            Value::Null => "empty",
            Value::Bool(_) => "a boolean",
            Value::Int(_) | Value::Float(_) => "a number",
            Value::Text(_) => "text",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
        }
    }
}

/// Nodes are equal as data, wherever they were written.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Node { value, ..Node::default() }
    }
}

impl From<bool> for Node {
    fn from(flag: bool) -> Self {
        Value::Bool(flag).into()
    }
}

impl From<i64> for Node {
    fn from(number: i64) -> Self {
        Value::Int(number).into()
    }
}

impl From<u16> for Node {
    fn from(number: u16) -> Self {
        Value::Int(number.into()).into()
    }
}

impl From<&str> for Node {
    fn from(text: &str) -> Self {
        Value::Text(text.into()).into()
    }
}

impl From<String> for Node {
    fn from(text: String) -> Self {
        Value::Text(text.into()).into()
    }
}

impl From<Text> for Node {
    fn from(text: Text) -> Self {
        Value::Text(text).into()
    }
}

impl From<&Text> for Node {
    fn from(text: &Text) -> Self {
        text.clone().into()
    }
}

impl From<Map> for Node {
    fn from(map: Map) -> Self {
        Value::Map(map).into()
    }
}

impl<T: Into<Node>> From<Vec<T>> for Node {
    fn from(items: Vec<T>) -> Self {
        Node::list(items)
    }
}

impl<T: Into<Node>> From<Option<T>> for Node {
    fn from(value: Option<T>) -> Self {
        value.map(Into::into).unwrap_or_default()
    }
}

impl<T: Clone + Into<Node>> From<&Located<T>> for Node {
    fn from(located: &Located<T>) -> Self {
        located.value.clone().into().at(located.span)
    }
}
