//! Takes keys out of a block in the forms that renders need. What is taken keeps its place and its tag.

use davit_document::{Code, Diagnostic, Map, Node, Report, Tag, Text, Value, text};

use crate::written::{scalar_text, wrong_type};

pub(super) struct Block<'a> {
    pub(super) keys: Map,
    /// Whether it makes a whole object, rather than an override of one.
    pub(super) is_whole: bool,
    /// The minor version of Kubernetes that it asks for.
    pub(super) minor: Option<u32>,
    pub(super) report: &'a mut Report,
}

/// Sets the field at `path`, unless `node` says nothing.
pub(super) fn put(target: &mut Node, path: &[&str], node: Node) {
    let Some((last, parents)) = path.split_last().filter(|_| !node.is_null() || node.tag.is_some()) else { return };
    let parent = parents.iter().fold(target, |parent, key| parent.branch(key));
    parent.as_map_mut().into_iter().zip([node]).for_each(|(map, node)| drop(map.insert((*last).into(), node)));
}

/// `value` in the place of `like`, and with its tag.
pub(super) fn shaped(like: &Node, value: impl Into<Node>) -> Node {
    Node { tag: like.tag, key_span: like.key_span, ..value.into().at(like.span) }
}

impl<'a> Block<'a> {
    pub(super) fn new(block: Node, is_whole: bool, report: &'a mut Report) -> Self {
        Block { keys: block.into_map(), is_whole, minor: None, report }
    }

    /// Runs `work` on the keys of an item, and returns the item with those that are left.
    pub(super) fn within(&mut self, what: &str, item: Node, work: impl FnOnce(&mut Block)) -> Node {
        if item.as_map().is_none() {
            self.report.add(wrong_type(what, "a map", &item));
        }
        let Node { span, key_span, tag, .. } = item;
        let mut inner = Block { minor: self.minor, ..Block::new(item, self.is_whole, self.report) };
        work(&mut inner);
        Node { value: Value::Map(inner.keys), span, key_span, tag }
    }

    pub(super) fn take(&mut self, key: &str) -> Node {
        self.keys.remove(key).unwrap_or_default()
    }

    pub(super) fn set(&mut self, key: &str, node: Node) {
        if !node.is_null() || node.tag.is_some() {
            self.keys.insert(key.into(), node);
        }
    }

    /// Gives a key of the block's own the name that Kubernetes has for it.
    pub(super) fn rename(&mut self, from: &str, to: &str) {
        let node = self.take(from);
        if let Some(other) = self.keys.get(to).filter(|other| !other.is_null() && !node.is_null() && **other != node) {
            let error = Diagnostic::error(
                Code::ConflictingKeys,
                format!("`{from}` and `{to}` are two names for the same field, but their values differ"),
            );
            self.report.add(error.also(other.key_span, "").at(node.key_span, "").help("keep one of them"));
        }
        self.set(to, node);
    }

    /// Says that `loser`, if it is there, has no effect beside the key `winner`.
    pub(super) fn overruled(&mut self, loser: &Node, winner: &str) {
        if !loser.is_null() {
            self.report.add(
                Diagnostic::note(Code::KeyOverruled, format!("this has no effect, because `{winner}` is set too"))
                    .at(loser.key_span, ""),
            );
        }
    }

    /// `v1.30.4-eks-a737599` is 30.
    pub(super) fn read_version(&mut self) {
        let version = self.text("version");
        let digits = version
            .text()
            .trim_start_matches('v')
            .strip_prefix("1.")
            .and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
        self.minor = digits.and_then(|digits| digits.parse().ok());
        if self.minor.is_none() && !version.is_null() {
            let error = Diagnostic::error(Code::BadValue, "`version` must be a Kubernetes version, such as `v1.34.0`");
            self.report.add(error.at(version.span, ""));
        }
    }

    pub(super) fn stringify(&mut self, what: &str, node: &mut Node) {
        match scalar_text(node, &self.report.sources) {
            Some(text) => node.value = Value::Text(text),
            None if node.is_null() => {}
            None => {
                self.report.add(wrong_type(what, "text", node));
                node.value = Value::Text(Text::default());
            }
        }
    }

    pub(super) fn text(&mut self, key: &str) -> Node {
        let mut node = self.take(key);
        if !node.is_null() {
            self.stringify(&format!("`{key}`"), &mut node);
        }
        node
    }

    /// The map, or null with an error if it is something else.
    pub(super) fn map(&mut self, key: &str) -> Node {
        self.expect(key, "a map", |node| node.as_map().is_some())
    }

    pub(super) fn list(&mut self, key: &str) -> Node {
        self.expect(key, "a list", |node| matches!(node.value, Value::List(_)))
    }

    fn expect(&mut self, key: &str, expected: &str, fits: fn(&Node) -> bool) -> Node {
        let node = self.take(key);
        if node.is_null() || fits(&node) {
            return node;
        }
        self.report.add(wrong_type(&format!("`{key}`"), expected, &node));
        Node::default()
    }

    pub(super) fn text_map(&mut self, key: &str) -> Node {
        let mut node = self.map(key);
        node.for_each_child(|child| self.stringify("this value", child));
        node
    }

    pub(super) fn text_list(&mut self, key: &str) -> Node {
        let mut node = self.list(key);
        node.for_each_child(|child| self.stringify("this item", child));
        node
    }

    /// Plain names become `{name: …}`.
    pub(super) fn name_list(&mut self, key: &str) -> Node {
        let mut node = self.list(key);
        for item in node.items_mut().iter_mut().filter(|item| item.as_map().is_none()) {
            self.stringify("a name", item);
            *item = shaped(item, Map::of("name", item.clone()));
        }
        node
    }

    /// The list `key`, or in its place the entries of `key_dict` sorted by their keys, as `name` makes items of them.
    pub(super) fn list_or_dict(&mut self, key: &str, name: impl Fn(&str, &mut Node)) -> Node {
        let (list, mut dict) = (self.list(key), self.map(&text!("{key}_dict")));
        let Some(entries) = dict.as_map_mut().map(std::mem::take) else {
            return if list.is_null() && dict.tag.is_some() { dict } else { list };
        };
        self.overruled(&list, &text!("{key}_dict"));
        let mut entries =
            Vec::from_iter(entries.into_iter().filter(|(_, entry)| !entry.is_null() || entry.tag.is_some()));
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        let item = |(key, mut entry): (Text, Node)| {
            if entry.is_null() {
                entry = Node { value: Value::Map(Map::new()), span: entry.key_span, tag: Some(Tag::Reset), ..entry };
            }
            name(&key, &mut entry);
            entry
        };
        Node { value: Value::List(entries.into_iter().map(item).collect()), ..dict }
    }

    /// Replaces each item of `list` by what `work` makes of it.
    pub(super) fn each<I: IntoIterator<Item = Node>>(
        &mut self,
        mut list: Node,
        mut work: impl FnMut(&mut Self, Node) -> I,
    ) -> Node {
        if let Value::List(items) = &mut list.value {
            *items = std::mem::take(items)
                .into_iter()
                .filter(|item| !item.is_null())
                .flat_map(|item| work(self, item))
                .collect();
        }
        list
    }
}

/// The key of a `_dict` stands for `field` in an entry that lacks it.
pub(super) fn default_field(entry: &mut Node, field: &str, value: impl Into<Node>) {
    if entry.as_map().is_some() && entry.get(field).is_null() {
        entry.set(field, value.into().at(entry.key_span));
    }
}

pub(super) fn key_is_name(key: &str, entry: &mut Node) {
    default_field(entry, "name", key);
}
