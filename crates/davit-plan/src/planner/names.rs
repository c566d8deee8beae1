//! The name of a service without a lasting address leads to its pods, and the cluster's DNS keeps each answer for a while.

use std::collections::{HashMap, HashSet};

use davit_object::kinds::{JOB, POD, SERVICE};
use davit_object::release::{DNS_CACHE, Service};
use davit_object::{Object, Release, dependencies_first};

use crate::ClusterState;
use crate::objects::placement::stops_first;
use crate::objects::status::is_running;
use crate::operation::{CachedName, RolloutGroup};
use crate::state::IDENTITY_LABELS;

/// `new_services` are the Services that the run creates. Even a lasting address goes with its Service.
pub(super) fn note_cached_names(
    release: &Release,
    state: &ClusterState,
    new_services: &HashSet<&str>,
    groups: &mut [RolloutGroup],
) {
    fn labels(object: &Object) -> [&str; 4] {
        IDENTITY_LABELS.map(|key| object.pod_template().dig(&["metadata", "labels", key]).text())
    }
    let running: HashSet<_> = state.all(POD).filter(|pod| is_running(pod)).map(labels).collect();
    let objects: HashMap<_, _> =
        release.objects.iter().map(|object| ((object.kind(), object.name()), object)).collect();
    let runs = |service: &Service| {
        objects
            .get(&(&service.workload.kind, &service.workload.name))
            .is_some_and(|workload| running.contains(&labels(workload)))
    };
    // One that is about to get a lasting address counts too.
    let services = state.all(SERVICE).chain(release.objects.iter().filter(|object| object.is(SERVICE)));
    let headless: HashSet<&str> =
        services.filter(|service| service.spec().get("clusterIP").text() == "None").map(Object::name).collect();
    let is_headless = |service: &&Service| headless.contains(service.host_name.as_str());
    let mut clients = HashMap::<&str, Vec<&Service>>::new();
    for client in &release.services {
        let names = client.dependencies.iter().map(|edge| &edge.service).chain(&client.connects_to);
        names.for_each(|name| clients.entry(name).or_default().push(client));
    }
    let positions: HashMap<&str, usize> =
        groups.iter().zip(0..).map(|(group, position)| (group.workload.name(), position)).collect();
    let needs = |position: usize| Vec::from_iter(groups[position].needs.iter().map(|need| need.group));
    let verdict = |(position, group): (usize, &RolloutGroup)| {
        // Its old pods serve until DNS has forgotten them.
        let is_drained =
            group.live.as_ref().is_some_and(|live| drains_for_dns(live) && running.contains(&labels(live)))
                && !stops_first(&group.workload);
        let clients_of = |server: &Service| {
            let all = clients.get(server.name.as_str()).into_iter().flatten();
            all.filter(|client| client.workload.name != group.workload.name())
        };
        let servers = group.services.iter().filter(|_| group.is_changed && !is_drained);
        let own = servers.clone().filter(is_headless).flat_map(clients_of);
        let of_new = servers.filter(|server| new_services.contains(server.host_name.as_str())).flat_map(clients_of);
        let is_early = |client: &&Service| {
            let does_not_wait = |own: &usize| {
                !needs(*own).contains(&position) && !dependencies_first([*own], needs).contains(&position)
            };
            positions.get(client.workload.name.as_str()).is_some_and(does_not_wait)
        };
        // Any other client may never ask, and is started again if it fails.
        let needs_it_at_once = |client: &&Service| {
            client.workload.kind == JOB.name
                || group.services.iter().any(|server| client.connects_to.contains(&server.name))
        };
        match own.clone().any(|client| runs(client)) {
            true => CachedName::Likely,
            false if own.clone().any(is_early) => CachedName::IfAskedEarly,
            false if own.chain(of_new).any(needs_it_at_once) => CachedName::IfStoppedLately,
            false => CachedName::No,
        }
    };
    let verdicts = Vec::from_iter(groups.iter().enumerate().map(verdict));
    groups.iter_mut().zip(verdicts).for_each(|(group, verdict)| group.cached_name = verdict);
}

fn drains_for_dns(workload: &Object) -> bool {
    let mut pauses = workload
        .containers()
        .filter_map(|container| container.dig(&["lifecycle", "preStop", "sleep", "seconds"]).as_int());
    pauses.any(|seconds| seconds.unsigned_abs() > DNS_CACHE.as_secs())
}
