//! A Compose service that runs as a container.

use davit_compose::{Key, Protocol};
use davit_document::{Code, Diagnostic, Located, Node, Report, Text};

use super::{ContainerType, Mount};
use crate::images::Image;
use crate::labels::{Labels, ServiceLabel};
use crate::naming::Identity;
use crate::ports::declared_ports;
use crate::{host_text, rollout};

pub(crate) struct Service<'a> {
    /// Its position in `Plan::services`.
    pub(crate) id: usize,
    pub(crate) compose: &'a davit_compose::Service,
    pub(crate) image: Image,
    pub(crate) labels: Labels<ServiceLabel>,
    pub(crate) identity: Identity,
    pub(crate) mounts: Vec<Mount>,
    /// The targets of its bind mounts of source code, which are left out.
    pub(crate) source_code: Vec<Text>,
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

    /// The words of its entry point and command.
    pub(crate) fn command_line(&self) -> impl Iterator<Item = &'a Located<Text>> + use<'a> {
        [&self.compose.entrypoint, &self.compose.command].into_iter().flatten().flatten()
    }

    /// Whether it declares the port, names it in its own command, health check or `PORT`, or its image is known for it.
    pub(crate) fn is_known_for_port(&self, port: u16) -> bool {
        let compose = self.compose;
        let variables = compose.environment.iter().filter(|variable| variable.name.value.ends_with("PORT"));
        let mut texts = (self.command_line().map(|word| &word.value))
            .chain(compose.healthcheck.iter().flat_map(|check| &check.command))
            .chain(variables.filter_map(|variable| variable.value.as_ref()));
        // `admin:1000` in its own command shows nothing that it does not show in another's.
        let names_it = |text: &Text| {
            let mut numbers = host_text::words(text).filter(|word| text[word.clone()].parse() == Ok(port));
            numbers.any(|word| !text[..word.start].strip_suffix(':').is_some_and(|start| start.ends_with(self.name())))
        };
        compose.ports.iter().any(|known| known.target == port)
            // davit adds the ports that others only seem to connect to, at the place of the service's name.
            || compose.expose.iter().any(|known| known.value.0.contains(&port) && known.span != compose.name.span)
            || self.image.is_known_for_port(port)
            || (port >= 80 && texts.any(names_it))
    }

    /// The ports that it declares, that its image exposes, and that its command or `PORT` has it listen on.
    pub(crate) fn own_ports(&self) -> impl Iterator<Item = (u16, Protocol)> {
        let words = Vec::from_iter(self.command_line().flat_map(|word| word.value.split([' ', '=', '\n', '"', '\''])));
        let bound = words
            .iter()
            .filter_map(|word| ["0.0.0.0:", "[::]:", "0:", ":"].iter().find_map(|any| word.strip_prefix(any)));
        let announced = words.windows(2).filter(|pair| pair[0] == "--port").map(|pair| pair[1]);
        let variable = self.compose.environment.iter().filter(|variable| variable.name.value == "PORT");
        let named = bound.chain(announced).chain(variable.filter_map(|variable| variable.value.as_deref()));
        let named = Vec::from_iter(named.filter_map(|number| Some((number.parse().ok()?, Protocol::Tcp))));
        let declared = declared_ports(self.compose).map(|port| (port.number, port.protocol));
        declared.chain(self.image.ports()).chain(named).filter(|(number, _)| *number > 0)
    }

    /// Whether it has a port or a health check, as a program that is meant to keep running does.
    pub(crate) fn looks_like_server(&self) -> bool {
        // An image's own check says nothing of this service, which may be a migration in the server's image.
        let has_check = self.compose.healthcheck.is_some() && !self.get(Key::Healthcheck).is_null();
        !self.compose.ports.is_empty() || !self.compose.expose.is_empty() || has_check
    }

    /// Whether its command does nothing, as that of a container that only holds volumes for others.
    pub(crate) fn ends_at_once(&self) -> bool {
        let words = Vec::from_iter(self.command_line().map(|word| word.value.rsplit('/').next().unwrap_or_default()));
        let has_terminal = self.get(Key::Tty).is_true() || self.get(Key::StdinOpen).is_true();
        match words[..] {
            [] => self.image.runs_nothing() && !has_terminal,
            ["sh" | "bash"] => !has_terminal,
            ["true"] | ["echo", ..] | ["sh" | "bash", "-c", "true" | "exit" | "exit 0" | ":"] => true,
            _ => false,
        }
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
