//! `include`: other projects, each with its own folder and variables.

use std::path::PathBuf;

use davit_document::{Code, Diagnostic, Map, Node, Span, limits};

use crate::load::{Loader, Scope};
use crate::schema::{FILE, INCLUDE};
use crate::{Key, complete, merge};

const SECTIONS: [Key; 6] = [Key::Services, Key::Volumes, Key::Networks, Key::Secrets, Key::Configs, Key::Models];

impl Loader<'_> {
    /// Lays `document` over what it includes.
    pub(crate) fn include(&mut self, document: &mut Node, scope: &Scope) {
        let Some(mut entries) = document.as_map_mut().and_then(|map| map.remove(Key::Include)) else { return };
        let remote = |path: &Node| path.text().contains("://") || path.text().starts_with("git@");
        let paths =
            |entry: &Node| [entry, entry.get(Key::Path)].into_iter().chain(entry.get(Key::Path).items()).any(remote);
        if let Some(entry) = entries.items().iter().find(|entry| paths(entry)) {
            let error = Diagnostic::error(Code::RemoteInclude, "davit uses no network, so it cannot include this");
            self.report.add(error.at(entry.span, "").help("download the file and include it by its path"));
            self.incomplete = true;
            return;
        }
        self.expand("include", &mut entries, &INCLUDE, &scope.folder, scope);
        if self.refused.any_in(entries.span) {
            self.incomplete = true;
            return;
        }
        let mut merged = Node::from(Map::new());
        // Of two included projects that define one thing, the earlier wins.
        for entry in entries.items().iter().rev() {
            let mut project = self.included(entry, scope);
            if let Some(sections) = project.as_map_mut() {
                sections.retain(|section, _| SECTIONS.iter().any(|known| section == *known));
            }
            merge::merge(&mut merged, project, &FILE);
        }
        merge::merge(&mut merged, std::mem::take(document), &FILE);
        *document = merged;
    }

    fn included(&mut self, entry: &Node, outer: &Scope) -> Node {
        let paths = |key: Key| -> Vec<(PathBuf, Span)> {
            entry.get(key).items().iter().map(|path| (path.text().into(), path.span)).collect()
        };
        let files = paths(Key::Path);
        let error = match files.first() {
            None => Diagnostic::error(Code::MissingKey, "this `include` names no `path`").help("add `path: FILE`"),
            Some((first, _)) if self.including.contains(first) => {
                let chain: Vec<_> = self.including.iter().chain([first]).map(|path| self.disk.name(path)).collect();
                Diagnostic::error(Code::Cycle, format!("files include each other: {}", chain.join(" → ")))
                    .help("remove one of these includes")
            }
            Some(_) if self.including.len() > limits::CHAIN => Diagnostic::error(
                Code::LimitExceeded,
                format!("`include` nests deeper than the limit of {}", limits::CHAIN),
            )
            .help("include the files from the first one"),
            Some(_) if self.incomplete => return Node::default(),
            Some((first, _)) => {
                let folder = entry
                    .get(Key::ProjectDirectory)
                    .as_str()
                    .map_or_else(|| first.parent().unwrap_or(first).into(), PathBuf::from);
                let mut scope = Scope { folder, variables: outer.variables.clone() };
                self.add_variables(&paths(Key::EnvFile), &scope.folder, &mut scope.variables);
                self.including.push(first.clone());
                let documents = files.iter().flat_map(|(path, named_at)| self.read_named(path, *named_at)).collect();
                let mut project = self.layers(documents, &scope);
                self.including.pop();
                complete::from_scope(&mut project, &scope);
                let files = [Key::Secrets, Key::Configs].into_iter().flat_map(|section| project.get(section).entries());
                let names = files.filter_map(|(_, file)| file.get(Key::Environment).present());
                let value = |name: &Node| Some((name.span, scope.variables.get(name.text())?.clone()));
                self.included_values.extend(names.filter_map(value));
                return project;
            }
        };
        self.report.add(error.at(entry.span, ""));
        self.incomplete = true;
        Node::default()
    }
}
