//! A service's `env_file` and `label_file`.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use davit_document::{Disk, FileId, Map, Node, ReadError, Report, Span, Text, Value};

use crate::Key;
use crate::load::{Loader, Scope};
use crate::variables::Expander;

/// Each name with its value, for a file that the command line names. As in Compose, it sees only those `given` there.
pub fn read_env_file(path: &Path, given: &BTreeMap<Text, Text>, disk: &Disk, report: &mut Report) -> Vec<(Text, Text)> {
    let mut values = Map::new();
    if let Some(file) = disk.open(path, Span::NOWHERE, report) {
        Expander::default().env_file(file, false, &|name| given.get(name).map(Text::as_str), &mut values, report);
    }
    values.iter().filter_map(|(name, value)| Some((name.into(), value.as_str()?.into()))).collect()
}

impl Loader<'_> {
    pub(crate) fn read_env_files(&mut self, root: &mut Node, scope: &Scope) -> Option<()> {
        let mut opened: HashMap<Text, Option<FileId>> = HashMap::new();
        for (_, service) in root.get_mut(Key::Services).into_iter().flat_map(Node::entries_mut) {
            for (files, key) in [(Key::EnvFile, Key::Environment), (Key::LabelFile, Key::Labels)] {
                let (own, mut values) = (service.get(key), Map::new());
                for entry in service.get(files).items() {
                    let path = entry.get(Key::Path).present().unwrap_or(entry);
                    let optional = entry.get(Key::Required).value == Value::Bool(false);
                    if path.as_str().is_none() || (optional && self.is_missing(path)) {
                        continue;
                    }
                    let open = || self.open_listed(files, path);
                    let Some(file) = *opened.entry(path.text().into()).or_insert_with(open) else { continue };
                    // A label file sees no variables, only the labels of the files before it.
                    let earlier = (key == Key::Labels).then(|| values.clone());
                    let outer = |name: &str| match &earlier {
                        Some(labels) => labels.get(name)?.as_str(),
                        None => scope.variables.get(name).map(Text::as_str).or_else(|| own.get(name).as_str()),
                    };
                    let before = values.len();
                    self.expander.env_file(
                        file,
                        entry.get(Key::Format).text() == "raw",
                        &outer,
                        &mut values,
                        self.report,
                    );
                    let added = values.len().saturating_sub(before) * Node::default().weight();
                    self.count_copy(self.report.sources.text(file).len() + added, path.span)?;
                }
                values.retain(|_, value| key == Key::Environment || !value.is_null());
                if let (false, Some(service)) = (values.is_empty(), service.as_map_mut()) {
                    let own = service.branch(key);
                    values.extend(own.as_map_mut().map(std::mem::take).unwrap_or_default());
                    own.value = Value::Map(values);
                }
            }
        }
        Some(())
    }

    fn is_missing(&self, path: &Node) -> bool {
        matches!(self.disk.metadata(Path::new(path.text())).map_err(ReadError::from), Err(ReadError::Missing))
    }

    fn open_listed(&mut self, key: Key, path: &Node) -> Option<FileId> {
        let file = Path::new(path.text());
        match self.disk.metadata(file).map_err(ReadError::from) {
            Err(error @ ReadError::Missing) if key == Key::EnvFile => {
                let help = "create it, or list it as `{path: FILE, required: false}`";
                self.report.add(self.disk.unreadable(file, &error).at(path.span, "").help(help));
                None
            }
            _ => self.disk.open(file, path.span, self.report),
        }
    }
}
