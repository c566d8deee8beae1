//! The blocks, objects and stash of all files, and inheritance between blocks.

use std::collections::HashMap;

use davit_document::{Code, Diagnostic, Disk, Map, Node, Report, Span, Text, Value, did_you_mean, key_hint, limits};
use davit_object::merge::mark_finals;

use crate::references::{Scope, Slot};
use crate::render::weight_of_ranges;
use crate::values::Inputs;
use crate::written::wrong_type;

const KEYS: [&str; 3] = ["blocks", "objects", "stash"];

pub struct Library {
    /// Each block as its files wrote it.
    blocks: HashMap<Text, Vec<Node>>,
    pub(crate) entries: Vec<Node>,
    pub(crate) scope: Scope,
    pub(crate) allow_unknown_fields: bool,
    /// None once the limit is passed.
    room_for_copies: Option<usize>,
}

/// Has no blocks and no values.
impl Default for Library {
    fn default() -> Self {
        let scope = Scope::new(Map::new().into());
        let room_for_copies = Some(limits::COPIED_BYTES);
        Library { blocks: HashMap::new(), entries: Vec::new(), scope, allow_unknown_fields: false, room_for_copies }
    }
}

impl Library {
    /// An empty one, in which uses and references may take only so many bytes each.
    pub fn within(bytes: usize) -> Self {
        let mut library = Library { room_for_copies: Some(bytes), ..Library::default() };
        library.scope.room = Some(bytes);
        library
    }

    pub fn new(inputs: &Inputs, disk: &Disk, report: &mut Report) -> Self {
        let scope = Scope::new(inputs.values(disk, report));
        Library { scope, allow_unknown_fields: inputs.allow_unknown_fields, ..Library::default() }
    }

    /// Lays a block file over what there is.
    pub fn add_file(&mut self, mut document: Node, report: &mut Report) {
        davit_document::conceal_secrets(&document, &mut report.sources);
        report.sources.disclose(document.span.file);
        for (key, node) in document.entries().filter(|(key, _)| !KEYS.contains(key) && !key.starts_with("x-")) {
            let help = key_hint(key, &KEYS);
            report.add(
                Diagnostic::error(Code::UnknownKey, format!("a block file has no key `{key}`"))
                    .at(node.key_span, "")
                    .help(help),
            );
        }
        self.add(&mut document, report);
    }

    /// Takes the keys `blocks`, `objects` and `stash` out of `parent`.
    pub fn add(&mut self, parent: &mut Node, report: &mut Report) {
        report.sources.note_secrets_in(parent.get("stash"));
        let mut take = |key: &str, is_list: bool| {
            let mut node = parent.get_mut(key).map(std::mem::take).unwrap_or_default();
            if !node.is_null()
                && (if is_list { !matches!(node.value, Value::List(_)) } else { node.as_map().is_none() })
            {
                report.add(wrong_type(&format!("`{key}`"), if is_list { "a list" } else { "a map" }, &node));
            }
            mark_finals(&mut node);
            node
        };
        let (blocks, stash, objects) = (take("blocks", false), take("stash", false), take("objects", true));
        blocks.into_map().into_iter().for_each(|(name, block)| self.blocks.entry(name).or_default().push(block));
        stash.into_map().into_iter().for_each(|(name, value)| self.scope.stash.entry(name).or_default().push(value));
        if objects.tag.is_some() {
            self.entries.clear();
        }
        // A later file may list an object again.
        let earlier: std::collections::HashSet<String> = self.entries.iter().map(Node::to_json).collect();
        if let Value::List(entries) = objects.value {
            self.entries
                .extend(entries.into_iter().filter(|entry| earlier.is_empty() || !earlier.contains(&entry.to_json())));
        }
    }

    /// Sets an entry of the stash.
    pub fn provide(&mut self, name: &str, value: Map) {
        self.scope.stash.insert(name.into(), vec![value.into()]);
    }

    /// What a `use` stands for: a block, its name, or a list of those in which later ones win.
    pub(crate) fn compose(&mut self, used: &Node, slot: Option<Slot>, report: &mut Report) -> Option<Node> {
        let room = self.room_for_copies?;
        let parts = if let Value::List(parts) = &used.value { &parts[..] } else { std::slice::from_ref(used) };
        let layers: Vec<Option<Vec<Node>>> = parts.iter().map(|part| self.layers(part, slot, report)).collect();
        let layers: Vec<Node> = layers.into_iter().collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
        let mut block = self.scope.layered(layers, slot, report)?;
        if !block.is_null() && block.as_map().is_none() {
            report.add(wrong_type("a block", "a map", &block).also(used.span, ""));
            return None;
        }
        self.room_for_copies = room.checked_sub(block.weight().saturating_add(weight_of_ranges(&block)));
        if self.room_for_copies.is_none() {
            let message = format!("the uses of blocks copy more than the limit of {} MiB", limits::COPIED_BYTES >> 20);
            report.add(Diagnostic::error(Code::LimitExceeded, message).at(used.span, ""));
            return None;
        }
        block.span = used.span;
        Some(block)
    }

    fn layers(&mut self, part: &Node, slot: Option<Slot>, report: &mut Report) -> Option<Vec<Node>> {
        let mut part = part.clone();
        if part.as_str().is_none() {
            mark_finals(&mut part);
            return Some(vec![part]);
        }
        self.scope.resolve(&mut part, slot, report)?;
        let Some(name) = part.as_str() else { return Some(vec![part]) };
        let chain = self.ancestry(name, part.span).map_err(|error| report.add(*error)).ok()?;
        Some(chain.into_iter().rev().flat_map(|name| self.blocks[name].iter().cloned()).collect())
    }

    /// `a.@b.@c`, `a.@b` and `a`. A last part without `@` inherits only from a block that exists.
    fn ancestry<'n>(&self, name: &'n str, used_at: Span) -> Result<Vec<&'n str>, Box<Diagnostic>> {
        let mut chain = vec![name];
        while let Some(&current) = chain.last() {
            if !self.blocks.contains_key(current) {
                return Err(Box::new(self.undefined(&chain, used_at)));
            } else if chain.len() > limits::CHAIN {
                let message = format!("a block inherits deeper than the limit of {}", limits::CHAIN);
                return Err(Box::new(Diagnostic::error(Code::LimitExceeded, message).at(used_at, "")));
            }
            match current.rsplit_once('.') {
                Some((parent, _))
                    if current.contains('@') || (chain.len() == 1 && self.blocks.contains_key(parent)) =>
                {
                    chain.push(parent)
                }
                _ => break,
            }
        }
        Ok(chain)
    }

    fn undefined(&self, chain: &[&str], used_at: Span) -> Diagnostic {
        let (missing, heirs) = chain.split_last().unwrap_or((&"", &[]));
        let message = match heirs {
            [] => format!("the block `{missing}` is not defined"),
            _ => format!("the parent `{missing}` is not defined: {}", chain.join(" → ")),
        };
        let definitions = heirs.iter().filter_map(|heir| self.blocks.get(*heir)?.first());
        let error = definitions.fold(Diagnostic::error(Code::UndefinedBlock, message), |error, heir| {
            error.also(heir.key_span, "inherits from it")
        });
        error.at(used_at, "").maybe_help(did_you_mean(
            missing,
            self.blocks.keys().map(Text::as_str).filter(|name| !heirs.contains(name)),
        ))
    }
}
