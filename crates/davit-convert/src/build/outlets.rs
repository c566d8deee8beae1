//! The ports of a pod as the outside knows them, and the Services that open them.

use std::collections::{HashMap, HashSet};

use davit_blocks::names::{LABEL_LENGTH, legal_name};
use davit_compose::Protocol;
use davit_document::{Diagnostic, Map, Node, Span, Text, limits, text};

use super::Builder;
use super::network::protocol_name;
use crate::labels::Labels;
use crate::plan::Member;
use crate::style::Services;

const NODE_PORTS: std::ops::RangeInclusive<i64> = 30000..=32767;

pub(super) struct Outlet<'p> {
    pub(super) member: &'p Member<'p>,
    /// The published port, or else the container's.
    pub(super) port: u16,
    pub(super) target: u16,
    pub(super) protocol: Protocol,
    /// Of the port in a Service.
    pub(super) name: Text,
    /// The Service that has it, if any.
    pub(super) service: Option<Text>,
    span: Span,
}

/// How a port is opened to the outside. Ports that agree in this share a Service.
#[derive(PartialEq)]
struct Opening {
    kind: Text,
    policy: Option<Text>,
    health_port: Option<i64>,
}

impl Outlet<'_> {
    pub(super) fn service_port(&self) -> Map {
        let protocol = (self.protocol != Protocol::Tcp).then(|| protocol_name(self.protocol));
        Map::of("name", &self.name).with("port", self.port).with("targetPort", self.target).with("protocol", protocol)
    }
}

impl<'p> Builder<'p> {
    /// Opens the pod's ports as its labels ask.
    pub(super) fn publish(&mut self, pod: usize) {
        let plan = self.plan;
        let lead = plan.lead(pod);
        let asks = |member: &Member| {
            ["expose", "prometheus"].iter().any(|prefix| member.labels.under(prefix).next().is_some())
        };
        if plan.style.services == Services::ByPurpose && !plan.members_of(pod).any(asks) {
            return plan.members_of(pod).for_each(|member| self.say_how_to_reach(member));
        }
        let mut outlets = self.outlets(pod);
        self.plain_services(lead, &mut outlets);
        let mut rest: Vec<&mut Outlet> = outlets.iter_mut().filter(|outlet| outlet.service.is_none()).collect();
        if plan.style.services == Services::Published && !rest.is_empty() {
            let ports = Node::list(rest.iter().map(|outlet| outlet.service_port()));
            let spec = Map::of("selector", self.selector(lead)).with("ports", ports);
            plan.members_of(pod).for_each(|member| self.aliases(member, &spec));
            let name = self.add_service(&lead.identity.name, lead, spec);
            rest.iter_mut().for_each(|outlet| outlet.service = Some(name.clone()));
        }
        self.routes(lead, &mut outlets);
        self.monitor(lead, &outlets);
    }

    fn outlets(&mut self, pod: usize) -> Vec<Outlet<'p>> {
        let (mut outlets, mut positions, mut numbers) = (Vec::<Outlet>::new(), HashMap::new(), HashSet::new());
        for member in self.plan.lead_first(pod) {
            let published = member
                .service
                .ports
                .iter()
                .map(|port| (port.published.unwrap_or(port.target), port.target, port.protocol, port.span));
            let is_published = |number: u16, protocol| {
                member.service.ports.iter().any(|port| (port.target, port.protocol) == (number, protocol))
            };
            let exposed = member
                .service
                .expose
                .iter()
                .flat_map(|range| range.value.0.clone().map(|number| (number, number, range.value.1, range.span)));
            let exposed = exposed
                .take(limits::SERVICE_PORTS)
                .filter(|(number, _, protocol, _)| !is_published(*number, *protocol));
            for (port, target, protocol, span) in published.chain(exposed) {
                let position = *positions.entry((port, protocol)).or_insert(outlets.len());
                match outlets.get(position) {
                    Some(first) if first.target == target => {}
                    Some(first) => {
                        let error =
                            Diagnostic::error("pod-conflict", format!("one pod publishes the port {port} twice"));
                        self.report
                            .add(error.also(first.span, "").at(span, "").help("publish one of them on another port"));
                    }
                    None => {
                        let name = if numbers.insert(port) {
                            text!("{port}")
                        } else {
                            text!("{port}-{}", protocol_name(protocol).to_lowercase())
                        };
                        outlets.push(Outlet { member, port, target, protocol, name, service: None, span });
                    }
                }
            }
        }
        outlets
    }

    /// The position of the outlet that a label's `PORT` means, with a warning if there is none.
    pub(super) fn named_outlet(
        &mut self,
        member: &Member,
        outlets: &[Outlet],
        port: &str,
        label: Span,
    ) -> Option<usize> {
        let own = || outlets.iter().enumerate().filter(|(_, outlet)| outlet.member.id == member.id);
        let by_target = || {
            own().find(|(_, outlet)| {
                outlet.target.to_string() == port && self.plan.style.services == Services::ByPurpose
            })
        };
        let found = own()
            .find(|(_, outlet)| outlet.port.to_string() == port && outlet.protocol == Protocol::Tcp)
            .or_else(by_target);
        if found.is_none() {
            self.report.add(no_such_port(member, own().map(|(_, outlet)| outlet), label));
        }
        found.map(|(position, _)| position)
    }

    fn plain_services(&mut self, lead: &'p Member<'p>, outlets: &mut [Outlet<'p>]) {
        let labels = self.plain_labels(lead, outlets);
        let mut groups: Vec<(Opening, Vec<(usize, Labels)>)> = Vec::new();
        for (position, outlet) in outlets.iter().enumerate() {
            let Some(labels) = labels.get(&outlet.port) else { continue };
            let opening = self.opening(lead, labels);
            match groups.iter_mut().find(|(known, _)| *known == opening) {
                Some((_, group)) => group.push((position, labels.clone())),
                None => groups.push((opening, vec![(position, labels.clone())])),
            }
        }
        let mut kinds = HashSet::new();
        for (opening, group) in groups {
            let numbers = group.iter().map(|(position, _)| format!("-{}", outlets[*position].port));
            let suffix = match (self.plan.style.services, kinds.insert(opening.kind.clone()), opening.kind.as_str()) {
                (Services::Published, ..) => numbers.collect(),
                // A load balancer would lose its address if a further port changed its name.
                (_, true, "LoadBalancer") => "-lb".to_owned(),
                (_, true, kind) => format!("-{}", kind.to_lowercase()),
                _ => numbers.take(1).collect(),
            };
            let node_port = |labels: &Labels| labels.number("nodePort").filter(|_| opening.kind != "ClusterIP");
            let ports = group
                .iter()
                .map(|(position, labels)| outlets[*position].service_port().with("nodePort", node_port(labels)));
            let spec = Map::of("type", &opening.kind)
                .with("externalTrafficPolicy", opening.policy)
                .with("healthCheckNodePort", opening.health_port)
                .with("selector", self.selector(lead))
                .with("ports", Node::list(ports));
            let name = self.add_service(&text!("{}{suffix}", lead.identity.name), lead, spec);
            for (position, _) in group {
                self.open_to_world(lead, &outlets[position], opening.kind == "LoadBalancer");
                outlets[position].service = Some(name.clone());
            }
        }
    }

    /// The `exposePlain` labels of each port that has any, with those for all ports filled in.
    fn plain_labels(&mut self, lead: &Member, outlets: &[Outlet]) -> HashMap<u16, Labels> {
        let mut by_port: HashMap<u16, Labels> = HashMap::new();
        let by_purpose = self.plan.style.services == Services::ByPurpose;
        for member in self.plan.lead_first(lead.pod).filter(|member| by_purpose || member.id == lead.id) {
            let reach = || outlets.iter().filter(|outlet| member.id == lead.id || outlet.member.id == member.id);
            let general = member.labels.subset("exposePlain.");
            let mut numbers: Vec<(u16, Span)> = general
                .under("")
                .filter_map(|(key, setting)| Some((key.split('.').next()?.parse().ok()?, setting.span)))
                .collect();
            numbers.dedup_by_key(|(number, _)| *number);
            for (number, span) in numbers {
                let by_target = || reach().find(|outlet| outlet.target == number && by_purpose);
                match reach().find(|outlet| outlet.port == number).or_else(by_target) {
                    Some(outlet) => drop(by_port.insert(outlet.port, general.subset(&format!("{number}.")))),
                    None => self.report.add(no_such_port(member, reach(), span)),
                }
            }
            for outlet in reach().filter(|_| general.is_on("enabled")) {
                by_port.entry(outlet.port).or_default();
            }
            for (_, labels) in by_port.iter_mut().filter(|(port, _)| reach().any(|outlet| outlet.port == **port)) {
                labels.fill_from(general.only(&["type", "externalTrafficPolicy", "nodePort"]));
            }
        }
        by_port.retain(|_, labels| labels.flag("enabled") != Some(false));
        let mut node_ports = HashSet::new();
        for labels in outlets
            .iter()
            .filter(|outlet| outlet.name == outlet.port.to_string())
            .filter_map(|outlet| by_port.get(&outlet.port))
        {
            if labels.number("nodePort").is_some_and(|port| !node_ports.insert(port)) {
                let error = Diagnostic::error("bad-label", "several ports would have one node port")
                    .at(labels.span("nodePort"), "");
                self.report.add(error.help("give each its own, with `davit.exposePlain.PORT.nodePort`"));
            }
        }
        by_port
    }

    fn opening(&mut self, lead: &Member, labels: &Labels) -> Opening {
        let kind = labels.text("type").cloned().unwrap_or("LoadBalancer".into());
        if kind == "ExternalName" {
            let error = Diagnostic::error("bad-label", "a Service of the type `ExternalName` leads to no pod")
                .at(labels.span("type"), "");
            self.report.add(error.help("use `LoadBalancer`, `NodePort` or `ClusterIP`"));
        }
        let policy =
            (kind != "ClusterIP").then(|| labels.text("externalTrafficPolicy").cloned().unwrap_or("Local".into()));
        let mut health_port = labels.number("healthCheckNodePort");
        if health_port.take_if(|_| kind != "LoadBalancer" || policy.as_deref() != Some("Local")).is_some() {
            let warning = lead.warning(
                "label-ignored",
                "only a `LoadBalancer` with the traffic policy `Local` has a health check port",
            );
            self.report.add(warning.at(labels.span("healthCheckNodePort"), ""));
        }
        for (key, port) in [("nodePort", labels.number("nodePort")), ("healthCheckNodePort", health_port)] {
            if port.is_some_and(|port| !NODE_PORTS.contains(&port)) {
                let warning =
                    lead.warning("cluster-must-allow", "most clusters have only the node ports from 30000 to 32767");
                self.report.add(warning.at(labels.span(key), ""));
            }
        }
        Opening { kind, policy, health_port }
    }

    pub(super) fn open_to_world(&mut self, lead: &Member, outlet: &Outlet, has_load_balancer: bool) {
        self.draft.open_ports.insert((outlet.target, protocol_name(outlet.protocol)));
        if has_load_balancer && self.plan.settings.target.needs_cilium_policies {
            // k8ify names the published port, although a policy sees the pod's.
            let port = if self.plan.style.services == Services::Published { outlet.port } else { outlet.target };
            let ports = Map::of("ports", vec![Map::of("port", port.to_string()).with("protocol", "ANY")]);
            let rule = Map::of("fromEntities", vec!["world"]).with("toPorts", vec![ports]);
            let spec =
                Map::of("endpointSelector", Map::of("matchLabels", self.selector(lead))).with("ingress", vec![rule]);
            let name = text!("{}-{}-allow-from-world", lead.identity.name, outlet.port);
            self.add("CiliumNetworkPolicy", &name, &lead.identity, Map::of("spec", spec));
        }
    }

    /// Returns the Service's name, which has stricter rules than others.
    pub(super) fn add_service(&mut self, name: &str, owner: &Member, spec: Map) -> Text {
        let name = legal_name(name, LABEL_LENGTH);
        self.add_annotated("Service", &name, owner, Map::of("spec", spec));
        name
    }

    fn say_how_to_reach(&mut self, member: &Member) {
        let ports = &member.service.ports;
        let Some(first) = ports.first() else { return };
        let forwards = ports.iter().filter(|port| port.protocol == Protocol::Tcp).take(4);
        let mut taken = Vec::new();
        let mut free = |wanted: u16| {
            let local = (unprivileged(wanted)..=u16::MAX).find(|local| !taken.contains(local)).unwrap_or(0);
            taken.push(local);
            local
        };
        let forwards: String =
            forwards.map(|port| format!(" {}:{}", free(port.published.unwrap_or(port.target)), port.target)).collect();
        let namespace = self.plan.naming.namespace().map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
        let command = format!("kubectl{namespace} port-forward service/{}{forwards}", member.identity.name);
        self.report.add(
            (member.note("port-not-published", "published ports answer inside the cluster only"))
                .at(first.span, if forwards.is_empty() { String::new() } else { command })
                .help(
                    "for everyone, label the service `davit.expose: HOST` (HTTP) or `davit.exposePlain.PORT: \"true\"`",
                ),
        );
    }
}

pub(super) fn no_such_port<'o>(
    member: &Member,
    known: impl Iterator<Item = &'o Outlet<'o>>,
    label: Span,
) -> Diagnostic {
    let ports: Vec<String> = known.take(20).map(|outlet| outlet.port.to_string()).collect();
    let help = if ports.is_empty() {
        "list the port under `ports`".into()
    } else {
        format!("its published ports are {}", ports.join(", "))
    };
    member.warning("label-ignored", format!("`{}` has no such port", member.key())).at(label, "").help(help)
}

fn unprivileged(port: u16) -> u16 {
    if port < 1024 { port + 8000 } else { port }
}
