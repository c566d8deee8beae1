//! The labels of one service, volume, secret or config, once their values have been checked.

use std::collections::BTreeMap;

use davit_document::{Node, Span, Text};

use super::table::{Label, Topic};

/// By label and argument. The argument of `davit.bind./data.size` is `/data`; most labels have none.
#[derive(Clone)]
pub(crate) struct Labels<L>(BTreeMap<(L, Text), Setting>);

#[derive(Clone)]
pub(crate) struct Setting {
    /// In one spelling: `true` or `false`, a size in bytes, a choice as the table has it.
    pub(crate) value: Text,
    pub(crate) span: Span,
}

/// A label, or a label and its argument.
pub(crate) trait LabelKey<L>: Copy {
    fn key(self) -> (L, Text);
}

impl<L: Label> LabelKey<L> for L {
    fn key(self) -> (L, Text) {
        (self, Text::default())
    }
}

impl<L: Label> LabelKey<L> for (L, &str) {
    fn key(self) -> (L, Text) {
        (self.0, self.1.into())
    }
}

impl<L> Default for Labels<L> {
    fn default() -> Self {
        Labels(BTreeMap::new())
    }
}

impl Setting {
    pub(crate) fn number(&self) -> Option<i64> {
        self.value.parse().ok()
    }

    pub(crate) fn to_node(&self) -> Node {
        Node::from(&self.value).at(self.span)
    }
}

impl<L: Label> Labels<L> {
    pub(crate) fn get(&self, label: impl LabelKey<L>) -> Option<&Setting> {
        self.0.get(&label.key())
    }

    pub(crate) fn has(&self, label: impl LabelKey<L>) -> bool {
        self.get(label).is_some()
    }

    pub(crate) fn text(&self, label: impl LabelKey<L>) -> Option<&str> {
        self.get(label).map(|setting| setting.value.as_str())
    }

    pub(crate) fn flag(&self, label: impl LabelKey<L>) -> Option<bool> {
        self.text(label).map(|value| value == "true")
    }

    pub(crate) fn is_on(&self, label: impl LabelKey<L>) -> bool {
        self.flag(label) == Some(true)
    }

    pub(crate) fn is_off(&self, label: impl LabelKey<L>) -> bool {
        self.flag(label) == Some(false)
    }

    pub(crate) fn number(&self, label: impl LabelKey<L>) -> Option<i64> {
        self.get(label)?.number()
    }

    /// The words of a label that is a list.
    pub(crate) fn words(&self, label: L) -> impl Iterator<Item = &str> {
        self.text(label).into_iter().flat_map(|list| list.split([',', ' '])).filter(|word| !word.is_empty())
    }

    pub(crate) fn span(&self, label: impl LabelKey<L>) -> Span {
        self.get(label).map_or(Span::NOWHERE, |setting| setting.span)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (L, &str, &Setting)> {
        self.0.iter().map(|((label, argument), setting)| (*label, argument.as_str(), setting))
    }

    pub(crate) fn about(&self, topic: Topic) -> impl Iterator<Item = (L, &str, &Setting)> {
        self.iter().filter(move |(label, ..)| label.spec().topic == topic)
    }

    /// Each argument with which `label` is set, in their order.
    pub(crate) fn each(&self, label: L) -> impl Iterator<Item = (&str, &Setting)> {
        let own = self.0.range(label.key()..).take_while(move |((other, _), _)| *other == label);
        own.map(|((_, argument), setting)| (argument.as_str(), setting))
    }

    /// Returns the setting that this replaces.
    pub(super) fn insert(&mut self, label: impl LabelKey<L>, setting: Setting) -> Option<Setting> {
        self.0.insert(label.key(), setting)
    }

    /// Sets a label, unless it is set already.
    pub(crate) fn fill(&mut self, label: impl LabelKey<L>, setting: Option<&Setting>) {
        if let Some(setting) = setting {
            self.0.entry(label.key()).or_insert_with(|| setting.clone());
        }
    }

    pub(crate) fn fill_from(&mut self, other: &Labels<L>) {
        other.iter().for_each(|(label, argument, setting)| self.fill((label, argument), Some(setting)));
    }

    pub(crate) fn set_default(&mut self, label: impl LabelKey<L>, value: &str) {
        self.fill(label, Some(&Setting { value: value.into(), span: Span::NOWHERE }));
    }
}
