//! What `--auto` decides from the connections between services, which are known only once their pods are drafted.

use std::collections::{BTreeMap, BTreeSet};

use davit_compose::{Key, Project, Protocol};
use davit_document::{Code, Located, Report};

use crate::build::Connections;
use crate::host_text::Certainty;
use crate::images::{Image, is_caching_proxy};
use crate::labels::{ServiceLabel as Label, VolumeLabel};
use crate::plan::{
    Access, Address, Decisions, Mount, Plan, Service, Volume, VolumeSource, WorkloadKind, tells_replicas_apart,
};
use crate::ports::{PORTS_LISTED, declared_ports, is_headless};
use crate::rollout::{Restart, asks_to_start_first, restart, update_config};
use davit_object::release::Origin;

/// Compose files name a service so whose only purpose is its YAML anchor.
const TEMPLATE_NAMES: [&str; 4] = ["base", "common", "defaults", "template"];

fn may_end(service: &davit_compose::Service) -> bool {
    let is_template = service.name.value.rsplit(['-', '_']).next().is_some_and(|word| TEMPLATE_NAMES.contains(&word));
    match restart(service) {
        Restart::Unstated => is_template && service.command.is_none() && service.entrypoint.is_none(),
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
    let mut sure_ports = BTreeMap::new();
    for (pod, connections) in connections.iter().enumerate() {
        // `admin:1234` may be a user and a password.
        let certain = BTreeSet::from_iter(connections.services(Certainty::Certain));
        let is_sure = |(id, port): &&(usize, u16)| {
            let server = &trial.services[*id];
            server.is_known_for_port(*port) || (certain.contains(id) && declared_ports(server.compose).next().is_none())
        };
        connections.ports.keys().filter(is_sure).for_each(|(id, port)| _ = sure_ports.entry(*id).or_insert(*port));
        reached.extend(connections.services(Certainty::Likely).filter(|id| trial.services[*id].pod != pod));
        connections.ports.keys().for_each(|(id, port)| ports.entry(*id).or_default().push(*port));
    }
    let one_offs = trial.services.iter().filter(|service| !reached.contains(&service.id) && runs_once(trial, service));
    let mut decisions =
        Decisions { one_offs: one_offs.map(|service| service.name().into()).collect(), ..Decisions::default() };
    let backends = Vec::from_iter(trial.services.iter().map(|client| connections[client.pod].backends(trial, client)));
    let needed = BTreeSet::from_iter(backends.iter().flatten().map(|backend| backend.id));
    for service in (0..trial.pods.len()).map(|pod| trial.parent(pod)).filter(|service| may_run_twice(trial, service)) {
        let port = request_port(service, sure_ports.get(&service.id).copied(), needed.contains(&service.id));
        let port = port.filter(|_| !decisions.one_offs.contains(service.name()));
        decisions.starting_first.extend(port.map(|port| (service.name().into(), port)));
    }
    decisions.reached = reached.iter().map(|id| trial.services[*id].name().into()).collect();
    let mut give_address = |service: &Service, reason: String| {
        let connected = ports.get(&service.id).into_iter().flatten().map(|port| (*port, Protocol::Tcp));
        let ports = BTreeSet::from_iter(own_ports(service).chain(connected));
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

/// Whether a second pod beside the old one can do no harm, and the file leaves the order open.
fn may_run_twice(plan: &Plan, parent: &Service) -> bool {
    let mounts = || plan.services_of(parent.pod).flat_map(|service| &service.mounts);
    let volume = |mount: &Mount| mount.volume().map(|key| &plan.volumes[key]);
    let writes = |mount: &Mount| {
        !mount.read_only
            && (matches!(mount.source, VolumeSource::Host(_))
                || volume(mount).is_some_and(|volume| !volume.follows_project))
    };
    // The rest can share the claim of its first replica.
    let needs_own_claim = |volume: &Volume| {
        volume.access == Access::Unshared
            && (volume.labels.has(VolumeLabel::Shared) || matches!(volume.origin, Origin::Anonymous { .. }))
    };
    let is_deployment = match plan.kind(parent) {
        WorkloadKind::StatefulSet => {
            !tells_replicas_apart(plan, parent.pod) && !mounts().filter_map(volume).any(needs_own_claim)
        }
        kind => kind == WorkloadKind::Deployment,
    };
    let needs_whole_node = |service: &Service| {
        service.get(Key::NetworkMode).text() == "host"
            || !service.get(Key::Gpus).is_blank()
            || !service.deploy(Key::Resources).dig(&[Key::Reservations, Key::Devices]).is_blank()
            || !service.deploy(Key::Placement).get(Key::MaxReplicasPerNode).is_null()
    };
    is_deployment
        && update_config(parent.compose).get(Key::Order).is_null()
        && (parent.replicas() > 1 || !mounts().any(writes))
        && !plan.services_of(parent.pod).any(needs_whole_node)
}

/// The TCP port on which it most surely takes requests. None if nothing shows that it takes any.
fn request_port(service: &Service, connected: Option<u16>, is_needed: bool) -> Option<u16> {
    let declared =
        || declared_ports(service.compose).filter(|port| port.protocol == Protocol::Tcp).map(|port| port.number);
    let routed = service.labels.each(Label::ExposePortHost).find_map(|(number, _)| {
        let mut ports = service.compose.ports.iter();
        ports.find(|port| [port.published, Some(port.target)].contains(&number.parse().ok())).map(|port| port.target)
    });
    // A worker may run in the image of a web server.
    let of_image =
        own_ports(service).filter(|(_, protocol)| *protocol == Protocol::Tcp && is_needed).map(|(number, _)| number);
    let of_image =
        of_image.min().filter(|_| service.command_line().next().is_none() || service.compose.healthcheck.is_some());
    // A published port 443 often has no certificate yet, and so no listener.
    routed.or(connected).or(declared().min_by_key(|port| *port == 443)).or(of_image)
}

fn runs_once(plan: &Plan, service: &Service) -> bool {
    // An image that listens is a server, unless the service gives it other work.
    let listens = service.command_line().next().is_none()
        && service.image.facts.as_ref().is_some_and(|facts| !facts.ports.is_empty());
    let is_server = service.looks_like_server() || (listens && matches!(restart(service.compose), Restart::Never));
    may_end(service.compose)
        && !is_server
        && !service.labels.has(Label::Kind)
        && plan.pods[service.pod].services.len() == 1
        && matches!(plan.kind(service), WorkloadKind::Deployment | WorkloadKind::StatefulSet)
}

/// Those that the service declares, that its image exposes, and that its command or `PORT` has it listen on.
fn own_ports<'s>(service: &'s Service) -> impl Iterator<Item = (u16, Protocol)> + 's {
    let exposed = service.image.facts.iter().flat_map(|facts| &facts.ports).filter_map(|port| {
        let (number, protocol) = port.split_once('/').unwrap_or((port, "tcp"));
        Some((number.parse().ok()?, if protocol == "udp" { Protocol::Udp } else { Protocol::Tcp }))
    });
    let words = Vec::from_iter(service.command_line().flat_map(|word| word.value.split([' ', '=', '\n', '"', '\''])));
    let bound =
        words.iter().filter_map(|word| ["0.0.0.0:", "[::]:", "0:", ":"].iter().find_map(|any| word.strip_prefix(any)));
    let announced = words.windows(2).filter(|pair| pair[0] == "--port").map(|pair| pair[1]);
    let variable = service.compose.environment.iter().filter(|variable| variable.name.value == "PORT");
    let named = bound.chain(announced).chain(variable.filter_map(|variable| variable.value.as_deref()));
    let named = Vec::from_iter(named.filter_map(|number| Some((number.parse().ok()?, Protocol::Tcp))));
    let declared = declared_ports(service.compose).map(|port| (port.number, port.protocol));
    declared.chain(exposed).chain(named).filter(|(number, _)| *number > 0)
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
            let note = service
                .note(Code::RunsOnce, "a service that is never restarted, and that nothing connects to, runs as a Job");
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
