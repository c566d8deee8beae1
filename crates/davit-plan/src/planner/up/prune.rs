//! What is deleted once the wanted objects run.

use std::collections::HashSet;

use davit_changes::{Cascade, Step};
use davit_object::kinds::JOB;
use davit_object::{Object, ObjectId, Role};
use davit_pods::ConfigRef;

use super::comparison::{Comparison, deleted_by};
use super::steps::deletion;
use crate::Operation;
use crate::objects::configs::{configs_read_by, is_among};
use crate::objects::identity::service_of;
use crate::objects::status::has_ended;
use crate::operation::Task;
use crate::refused::name_list;
use crate::state::Draft;

impl Comparison<'_> {
    pub(super) fn pruning(&self, draft: &Draft) -> Task {
        let (mut objects, mut operations) = (Vec::new(), Vec::new());
        for operation in self.pruning_steps(draft).iter().filter_map(|step| deletion(step, self.state)) {
            match operation {
                Operation::Delete { object, cascade: Cascade::Background } => objects.push(object),
                operation => operations.push(operation),
            }
        }
        operations.extend((!objects.is_empty()).then_some(Operation::Prune(objects)));
        let deleted = operations.iter().flat_map(Operation::deleted).filter(|object| !object.has_hashed_name());
        match name_list(deleted.map(Object::id)).replace('`', "") {
            names if names.is_empty() => operations.into(),
            names => Task::from(operations).announced(format!("Pruning {names}")),
        }
    }

    fn pruning_steps(&self, draft: &Draft) -> Vec<Step> {
        let state = self.state;
        if !self.request.has_all_services() {
            return Vec::new();
        }
        let for_rollback = state.history.hashed_objects(&draft.hash);
        let services: HashSet<&str> = self.entries.values().filter_map(|entry| service_of(&entry.object)).collect();
        let inactive = &self.request.release.inactive;
        let kept = super::backups::kept_by_rollback(self);
        let staying = self.entries.values().map(|entry| &entry.object).chain(kept);
        let users = staying.clone().chain(self.existing.untouched.iter().chain(&self.existing.unpruned).copied());
        let read: HashSet<ConfigRef> = users.flat_map(configs_read_by).collect();
        let wanted: HashSet<ObjectId> = staying.map(Object::id).collect();
        let stays = |object: &Object| {
            let service = service_of(object).unwrap_or_default();
            // A Job that has ended shows what happened, and the pods of its revision may wait for it.
            let is_useful = !object.is(JOB) || (has_ended(object) && services.contains(service));
            (is_useful && for_rollback.contains(&object.id().to_string()))
                || wanted.contains(&object.id())
                || inactive.iter().any(|name| name == service)
                || is_among(object, &read)
        };
        let removed_before: HashSet<&ObjectId> = self.removals().filter_map(deleted_by).collect();
        let is_due = |step: &Step| {
            deleted_by(step).is_none_or(|id| {
                !removed_before.contains(id) && state.objects.get(id).is_some_and(|object| !stays(object))
            })
        };
        let earlier = self
            .existing
            .earlier
            .iter()
            .map(|object| Step::Delete { object: object.id(), cascade: Cascade::Background });
        self.changes.leftovers.steps.iter().cloned().chain(earlier).filter(is_due).collect()
    }

    /// The workloads that run, if the release has a successor for none of them. That is more likely a wrong file than a wish.
    pub(super) fn replaces_everything(&self) -> Option<Vec<ObjectId>> {
        let is_workload = |object: &&Object| object.role == Role::Workload;
        let wanted: HashSet<&str> =
            self.entries.values().map(|entry| &entry.object).filter(is_workload).map(Object::base_name).collect();
        let running = Vec::from_iter(
            self.existing.current.iter().copied().filter(is_workload).filter(|workload| workload.is_from_server()),
        );
        let moved: HashSet<&ObjectId> = self.preparation.iter().filter_map(deleted_by).collect();
        let goes = |workload: &&Object| !wanted.contains(workload.base_name()) && !moved.contains(&workload.id());
        (self.request.has_all_services() && !running.is_empty() && running.iter().all(goes))
            .then(|| running.into_iter().map(Object::id).collect())
    }
}
