//! Opens a pod's ports to the outside, as its labels ask.

use davit_compose::Protocol;
use davit_document::{Code, Disk, Map, Node, Report};
use davit_object::{Object, Role};

use super::published_port::{self, OpenPorts};
use super::{monitor, network, own_traefik, plain_services, routes};
use crate::labels::Topic;
use crate::plan::{Plan, Service};
use crate::ports::protocol_name;

pub(super) fn objects(plan: &Plan, pod: usize, disk: &Disk, report: &mut Report) -> (Vec<Object>, OpenPorts) {
    let parent = plan.parent(pod);
    let asks = |service: &Service| {
        [Topic::Route, Topic::Plain, Topic::Monitor]
            .into_iter()
            .any(|topic| service.labels.about(topic).next().is_some())
            || !plan.decisions.proxies.routes_to(service.name()).is_empty()
    };
    if plan.style.has_peer_services && !plan.services_of(pod).any(asks) {
        plan.services_of(pod).for_each(|service| say_how_to_reach(plan, service, report));
        return Default::default();
    }
    // Each step notes on the ports which Service it has given them, and whether it has opened them.
    let mut ports = published_port::of_pod(plan, pod, report);
    let mut objects = plain_services::build(plan, parent, &mut ports, report);
    let mut rest: Vec<_> = ports.iter_mut().filter(|port| port.served_by.is_none()).collect();
    if !plan.style.has_peer_services && !rest.is_empty() {
        let spec = Map::of("selector", plan.selector(parent))
            .with("ports", Node::list(rest.iter().map(|port| port.service_port())));
        objects.extend(plan.services_of(pod).flat_map(|service| network::aliases(plan, service, &spec)));
        let object = network::service_object(parent, &parent.identity.name, Role::Address, spec);
        rest.iter_mut().for_each(|port| port.served_by = Some(object.name().into()));
        objects.push(object);
    }
    objects.extend(routes::build(plan, parent, &mut ports, disk, report));
    own_traefik::check_openings(plan, pod, &ports, &objects, report);
    objects.extend(monitor::build(plan, parent, &mut ports, report));
    (
        objects,
        ports.iter().filter(|port| port.is_open).map(|port| (port.target, protocol_name(port.protocol))).collect(),
    )
}

fn say_how_to_reach(plan: &Plan, service: &Service, report: &mut Report) {
    let ports = &service.compose.ports;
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
    let namespace = plan.naming.namespace().map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
    let command = match plan.options.is_for_cluster {
        true => "`davit forward`, or `up` without `-d`, opens them on this machine".into(),
        false => format!("kubectl{namespace} port-forward service/{}{forwards}", service.identity.name),
    };
    report.add(
            (service.note(Code::PortNotPublished, "published ports can be reached only from inside the cluster"))
                .at(first.span, if forwards.is_empty() { String::new() } else { command })
                .help(
                    "to open them to the outside, label the service `davit.expose: HOST` (HTTP) or `davit.exposePlain.PORT: \"true\"`",
                ),
        );
}

fn unprivileged(port: u16) -> u16 {
    if port < 1024 { port + 8000 } else { port }
}
