//! What is deleted once the wanted objects run.

use std::collections::HashSet;

use davit_changes::{Cascade, Step};
use davit_object::kinds::JOB;
use davit_object::{Object, ObjectId, Role};
use davit_pods::{ConfigKind, ConfigRef, config_refs, ordinals, pins};

use super::{Plan, deleted_by};
use crate::health::has_ended;
use crate::identity::service_of;
use crate::live::Live;
use crate::revision::Draft;

impl Plan<'_> {
    /// `pods` are those that run by then.
    pub(crate) fn pruning<'p>(
        &'p self,
        live: &Live,
        draft: &Draft,
        pods: impl Iterator<Item = &'p Object>,
    ) -> Vec<Step> {
        if !self.request.is_whole() {
            return Vec::new();
        }
        let for_rollback = live.history.hashed_objects(draft);
        let services: HashSet<&str> = self.entries.values().filter_map(|entry| service_of(&entry.object)).collect();
        let inactive = &self.request.release.inactive;
        let users = self
            .entries
            .values()
            .map(|entry| &entry.object)
            .chain(self.sides.bystanders.iter().chain(&self.sides.followed).copied());
        let read: HashSet<ConfigRef> =
            users.chain(pods.filter(|pod| !pod.is_deleted() && !has_ended(pod))).flat_map(reads).collect();
        let wanted: HashSet<ObjectId> = self.entries.values().map(|entry| entry.object.id()).collect();
        let stays = |object: &Object| {
            let service = service_of(object).unwrap_or_default();
            // A Job that has ended shows what happened, and the pods of its revision may wait for it.
            let is_useful = !object.is(JOB) || (has_ended(object) && services.contains(service));
            (is_useful && for_rollback.contains(&object.id().to_string()))
                || wanted.contains(&object.id())
                || inactive.iter().any(|name| name == service)
                || ConfigKind::of(object.kind()).is_some_and(|kind| read.contains(&ConfigRef::new(kind, object.name())))
        };
        let removed_before: HashSet<&ObjectId> = self.removals().filter_map(deleted_by).collect();
        let is_due = |step: &Step| {
            deleted_by(step).is_none_or(|id| {
                !removed_before.contains(id) && live.objects.get(id).is_some_and(|object| !stays(object))
            })
        };
        let earlier =
            self.sides.earlier.iter().map(|object| Step::Delete { object: object.id(), cascade: Cascade::Background });
        self.changes.leftovers.steps.iter().cloned().chain(earlier).filter(is_due).collect()
    }

    /// The workloads that run, if the release has a successor for none of them. That is more likely a wrong file than a wish.
    pub(crate) fn replaces_everything(&self) -> Option<Vec<ObjectId>> {
        let is_workload = |object: &&Object| object.role == Role::Workload;
        let wanted: HashSet<&str> =
            self.entries.values().map(|entry| &entry.object).filter(is_workload).map(Object::base_name).collect();
        let running = Vec::from_iter(
            self.sides.current.iter().copied().filter(is_workload).filter(|workload| workload.is_from_server()),
        );
        let moved: HashSet<&ObjectId> = self.preparation.iter().filter_map(deleted_by).collect();
        let goes = |workload: &&Object| !wanted.contains(workload.base_name()) && !moved.contains(&workload.id());
        (self.request.is_whole() && !running.is_empty() && running.iter().all(goes))
            .then(|| running.into_iter().map(Object::id).collect())
    }
}

fn reads(object: &Object) -> impl Iterator<Item = ConfigRef> + use<> {
    let pinned = pins::in_force(object.pod_template())
        .into_iter()
        .map(|(source, snapshot)| ConfigRef::new(source.kind, snapshot));
    config_refs(object.pod_template())
        .into_iter()
        .map(|(config, _)| config)
        .chain(ordinals::names(object))
        .chain(pinned)
}
