//! Checks one file against the schema and rewrites it in long syntax, with typed values and absolute paths.

mod paths;
mod scalars;
mod short;

use std::collections::HashMap;
use std::path::Path;

use davit_document::{Code, Diagnostic, Map, Node, Report, Tag, Text, Value, limits, nearest, quoted_list};

use crate::merge;
use crate::refused::Refused;
use crate::schema::{Field, Identity, LIMITS, Shape};

pub(crate) struct Expansion<'a> {
    /// The folder that relative paths start from.
    pub(crate) base: &'a Path,
    pub(crate) home: Option<&'a str>,
    /// Ports that the project's ranges have given so far.
    pub(crate) range_ports: &'a mut usize,
    pub(crate) refused: &'a mut Refused,
    pub(crate) report: &'a mut Report,
}

/// What is wrong with a value.
enum Fault {
    /// It is not of this type.
    Expected(&'static str),
    /// With what to write in its place.
    Invalid(String),
    TooManyPorts,
}

impl Expansion<'_> {
    /// A value that is wrong is reported and then counts as reset, so that the rest can still be checked.
    pub(crate) fn node(&mut self, key: &str, node: &mut Node, shape: &Shape) {
        // Null may yet be filled by another file; `complete` judges what remains.
        if node.tag == Some(Tag::Reset) || node.is_null() {
            return;
        }
        if let Err(fault) = self.value(key, node, shape) {
            self.refuse(key, node, fault);
            node.tag = Some(Tag::Reset);
        }
    }

    fn refuse(&mut self, key: &str, node: &Node, fault: Fault) {
        let error = match fault {
            Fault::Expected(expected) => {
                let (found, help) = match &node.value {
                    Value::Map(_) if expected == "text" => {
                        ("a map", "quote text that holds `: `, or check the indentation")
                    }
                    Value::Map(_) | Value::List(_) => (node.describe(), "check the indentation and the dashes"),
                    Value::Text(_) if expected == "text" => ("a date", "put it in quotes"),
                    _ if expected.starts_with("text") => (node.describe(), "put it in quotes"),
                    _ if expected == "a list" => (node.describe(), "put each item on a line of its own, after `- `"),
                    _ if expected.starts_with("a map") => (node.describe(), "indent `key: value` lines below it"),
                    Value::Float(_) => ("a fraction", "round it"),
                    _ => (node.describe(), "change the value, or remove the key"),
                };
                davit_document::conceal_values(node, &mut self.report.sources);
                Diagnostic::error(Code::WrongType, format!("`{key}` takes {expected}, but this is {found}")).help(help)
            }
            Fault::Invalid(fix) => Diagnostic::error(Code::BadValue, format!("this is not valid in `{key}`")).help(fix),
            Fault::TooManyPorts => {
                let message = format!("port ranges hold more than the limit of {} ports", limits::RANGE_PORTS);
                Diagnostic::error(Code::LimitExceeded, message).help("narrow the ranges")
            }
        };
        self.refused.note(node.span);
        self.report.add(error.at(node.span, ""));
    }

    fn value(&mut self, key: &str, node: &mut Node, shape: &Shape) -> Result<(), Fault> {
        match shape {
            Shape::Any => Ok(()),
            Shape::Nullable(inner) => self.value(key, node, inner),
            Shape::Short(short, long) => self.short(key, node, *short, long),
            Shape::Object(fields) => self.object(key, node, fields),
            Shape::Named(inner) => {
                let map = node.as_map_mut().ok_or(Fault::Expected("a map"))?;
                map.iter_mut().for_each(|(name, child)| self.node(name, child, inner));
                Ok(())
            }
            Shape::Several(inner, identity) => {
                if node.as_map().is_some() {
                    return Err(Fault::Expected("text or a list"));
                } else if !matches!(node.value, Value::List(_)) {
                    node.value = Value::List(vec![Node { tag: None, ..node.clone() }]);
                }
                self.value(key, node, &Shape::List(inner, *identity))
            }
            Shape::List(inner, identity) => {
                let Value::List(items) = &mut node.value else { return Err(Fault::Expected("a list")) };
                for item in items.iter_mut() {
                    if item.is_null() && item.tag.is_none() {
                        let error = Diagnostic::error(Code::WrongType, format!("an item of `{key}` is empty"));
                        self.report.add(error.at(item.span, "").help("remove it, or put it in quotes"));
                    }
                    self.node(key, item, inner);
                }
                items.retain(|item| item.tag != Some(Tag::Reset) && !item.is_null());
                if *identity == Identity::Unique {
                    self.refuse_repeats(key, items);
                }
                merge::keep_last_of_each(items, *identity);
                Ok(())
            }
            Shape::Command => self.command(key, node),
            Shape::HealthTest => self.health_test(node),
            Shape::Pairs => self.pairs(key, node, Value::Text(Text::default())),
            Shape::Variables => self.pairs(key, node, Value::Null),
            Shape::Hosts => self.hosts(key, node),
            Shape::Ulimit if node.as_map().is_some() => self.value(key, node, &LIMITS),
            _ => self.scalar(node, shape),
        }
    }

    fn refuse_repeats(&mut self, key: &str, items: &[Node]) {
        let mut seen = HashMap::new();
        for item in items {
            if let Some(first) = seen.insert(item.text(), item.span) {
                let error = Diagnostic::error(Code::DuplicateItem, format!("`{key}` lists one item twice"));
                self.report
                    .add(error.also(first, "first here").at(item.span, "and again here").help("remove one of them"));
            }
        }
    }

    fn object(&mut self, owner: &str, node: &mut Node, fields: &[Field]) -> Result<(), Fault> {
        let map = node.as_map_mut().ok_or(Fault::Expected("a map"))?;
        self.legacy_external(map);
        let mut unknown = Vec::new();
        for (key, child) in map.iter_mut() {
            match fields.iter().find(|field| field.key.name() == key) {
                Some(field) => self.node(key, child, &field.shape),
                None if key.starts_with("x-") => {}
                None => unknown.push(Text::from(key)),
            }
        }
        if !unknown.is_empty() {
            self.unknown_keys(owner, map, &unknown, fields);
        }
        Ok(())
    }

    fn unknown_keys(&mut self, owner: &str, map: &mut Map, unknown: &[Text], fields: &[Field]) {
        let names = || fields.iter().map(|field| field.key.name());
        for key in unknown {
            let Some(slot) = map.get_mut(key) else { continue };
            let mut child = std::mem::replace(slot, Node { tag: Some(Tag::Reset), ..Node::default() });
            let meant = nearest(key, names()).and_then(|name| fields.iter().find(|field| field.key.name() == name));
            let help = match meant {
                Some(field) => format!("did you mean `{}`?", field.key.name()),
                None if fields.len() <= 12 => format!("the keys here are {}", quoted_list(names())),
                None => "check its indentation; a key of your own must start with `x-`".into(),
            };
            self.refused.note(child.key_span);
            davit_document::conceal_values(&child, &mut self.report.sources);
            let error =
                Diagnostic::error(Code::UnknownKey, format!("Compose has no key `{key}` in {}", describe(owner)));
            self.report.add(error.at(child.key_span, "").help(help));
            // Going on with what was meant spares the user a second error about its absence.
            if let Some(field) = meant.filter(|field| !map.contains(field.key.name())) {
                self.node(field.key.name(), &mut child, &field.shape);
                map.insert(field.key.name().into(), child);
            }
        }
    }
}

fn describe(owner: &str) -> String {
    if owner.is_empty() { "the top level".into() } else { format!("`{owner}`") }
}
