//! The ports that a Compose service declares.

use std::collections::HashSet;

use davit_compose::{Protocol, Service};
use davit_document::{Map, Node, Span, Text, text};

/// Where a list of ports only informs, a long range is cut here.
pub(crate) const PORTS_LISTED: usize = 100;

pub(crate) struct ContainerPort<'a> {
    pub(crate) number: u16,
    pub(crate) protocol: Protocol,
    pub(crate) span: Span,
    pub(crate) name: Option<&'a Text>,
    pub(crate) app_protocol: Option<&'a Text>,
}

/// The targets of `ports` and then `expose`, each once.
pub(crate) fn declared_ports(service: &Service) -> impl Iterator<Item = ContainerPort<'_>> {
    let published = service.ports.iter().map(|port| ContainerPort {
        number: port.target,
        protocol: port.protocol,
        span: port.span,
        name: port.name.as_ref(),
        app_protocol: port.app_protocol.as_ref(),
    });
    let exposed = service.expose.iter().flat_map(|range| {
        let (numbers, protocol) = range.value.clone();
        numbers.map(move |number| ContainerPort { number, protocol, span: range.span, name: None, app_protocol: None })
    });
    let mut seen = HashSet::new();
    published.chain(exposed).filter(move |port| port.number > 0 && seen.insert((port.number, port.protocol)))
}

pub(crate) fn protocol_name(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::Tcp => "TCP",
        Protocol::Udp => "UDP",
        Protocol::Sctp => "SCTP",
    }
}

pub(crate) fn port_name(protocol: Protocol, number: u16) -> Text {
    text!("{}-{number}", protocol_name(protocol).to_ascii_lowercase())
}

pub(crate) fn is_headless(service: &Service) -> bool {
    service.expose.is_empty()
}

/// A container's `ports`.
pub(crate) fn listed_ports(service: &Service) -> Node {
    let port = |port: ContainerPort| {
        Node::from(Map::of("containerPort", port.number).with("protocol", protocol_name(port.protocol))).at(port.span)
    };
    Node::list(declared_ports(service).take(PORTS_LISTED).map(port))
}
