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

pub(super) fn note_cached_names(release: &Release, state: &ClusterState, groups: &mut [RolloutGroup]) {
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
    let is_headless = |service: &&Service| {
        objects
            .get(&(SERVICE.name, &service.host_name))
            .is_some_and(|found| found.spec().get("clusterIP").text() == "None")
    };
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
        let servers = group.services.iter().filter(is_headless).filter(|_| group.is_changed && !is_drained);
        let own = servers.flat_map(|server| clients.get(server.name.as_str())).flatten();
        let mut own = own.filter(|client| client.workload.name != group.workload.name());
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
            false if own.any(needs_it_at_once) => CachedName::IfStoppedLately,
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
