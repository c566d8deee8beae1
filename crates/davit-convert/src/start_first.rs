//! Which services start their new pod before the old one stops, although the file does not say so.

use std::collections::{BTreeMap, BTreeSet};

use davit_compose::{Key, Protocol};
use davit_document::Text;
use davit_object::release::Origin;

use crate::build::Connections;
use crate::host_text::Certainty;
use crate::labels::{ServiceLabel as Label, VolumeLabel};
use crate::plan::{Access, Mount, Plan, Service, Volume, VolumeSource, WorkloadKind, tells_replicas_apart};
use crate::ports::declared_ports;
use crate::rollout::update_config;

/// Each with the port that takes its requests. `connections` are by pod, and `backends` by service.
pub(crate) fn services(trial: &Plan, connections: &[Connections], backends: &[Vec<&Service>]) -> BTreeMap<Text, u16> {
    let connected = connected_ports(trial, connections);
    let needed = BTreeSet::from_iter(backends.iter().flatten().map(|backend| backend.id));
    let with_port = |service: &Service| {
        let port = trial.decisions.proxies.port_of(service.name()).or(connected.get(&service.id).copied());
        let port = request_port(service, port, needed.contains(&service.id))?;
        Some((service.name().into(), port))
    };
    let parents = (0..trial.pods.len()).map(|pod| trial.parent(pod));
    parents.filter(|service| may_run_twice(trial, service)).filter_map(with_port).collect()
}

/// By service, a port that another surely connects to. `admin:1234` may be a user and a password.
fn connected_ports(trial: &Plan, connections: &[Connections]) -> BTreeMap<usize, u16> {
    let mut ports = BTreeMap::new();
    for connections in connections {
        let certain = BTreeSet::from_iter(connections.services(Certainty::Certain));
        let is_sure = |(id, port): &&(usize, u16)| {
            let server = &trial.services[*id];
            server.is_known_for_port(*port) || (certain.contains(id) && declared_ports(server.compose).next().is_none())
        };
        connections.ports.keys().filter(is_sure).for_each(|(id, port)| _ = ports.entry(*id).or_insert(*port));
    }
    ports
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
        service.own_ports().filter(|(_, protocol)| *protocol == Protocol::Tcp && is_needed).map(|(number, _)| number);
    let of_image =
        of_image.min().filter(|_| service.command_line().next().is_none() || service.compose.healthcheck.is_some());
    // A published port 443 often has no certificate yet, and so no listener.
    routed.or(connected).or(declared().min_by_key(|port| *port == 443)).or(of_image)
}
