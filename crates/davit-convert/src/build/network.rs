//! The Services that give each service its name.

use std::collections::{HashMap, HashSet};

use davit_compose::{Key, Protocol};
use davit_document::{Code, Diagnostic, Map, Node, Report, Text, limits, text};
use davit_object::kinds::SERVICE;
use davit_object::names::{LABEL_LENGTH, is_dns_label, is_metadata_key, legal_name};
use davit_object::{Object, Role};

use super::connections::Connections;
use super::health::has_readiness;
use super::metadata::annotated;
use crate::labels::ServiceLabel as Label;
use crate::plan::{Plan, Service, WorkloadKind};
use crate::ports::{ContainerPort, PORTS_LISTED, declared_ports, is_headless, port_name, protocol_name};

pub(super) fn services(
    plan: &Plan,
    pod: usize,
    lists_unready: bool,
    connections: &Connections,
    report: &mut Report,
) -> Vec<Object> {
    let (parent, mut objects) = (plan.parent(pod), Vec::new());
    if !plan.style.has_peer_services {
        return objects;
    }
    for service in plan.services_of(pod) {
        let spec = peer_spec(plan, service, lists_unready, report);
        objects.extend(aliases(plan, service, &spec));
        objects.push(service_object(service, &service.identity.name, Role::Address, spec));
        warn_of_cached_names(plan, service, connections, report);
    }
    if plan.kind(parent) == WorkloadKind::StatefulSet {
        objects.push(pod_list(plan, pod, true));
    }
    if lists_unready && !parent.labels.has(Label::ResolveUnready) {
        let message = "this service's name resolves before it is healthy, as under Docker, because its replicas or dependents may need it by then";
        let note = parent.note(Code::ResolvesUnready, message).at(parent.identity.span, "");
        report.add(note.help("with `davit.resolveUnready: \"false\"`, only healthy pods get requests"));
    }

    objects
}

/// A Service, whose name has stricter rules than others.
pub(super) fn service_object(owner: &Service, name: &str, role: Role, spec: Map) -> Object {
    annotated(owner, SERVICE, &legal_name(name, LABEL_LENGTH), role, Map::of("spec", spec))
}

/// The `spec` of a Service by which other pods reach `service`.
pub(super) fn peer_spec(plan: &Plan, service: &Service, lists_unready: bool, report: &mut Report) -> Map {
    Map::new()
        .with("clusterIP", is_headless(service.compose).then_some("None"))
        .with("selector", plan.selector(service))
        .with_any("publishNotReadyAddresses", lists_unready)
        .with_any("ports", service_ports(service, report))
}

pub(super) fn aliases(plan: &Plan, service: &Service, spec: &Map) -> Vec<Object> {
    let alias = |(name, span): &(Text, _)| {
        service.identity.at(*span).object(SERVICE, name, Role::Alias, Map::of("spec", spec.clone()))
    };
    plan.hosts.aliases(service.id).iter().map(alias).collect()
}

/// A further headless Service, which lists all pods or only the ready ones.
pub(super) fn pod_list(plan: &Plan, pod: usize, with_unready: bool) -> Object {
    let parent = plan.parent(pod);
    let name =
        legal_name(&text!("{}-{}", parent.identity.name, if with_unready { "pods" } else { "ready" }), LABEL_LENGTH);
    let spec = Map::of("clusterIP", "None")
        .with("selector", plan.selector(parent))
        .with_any("publishNotReadyAddresses", with_unready);
    parent.identity.object(SERVICE, &name, Role::Other, Map::of("spec", spec))
}

/// Whether its name leads to the pod before it is ready, as it does under Docker. `is_needed` if something counts on that.
pub(super) fn lists_unready(plan: &Plan, pod: usize, is_needed: bool) -> bool {
    plan.parent(pod).labels.flag(Label::ResolveUnready).unwrap_or(is_needed && plan.services_of(pod).any(has_readiness))
}

fn service_ports(service: &Service, report: &mut Report) -> Vec<Node> {
    let is_headless = is_headless(service.compose);
    let limit = if is_headless { PORTS_LISTED } else { limits::SERVICE_PORTS };
    if let Some(beyond) = declared_ports(service.compose).nth(limit).filter(|_| !is_headless) {
        let message = format!(
            "service `{}` has more than the limit of {limit} ports for a Service with an IP address",
            service.name()
        );
        let error = Diagnostic::error(Code::LimitExceeded, message).at(beyond.span, "");
        report.add(error.help("remove `expose`; without it every port answers"));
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
            .with("appProtocol", port.app_protocol.filter(|name| is_metadata_key(name)));
        Node::from(fields).at(port.span)
    };
    declared_ports(service.compose).take(limit).map(port).collect()
}

fn warn_of_cached_names(plan: &Plan, proxy: &Service, connections: &Connections, report: &mut Report) {
    if !proxy.image.caches_dns() {
        return;
    }
    for backend in connections.backends(plan, proxy) {
        if is_headless(backend.compose) {
            report.add(
                (proxy.warning(
                    Code::ProxyCachesDns,
                    "a proxy keeps using the IP address of a pod after that pod is replaced",
                ))
                .at(backend.identity.span, format!("`{}` looks this name up only once", proxy.name()))
                .help("list the service's port under Compose's `expose` key, which gives it a stable IP address"),
            );
        }
    }
}

/// A port counts if a service declares it, or if any setting of the project connects to it there.
pub(super) fn check_port_clashes<'c>(
    plan: &Plan,
    connections: impl Iterator<Item = &'c Connections>,
    report: &mut Report,
) {
    let shares_pod = |service: &Service| plan.pods[service.pod].services.len() > 1;
    let declared = plan.services.iter().filter(|service| shares_pod(service)).flat_map(|service| {
        let ports = declared_ports(service.compose).take(limits::SERVICE_PORTS);
        ports.map(move |port| (service, (port.number, port.protocol), port.span))
    });
    let connected = connections.flat_map(|connections| &connections.ports);
    let connected = connected.map(|((service, port), span)| (&plan.services[*service], (*port, Protocol::Tcp), *span));
    // Under Compose these share their ports already.
    let has_own_network = |service: &Service| !service.get(Key::NetworkMode).text().starts_with("service:");
    let (mut taken, mut reported) = (HashMap::new(), HashSet::new());
    for (service, port, span) in
        declared.chain(connected.filter(|(service, ..)| shares_pod(service) && has_own_network(service)))
    {
        let (first, first_span) = *taken.entry((service.pod, port)).or_insert((service, span));
        if first.id != service.id && reported.insert((service.id, port)) {
            let message = format!(
                "`{}` and `{}` share a pod, so they cannot both listen on port {}",
                first.name(),
                service.name(),
                port.0
            );
            let warning = plan.parent(service.pod).warning(Code::PortClash, message);
            report.add(warning.also(first_span, "").at(span, "").help("move one of them to another port"));
        }
    }
}
