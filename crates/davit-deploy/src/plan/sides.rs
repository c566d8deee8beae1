//! Sorts the objects in the cluster by what a run may do to them.

use std::collections::{HashMap, HashSet};

use davit_changes::{ChangeSet, Current};
use davit_object::kinds::{JOB, PERSISTENT_VOLUME_CLAIM};
use davit_object::marks::{HASH_OF, TRANSFER};
use davit_object::{Object, ObjectId, Role};

use super::Request;
use super::takeover::Takeover;
use crate::Identity;
use crate::identity::{Ownership, is_singleton, service_of};
use crate::live::Live;

#[derive(Default)]
pub(crate) struct Sides<'a> {
    /// What the wanted objects take the place of.
    pub(crate) current: Vec<&'a Object>,
    /// They stay as they are: the services that this run leaves out, and the workloads of other refs.
    pub(crate) bystanders: Vec<&'a Object>,
    /// Their data is followed, but they are not pruned.
    pub(crate) followed: Vec<&'a Object>,
    /// The application's snapshots, and its Jobs but for the current one of each service.
    pub(crate) earlier: Vec<&'a Object>,
    /// Under a ref: each wanted singleton that exists, with what is there.
    pub(crate) shared: HashMap<ObjectId, &'a Object>,
}

impl<'a> Sides<'a> {
    /// `outlines` stand for workloads that are gone while their claims are not.
    pub(super) fn new(
        identity: &Identity,
        request: &Request,
        wanted: &[&Object],
        live: &'a Live,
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

        let mut sides = Sides { shared: shared_singletons(identity, wanted, live), ..Sides::default() };
        let shared: HashSet<ObjectId> = sides.shared.values().map(|object| object.id()).collect();
        let (current_jobs, has_other_refs) = (current_jobs(live, &wanted_ids), live.has_other_refs(identity));
        for object in live.objects.values().chain(outlines).filter(|object| object.label(TRANSFER).is_none()) {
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
                _ if shared.contains(&id) => &mut sides.bystanders,
                _ if is_earlier && is_own => &mut sides.earlier,
                _ if is_earlier => continue,
                Ownership::OtherRef if is_workload => &mut sides.bystanders,
                Ownership::Singleton if !is_own && is_workload => &mut sides.followed,
                _ if !is_own => continue,
                _ if is_left_out && !wanted_ids.contains(&id) => &mut sides.bystanders,
                // Another ref may still need a singleton that this release no longer has.
                Ownership::Singleton
                    if has_other_refs
                        && !wanted_ids.contains(&id)
                        && !service_of(object).is_some_and(|service| taken.contains(service)) =>
                {
                    &mut sides.followed
                }
                _ => &mut sides.current,
            };
            list.push(object);
        }
        sides.followed.extend(takeover.neighbours.iter().filter(|_| !takeover.objects.is_empty()));
        sides
    }

    /// All that is there after the run, but for what is only followed.
    pub(crate) fn after<'w>(&self, wanted: &[&'w Object]) -> Vec<&'w Object>
    where
        'a: 'w,
    {
        let applied = wanted.iter().filter(|object| !self.shared.contains_key(&object.id()));
        applied.copied().chain(self.bystanders.iter().copied()).collect()
    }

    /// The `discarded` claims count as gone.
    pub(super) fn compare(&self, wanted: &[&Object], live: &Live, discarded: &[&Object]) -> ChangeSet {
        let current = Current {
            objects: self.current.iter().chain(&self.bystanders).copied().collect(),
            kept: self.followed.clone(),
            claims: Some(
                live.all(PERSISTENT_VOLUME_CLAIM)
                    .filter(|claim| !discarded.iter().any(|gone| std::ptr::eq(*gone, *claim)))
                    .collect(),
            ),
        };
        davit_changes::compare(&current, &self.after(wanted))
    }
}

/// By base name: the Job that is wanted, or else the newest.
fn current_jobs<'a>(live: &'a Live, wanted: &HashSet<ObjectId>) -> HashMap<&'a str, &'a Object> {
    let mut jobs = Vec::from_iter(live.all(JOB));
    jobs.sort_by_cached_key(|job| (wanted.contains(&job.id()), job.metadata("creationTimestamp")));
    jobs.into_iter().map(|job| (job.base_name(), job)).collect()
}

/// A workload exists if one of its name does, whatever its kind or hash.
fn shared_singletons<'a>(identity: &Identity, wanted: &[&Object], live: &'a Live) -> HashMap<ObjectId, &'a Object> {
    let existing = |object: &&Object| {
        let workloads =
            live.objects.values().filter(|found| found.role == Role::Workload && object.role == Role::Workload);
        let same_name = workloads.filter(|found| found.base_name() == object.base_name());
        let found = live
            .objects
            .get(&object.id())
            .or_else(|| same_name.max_by_key(|found| found.metadata("creationTimestamp")));
        Some((object.id(), found?))
    };
    wanted.iter().filter(|object| identity.slug.is_some() && is_singleton(object)).filter_map(existing).collect()
}
