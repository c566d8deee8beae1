//! Sorts the objects in the cluster by what a run may do to them.

use std::collections::{HashMap, HashSet};

use davit_changes::{ChangeSet, Current};
use davit_object::kinds::{JOB, PERSISTENT_VOLUME_CLAIM};
use davit_object::marks::{HASH_OF, ONE_OFF, TRANSFER};
use davit_object::{Object, ObjectId, Role};

use super::request::Request;
use super::takeover::Takeover;
use crate::objects::identity::{Ownership, is_singleton, service_of};
use crate::{ClusterState, Identity};

#[derive(Default)]
pub(super) struct Existing<'a> {
    /// What the wanted objects take the place of.
    pub(super) current: Vec<&'a Object>,
    /// They stay as they are: the services that this run leaves out, and the workloads of other refs.
    pub(super) untouched: Vec<&'a Object>,
    /// Their data is followed, but they are not pruned.
    pub(super) unpruned: Vec<&'a Object>,
    /// The application's snapshots, and its Jobs but for the current one of each service.
    pub(super) earlier: Vec<&'a Object>,
    /// Under a ref: each wanted singleton that exists, with what is there.
    pub(super) shared: HashMap<ObjectId, &'a Object>,
}

impl<'a> Existing<'a> {
    /// `outlines` stand for workloads that are gone while their claims are not.
    pub(super) fn new(
        identity: &Identity,
        request: &Request,
        wanted: &[&Object],
        state: &'a ClusterState,
        outlines: &'a [Object],
        takeover: &Takeover<'a>,
    ) -> Self {
        let wanted_ids: HashSet<ObjectId> = wanted.iter().map(|object| object.id()).collect();
        let taken: HashSet<&str> = wanted.iter().filter_map(|object| service_of(object)).collect();
        let left_out = request.release.objects.iter().filter(|object| !wanted_ids.contains(&object.id()));
        let left_out_ids: HashSet<ObjectId> = left_out.clone().map(Object::id).collect();
        let left_out = left_out.filter_map(service_of).filter(|service| !taken.contains(service));
        let left_out: HashSet<&str> =
            left_out.chain(request.release.inactive.iter().map(|name| name.as_str())).collect();

        let mut existing = Existing { shared: shared_singletons(identity, wanted, state), ..Existing::default() };
        let shared: HashSet<ObjectId> = existing.shared.values().map(|object| object.id()).collect();
        let (current_jobs, has_other_refs) = (current_jobs(state, &wanted_ids), state.has_other_refs(identity));
        // davit's own pods and those of `run` have the project's label, but belong to no release.
        let is_of_release = |object: &&Object| object.label(TRANSFER).or(object.label(ONE_OFF)).is_none();
        for object in state.objects.values().chain(outlines).filter(is_of_release) {
            let (id, ownership) = (object.id(), identity.ownership(object));
            let is_own = identity.controls(object) || takeover.objects.contains_key(&id);
            let is_workload = object.role == Role::Workload;
            let is_earlier = match object.is(JOB) {
                true => {
                    object.has_hashed_name()
                        && current_jobs.get(object.base_name()).is_some_and(|job| job.name() != object.name())
                }
                false => object.label(HASH_OF).is_some(),
            };
            let is_left_out =
                left_out_ids.contains(&id) || service_of(object).is_some_and(|service| left_out.contains(service));
            let list = match ownership {
                _ if shared.contains(&id) => &mut existing.untouched,
                _ if is_earlier && is_own => &mut existing.earlier,
                _ if is_earlier => continue,
                Ownership::OtherRef if is_workload => &mut existing.untouched,
                Ownership::Singleton if !is_own && is_workload => &mut existing.unpruned,
                _ if !is_own => continue,
                _ if is_left_out && !wanted_ids.contains(&id) => &mut existing.untouched,
                // Another ref may still need a singleton that this release no longer has.
                Ownership::Singleton
                    if has_other_refs
                        && !wanted_ids.contains(&id)
                        && !service_of(object).is_some_and(|service| taken.contains(service)) =>
                {
                    &mut existing.unpruned
                }
                _ => &mut existing.current,
            };
            list.push(object);
        }
        existing.unpruned.extend(takeover.neighbours.iter().filter(|_| !takeover.objects.is_empty()));
        existing
    }

    /// All that is there after the run, but for what is only followed.
    pub(super) fn after<'w>(&self, wanted: &[&'w Object]) -> Vec<&'w Object>
    where
        'a: 'w,
    {
        let applied = wanted.iter().filter(|object| !self.shared.contains_key(&object.id()));
        applied.copied().chain(self.untouched.iter().copied()).collect()
    }

    /// The `discarded` claims count as gone.
    pub(super) fn compare(&self, wanted: &[&Object], state: &ClusterState, discarded: &[&Object]) -> ChangeSet {
        let current = Current {
            objects: self.current.iter().chain(&self.untouched).copied().collect(),
            kept: self.unpruned.clone(),
            claims: Some(
                state
                    .all(PERSISTENT_VOLUME_CLAIM)
                    .filter(|claim| !discarded.iter().any(|gone| std::ptr::eq(*gone, *claim)))
                    .collect(),
            ),
        };
        davit_changes::compare(&current, &self.after(wanted))
    }
}

/// By base name: the Job that is wanted, or else the newest.
fn current_jobs<'a>(state: &'a ClusterState, wanted: &HashSet<ObjectId>) -> HashMap<&'a str, &'a Object> {
    let mut jobs = Vec::from_iter(state.all(JOB));
    jobs.sort_by_cached_key(|job| (wanted.contains(&job.id()), job.metadata("creationTimestamp")));
    jobs.into_iter().map(|job| (job.base_name(), job)).collect()
}

/// A workload exists if one of its name does, whatever its kind or hash.
fn shared_singletons<'a>(
    identity: &Identity,
    wanted: &[&Object],
    state: &'a ClusterState,
) -> HashMap<ObjectId, &'a Object> {
    let found = |object: &&Object| {
        let workloads =
            state.objects.values().filter(|found| found.role == Role::Workload && object.role == Role::Workload);
        let same_name = workloads.filter(|found| found.base_name() == object.base_name());
        let found = state
            .objects
            .get(&object.id())
            .or_else(|| same_name.max_by_key(|found| found.metadata("creationTimestamp")));
        Some((object.id(), found?))
    };
    wanted.iter().filter(|object| identity.slug.is_some() && is_singleton(object)).filter_map(found).collect()
}
