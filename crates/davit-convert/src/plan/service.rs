//! A Compose service that runs as a container.

use davit_compose::Key;
use davit_document::{Code, Diagnostic, Node, Report};

use super::{ContainerType, Mount};
use crate::images::Image;
use crate::labels::{Labels, ServiceLabel};
use crate::naming::Identity;
use crate::rollout;

pub(crate) struct Service<'a> {
    /// Its position in `Plan::services`.
    pub(crate) id: usize,
    pub(crate) compose: &'a davit_compose::Service,
    pub(crate) image: Image,
    pub(crate) labels: Labels<ServiceLabel>,
    pub(crate) identity: Identity,
    pub(crate) mounts: Vec<Mount>,
    pub(crate) pod: usize,
    pub(crate) container_type: ContainerType,
}

impl<'a> Service<'a> {
    /// Its name in the Compose file.
    pub(crate) fn name(&self) -> &'a str {
        &self.compose.name.value
    }

    pub(crate) fn get(&self, key: Key) -> &'a Node {
        self.compose.keys.get(key)
    }

    pub(crate) fn deploy(&self, key: Key) -> &'a Node {
        self.get(Key::Deploy).get(key)
    }

    pub(crate) fn is_singleton(&self) -> bool {
        self.identity.is_singleton
    }

    /// What it has under `x-davit` for this target.
    pub(crate) fn overrides(&self, target: &str) -> Option<&'a Node> {
        self.get(Key::XDavit).get(target).present()
    }

    pub(crate) fn replicas(&self) -> i64 {
        rollout::replicas(self.compose)
    }

    pub(crate) fn warning(&self, code: Code, message: impl Into<String>) -> Diagnostic {
        Diagnostic::warning(code, message).about(self.name())
    }

    pub(crate) fn note(&self, code: Code, message: impl Into<String>) -> Diagnostic {
        Diagnostic::note(code, message).about(self.name())
    }

    /// `items`, with those that `label` lists first and in its order.
    pub(crate) fn ordered<T>(
        &self,
        label: ServiceLabel,
        mut items: Vec<T>,
        is_called: impl Fn(&T, &str) -> bool,
        report: &mut Report,
    ) -> Vec<T> {
        for name in self.labels.words(label).filter(|name| !items.iter().any(|item| is_called(item, name))) {
            let error = Diagnostic::error(
                Code::BadLabel,
                format!("this label lists `{name}`, but service `{}` has nothing of that name", self.name()),
            );
            report.add(error.at(self.labels.span(label), ""));
        }
        items.sort_by_key(|item| self.labels.words(label).position(|name| is_called(item, name)).unwrap_or(usize::MAX));
        items
    }

    /// The warning for a value that has no effect in the cluster.
    pub(crate) fn not_carried(&self, node: &Node, what: &str, help: &str) -> Diagnostic {
        self.warning(Code::KeyNotCarried, format!("{what} is not carried over")).at(node.key_span, "").help(help)
    }

    /// The warning for a value that has a somewhat different effect in the cluster.
    pub(crate) fn approximated(&self, node: &Node, how: &str) -> Diagnostic {
        self.warning(Code::KeyApproximated, how).at(node.key_span, "")
    }
}
