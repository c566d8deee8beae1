//! The revision of a run. It holds all that a run applies, and the services that it leaves out as they last ran.

use std::collections::{BTreeSet, HashSet};

use davit_document::Node;
use davit_object::kinds::{JOB, POD};
use davit_object::marks::COMMIT;
use davit_object::{Object, ObjectId, Release, Role};

use super::comparison::{Comparison, deleted_by};
use crate::objects::identity::service_of;
use crate::objects::status::{has_ended, has_failed, is_ready, is_ready_when_running, is_stuck, selects};
use crate::order::Groups;
use crate::refused::NAMES_SHOWN;
use crate::state::{Draft, Revision, Status};
use crate::{Event, Identity, Operation, Plan, Refused};

/// Records it, prunes once it has succeeded, and notes how it has ended.
pub(super) fn record(comparison: &Comparison, plan: &mut Plan) -> Result<(), Refused> {
    let (history, request, mut draft) = (&comparison.state.history, comparison.request, draft(comparison));
    draft.salt = request.release.salt.as_ref().or(history.salt()).cloned().unwrap_or_default();
    draft.messages = request.release.messages.join("\n");
    let set = |secret: &Object, status: Status| {
        let mut object = secret.clone();
        object.body.remove("data");
        Operation::Mark { object, metadata: status.to_metadata() }
    };
    let (number, secret, before) = match history.latest() {
        Some(latest) if latest.holds(&draft.hash) => (latest.number, latest.secret.clone(), latest.status()),
        latest => {
            let has_become_ready = |latest: &&Revision| latest.status() == Status::Applied && runs_well(comparison);
            plan.before
                .side_by_side(latest.filter(has_become_ready).map(|latest| set(&latest.secret, Status::Succeeded)));
            let number = latest.map_or(1, |latest| latest.number + 1);
            let mut secrets = draft.secrets(comparison.identity, number, &describe(comparison), request.rollback_to)?;
            let last = secrets.len() - 1;
            if let Some(earlier) = history.last(|revision| Some(revision.number) == request.rollback_to) {
                let commit = earlier.secret.annotation(COMMIT).unwrap_or_default();
                secrets[last].body.branch("metadata").branch("annotations").set(COMMIT, commit);
            }
            let first = secrets[last].clone();
            plan.before.then(Operation::Record(secrets));
            (number, first, Status::Pending)
        }
    };
    // A revision that has once succeeded stays so: what fails later is not its content.
    let ending = |status| (before != status && before != Status::Succeeded).then(|| set(&secret, status));
    let (status, word) =
        if request.options.waiting.until_ready { (Status::Succeeded, "ready") } else { (Status::Applied, "applied") };
    super::backups::schedule(comparison, number, plan);
    plan.on_success.then(comparison.pruning(&draft));
    plan.on_success
        .then(Vec::from_iter(history.outdated(Some((&draft.hash, number))).cloned().map(Operation::DeleteRevision)));
    plan.on_success.side_by_side(ending(status));
    plan.on_failure.side_by_side(ending(Status::Failed));
    plan.is_new_release = before != Status::Succeeded;
    let good = history.last(|revision| revision.number < number && revision.status() == Status::Succeeded);
    plan.way_back =
        good.filter(|_| request.rollback_to.is_none()).map(|good| rollback_command(comparison.identity, good.number));
    plan.done = Some(Event::Done { summary: format!("Revision {number} is {word}"), revision: Some(number) });
    Ok(())
}

fn rollback_command(identity: &Identity, number: u32) -> String {
    identity.command(&format!("rollback {number}"))
}

fn draft(comparison: &Comparison) -> Draft {
    let (release, state) = (comparison.request.release, comparison.state);
    if comparison.request.has_all_services() && release.inactive.is_empty() {
        return Draft::new(release, &state.catalog);
    }
    let mut recorded = Release { lock: release.lock.clone(), ..Release::default() };
    recorded.objects.extend(comparison.groups.objects().into_iter().map(|position| release.objects[position].clone()));
    recorded.services.extend(comparison.groups.list.iter().flat_map(|group| group.services.iter().copied().cloned()));
    let earlier = state.history.last(Revision::has_run).and_then(|revision| state.history.open(revision).ok());
    earlier.iter().for_each(|earlier| add_left_out(&mut recorded, earlier, comparison));
    // A rollback to it must not prune the services of which it knows nothing.
    let known: HashSet<&str> = recorded.services.iter().map(|service| service.name.as_str()).collect();
    let all = release.inactive.iter().chain(release.services.iter().map(|service| &service.name));
    recorded.inactive = all.filter(|name| !known.contains(name.as_str())).cloned().collect();
    Draft::new(&recorded, &state.catalog)
}

fn add_left_out(recorded: &mut Release, earlier: &Release, comparison: &Comparison) {
    let Ok(groups) = Groups::new(earlier, &[]) else { return };
    let taken: HashSet<_> = recorded.services.iter().map(|service| service.name.clone()).collect();
    let gone: HashSet<ObjectId> =
        recorded.objects.iter().map(Object::id).chain(comparison.removals().filter_map(deleted_by).cloned()).collect();
    let is_partial = !comparison.request.has_all_services();
    let mut positions = BTreeSet::from_iter(groups.common.iter().copied().filter(|_| is_partial));
    for group in &groups.list {
        let is_inactive =
            group.services.iter().any(|service| comparison.request.release.inactive.contains(&service.name));
        let is_replaced = gone.contains(&earlier.objects[group.workload].id())
            || group.services.iter().any(|service| taken.contains(&service.name));
        if (is_partial || is_inactive) && !is_replaced {
            positions.extend(group.objects.iter().chain([&group.workload]));
            recorded.services.extend(group.services.iter().copied().cloned());
        }
    }
    let added = Vec::from_iter(
        positions.into_iter().map(|position| &earlier.objects[position]).filter(|object| !gone.contains(&object.id())),
    );
    // What was known of their images stays too, so that no tag moves.
    let images = Vec::from_iter(
        added.iter().flat_map(|object| object.containers()).map(|container| container.get("image").text()),
    );
    let runs =
        |name: &str| images.iter().any(|image| image.split('@').next().is_some_and(|start| start.ends_with(name)));
    for (section, entries) in earlier.lock.entries() {
        for (name, entry) in entries.entries().filter(|(name, entry)| runs(entry.as_str().unwrap_or(name))) {
            if recorded.lock.dig(&[section, name]).is_null() {
                recorded.lock.branch(section).set(name, entry.clone());
                recorded.lock.branch(section).as_map_mut().into_iter().for_each(|entries| entries.sort());
            }
        }
    }
    recorded.objects.extend(added.into_iter().cloned());
}

/// `up: migrate, web`
fn describe(comparison: &Comparison) -> String {
    let description = comparison.request.rollback_to.map_or("up".into(), |number| format!("rollback to {number}"));
    let changed = comparison.entries.values().filter(|entry| entry.is_applied());
    let names = Vec::from_iter(BTreeSet::from_iter(changed.filter_map(|entry| service_of(&entry.object))));
    match names.len() {
        0 => description,
        1..=NAMES_SHOWN => format!("{description}: {}", names.join(", ")),
        count => format!("{description}: {count} services"),
    }
}

/// Whether what an earlier run applied without waiting has become ready.
fn runs_well(comparison: &Comparison) -> bool {
    let is_well = |workload: &&Object| match workload.is(JOB) {
        true => (has_ended(workload) || is_ready_when_running(workload)) && !has_failed(workload),
        false => {
            let count = |node: &Node| node.as_int().unwrap_or_default();
            let wanted = count(workload.spec().get("replicas"));
            ["readyReplicas", "updatedReplicas"].iter().all(|key| count(workload.status().get(key)) >= wanted)
        }
    };
    let workloads = comparison
        .existing
        .current
        .iter()
        .copied()
        .filter(|object| object.role == Role::Workload && object.is_from_server());
    let mut broken = comparison.state.all(POD).filter(|pod| !has_ended(pod) && !is_ready(pod) && is_stuck(pod));
    workloads.clone().all(|workload| is_well(&workload))
        && !broken.any(|pod| workloads.clone().any(|workload| selects(workload, pod)))
}
