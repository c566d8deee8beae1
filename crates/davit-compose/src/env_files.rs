//! A service's `env_file` and `label_file`.

use std::collections::HashMap;
use std::path::Path;

use davit_document::{FileId, Map, Node, Text, Value};

use crate::load::{Loader, Scope};

impl Loader<'_> {
    pub(crate) fn read_env_files(&mut self, root: &mut Node, scope: &Scope) {
        let mut opened: HashMap<Text, Option<FileId>> = HashMap::new();
        for (_, service) in root.get_mut("services").into_iter().flat_map(Node::entries_mut) {
            for (files, key) in [("env_file", "environment"), ("label_file", "labels")] {
                let (own, mut values) = (service.get(key), Map::new());
                for entry in service.get(files).items() {
                    let path = entry.get("path").present().unwrap_or(entry);
                    if entry.get("required").value == Value::Bool(false) && !self.disk.is_file(Path::new(path.text())) {
                        continue;
                    }
                    let open = || self.disk.open(Path::new(path.text()), path.span, self.report);
                    let Some(file) = *opened.entry(path.text().into()).or_insert_with(open) else { continue };
                    let outer =
                        |name: &str| scope.variables.get(name).map(Text::as_str).or_else(|| own.get(name).as_str());
                    self.expander.env_file(file, entry.get("format").text() == "raw", &outer, &mut values, self.report);
                }
                if let (false, Some(service)) = (values.is_empty(), service.as_map_mut()) {
                    let own = service.branch(key);
                    values.extend(own.as_map_mut().map(std::mem::take).unwrap_or_default());
                    own.value = Value::Map(values);
                }
            }
        }
    }
}
