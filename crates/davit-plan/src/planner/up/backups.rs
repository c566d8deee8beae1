//! The CronJobs of the backups. They name the claims and Secrets of a release, so they follow only one that has succeeded.

use davit_document::{Code, Diagnostic, Map, Node, text};
use davit_object::backup::REVISION_KEY;
use davit_object::kinds::CONFIG_MAP;
use davit_object::{Object, Role};

use super::comparison::Comparison;
use super::steps::applying;
use crate::{Operation, Plan};

/// `number` is that of the revision.
pub(super) fn schedule(comparison: &Comparison, number: u32, plan: &mut Plan) {
    let (identity, state) = (comparison.identity, comparison.state);
    let cron_jobs = || comparison.entries.values().filter(|entry| entry.object.role == Role::Backup);
    plan.on_success.side_by_side(cron_jobs().map(|entry| applying(entry, state)));

    let mut wanted = comparison.request.release.objects.iter().filter(|object| object.role == Role::Backup);
    if !comparison.request.has_all_services() && wanted.any(|cron_job| !state.objects.contains_key(&cron_job.id())) {
        let warning = Diagnostic::warning(Code::NotBackedUp, "some volumes are not backed up yet");
        plan.advice.push(warning.help("only a `davit up` of all services schedules backups"));
    }

    // In a ConfigMap, so that a new revision changes no CronJob.
    let running = state.objects.values().filter(|object| object.role == Role::Backup && identity.controls(object));
    let Some(name) = cron_jobs().map(|entry| &entry.object).chain(running).find_map(davit_backup::revision_map) else {
        return;
    };
    let body = Map::of("apiVersion", CONFIG_MAP.api_version)
        .with("kind", CONFIG_MAP.name)
        .with("metadata", Map::of("name", name));
    let mut map = Object::from(Node::from(body.with("data", Map::of(REVISION_KEY, text!("{number}")))));
    identity.mark(&mut map, true);
    if state.objects.get(&map.id()).is_none_or(|live| live.body.get("data") != map.body.get("data")) {
        plan.on_success.then(Operation::Record(vec![map]));
    }
}

/// A rollback to the time before there were backups must not end them.
pub(super) fn kept_by_rollback<'a>(comparison: &Comparison<'a>) -> Vec<&'a Object> {
    let is_backup = |object: &&Object| object.role == Role::Backup;
    let has_none = comparison.request.rollback_to.is_some()
        && !comparison.request.release.objects.iter().any(|object| is_backup(&object));
    comparison.existing.current.iter().copied().filter(is_backup).filter(|_| has_none).collect()
}
