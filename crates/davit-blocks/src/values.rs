//! `--values` and `--set`.

use std::path::{Path, PathBuf};

use davit_document::{Code, Diagnostic, Disk, Map, Node, Report, Span, Value, limits};

/// What the command line says about blocks.
#[derive(Default)]
pub struct Inputs {
    pub value_files: Vec<PathBuf>,
    /// `PATH=VALUE`
    pub assignments: Vec<String>,
    /// For a cluster that is newer than davit.
    pub allow_unknown_fields: bool,
}

/// The maps of a YAML file. Until the caller discloses it, messages quote only its keys.
pub fn read_file(path: &Path, disk: &Disk, report: &mut Report) -> Vec<Node> {
    let path = if path == Path::new("-") { path.into() } else { disk.absolute(path) };
    let documents = disk.open(&path, Span::NOWHERE, report).and_then(|file| davit_document::parse(file, report));
    let mut documents: Vec<Node> = documents.into_iter().flatten().filter(|document| !document.is_null()).collect();
    for stray in documents.extract_if(.., |document| document.as_map().is_none()) {
        let error = Diagnostic::error(Code::WrongType, format!("this file must be a map, but is {}", stray.describe()));
        report.add(error.at(stray.span, ""));
    }
    documents
}

impl Inputs {
    pub(crate) fn values(&self, disk: &Disk, report: &mut Report) -> Node {
        let mut layers: Vec<Node> = self.value_files.iter().flat_map(|file| read_file(file, disk, report)).collect();
        layers.extend(self.assignments.iter().filter_map(|assignment| assigned(assignment, report)));
        let mut values = Node::from(Map::new());
        layers.into_iter().for_each(|layer| overlay(&mut values, layer));
        report.sources.note_secrets_in(&values);
        values
    }
}

/// Unlike in a block, null is a value here: it is defined, and lets a block inherit.
fn overlay(base: &mut Node, layer: Node) {
    match (&mut base.value, layer.value) {
        (Value::Map(base), Value::Map(layer)) => {
            for (key, child) in layer {
                match base.get_mut(&key) {
                    Some(existing) => overlay(existing, child),
                    None => drop(base.insert(key, child)),
                }
            }
        }
        // `--set list.0=a`
        (Value::List(items), Value::Map(layer))
            if layer.iter().all(|(key, _)| key.parse().is_ok_and(|at: usize| at < items.len()))
                && !layer.is_empty() =>
        {
            layer.into_iter().for_each(|(key, child)| overlay(&mut items[key.parse().unwrap_or(0_usize)], child));
        }
        (_, value) => *base = Node { value, ..layer },
    }
}

/// Only what is spelled as a whole number, a boolean or null is one, so that `1.10` and `007` stay as they are.
fn assigned(assignment: &str, report: &mut Report) -> Option<Node> {
    let (path, text) = assignment.split_once('=')?;
    let span = Span::new(report.sources.add("--set".into(), assignment.into()), 0..path.len());
    let value = match text {
        "null" => Value::Null,
        "true" | "false" => Value::Bool(text == "true"),
        _ => text
            .parse()
            .ok()
            .filter(|number: &i64| number.to_string() == text)
            .map_or(Value::Text(text.into()), Value::Int),
    };
    let keys: Vec<&str> = path.split('.').collect();
    if keys.len() > limits::NESTING || keys.iter().any(|key| key.is_empty() || key.contains('[')) {
        let error = Diagnostic::error(Code::BadValue, "`--set` takes keys with dots between them").at(span, "");
        report.add(error.help("for a list, use a `--values` file"));
        return None;
    }
    Some(keys.into_iter().rfold(Node::from(value), |inner, key| Map::from_iter([(key, inner)]).into()).at(span))
}
