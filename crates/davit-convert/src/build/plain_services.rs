//! The `exposePlain` labels to load balancers and node ports.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use davit_document::{Code, Diagnostic, Map, Node, Report, Text, text};
use davit_object::kinds::CILIUM_NETWORK_POLICY;
use davit_object::{Object, Role};

use super::network::service_object;
use super::published_port::{PublishedPort, no_such_port};
use crate::labels::{Labels, ServiceLabel as Label, Topic};
use crate::plan::{Plan, Service};

const NODE_PORTS: RangeInclusive<i64> = 30000..=32767;

/// The label for one port, and the one that gives its default.
const DEFAULTS: [(Label, Label); 3] = [
    (Label::PlainPortType, Label::PlainType),
    (Label::PlainPortTrafficPolicy, Label::PlainTrafficPolicy),
    (Label::PlainPortNodePort, Label::PlainNodePort),
];

/// Ports that agree in these share a Service.
#[derive(PartialEq)]
struct ServiceSettings {
    service_type: Text,
    traffic_policy: Option<Text>,
    health_port: Option<i64>,
}

pub(super) fn build(plan: &Plan, parent: &Service, ports: &mut [PublishedPort], report: &mut Report) -> Vec<Object> {
    let labels = labels_by_port(plan, parent, ports, report);
    check_node_ports(&labels, ports, report);
    let mut groups: Vec<(ServiceSettings, Vec<&mut PublishedPort>)> = Vec::new();
    for port in ports {
        let Some(labels) = labels.get(&port.port) else { continue };
        let settings = settings(plan, parent, labels, report);
        match groups.iter_mut().find(|(known, _)| *known == settings) {
            Some((_, group)) => group.push(port),
            None => groups.push((settings, vec![port])),
        }
    }
    let (mut objects, mut types) = (Vec::new(), HashSet::new());
    for (ServiceSettings { service_type, traffic_policy, health_port }, group) in groups {
        let numbers: Vec<u16> = group.iter().map(|port| port.port).collect();
        let suffix = (plan.style.plain_suffix)(&service_type, types.insert(service_type.clone()), &numbers);
        let node_port = |port: u16| {
            labels[&port]
                .number(Label::PlainPortNodePort)
                .filter(|_| service_type != "ClusterIP" && keeps_node_ports(plan, parent))
        };
        let spec = Map::of("type", &service_type)
            .with("externalTrafficPolicy", traffic_policy)
            .with("healthCheckNodePort", health_port)
            .with("selector", plan.selector(parent))
            .with(
                "ports",
                Node::list(group.iter().map(|port| port.service_port().with("nodePort", node_port(port.port)))),
            );
        let object = service_object(parent, &text!("{}{suffix}", parent.identity.name), Role::Other, spec);
        let name = Text::from(object.name());
        objects.push(object);
        for port in group {
            (port.served_by, port.is_open) = (Some(name.clone()), true);
            if service_type == "LoadBalancer" && plan.settings.target.needs_cilium_policies {
                objects.push(cilium_policy(plan, parent, port));
            }
        }
    }
    objects
}

/// The labels of each port that is opened, without their argument and with the defaults filled in.
fn labels_by_port(
    plan: &Plan,
    parent: &Service,
    ports: &[PublishedPort],
    report: &mut Report,
) -> HashMap<u16, Labels<Label>> {
    let mut by_port: HashMap<u16, Labels<Label>> = HashMap::new();
    for service in
        plan.parent_first(parent.pod).filter(|service| plan.style.parts_open_ports || service.id == parent.id)
    {
        let reach = || ports.iter().filter(|port| port.is_in_reach_of(plan, service));
        let mut own: HashMap<u16, Labels<Label>> = HashMap::new();
        for (label, argument, setting) in service.labels.about(Topic::Plain) {
            let Ok(number) = argument.parse::<u16>() else { continue };
            let by_target = || reach().find(|port| port.target == number && plan.style.labels_name_targets);
            match reach().find(|port| port.port == number).or_else(by_target) {
                Some(port) => own.entry(port.port).or_default().fill(label, Some(setting)),
                None => report.add(no_such_port(service, reach(), setting.span)),
            }
        }
        by_port.extend(own);
        for port in reach() {
            if service.labels.is_on(Label::Plain) {
                by_port.entry(port.port).or_default();
            }
            let Some(labels) = by_port.get_mut(&port.port) else { continue };
            DEFAULTS.into_iter().for_each(|(label, default)| labels.fill(label, service.labels.get(default)));
        }
    }
    by_port.retain(|_, labels| !labels.is_off(Label::PlainPort));
    by_port
}

fn check_node_ports(by_port: &HashMap<u16, Labels<Label>>, ports: &[PublishedPort], report: &mut Report) {
    let (mut numbers, mut node_ports) = (HashSet::new(), HashSet::new());
    for labels in ports.iter().filter(|port| numbers.insert(port.port)).filter_map(|port| by_port.get(&port.port)) {
        if labels.number(Label::PlainPortNodePort).is_some_and(|port| !node_ports.insert(port)) {
            let error = Diagnostic::error(Code::BadLabel, "several ports would get the same node port");
            let help = "give each its own, with `davit.exposePlain.PORT.nodePort`";
            report.add(error.at(labels.span(Label::PlainPortNodePort), "").help(help));
        }
    }
}

fn settings(plan: &Plan, parent: &Service, labels: &Labels<Label>, report: &mut Report) -> ServiceSettings {
    let service_type = labels.text(Label::PlainPortType).unwrap_or("LoadBalancer");
    if service_type == "ExternalName" {
        let error =
            Diagnostic::error(Code::BadLabel, "a Service of the type `ExternalName` cannot send traffic to a pod");
        report
            .add(error.at(labels.span(Label::PlainPortType), "").help("use `LoadBalancer`, `NodePort` or `ClusterIP`"));
    }
    let usual = if service_type == "NodePort" { plan.style.node_port_policy } else { "Local" };
    let policy = (service_type != "ClusterIP").then(|| labels.text(Label::PlainPortTrafficPolicy).unwrap_or(usual));
    let health_label = Label::PlainPortHealthCheckNodePort;
    let mut health_port = labels.number(health_label);
    if health_port.take_if(|_| service_type != "LoadBalancer" || policy != Some("Local")).is_some() {
        let message = "only a `LoadBalancer` with the traffic policy `Local` has a health check port";
        report.add(parent.warning(Code::LabelIgnored, message).at(labels.span(health_label), ""));
    }
    for (label, port) in
        [(Label::PlainPortNodePort, labels.number(Label::PlainPortNodePort)), (health_label, health_port)]
    {
        if port.is_some() && service_type != "ClusterIP" && plan.naming.git_ref(parent.is_singleton()).is_some() {
            let message = match keeps_node_ports(plan, parent) {
                true => parent.warning(
                    Code::PortSharedByRefs,
                    "each preview would ask for this same node port, so only the first can start",
                ),
                false => (parent.note(
                    Code::PortSharedByRefs,
                    "this node port is the main copy's, so Kubernetes chooses one for this ref",
                ))
                .help("if each ref has a port of its own here, label the service `davit.allow: port-shared-by-refs`"),
            };
            report.add(message.at(labels.span(label), ""));
        }
        if port.is_some_and(|port| !NODE_PORTS.contains(&port)) {
            let message = "most clusters allow only the node ports from 30000 to 32767";
            report.add(parent.warning(Code::ClusterMustAllow, message).at(labels.span(label), ""));
        }
    }
    let health_port = health_port.filter(|_| keeps_node_ports(plan, parent));
    ServiceSettings { service_type: service_type.into(), traffic_policy: policy.map(Text::from), health_port }
}

fn keeps_node_ports(plan: &Plan, parent: &Service) -> bool {
    !plan.style.has_safe_defaults
        || plan.naming.git_ref(parent.is_singleton()).is_none()
        || plan.allows(parent, Code::PortSharedByRefs)
}

fn cilium_policy(plan: &Plan, parent: &Service, port: &PublishedPort) -> Object {
    let number = (plan.style.policy_port)(port.port, port.target);
    let ports = Map::of("ports", vec![Map::of("port", number.to_string()).with("protocol", "ANY")]);
    let rule = Map::of("fromEntities", vec!["world"]).with("toPorts", vec![ports]);
    let spec = Map::of("endpointSelector", Map::of("matchLabels", plan.selector(parent))).with("ingress", vec![rule]);
    let name = text!("{}-{}-allow-from-world", parent.identity.name, port.port);
    parent.identity.object(CILIUM_NETWORK_POLICY, &name, Role::Other, Map::of("spec", spec))
}
