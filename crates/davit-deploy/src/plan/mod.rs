//! What it takes to get from what runs to a release. Nothing here reads or writes anything.

mod entry;
mod groups;
mod prune;
mod safety;
mod sides;
mod takeover;
mod unbound;

use std::collections::{BTreeMap, HashMap, HashSet};

use davit_changes::{Cascade, ChangeSet, Step};
use davit_object::kinds::{CONFIG_MAP, JOB, PERSISTENT_VOLUME_CLAIM, POD};
use davit_object::marks::FILLS;
use davit_object::{Object, ObjectId, Release, Role};

pub(crate) use self::entry::{Action, Entry};
pub(crate) use self::groups::{Group, Groups};
use self::sides::Sides;
use self::takeover::Takeover;
pub(crate) use self::takeover::{Predecessors, is_converted_for};
pub(crate) use self::unbound::is_unbound;
use crate::claims::named_claims;
use crate::health::{has_ended, has_failed, is_ready_when_running, is_stuck, owner_of};
use crate::live::Live;
use crate::revision::Revision;
use crate::{Identity, Stop};

#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    /// Its objects are marked.
    pub(crate) release: &'a Release,
    /// Empty for all.
    pub(crate) services: &'a [String],
    /// The revision that it brings back.
    pub(crate) rollback_to: Option<u32>,
}

pub(crate) struct Plan<'a> {
    pub(crate) request: Request<'a>,
    pub(crate) groups: Groups<'a>,
    /// By position among the release's objects.
    pub(crate) entries: BTreeMap<usize, Entry<'a>>,
    pub(crate) takeover: Takeover<'a>,
    pub(crate) sides: Sides<'a>,
    pub(crate) changes: ChangeSet,
    /// The steps that come before anything is applied.
    pub(crate) preparation: Vec<Step>,
}

impl Request<'_> {
    pub(crate) fn is_whole(&self) -> bool {
        self.services.is_empty()
    }
}

pub(crate) fn deleted_by(step: &Step) -> Option<&ObjectId> {
    if let Step::Delete { object, .. } = step { Some(object) } else { None }
}

impl<'a> Plan<'a> {
    pub(crate) fn new(
        identity: &Identity,
        request: Request<'a>,
        live: &'a Live,
        outlines: &'a [Object],
    ) -> Result<Self, Stop> {
        let (objects, groups) = (&request.release.objects, Groups::new(request.release, request.services)?);
        let positions = groups.objects();
        let wanted = Vec::from_iter(positions.iter().map(|position| &objects[*position]));
        let takeover = Takeover::new(identity, request.release, &wanted, live)?;
        let sides = Sides::new(identity, &request, &wanted, live, outlines, &takeover);
        let applied = Vec::from_iter(wanted.iter().copied().filter(|object| !sides.shared.contains_key(&object.id())));
        let (discarded, makers): (Vec<_>, Vec<_>) = unbound::find(identity, &applied, live).into_iter().unzip();
        let mut changes = sides.compare(&wanted, live, &discarded);
        let before = [sides.current.as_slice(), &sides.bystanders, &sides.followed].concat();
        changes.findings.extend(safety::stale_claims(&applied, &before, live));

        let staying = live.objects.values().filter(|object| !identity.controls(object) || !request.is_whole());
        let autoscaled = entry::autoscaled(staying.chain(objects));
        let entry = |position: usize| {
            let (object, shared) = (&objects[position], sides.shared.get(&objects[position].id()));
            let entry = Entry::new(
                object,
                live.objects.get(&object.id()),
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
        let mut plan = Plan { request, groups, entries, takeover, sides, changes, preparation: Vec::new() };
        plan.drop_snapshots_of_shared();
        plan.schedule_steps(live);
        plan.discard(makers.into_iter().flatten().chain(discarded));
        plan.schedule_jobs(live);
        Ok(plan)
    }

    /// All deletions that come before an object is applied.
    pub(crate) fn removals(&self) -> impl Iterator<Item = &Step> {
        self.preparation.iter().chain(self.entries.values().flat_map(|entry| &entry.removals))
    }

    /// The workloads that are there after the run.
    pub(crate) fn workloads_after(&self) -> Vec<&Object> {
        let wanted = self.entries.keys().map(|position| &self.request.release.objects[*position]);
        self.sides.after(&Vec::from_iter(wanted.filter(|object| object.role == Role::Workload)))
    }

    /// Has each Job that mounts this claim run again, although it has not changed.
    pub(crate) fn run_jobs_again(&mut self, claim: &str) {
        let is_it = |entry: &&mut Entry| {
            entry.object.is(JOB)
                && matches!(entry.action, Action::Keep | Action::Update)
                && named_claims(&entry.object).any(|name| name == claim)
        };
        self.entries.values_mut().filter(is_it).for_each(Entry::recreate);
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
    fn schedule_steps(&mut self, live: &Live) {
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
                Step::Delete { object, .. } => live.objects.get(object).and_then(|object| successors.get(&key(object))),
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
        self.preparation.splice(0..0, steps);
    }

    fn schedule_jobs(&mut self, live: &Live) {
        let last_run =
            live.history.last(Revision::has_run).map(|revision| (revision.created(), revision.hashed_objects()));
        // A later release has had another Job in its place, and may have undone its work.
        let is_superseded = |job: &Object| {
            let is_older = |(created, jobs): &(&str, Vec<String>)| {
                job.metadata("creationTimestamp") < *created && !jobs.contains(&job.id().to_string())
            };
            job.has_hashed_name()
                && last_run.as_ref().is_some_and(is_older)
                && live.all(JOB).any(|other| other.base_name() == job.base_name() && other.name() != job.name())
        };
        let stuck: HashSet<&str> =
            live.all(POD).filter(|pod| !has_ended(pod) && is_stuck(pod)).filter_map(owner_of).collect();
        let own_jobs =
            self.sides.current.iter().chain(&self.sides.earlier).filter(|job| job.is(JOB) && job.is_from_server());
        let unfinished = Vec::from_iter(own_jobs.filter(|job| !has_ended(job)));
        for entry in self.entries.values_mut().filter(|entry| entry.object.is(JOB) && entry.action != Action::Share) {
            let (name, base_name) = (entry.object.name().to_owned(), entry.object.base_name().to_owned());
            // Two runs of one migration must not overlap.
            let others =
                Vec::from_iter(unfinished.iter().filter(|job| job.base_name() == base_name && job.name() != name));
            for other in &others {
                entry.remove_first(Step::Delete { object: other.id(), cascade: Cascade::Foreground });
            }
            let is_new = |claim: &str| !live.all(PERSISTENT_VOLUME_CLAIM).any(|found| found.name() == claim);
            let is_needed_again = entry.object.annotation(FILLS).is_some_and(is_new)
                || (is_ready_when_running(&entry.object) && !others.is_empty());
            if is_needed_again {
                entry.live.into_iter().for_each(|_| entry.recreate());
            } else if self.request.rollback_to.is_some() {
                entry.action = Action::Skip;
            } else if entry
                .live
                .is_some_and(|job| has_failed(job) || stuck.contains(job.metadata("uid")) || is_superseded(job))
            {
                entry.recreate();
            }
        }
    }
}
