//! Ports, and the Services that give each service its name.

use std::collections::{HashMap, HashSet};

use davit_blocks::names::{LABEL_LENGTH, image_program, is_dns_label, legal_name};
use davit_compose::Protocol;
use davit_document::{Diagnostic, Map, Node, Span, Text, limits, text};

use super::Builder;
use crate::host_text::Certainty;
use crate::naming::Identity;
use crate::plan::{Kind, Member};
use crate::style::Services;

/// Where a list of ports only informs, a long range is cut here.
const PORTS_LISTED: usize = 100;
const CACHING_PROXIES: [&str; 4] = ["nginx", "haproxy", "openresty", "varnish"];

pub(super) struct ContainerPort<'a> {
    pub(super) number: u16,
    pub(super) protocol: Protocol,
    pub(super) span: Span,
    name: Option<&'a Text>,
    app_protocol: Option<&'a Text>,
}

/// The targets of `ports` and then `expose`, each once.
pub(super) fn declared_ports<'a>(member: &Member<'a>) -> impl Iterator<Item = ContainerPort<'a>> {
    let published = member.service.ports.iter().map(|port| ContainerPort {
        number: port.target,
        protocol: port.protocol,
        span: port.span,
        name: port.name.as_ref(),
        app_protocol: port.app_protocol.as_ref(),
    });
    let exposed = member.service.expose.iter().flat_map(|range| {
        let (numbers, protocol) = range.value.clone();
        numbers.map(move |number| ContainerPort { number, protocol, span: range.span, name: None, app_protocol: None })
    });
    let mut seen = HashSet::new();
    published.chain(exposed).filter(move |port| port.number > 0 && seen.insert((port.number, port.protocol)))
}

pub(super) fn protocol_name(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::Tcp => "TCP",
        Protocol::Udp => "UDP",
        Protocol::Sctp => "SCTP",
    }
}

pub(super) fn port_name(protocol: Protocol, number: u16) -> Text {
    text!("{}-{number}", protocol_name(protocol).to_ascii_lowercase())
}

pub(super) fn is_headless(member: &Member) -> bool {
    member.service.expose.is_empty()
}

/// A container's `ports`.
pub(crate) fn listed_ports(member: &Member) -> Node {
    let port = |port: ContainerPort| {
        Node::from(Map::of("containerPort", port.number).with("protocol", protocol_name(port.protocol))).at(port.span)
    };
    Node::list(declared_ports(member).take(PORTS_LISTED).map(port))
}

impl Builder<'_> {
    pub(super) fn services(&mut self, pod: usize) {
        let plan = self.plan;
        if plan.style.services != Services::ByPurpose {
            return;
        }
        let lists_unready = self.is_needed_unready(pod);
        for member in plan.members_of(pod) {
            let spec = self.peer_service(member, lists_unready);
            self.aliases(member, &spec);
            self.add_service(&member.identity.name, member, spec);
            self.warn_of_cached_names(member);
        }
        if plan.pods[pod].kind == Kind::StatefulSet {
            self.pod_list(pod, true);
        }
        if lists_unready && plan.lead(pod).labels.get("resolveUnready").is_none() {
            let lead = plan.lead(pod);
            let note = lead.note(
                "resolves-unready",
                "this service's name leads to it before it is healthy, since it or a job may dial it then",
            );
            self.report.add(
                note.at(lead.identity.span, "")
                    .help("with `davit.resolveUnready: \"false\"`, only healthy pods get requests"),
            );
        }
        self.check_port_clash(pod);
    }

    /// The `spec` of a Service by which other pods reach `member`.
    pub(super) fn peer_service(&mut self, member: &Member, lists_unready: bool) -> Map {
        Map::new()
            .with("clusterIP", is_headless(member).then_some("None"))
            .with("selector", self.selector(member))
            .with_any("publishNotReadyAddresses", lists_unready)
            .with_any("ports", self.service_ports(member))
    }

    pub(super) fn aliases(&mut self, member: &Member, spec: &Map) {
        for (alias, span) in self.plan.hosts.aliases(member.id) {
            self.add(
                "Service",
                alias,
                &Identity { span: *span, ..member.identity.clone() },
                Map::of("spec", spec.clone()),
            );
        }
    }

    /// A further headless Service, which lists all pods or only the ready ones. Returns its name.
    pub(super) fn pod_list(&mut self, pod: usize, with_unready: bool) -> Text {
        let lead = self.plan.lead(pod);
        let name =
            legal_name(&text!("{}-{}", lead.identity.name, if with_unready { "pods" } else { "ready" }), LABEL_LENGTH);
        let spec = Map::of("clusterIP", "None")
            .with("selector", self.selector(lead))
            .with_any("publishNotReadyAddresses", with_unready);
        self.add("Service", &name, &lead.identity, Map::of("spec", spec));
        name
    }

    /// Whether the pod could never become ready if its name waited for that: it dials itself, or a job sets it up.
    pub(super) fn is_needed_unready(&self, pod: usize) -> bool {
        if let Some(choice) = self.plan.lead(pod).labels.flag("resolveUnready") {
            return choice;
        }
        let is_dialled =
            |member: &Member| self.draft.dialled.get(&member.id).is_some_and(|use_| *use_ > Certainty::Possible);
        let mut members = self.plan.members_of(pod);
        members.clone().any(super::health::has_readiness)
            && (members.any(is_dialled) || self.shared.set_up_by_job.contains(&pod))
    }

    fn service_ports(&mut self, member: &Member) -> Vec<Node> {
        let limit = if is_headless(member) { PORTS_LISTED } else { limits::SERVICE_PORTS };
        if let Some(beyond) = declared_ports(member).nth(limit).filter(|_| !is_headless(member)) {
            let message =
                format!("`{}` has more than the limit of {limit} ports for a Service with an address", member.key());
            let error = Diagnostic::error("limit-exceeded", message).at(beyond.span, "");
            self.report.add(error.help("remove `expose`; without it every port answers"));
        }
        let mut names = HashSet::new();
        let port = |port: ContainerPort| {
            // One that looks generated could be the name of another port.
            let is_free = |name: &&Text| {
                is_dns_label(name) && !name.contains(|c: char| c.is_ascii_digit()) && names.insert(Text::clone(name))
            };
            let name = port.name.filter(is_free).cloned().unwrap_or_else(|| port_name(port.protocol, port.number));
            let fields = Map::of("name", name)
                .with("port", port.number)
                .with("protocol", protocol_name(port.protocol))
                .with("appProtocol", port.app_protocol.filter(|name| davit_blocks::names::is_metadata_key(name)));
            Node::from(fields).at(port.span)
        };
        declared_ports(member).take(limit).map(port).collect()
    }

    fn warn_of_cached_names(&mut self, proxy: &Member) {
        let image = self.image_name(proxy);
        let program = image_program(&image);
        if !CACHING_PROXIES.iter().any(|name| program.contains(name) && !program.contains("exporter")) {
            return;
        }
        let plan = self.plan;
        let dialled =
            self.draft.dialled.iter().filter(|(_, certainty)| **certainty == Certainty::Certain).map(|(id, _)| *id);
        let mut backends: Vec<usize> = plan.dependencies(proxy).map(|(other, _)| other.id).chain(dialled).collect();
        backends.sort();
        backends.dedup();
        for backend in backends.into_iter().map(|id| &plan.members[id]) {
            if is_headless(backend) && backend.pod != proxy.pod && !plan.pods[backend.pod].kind.ends() {
                self.report.add(
                    (proxy
                        .warning("proxy-caches-dns", "a proxy keeps the address of a pod after that pod is replaced"))
                    .at(backend.identity.span, format!("`{}` looks this name up only once", proxy.key()))
                    .help("list the service's port under Compose's `expose` key, which gives it a lasting address"),
                );
            }
        }
    }

    fn check_port_clash(&mut self, pod: usize) {
        if self.plan.pods[pod].members.len() == 1 {
            return;
        }
        let mut taken = HashMap::new();
        for port in self.plan.members_of(pod).flat_map(|member| declared_ports(member).take(limits::SERVICE_PORTS)) {
            if let Some(first) = taken.insert((port.number, port.protocol), port.span) {
                let warning = self
                    .plan
                    .lead(pod)
                    .warning("port-clash", "two containers of one pod cannot listen on the same port");
                self.report.add(warning.also(first, "").at(port.span, "").help("move one of them to another port"));
            }
        }
    }
}
