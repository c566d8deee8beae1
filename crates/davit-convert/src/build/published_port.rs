//! The ports of a pod as the outside knows them.

use std::collections::{BTreeSet, HashMap, HashSet};

use davit_compose::Protocol;
use davit_document::{Code, Diagnostic, Map, Report, Span, Text, limits, text};
use davit_object::names::is_metadata_key;

use crate::plan::{Plan, Service};
use crate::ports::protocol_name;

/// Container ports and their protocols that something outside the project connects to.
pub(super) type OpenPorts = BTreeSet<(u16, &'static str)>;

pub(super) struct PublishedPort<'p> {
    pub(super) service: &'p Service<'p>,
    /// The published port, or else the container's.
    pub(super) port: u16,
    pub(super) target: u16,
    pub(super) protocol: Protocol,
    app_protocol: Option<&'p str>,
    /// Of the port in a Service.
    pub(super) name: Text,
    /// The Kubernetes Service that has it, if any.
    pub(super) served_by: Option<Text>,
    /// Its number and name in the Service behind the Ingress, if those differ.
    pub(super) routed_as: Option<(u16, Text)>,
    /// Whether something outside the project connects to it.
    pub(super) is_open: bool,
    span: Span,
}

impl PublishedPort<'_> {
    pub(super) fn service_port(&self) -> Map {
        let protocol = (self.protocol != Protocol::Tcp).then(|| protocol_name(self.protocol));
        Map::of("name", &self.name)
            .with("port", self.port)
            .with("targetPort", self.target)
            .with("protocol", protocol)
            .with("appProtocol", self.app_protocol)
    }

    pub(super) fn routed_port(&self) -> u16 {
        self.routed_as.as_ref().map_or(self.port, |(number, _)| *number)
    }

    /// Traefik speaks TLS to a Service's port if its number is 443 or its name starts with `https`. So a port that does
    /// not speak it gets another number, and one that does another name.
    pub(super) fn for_ingress(&self, is_taken: impl Fn(u16) -> bool) -> (u16, Text) {
        let speaks_tls = self.app_protocol.map_or(self.target % 1000 == 443, |protocol| protocol == "https");
        match (self.port, speaks_tls) {
            (443, false) => {
                let number =
                    (self.target..=u16::MAX).find(|number| *number != 443 && !is_taken(*number)).unwrap_or(self.port);
                (number, text!("{number}"))
            }
            (port, true) if port != 443 && self.app_protocol.is_some() => (port, text!("https-{port}")),
            _ => (self.port, self.name.clone()),
        }
    }

    /// Whether the labels of `service` may name it: a parent's may name the ports of its parts too.
    pub(super) fn is_in_reach_of(&self, plan: &Plan, service: &Service) -> bool {
        self.service.id == service.id || plan.parent(service.pod).id == service.id
    }
}

pub(super) fn of_pod<'p>(plan: &'p Plan<'p>, pod: usize, report: &mut Report) -> Vec<PublishedPort<'p>> {
    let (mut all, mut positions, mut numbers) = (Vec::<PublishedPort>::new(), HashMap::new(), HashSet::new());
    for service in plan.parent_first(pod) {
        let ports = &service.compose.ports;
        let published =
            ports.iter().map(|port| (port.published.unwrap_or(port.target), port.target, port.protocol, port.span));
        let exposed = (service.compose.expose.iter())
            .flat_map(|range| range.value.0.clone().map(|number| (number, number, range.value.1, range.span)))
            .take(limits::SERVICE_PORTS)
            .filter(|(number, _, protocol, _)| {
                !ports.iter().any(|port| (port.target, port.protocol) == (*number, *protocol))
            });
        let mut known = Vec::from_iter(published.chain(exposed));
        let routed = || plan.decisions.proxies.routed_ports(service.name());
        for (port, _) in routed() {
            if !known.iter().any(|(_, target, protocol, _)| (*target, *protocol) == (port, Protocol::Tcp)) {
                let is_free = |number: &u16| !numbers.contains(number) && known.iter().all(|(own, ..)| own != number);
                known.push((
                    (port..=u16::MAX).find(is_free).unwrap_or(port),
                    port,
                    Protocol::Tcp,
                    service.identity.span,
                ));
            }
        }
        for (port, target, protocol, span) in known {
            let position = *positions.entry((port, protocol)).or_insert(all.len());
            match all.get(position) {
                Some(first) if first.target == target => {}
                Some(first) => {
                    let error =
                        Diagnostic::error(Code::PodConflict, format!("one pod publishes the port {port} twice"));
                    report.add(error.also(first.span, "").at(span, "").help("publish one of them on another port"));
                }
                None => {
                    let name = match numbers.insert(port) {
                        true => text!("{port}"),
                        false => text!("{port}-{}", protocol_name(protocol).to_lowercase()),
                    };
                    let stated = ports.iter().filter(|known| known.span == span && plan.style.states_protocols);
                    let app_protocol = stated
                        .filter_map(|known| known.app_protocol.as_ref())
                        .find(|name| is_metadata_key(name))
                        .map(Text::as_str);
                    let is_secure = routed().any(|routed| routed == (target, true));
                    all.push(PublishedPort {
                        app_protocol: app_protocol.or(is_secure.then_some("https")),
                        service,
                        port,
                        target,
                        protocol,
                        name,
                        served_by: None,
                        routed_as: None,
                        is_open: false,
                        span,
                    });
                }
            }
        }
    }
    all
}

pub(super) fn no_such_port<'p>(
    service: &Service,
    known: impl Iterator<Item = &'p PublishedPort<'p>>,
    label: Span,
) -> Diagnostic {
    let ports: Vec<String> = known.take(20).map(|known| known.port.to_string()).collect();
    let help = match ports.is_empty() {
        true => "list the port under `ports`".into(),
        false => format!("its published ports are {}", ports.join(", ")),
    };
    service
        .warning(Code::LabelIgnored, format!("service `{}` has no such port", service.name()))
        .at(label, "")
        .help(help)
}
