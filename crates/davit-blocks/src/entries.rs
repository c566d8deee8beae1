//! The entries of `objects` to objects, once for each slot.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use davit_document::{
    Code, Diagnostic, Map, Node, Report, Span, Text, Value, did_you_mean, key_hint, limits, quoted_list,
};
use davit_object::{Object, Owner};

use crate::references::Slot;
use crate::render::{RENDERS, Render};
use crate::written::wrong_type;
use crate::{Library, check};

const KEYS: [&str; 3] = ["render", "slots", "use"];

/// A block may feed several renders, so a key is amiss only if none of them has a use for it.
#[derive(Default)]
struct KeyUse {
    used: HashSet<Span>,
    /// With the names of the renders that passed over it.
    unused: BTreeMap<(Span, Text), BTreeSet<&'static str>>,
}

impl Library {
    pub fn has_objects(&self) -> bool {
        !self.entries.is_empty()
    }

    /// The objects, checked. One without a namespace gets `namespace`.
    pub fn objects(&mut self, namespace: Option<&str>, report: &mut Report) -> Vec<Object> {
        let (mut objects, mut keys) = (Vec::new(), KeyUse::default());
        let entries = std::mem::take(&mut self.entries);
        for entry in &entries {
            self.entry(entry, &mut objects, &mut keys, report);
        }
        self.entries = entries;
        for ((span, key), renders) in keys.unused.iter().filter(|((span, _), _)| !keys.used.contains(span)) {
            let warning = Diagnostic::warning(Code::UnusedKey, format!("no render of this block uses `{key}`"));
            let hint =
                RENDERS.iter().filter(|render| renders.contains(render.name)).find_map(|render| render.hint(key));
            report.add(warning.at(*span, "").maybe_help(hint));
        }
        let mut places = HashMap::new();
        for object in &mut objects {
            if object.namespace().is_none() && takes_namespace(object.kind()) {
                object.body.branch("metadata").set("namespace", namespace);
            }
            check::check(object, self.allow_unknown_fields, report);
            let identity = [object.kind(), object.namespace().unwrap_or_default(), object.name()].map(Text::from);
            if let Some(first) = places.insert(identity, object.body.span).filter(|_| !object.name().is_empty()) {
                let error = Diagnostic::error(
                    Code::NameCollision,
                    format!("there are two objects of the kind {} with the name `{}`", object.kind(), object.name()),
                );
                let help = if first == object.body.span { "build the name from `$(slot.name)`" } else { "rename one" };
                report.add(error.also(first, "").at(object.body.span, "").help(help));
            }
        }
        objects
    }

    fn entry(&mut self, entry: &Node, objects: &mut Vec<Object>, keys: &mut KeyUse, report: &mut Report) -> Option<()> {
        let render = render_of(entry).map_err(|error| report.add(*error)).ok()?;
        let slots = self.slots(entry.get("slots"), report)?;
        let each = slots.iter().flat_map(|all| all.iter().map(|values| Some(Slot { values, all })));
        for slot in each
            .chain(slots.is_none().then_some(None))
            .filter(|slot| !slot.is_some_and(|slot| slot.values.get("SKIP").is_true()))
        {
            let mut block = self.compose(entry.get("use"), slot, report)?;
            let spans: Vec<Span> = block.entries().map(|(_, node)| node.key_span).collect();
            match block.as_map_mut().filter(|_| slot.is_some()).and_then(|block| block.remove("SKIP")) {
                Some(skip) if skip.is_true() => continue,
                Some(skip) if !matches!(skip.value, Value::Null | Value::Bool(_)) => {
                    report.add(wrong_type("`SKIP`", "`true` or `false`", &skip))
                }
                _ => {}
            }
            if objects.len() >= limits::OBJECTS {
                let error = Diagnostic::error(
                    Code::LimitExceeded,
                    format!("there are more than the limit of {} objects", limits::OBJECTS),
                );
                report.add(error.at(entry.span, ""));
                return None;
            }
            let (body, unused) = render.object(block, report);
            keys.used.extend(spans.into_iter().filter(|span| unused.iter().all(|(_, node)| node.key_span != *span)));
            for (key, node) in unused {
                keys.unused.entry((node.key_span, key)).or_default().insert(render.name);
            }
            objects.push(Object::recognize(body.at(entry.span), Owner::Block));
        }
        Some(())
    }

    /// The values of each slot, by name, if the entry has slots.
    fn slots(&mut self, written: &Node, report: &mut Report) -> Option<Option<Vec<Node>>> {
        if matches!(written.value, Value::Null | Value::Bool(false)) {
            return Some(None);
        }
        // `true` is the way of a Helm chart, where all the values are a slot too.
        let default = written.is_true().then(|| ("default".into(), self.scope.values.clone()));
        let mut named =
            if written.is_true() { Node::from("$(values.slots)").at(written.span) } else { written.clone() };
        self.scope.resolve(&mut named, None, report)?;
        let is_slot = |node: &Node| node.is_null() || node.as_map().is_some();
        if let Some(stray) =
            [&named].into_iter().chain(named.entries().map(|(_, slot)| slot)).find(|node| !is_slot(node))
        {
            report.add(wrong_type("`slots`, and each slot in it,", "a map", stray));
            return None;
        }
        let mut named = named.into_map();
        named.sort();
        let with_name =
            |(name, values): (Text, Node)| Node::from(Map::with(values.into_map(), "name", name)).at(written.span);
        Some(Some(default.into_iter().chain(named).map(with_name).collect()))
    }
}

/// Most cluster-wide kinds, custom ones too, show it in their names. The API server drops a namespace from the others.
fn takes_namespace(kind: &str) -> bool {
    !(kind.starts_with("Cluster") || kind.ends_with("Class") || matches!(kind, "Namespace" | "PersistentVolume"))
}

fn render_of(entry: &Node) -> Result<&'static Render, Box<Diagnostic>> {
    let names = || RENDERS.iter().map(|render| render.name);
    let written = entry.get("render");
    let error = if let Some((key, node)) = entry.entries().find(|(key, _)| !KEYS.contains(key)) {
        let help = key_hint(key, &KEYS);
        Diagnostic::error(Code::UnknownKey, format!("an entry of `objects` has no key `{key}`"))
            .at(node.key_span, "")
            .help(help)
    } else if written.is_null() || entry.get("use").is_null() {
        Diagnostic::error(Code::MissingKey, "an entry of `objects` must be `{render: KIND, use: BLOCK}`")
            .at(entry.span, "")
    } else if let Some(render) = RENDERS.iter().find(|render| render.name == written.text()) {
        return Ok(render);
    } else {
        let by_kind = RENDERS
            .iter()
            .find(|render| render.kind.eq_ignore_ascii_case(written.text()))
            .map(|render| format!("did you mean `{}`?", render.name));
        let help = by_kind
            .or(did_you_mean(written.text(), names()))
            .unwrap_or(format!("the renders are {}", quoted_list(names())));
        Diagnostic::error(Code::BadValue, "there is no such render").at(written.span, "").help(help)
    };
    Err(Box::new(error))
}
