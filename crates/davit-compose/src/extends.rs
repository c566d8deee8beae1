//! `extends`: a service laid over one of this file or another.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use davit_document::{Diagnostic, Node, Span, Text, did_you_mean, limits};

use crate::load::{Loader, Scope};
use crate::merge;
use crate::schema::{FILE, SERVICE};

/// The services of each file that is involved. The empty path is the document being loaded.
type Library = HashMap<PathBuf, Node>;

impl Loader<'_> {
    pub(crate) fn extend_services(&mut self, document: &mut Node, scope: &Scope) {
        let Some(services) = document.get_mut("services") else { return };
        let heirs: Vec<Text> = services
            .entries()
            .filter(|(_, service)| !service.get("extends").is_null())
            .map(|(name, _)| name.into())
            .collect();
        let mut library = Library::from([(PathBuf::new(), std::mem::take(services))]);
        for name in heirs {
            self.resolve(&mut vec![(PathBuf::new(), name)], &mut library, scope);
        }
        *services = library.remove(Path::new("")).unwrap_or_default();
    }

    /// Replaces the last service of `chain` by its merge with its ancestors.
    fn resolve(&mut self, chain: &mut Vec<(PathBuf, Text)>, library: &mut Library, scope: &Scope) -> Option<()> {
        let (file, name) = chain.last()?.clone();
        let extends = library.get_mut(&file)?.get_mut(&name)?.as_map_mut()?.remove("extends")?;
        let wanted = extends.get("service");
        let parent = (extends.get("file").as_str().map_or(file.clone(), PathBuf::from), Text::from(wanted.text()));
        if !library.contains_key(&parent.0) {
            library.insert(parent.0.clone(), self.services_of(&parent.0, extends.get("file").span, scope));
        }
        let candidates = library.get(&parent.0)?;
        let error = if chain.contains(&parent) {
            let names: Vec<&str> = chain.iter().chain([&parent]).map(|(_, name)| name.as_str()).collect();
            Diagnostic::error("cycle", format!("services extend each other: {}", names.join(" → ")))
        } else if chain.len() > limits::CHAIN {
            Diagnostic::error("limit-exceeded", format!("`extends` goes deeper than the limit of {}", limits::CHAIN))
        } else if self.incomplete && candidates.is_null() {
            return None;
        } else if candidates.get(&parent.1).is_null() {
            Diagnostic::error(
                "undefined-service",
                format!("`{name}` extends `{}`, which is not defined in that file", parent.1),
            )
            .maybe_help(did_you_mean(&parent.1, candidates.entries().map(|(name, _)| name)))
        } else {
            chain.push(parent.clone());
            self.resolve(chain, library, scope);
            chain.pop();
            let mut merged = library.get(&parent.0)?.get(&parent.1).clone();
            merge::apply_tags(&mut merged);
            let service = library.get_mut(&file)?.get_mut(&name)?;
            merge::merge(&mut merged, std::mem::take(&mut service.value).into(), &SERVICE);
            service.value = merged.value;
            return Some(());
        };
        self.report.add(error.at(wanted.span.or(extends.key_span), ""));
        self.incomplete = true;
        None
    }

    fn services_of(&mut self, path: &Path, named_at: Span, scope: &Scope) -> Node {
        let mut root = Node::default();
        for mut document in self.read(path, named_at) {
            self.prepare(&mut document, path.parent().unwrap_or(path), scope);
            merge::merge(&mut root, document, &FILE);
        }
        root.get_mut("services").map(std::mem::take).unwrap_or_default()
    }
}
