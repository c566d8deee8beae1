//! `$(values.a.b)`, `$(stash.a)` and `$(slot.name)`. Any other `$(…)` is the user's text.

use std::collections::HashMap;

use davit_document::{Code, Diagnostic, Node, Report, Span, Text, Value, did_you_mean, limits};
use davit_object::merge::merge;
use davit_object::schema::Type;

use crate::written::scalar_text;

pub(crate) const ROOTS: [&str; 3] = ["values.", "stash.", "slot."];

pub(crate) struct Scope {
    pub(crate) values: Node,
    /// Each entry as its files wrote it.
    pub(crate) stash: HashMap<Text, Vec<Node>>,
    /// None for an entry that had an error.
    worked_out: HashMap<Text, Option<Node>>,
    /// The entries that are being worked out, with the reference that asked for each.
    chain: Vec<(Text, Span)>,
    /// What references may still copy; None once they have passed the limit.
    pub(crate) room: Option<usize>,
}

/// The slot that is being rendered, among all of its object.
#[derive(Clone, Copy)]
pub(crate) struct Slot<'a> {
    pub(crate) values: &'a Node,
    pub(crate) all: &'a [Node],
}

impl Scope {
    pub(crate) fn new(values: Node) -> Self {
        Scope {
            values,
            stash: HashMap::new(),
            worked_out: HashMap::new(),
            chain: Vec::new(),
            room: Some(limits::EXPANSION_BYTES),
        }
    }

    /// Replaces the references in `node`. None if one has an error.
    pub(crate) fn resolve(&mut self, node: &mut Node, slot: Option<Slot>, report: &mut Report) -> Option<()> {
        let mut outcome = Some(());
        node.for_each_child(|child| outcome = self.resolve(child, slot, report).and(outcome));
        match &mut node.value {
            Value::Text(text) if text.contains("$(") => match next_reference(text) {
                Some(("", path, "")) => {
                    let value = self.look_up(path, node.span, slot, report)?;
                    *node = Node { tag: node.tag, key_span: node.key_span, ..value.at(node.span) };
                }
                _ => *text = self.interpolate(text, node.span, slot, report)?,
            },
            Value::Map(map) if map.iter().any(|(key, _)| key.contains("$(")) => {
                for (key, child) in std::mem::take(map) {
                    map.insert(self.interpolate(&key, child.key_span, slot, report)?, child);
                }
            }
            _ => {}
        }
        outcome
    }

    fn interpolate(&mut self, mut rest: &str, span: Span, slot: Option<Slot>, report: &mut Report) -> Option<Text> {
        let mut text = Text::default();
        while let Some((before, path, after)) = next_reference(rest) {
            text += before;
            rest = after;
            if before.ends_with('$') {
                text.extend(["(", path, ")"]);
                continue;
            }
            let value = self.look_up(path, span, slot, report)?;
            let Some(part) = scalar_text(&value, &report.sources) else {
                let message = format!("`{path}` is {}, so it cannot be a part of a text", value.describe());
                report.add(Diagnostic::error(Code::WrongType, message).at(span, "").also(value.span, ""));
                return None;
            };
            text += &part;
        }
        Some(text + rest)
    }

    fn look_up(&mut self, path: &str, span: Span, slot: Option<Slot>, report: &mut Report) -> Option<Node> {
        let keys: Vec<&str> = path.split('.').collect();
        let found = match (keys[0], slot) {
            ("stash", _) if self.stash.contains_key(keys[1]) => {
                self.work_out(keys[1], span, report);
                follow(self.worked_out.get(keys[1])?.as_ref()?, &keys[2..]).map_err(|(depth, hint)| (depth + 1, hint))
            }
            ("stash", _) => Err((0, did_you_mean(keys[1], self.stash.keys().map(Text::as_str)))),
            // A slot need not set what only some of them do.
            ("slot", Some(slot)) => follow(slot.values, &keys[1..]).or_else(|missing| {
                slot.all
                    .iter()
                    .any(|other| follow(other, &keys[1..]).is_ok())
                    .then(|| slot.values.dig(&keys[1..]))
                    .ok_or(missing)
            }),
            ("slot", None) => Err((0, Some("only the blocks of an object with `slots` have a slot".into()))),
            _ => follow(&self.values, &keys[1..]),
        };
        let error = match found {
            Ok(value) => {
                self.room = self.room?.checked_sub(value.weight());
                if self.room.is_some() {
                    return Some(value.clone());
                }
                Diagnostic::error(
                    Code::LimitExceeded,
                    format!("references expand to more than the limit of {} MiB", limits::EXPANSION_BYTES >> 20),
                )
            }
            Err((depth, hint)) => {
                let help = (keys[0] == "values")
                    .then(|| format!("give it with `--values FILE` or `--set {}=…`", keys[1..].join(".")));
                Diagnostic::error(Code::UndefinedReference, format!("`{}` is not defined", keys[..depth + 2].join(".")))
                    .maybe_help(hint.or(help))
            }
        };
        report.add(self.with_chain(error.at(span, "")));
        None
    }

    fn work_out(&mut self, name: &str, span: Span, report: &mut Report) {
        if self.worked_out.contains_key(name) {
            return;
        }
        let error = if let Some(start) = self.chain.iter().position(|(open, _)| open == name) {
            let names: Vec<&str> = self.chain[start..].iter().map(|(open, _)| open.as_str()).chain([name]).collect();
            Diagnostic::error(Code::Cycle, format!("entries of the stash refer to each other: {}", names.join(" → ")))
        } else if self.chain.len() >= limits::CHAIN {
            Diagnostic::error(
                Code::LimitExceeded,
                format!("references in the stash go deeper than the limit of {}", limits::CHAIN),
            )
        } else {
            self.chain.push((name.into(), span));
            let value = self.layered(self.stash[name].clone(), None, report);
            self.chain.pop();
            self.worked_out.insert(name.into(), value);
            return;
        };
        report.add(self.with_chain(error.at(span, "")));
    }

    /// Each layer over the one before, once its references are replaced, so that an embedded map merges too.
    pub(crate) fn layered(&mut self, layers: Vec<Node>, slot: Option<Slot>, report: &mut Report) -> Option<Node> {
        let (mut result, mut outcome) = (Node::default(), Some(()));
        for mut layer in layers {
            outcome = self.resolve(&mut layer, slot, report).and(outcome);
            merge(&mut result, layer, Type::ANY);
        }
        outcome.map(|()| result)
    }

    fn with_chain(&self, error: Diagnostic) -> Diagnostic {
        self.chain
            .iter()
            .fold(error, |error, (name, span)| error.also(*span, format!("reached through `stash.{name}`")))
    }
}

/// The text before the first reference, its path, and the text after it.
fn next_reference(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices("$(").find_map(|(at, _)| {
        let inner = &text[at + 2..];
        let root = ROOTS.iter().find(|root| inner.starts_with(**root))?;
        let (path, after) = inner.split_at(inner.find(|c: char| "$()".contains(c) || c.is_whitespace())?);
        Some((&text[..at], path, after.strip_prefix(')').filter(|_| path.len() > root.len())?))
    })
}

/// Or else how many keys were found, and a hint.
fn follow<'n>(mut node: &'n Node, keys: &[&str]) -> Result<&'n Node, (usize, Option<String>)> {
    for (depth, key) in keys.iter().enumerate() {
        let child = node.as_map().and_then(|map| map.get(key)).or_else(|| node.items().get(key.parse::<usize>().ok()?));
        node = child.ok_or_else(|| (depth, did_you_mean(key, node.entries().map(|(key, _)| key))))?;
    }
    Ok(node)
}
