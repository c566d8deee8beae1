//! Whether the scheduled backups succeed. The CronJobs and their last Jobs say so, and the repository is not asked.

use std::time::Duration;

use davit_backup::{Outcome, subject};
use davit_document::{Code, Diagnostic};
use davit_object::kinds::{CRON_JOB, JOB, POD};
use davit_object::marks::BACKUP;
use davit_object::{Object, schedule};
use jiff::Timestamp;

use super::elapsed;
use crate::objects::secrets::Secrets;
use crate::objects::status::{condition, has_ended, has_failed, is_running, owner_of};
use crate::operation::last_words;
use crate::{ClusterState, Identity};

/// How long a backup may wait for its pod, and the least by which it may be late.
const PATIENCE: Duration = Duration::from_secs(900);
const HELP: &str = "`davit backup create` tries now, and says what is wrong";

/// A preview has none.
pub(crate) fn cron_jobs<'s>(identity: &'s Identity, state: &'s ClusterState) -> impl Iterator<Item = &'s Object> {
    state.all(CRON_JOB).filter(|cron_job| identity.slug.is_none() && cron_job.label(BACKUP) == Some(&identity.project))
}

/// At most one of each kind, since one cause often stops all parts.
pub fn warnings(identity: &Identity, state: &ClusterState, now: Timestamp, secrets: &Secrets) -> Vec<Diagnostic> {
    let mut warnings = Vec::<Diagnostic>::new();
    for warning in cron_jobs(identity, state).filter_map(|cron_job| warning(cron_job, state, now, secrets)) {
        warnings.extend(warnings.iter().all(|known| known.code != warning.code).then_some(warning));
    }
    warnings
}

pub fn not_pruned(said: &str, secrets: &Secrets) -> Diagnostic {
    let warning =
        Diagnostic::warning(Code::BackupNotPruned, "the last backup is complete, but the repository keeps growing");
    warning.output(secrets.quote(said)).help("pruning needs the permission to delete in the repository")
}

fn warning(cron_job: &Object, state: &ClusterState, now: Timestamp, secrets: &Secrets) -> Option<Diagnostic> {
    let time = |text: &str| text.parse::<Timestamp>().ok();
    let created = |object: &Object| time(object.metadata("creationTimestamp"));
    let owned = |kind, owner: &Object| {
        Vec::from_iter(state.all(kind).filter(|object| owner_of(object) == Some(owner.metadata("uid"))))
    };
    let (name, jobs) = (subject(cron_job), owned(JOB, cron_job));
    let last = jobs.iter().filter(|job| has_ended(job) || has_failed(job)).max_by_key(|job| created(job));
    let said = last
        .and_then(|job| owned(POD, job).into_iter().max_by_key(|pod| created(pod)))
        .map(last_words)
        .unwrap_or_default();
    let successes =
        jobs.iter().map(|job| job.status().get("completionTime")).chain([cron_job.status().get("lastSuccessfulTime")]);
    let success = successes.filter_map(|node| time(node.text())).max();
    let since = success.map_or("none has succeeded yet".into(), |time| {
        format!("the last good one is from {}", time.strftime("%F %R UTC"))
    });

    if let Some(job) = last.filter(|job| has_failed(job)) {
        let of_job = condition(job, "Failed").map_or("", |condition| condition.get("message").text());
        let warning =
            Diagnostic::warning(Code::BackupFailed, format!("the last backup of `{name}` has failed, and {since}"));
        return Some(warning.output(secrets.quote(if said.trim().is_empty() { of_job } else { &said })).help(HELP));
    }
    let gap = schedule::longest_gap(cron_job.spec().get("schedule").text())?;
    let is_stuck = |job: &&Object| {
        let has_started = has_ended(job) || owned(POD, job).into_iter().any(is_running);
        !has_started && created(job).is_some_and(|created| elapsed(created, now) > PATIENCE)
    };
    let cause = match success.or(created(cron_job))? {
        _ if cron_job.spec().get("suspend").is_true() => "its CronJob is suspended",
        _ if jobs.iter().any(is_stuck) => "its pod does not start",
        time if elapsed(time, now) > gap + PATIENCE.max(gap / 4) => "none has ended in time",
        _ => return Outcome::of(&said).warning.map(|said| not_pruned(&said, secrets)),
    };
    Some(
        Diagnostic::warning(Code::BackupOverdue, format!("the backup of `{name}` is overdue: {cause}, and {since}"))
            .help(HELP),
    )
}

#[cfg(test)]
mod tests {
    use davit_document::parse_single;

    use super::*;

    /// Each Job has its day and hour in January, and how it has ended.
    fn codes(fields: &str, jobs: &[(&str, &str)], now: &str) -> Vec<&'static str> {
        let cron_job = format!(
            "{{apiVersion: batch/v1, kind: CronJob, spec: {{schedule: '0 3 * * *', {fields}}},
              metadata: {{name: a, uid: a, creationTimestamp: '2026-01-01T12:00:00Z', labels: {{davit.dev/backup: shop}}}}}}"
        );
        let job = |(day, end): &(&str, &str)| {
            let time = format!("'2026-01-{day}:00:00Z'");
            let completion = if *end == "Complete" { &time } else { "null" };
            format!(
                "{{apiVersion: batch/v1, kind: Job, status: {{completionTime: {completion}, conditions: [{{type: '{end}', status: 'True'}}]}},
                  metadata: {{name: {day}, uid: {day}, creationTimestamp: {time}, ownerReferences: [{{uid: a, controller: true}}]}}}}"
            )
        };
        let state =
            ClusterState::of(jobs.iter().map(job).chain([cron_job]).map(|text| parse_single(&text).unwrap().into()));
        let (identity, now) =
            (Identity::new("shop", None, "".into(), None), format!("2026-01-{now}:00Z").parse().unwrap());
        warnings(&identity, &state, now, &Secrets::default()).iter().map(|warning| warning.code.name()).collect()
    }

    #[test]
    fn a_backup_that_has_failed_or_is_late_is_named_until_one_succeeds() {
        for (fields, jobs, now, right) in [
            ("", &[][..], "02T02:00", &[][..]),
            ("", &[], "02T19:00", &["backup-overdue"]),
            ("", &[("02T03", "Complete")], "03T08:00", &[]),
            ("", &[("02T03", "Complete")], "03T10:00", &["backup-overdue"]),
            ("suspend: true", &[("02T03", "Complete")], "02T04:00", &["backup-overdue"]),
            ("", &[("02T03", "Complete"), ("03T03", "")], "03T03:10", &[]),
            ("", &[("02T03", "Complete"), ("03T03", "")], "03T03:20", &["backup-overdue"]),
            ("", &[("02T03", "Complete"), ("03T03", "Failed")], "03T03:01", &["backup-failed"]),
            ("", &[("02T03", "Failed"), ("02T09", "Complete")], "02T10:00", &[]),
        ] {
            assert_eq!(codes(fields, jobs, now), right, "{jobs:?} at {now}");
        }
    }
}
