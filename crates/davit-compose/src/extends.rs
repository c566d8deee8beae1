//! `extends`: a service laid over one of this file or another.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use davit_document::{Code, Diagnostic, Map, Node, Span, Tag, Text, limits};

use crate::load::{Loader, Scope};
use crate::schema::SERVICE;
use crate::{Key, merge};

/// Each file that is involved. The empty path is the document being loaded.
type Library = HashMap<PathBuf, Shelf>;

#[derive(Default)]
struct Shelf {
    /// In long syntax.
    services: Map,
    /// Each document's services as written. Compose checks only those that are extended.
    unchecked: Vec<Node>,
}

impl Loader<'_> {
    pub(crate) fn extend_services(&mut self, document: &mut Node, scope: &Scope) {
        let Some(services) = document.get_mut(Key::Services) else { return };
        let heirs: Vec<Text> = services
            .entries()
            .filter(|(_, service)| !service.get(Key::Extends).is_null())
            .map(|(name, _)| name.into())
            .collect();
        let Some(services) = services.as_map_mut() else { return };
        let own = Shelf { services: std::mem::take(services), unchecked: Vec::new() };
        let mut library = Library::from([(PathBuf::new(), own)]);
        for name in heirs {
            self.resolve(&mut vec![(PathBuf::new(), name)], &mut library, scope);
        }
        *services = library.remove(Path::new("")).unwrap_or_default().services;
    }

    /// Replaces the last service of `chain` by its merge with its ancestors.
    fn resolve(&mut self, chain: &mut Vec<(PathBuf, Text)>, library: &mut Library, scope: &Scope) -> Option<()> {
        let (file, name) = chain.last()?.clone();
        let extends = library.get_mut(&file)?.services.get_mut(&name)?.as_map_mut()?.remove(Key::Extends)?;
        let (wanted, path) = (extends.get(Key::Service), extends.get(Key::File));
        if self.refused.any_in(extends.span) || extends.tag == Some(Tag::Reset) {
            return None;
        }
        let parent = (path.as_str().map_or(file.clone(), PathBuf::from), Text::from(wanted.text()));
        let shelf = library.entry(parent.0.clone()).or_insert_with(|| self.shelf(&parent.0, path.span, scope));
        self.check_out(shelf, &parent, scope);
        let error = if wanted.is_null() {
            Diagnostic::error(Code::MissingKey, "`extends` needs `service` here").help("add `service`")
        } else if chain.contains(&parent) {
            let names: Vec<&str> = chain.iter().chain([&parent]).map(|(_, name)| name.as_str()).collect();
            Diagnostic::error(Code::Cycle, format!("services extend each other: {}", names.join(" → ")))
                .help("remove one `extends`")
        } else if chain.len() > limits::CHAIN {
            Diagnostic::error(Code::LimitExceeded, format!("`extends` goes deeper than the limit of {}", limits::CHAIN))
                .help("extend the first service directly")
        } else if self.incomplete && shelf.services.is_empty() && shelf.unchecked.is_empty() {
            return None;
        } else if shelf.services.get(&parent.1).is_none_or(Node::is_null) {
            let message = format!("`{name}` extends `{}`, which is not defined in that file", parent.1);
            let known = shelf.unchecked.first().and_then(Node::as_map).unwrap_or(&shelf.services);
            Diagnostic::error(Code::UndefinedService, message)
                .maybe_help(self.suggester.among_keys(&parent.1, known))
                .help("for a service of another file, write `extends: {file: FILE, service: NAME}`")
        } else {
            chain.push(parent.clone());
            self.resolve(chain, library, scope);
            chain.pop();
            let mut merged = self.inherit(library.get(&parent.0)?.services.get(&parent.1)?, wanted.span)?;
            merge::apply_tags(&mut merged);
            let service = library.get_mut(&file)?.services.get_mut(&name)?;
            if self.refused.any_in(merged.span) {
                self.refused.note(service.span);
            }
            merge::merge(&mut merged, std::mem::take(&mut service.value).into(), &SERVICE);
            service.value = merged.value;
            return Some(());
        };
        self.report.add(error.at(wanted.span.or(extends.key_span), ""));
        self.incomplete = true;
        None
    }

    /// A copy of `parent`, within the limit for all such copies.
    fn inherit(&mut self, parent: &Node, named_at: Span) -> Option<Node> {
        self.count_copy(parent.weight(), named_at)?;
        Some(parent.clone())
    }

    fn shelf(&mut self, path: &Path, named_at: Span, scope: &Scope) -> Shelf {
        let mut shelf = Shelf::default();
        for mut document in self.read_named(path, named_at) {
            self.interpolate(&mut document, scope);
            shelf.unchecked.push(document.get_mut(Key::Services).map(std::mem::take).unwrap_or_default());
        }
        shelf
    }

    /// Moves a service from the unchecked ones to those in long syntax.
    fn check_out(&mut self, shelf: &mut Shelf, (path, name): &(PathBuf, Text), scope: &Scope) {
        for services in &mut shelf.unchecked {
            let Some(service) = services.get_mut(name).filter(|service| !service.is_null()) else { continue };
            let mut document = Map::of(Key::Services, Map::of(name, std::mem::take(service))).into();
            self.expand_document(&mut document, path.parent().unwrap_or(path), scope);
            let service = document.get(Key::Services).get(name).clone();
            match shelf.services.get_mut(name) {
                Some(earlier) => merge::merge(earlier, service, &SERVICE),
                None => shelf.services.set(name, service),
            }
        }
    }
}
