//! Stops and starts workloads that are there already, in the order of their dependencies.

use std::collections::HashSet;

use davit_changes::Cascade;
use davit_document::{Diagnostic, Text};
use davit_object::kinds::{JOB, POD};
use davit_object::release::{Condition, Service};
use davit_object::{Object, ObjectId, Release, Role};

use super::names::note_cached_names;
use crate::objects::claims::{is_unbound, volume_name};
use crate::objects::scale::{self, Cause};
use crate::objects::status::{is_ready_when_running, selects};
use crate::operation::{CachedName, ClaimUsers, Duty, Rollout, RolloutGroup, Task, VolumeClaim, Waiting};
use crate::order::{Need, Ordered, dependents_first, in_order};
use crate::{ClusterState, Identity, Operation};

/// Each service before those that it depends on.
pub(super) fn stopping(release: &Release, workloads: &[&Object], cause: Cause, grace: Option<u32>) -> Vec<Operation> {
    let stop = |wave: Vec<Ordered>| Operation::Stop {
        workloads: wave.iter().map(|own| own.workload.clone()).collect(),
        services: wave.iter().flat_map(|own| service_names(&own.services, own.workload)).collect(),
        cause,
        grace,
    };
    dependents_first(in_order(release, workloads)).into_iter().map(stop).collect()
}

fn service_names(services: &[&Service], workload: &Object) -> Vec<Text> {
    let names = services.iter().map(|service| service.name.clone());
    names.chain(services.is_empty().then(|| workload.base_name().into())).collect()
}

/// Each gets the operations of `begin` once those that it depends on are ready, or have failed.
pub(super) fn starting(
    release: &Release,
    state: &ClusterState,
    workloads: &[&Object],
    begin: impl Fn(&Object) -> Vec<Operation>,
) -> Rollout {
    let waiting = Waiting { until_ready: true, timeout: None };
    let mut rollout = Rollout { outlasts_failures: true, ..Rollout::new(waiting, release, state) };
    for Ordered { workload, converted, services, needs } in in_order(release, workloads) {
        let need = |group| Need { group, condition: Condition::Healthy, is_required: false, restarts: false };
        let task = rollout.add(begin(workload));
        rollout.groups.push(RolloutGroup {
            workload: converted.filter(|converted| converted.name() == workload.name()).unwrap_or(workload).clone(),
            live: Some(workload.clone()),
            services: services.into_iter().cloned().collect(),
            needs: needs.into_iter().map(need).collect(),
            stages: vec![vec![task]],
            is_changed: true,
            duty: Duty::Await,
            cached_name: CachedName::No,
        });
    }
    note_cached_names(release, state, &HashSet::new(), &mut rollout.groups);
    rollout
}

/// What it takes to have some claims to oneself.
pub(super) struct Pause<'s> {
    pub(super) workloads: Vec<&'s Object>,
    /// They end with the check that nothing else has started on the claims.
    pub(super) operations: Vec<Operation>,
    pub(super) obstacles: Vec<Diagnostic>,
}

impl<'s> Pause<'s> {
    pub(super) fn of(identity: &Identity, release: &Release, state: &'s ClusterState, users: ClaimUsers) -> Self {
        // A Job that is to run to its end is not stopped halfway.
        let mut workloads = state.own_workloads(identity, release);
        workloads.retain(|workload| (!workload.is(JOB) || is_ready_when_running(workload)) && users.include(workload));
        let is_stopped = |pod: &Object| {
            let is_own =
                |workload: &&Object| selects(workload, pod) && (pod.label("job-name").is_none() || workload.is(JOB));
            pod.is_deleted() || workloads.iter().any(is_own)
        };
        let obstacles = users.pods(state).filter(|pod| !is_stopped(pod)).map(ClaimUsers::in_the_way).collect();
        let mut operations = stopping(release, &workloads, Cause::Pause, None);
        operations.push(Operation::RequireUnused(users));
        Pause { workloads, operations, obstacles }
    }
}

/// Removes the helper pods of a run that was killed. A service that it has left paused may lie in the middle of a swap.
pub(super) fn after_killed_run(identity: &Identity, state: &ClusterState) -> Vec<Task> {
    let paused = Vec::from_iter(state.workloads().filter(|workload| scale::is_paused_by(identity, workload)));
    let task = |claim: &Object| {
        let name = VolumeClaim::helper_name(identity, claim.name());
        let helper = state.objects.get(&ObjectId::new(POD, claim.namespace(), &name));
        let user = paused.iter().find(|workload| volume_name(workload, claim.name()).is_some());
        Some(Task::from(match user.filter(|_| helper.is_some() || (identity.controls(claim) && !is_unbound(claim))) {
            Some(workload) => vec![
                Operation::StartHelper(Box::new(VolumeClaim::of_workload(workload, claim.name()))),
                Operation::StopHelper(claim.name().into()),
            ],
            None => vec![Operation::delete(helper.filter(|pod| !pod.is_deleted())?, Cascade::Foreground)],
        }))
    };
    // It would go on writing beside the data.
    let restores = state.all(JOB).filter(|job| job.role == Role::Backup && identity.controls(job));
    let restores = restores.map(|job| Task::from(Operation::delete(job, Cascade::Foreground)));
    restores.chain(state.claims().all().filter_map(task)).collect()
}
