//! What `--auto` decides from the connections between services, which are known only once their pods are drafted.

use std::collections::{BTreeMap, BTreeSet};

use davit_compose::{Key, Project, Protocol};
use davit_document::{Code, Located, Report};

use crate::build::Connections;
use crate::host_text::Certainty;
use crate::images::{Image, is_caching_proxy};
use crate::labels::ServiceLabel as Label;
use crate::one_off::ends_by_itself;
use crate::plan::{Address, Decisions, Plan, Service, WorkloadKind};
use crate::ports::{PORTS_LISTED, is_headless};
use crate::rollout::{Restart, asks_to_start_first, restart};
use crate::start_first;

/// Compose files name a service so whose only purpose is its YAML anchor.
const TEMPLATE_NAMES: [&str; 4] = ["base", "common", "defaults", "template"];

fn may_end(service: &davit_compose::Service, is_awaited: bool) -> bool {
    let is_template = service.name.value.rsplit(['-', '_']).next().is_some_and(|word| TEMPLATE_NAMES.contains(&word));
    match restart(service) {
        Restart::Unstated if is_template && service.command.is_none() && service.entrypoint.is_none() => true,
        Restart::Unstated | Restart::OnFailure(_) => is_awaited || ends_by_itself(service),
        other => matches!(other, Restart::Never),
    }
}

/// An application's image may have a proxy too, which a command such as `nginx-entrypoint.sh` starts.
fn is_proxy(service: &davit_compose::Service, image: &Image) -> bool {
    let program = [&service.entrypoint, &service.command].into_iter().flatten().flatten().next();
    image.caches_dns() || program.is_some_and(|word| word.value.rsplit('/').next().is_some_and(is_caching_proxy))
}

/// `trial` is the plan without these decisions, and `connections` are those of each of its pods.
pub(crate) fn decide(trial: &Plan, connections: &[Connections]) -> Decisions {
    let (mut reached, mut ports) = (BTreeSet::new(), BTreeMap::<usize, Vec<u16>>::new());
    for (pod, connections) in connections.iter().enumerate() {
        reached.extend(connections.services(Certainty::Likely).filter(|id| trial.services[*id].pod != pod));
        connections.ports.keys().for_each(|(id, port)| ports.entry(*id).or_default().push(*port));
    }
    let one_offs = trial.services.iter().filter(|service| !reached.contains(&service.id) && runs_once(trial, service));
    let mut decisions = Decisions {
        one_offs: one_offs.map(|service| service.name().into()).collect(),
        proxies: trial.decisions.proxies.clone(),
        ..Decisions::default()
    };
    let backends = Vec::from_iter(trial.services.iter().map(|client| connections[client.pod].backends(trial, client)));
    decisions.starting_first = start_first::services(trial, connections, &backends);
    decisions.starting_first.retain(|name, _| !decisions.one_offs.contains(name));
    decisions.reached = reached.iter().map(|id| trial.services[*id].name().into()).collect();
    let mut give_address = |service: &Service, reason: String| {
        let connected = ports.get(&service.id).into_iter().flatten().map(|port| (*port, Protocol::Tcp));
        let ports = BTreeSet::from_iter(service.own_ports().chain(connected));
        let is_plain = service.overrides("service").is_none() && service.get(Key::NetworkMode).text() != "host";
        let is_possible =
            is_plain && (1..=PORTS_LISTED).contains(&ports.len()) && !decisions.one_offs.contains(service.name());
        if is_possible && is_headless(service.compose) {
            decisions.addresses.entry(service.name().into()).or_insert(Address { reason, ports });
        }
        is_possible
    };
    for (service, backends) in trial.services.iter().zip(&backends) {
        let (name, connections) = (service.name(), &connections[service.pod]);
        for backend in backends {
            if is_proxy(service.compose, &service.image) {
                give_address(backend, format!("the proxy `{name}` looks its name up only once"));
            }
            // One that starts first by default keeps all its ports, and its old pod waits for DNS instead.
            if asks_to_start_first(trial.parent(backend.pod).compose) {
                give_address(backend, "it starts first, and DNS would still lead to its old pod".into());
            }
            let is_renamed = !backend.identity.name.eq_ignore_ascii_case(backend.name());
            if is_renamed
                && !connections.mentions(backend.id)
                && service.is_singleton() <= backend.is_singleton()
                && give_address(backend, format!("the image of `{name}` may connect to its old name"))
            {
                decisions.old_names.insert((name.into(), backend.name().into()));
            }
        }
    }
    decisions
}

fn runs_once(plan: &Plan, service: &Service) -> bool {
    // An image that listens is a server, unless the service gives it other work.
    let listens = service.command_line().next().is_none()
        && service.image.facts.as_ref().is_some_and(|facts| !facts.ports.is_empty());
    let is_server = service.looks_like_server() || (listens && matches!(restart(service.compose), Restart::Never));
    may_end(service.compose, plan.options.ending.as_deref() == Some(service.name()))
        && plan.decisions.proxies.port_of(service.name()).is_none()
        && !is_server
        && !service.labels.has(Label::Kind)
        && plan.pods[service.pod].services.len() == 1
        && matches!(plan.kind(service), WorkloadKind::Deployment | WorkloadKind::StatefulSet)
}

impl Decisions {
    /// A Service has a lasting address where its service has `expose`.
    pub(crate) fn expose_ports(&self, project: &mut Project) {
        for service in &mut project.services {
            let ports = self.addresses.get(&service.name.value).into_iter().flat_map(|address| &address.ports);
            let span = service.name.span;
            service.expose.extend(ports.map(|(port, protocol)| Located { value: (*port..=*port, *protocol), span }));
        }
    }

    pub(crate) fn report(&self, plan: &Plan, report: &mut Report) {
        for service in self.one_offs.iter().filter_map(|name| plan.service(name)) {
            let note = service.note(
                Code::RunsOnce,
                "a service that is not restarted when it succeeds, and that nothing connects to, runs as a Job",
            );
            report.add(
                note.at(service.get(Key::Restart).span.or(service.identity.span), "")
                    .help("to keep it running, label it `davit.kind: deployment`"),
            );
        }
        for (service, Address { reason, ports }) in
            self.addresses.iter().filter_map(|(name, found)| Some((plan.service(name)?, found)))
        {
            let message = "this service gets a lasting IP address, on which only its known ports answer";
            let ports = Vec::from_iter(ports.iter().map(|(port, _)| port.to_string())).join(", ");
            let note = service
                .note(Code::LastingAddress, message)
                .at(service.identity.span, format!("{ports}, because {reason}"));
            report.add(note.help("if it listens on other ports, list them all under `expose`"));
        }
    }
}
