//! What has to become of each object, before that is put into operations.

use std::collections::{BTreeMap, HashMap, HashSet};

use davit_changes::{Cascade, ChangeSet, Step, Transfer};
use davit_object::kinds::{CONFIG_MAP, JOB, PERSISTENT_VOLUME_CLAIM, POD};
use davit_object::marks::{FILLS, HASH_OF};
use davit_object::{Object, ObjectId, Role};
use davit_pods::config_refs;

use super::entry::{self, Action, Entry};
use super::existing::Existing;
use super::request::Request;
use super::takeover::Takeover;
use super::unbound;
use crate::objects::claims::named_claims;
use crate::objects::scale::is_marked;
use crate::objects::status::{has_ended, has_failed, is_ready_when_running, is_stuck, owner_of};
use crate::order::Groups;
use crate::state::Revision;
use crate::{ClusterState, Identity, Refused};

pub(super) struct Comparison<'a> {
    pub(super) identity: &'a Identity,
    pub(super) state: &'a ClusterState,
    pub(super) request: Request<'a>,
    pub(super) groups: Groups<'a>,
    /// By position among the release's objects.
    pub(super) entries: BTreeMap<usize, Entry<'a>>,
    pub(super) takeover: Takeover<'a>,
    pub(super) existing: Existing<'a>,
    pub(super) changes: ChangeSet,
    /// The steps that come before anything is applied.
    pub(super) preparation: Vec<Step>,
    /// How many of the first steps delete claims that never got storage.
    pub(super) discards: usize,
}

pub(super) fn deleted_by(step: &Step) -> Option<&ObjectId> {
    if let Step::Delete { object, .. } = step { Some(object) } else { None }
}

impl<'a> Comparison<'a> {
    pub(super) fn new(
        identity: &'a Identity,
        request: Request<'a>,
        state: &'a ClusterState,
        outlines: &'a [Object],
    ) -> Result<Self, Refused> {
        let (objects, options) = (&request.release.objects, request.options);
        let groups = Groups::of(request.release, &options.services, !options.skips_dependencies)?;
        let positions = groups.objects();
        let wanted = Vec::from_iter(positions.iter().map(|position| &objects[*position]));
        let takeover = Takeover::new(identity, request.release, &wanted, state)?;
        let existing = Existing::new(identity, &request, &wanted, state, outlines, &takeover);
        let applied =
            Vec::from_iter(wanted.iter().copied().filter(|object| !existing.shared.contains_key(&object.id())));
        let (discarded, makers): (Vec<_>, Vec<_>) = unbound::find(identity, &applied, state).into_iter().unzip();
        let changes = existing.compare(&wanted, state, &discarded);

        let staying = state.objects.values().filter(|object| !identity.controls(object) || !request.has_all_services());
        let autoscaled = entry::autoscaled(staying.chain(objects));
        let entry = |position: usize| {
            let (object, shared) = (&objects[position], existing.shared.get(&objects[position].id()));
            let entry = Entry::new(
                object,
                state.objects.get(&object.id()),
                autoscaled.contains(&(object.kind(), object.name())),
            );
            match shared {
                Some(found) => {
                    (position, Entry { live: Some(found), action: Action::Share, removals: Vec::new(), ..entry })
                }
                None => (position, entry),
            }
        };
        let entries = positions.into_iter().map(entry).collect();
        let mut comparison = Comparison {
            identity,
            state,
            request,
            groups,
            entries,
            takeover,
            existing,
            changes,
            preparation: Vec::new(),
            discards: 0,
        };
        comparison.drop_snapshots_of_shared();
        comparison.schedule_steps(state);
        comparison.discard(makers.into_iter().flatten().chain(discarded));
        comparison.schedule_jobs(state);
        comparison.keep_logins();
        Ok(comparison)
    }

    /// All deletions that come before an object is applied.
    pub(super) fn removals(&self) -> impl Iterator<Item = &Step> {
        self.preparation.iter().chain(self.entries.values().flat_map(|entry| &entry.removals))
    }

    pub(super) fn transfers(&self) -> impl Iterator<Item = &Transfer> {
        self.preparation
            .iter()
            .filter_map(|step| if let Step::Transfer(transfer) = step { Some(transfer) } else { None })
    }

    /// Each snapshot that the workloads read now, with the wanted one that takes its place.
    pub(super) fn replaced_snapshots(&self) -> Vec<(&'a Object, &Object)> {
        let read = self.existing.current.iter().flat_map(|object| config_refs(object.pod_template()));
        let read: HashSet<String> = read.map(|(config, _)| config.to_string()).collect();
        let is_read = |object: &Object| read.contains(&object.id().to_string());
        let in_use = self.existing.earlier.iter().filter(|object| is_read(object));
        let in_use: HashMap<_, &Object> = in_use.map(|old| ((old.kind(), old.label(HASH_OF)), *old)).collect();
        let wanted = self
            .entries
            .values()
            .map(|entry| &entry.object)
            .filter(|new| new.label(HASH_OF).is_some() && !is_read(new));
        wanted.filter_map(|new| Some((*in_use.get(&(new.kind(), new.label(HASH_OF)))?, new))).collect()
    }

    /// The workload that runs in the place of a wanted one, whatever its kind or hash.
    pub(super) fn predecessor(&self, wanted: &Object) -> Option<&'a Object> {
        let is_it = |found: &&Object| {
            found.role == Role::Workload && found.is_from_server() && found.base_name() == wanted.base_name()
        };
        self.existing.current.iter().copied().find(is_it)
    }

    /// The workloads that are there after the run.
    pub(super) fn workloads_after(&self) -> Vec<&Object> {
        let wanted = self.entries.keys().map(|position| &self.request.release.objects[*position]);
        self.existing.after(&Vec::from_iter(wanted.filter(|object| object.role == Role::Workload)))
    }

    /// Has each Job that mounts this claim run again, although it has not changed.
    pub(super) fn run_jobs_again(&mut self, claim: &str) {
        let is_it = |entry: &&mut Entry| {
            entry.object.is(JOB)
                && matches!(entry.action, Action::Keep | Action::Update)
                && named_claims(&entry.object).any(|name| name == claim)
        };
        self.entries.values_mut().filter(is_it).for_each(Entry::recreate);
    }

    /// The token or the certificate in an earlier revision may have expired.
    fn keep_logins(&mut self) {
        for entry in self
            .entries
            .values_mut()
            .filter(|entry| self.request.rollback_to.is_some() && entry.action == Action::Update)
        {
            if matches!(entry.object.body.get("type").text(), "kubernetes.io/dockerconfigjson" | "kubernetes.io/tls") {
                entry.action = Action::Keep;
            }
        }
    }

    /// A singleton that is left as it is would never read them.
    fn drop_snapshots_of_shared(&mut self) {
        let entries = &mut self.entries;
        let (shared, own): (Vec<_>, Vec<_>) =
            self.groups.list.iter().partition(|group| entries[&group.workload].action == Action::Share);
        let needed: HashSet<&usize> = own.iter().flat_map(|group| &group.objects).collect();
        for position in shared.iter().flat_map(|group| &group.objects).filter(|position| !needed.contains(position)) {
            if entries.get(position).is_some_and(|entry| entry.object.has_hashed_name()) {
                entries.remove(position);
            }
        }
    }

    /// An object that only has to be made again goes at the last moment, so that a failure before then leaves it alone.
    fn schedule_steps(&mut self, state: &ClusterState) {
        let key = |object: &Object| match object.role {
            Role::Workload => (String::new(), object.base_name().to_owned()),
            _ => (object.kind().to_owned(), object.name().to_owned()),
        };
        let successors: HashMap<_, usize> =
            self.entries.iter().map(|(position, entry)| (key(&entry.object), *position)).collect();
        let steps = std::mem::take(&mut self.changes.steps);
        let last_transfer = steps.iter().rposition(|step| matches!(step, Step::Transfer(_)));
        let mut successor = None;
        for (position, step) in steps.into_iter().enumerate() {
            successor = match &step {
                Step::Delete { object, .. } => {
                    state.objects.get(object).and_then(|object| successors.get(&key(object)))
                }
                Step::DeletePods { .. } => successor,
                _ => None,
            };
            match successor.and_then(|successor| self.entries.get_mut(successor)) {
                Some(entry) if Some(position) > last_transfer => entry.remove_first(step),
                entry => {
                    entry.into_iter().zip(deleted_by(&step)).for_each(|(entry, deleted)| entry.note_deletion(deleted));
                    self.preparation.push(step);
                }
            }
        }
        for (map, _) in &self.changes.leftovers.maps_in_the_way {
            let successor = successors.get(&(CONFIG_MAP.name.into(), map.name.to_string()));
            if let Some(entry) = successor.and_then(|position| self.entries.get_mut(position)) {
                entry.remove_first(Step::Delete { object: map.clone(), cascade: Cascade::Background });
            }
        }
    }

    /// Deletes these before all else.
    fn discard(&mut self, objects: impl Iterator<Item = &'a Object>) {
        let mut steps = Vec::new();
        for object in objects {
            self.entries.values_mut().for_each(|entry| entry.note_deletion(&object.id()));
            // A StatefulSet may own its other claims. Its successor takes its pods over, which cannot have started.
            let cascade = if object.role == Role::Claim { Cascade::Foreground } else { Cascade::Orphan };
            steps.push(Step::Delete { object: object.id(), cascade });
        }
        self.discards = steps.len();
        self.preparation.splice(0..0, steps);
    }

    fn schedule_jobs(&mut self, state: &ClusterState) {
        let last_run =
            state.history.last(Revision::has_run).map(|revision| (revision.created(), revision.hashed_objects()));
        // A later release has had another Job in its place, and may have undone its work.
        let is_superseded = |job: &Object| {
            let is_older = |(created, jobs): &(&str, Vec<String>)| {
                job.metadata("creationTimestamp") < *created && !jobs.contains(&job.id().to_string())
            };
            job.has_hashed_name()
                && last_run.as_ref().is_some_and(is_older)
                && state.all(JOB).any(|other| other.base_name() == job.base_name() && other.name() != job.name())
        };
        let stuck: HashSet<&str> =
            state.all(POD).filter(|pod| !has_ended(pod) && is_stuck(pod)).filter_map(owner_of).collect();
        let own_jobs = self
            .existing
            .current
            .iter()
            .chain(&self.existing.earlier)
            .filter(|job| job.is(JOB) && job.is_from_server());
        let unfinished = Vec::from_iter(own_jobs.filter(|job| !has_ended(job)));
        for entry in self.entries.values_mut().filter(|entry| entry.object.is(JOB) && entry.action != Action::Share) {
            let (name, base_name) = (entry.object.name().to_owned(), entry.object.base_name().to_owned());
            // Two runs of one migration must not overlap.
            let others =
                Vec::from_iter(unfinished.iter().filter(|job| job.base_name() == base_name && job.name() != name));
            for other in &others {
                entry.remove_first(Step::Delete { object: other.id(), cascade: Cascade::Foreground });
            }
            let is_new = |claim: &str| !state.all(PERSISTENT_VOLUME_CLAIM).any(|found| found.name() == claim);
            let is_needed_again = entry.object.annotation(FILLS).is_some_and(is_new)
                || (is_ready_when_running(&entry.object) && !others.is_empty());
            if is_needed_again {
                entry.live.into_iter().for_each(|_| entry.recreate());
            } else if self.request.rollback_to.is_some() {
                entry.action = Action::Skip;
            } else if entry.live.is_some_and(|job| {
                let is_due = has_ended(job) && (is_marked(job) || self.request.options.recreation.of_ended_jobs);
                is_due || has_failed(job) || stuck.contains(job.metadata("uid")) || is_superseded(job)
            }) {
                entry.recreate();
            }
        }
    }
}
