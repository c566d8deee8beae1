//! `backup create`, `list`, `verify` and `restore`.
//!
//! ```text
//! create:   a Job from each CronJob
//! verify:   a Job for each database and each other volume, on scratch volumes
//! restore:  stage an empty folder beside the data ─ the same Jobs fill it ─ pause ─ swap ─ start again
//! ```
//!
//! `up --data-from` reads the same parts from another copy, and restores them.

mod copy;
mod restore;
mod units;

use std::collections::BTreeSet;

use davit_backup::copy::{Exchange, read_generated};
use davit_backup::{Place, Saved};
use davit_document::{Code, Diagnostic, Map, Node, Text, text};
use davit_object::backup::{Backup, Disk, find_workload};
use davit_object::kinds::{CONFIG_MAP, JOB, MUTABLE_MAP, SECRET, SERVICE_ACCOUNT};
use davit_object::marks::TRANSFER;
use davit_object::{Object, Release};
use davit_pods::config_refs;
use jiff::Timestamp;

pub use self::copy::{Copied, Piece};
pub use self::restore::Restore;
use self::units::Units;
use crate::health::backups::cron_jobs;
use crate::objects::secrets::Secrets;
use crate::objects::size;
use crate::operation::{BackupJob, Task, Work};
use crate::{ClusterState, Event, Identity, Operation, Plan, Refused};

/// What the commands start from.
pub struct Backups<'a> {
    pub identity: &'a Identity,
    pub release: &'a Release,
    pub state: &'a ClusterState,
    pub helper_image: &'a str,
    /// It tells the Jobs of this run from those of others.
    pub now: Timestamp,
}

/// The settings of a project that has some.
pub fn settings(release: &Release) -> Result<&Backup, Refused> {
    let error =
        || Diagnostic::error(Code::NoBackups, "this project names no repository for backups that davit can use");
    let help =
        "add `x-davit.backup` with a `repository` and a `RESTIC_PASSWORD`, or pass the `-E` or `-f` whose file has it";
    release.backup.as_ref().ok_or_else(|| error().help(help).into())
}

impl Backups<'_> {
    /// It goes by the CronJobs that run, whatever has deployed them.
    pub fn create(&self) -> Result<Plan, Refused> {
        let Backups { identity, release, state, .. } = *self;
        state.check_environment_of_workloads(identity)?;
        let cron_jobs = Vec::from_iter(cron_jobs(identity, state));
        if cron_jobs.is_empty() {
            let (message, help) = match identity.slug {
                Some(_) => ("a preview makes no backups".into(), "run the command without `--ref`"),
                None => (
                    format!("{identity} has no scheduled backups in the namespace `{}`", identity.namespace),
                    "add `x-davit.backup` to the Compose file, and run `davit up`",
                ),
            };
            return Err(Diagnostic::error(Code::NoBackups, message).help(help).into());
        }
        let mut jobs = Vec::from_iter(cron_jobs.into_iter().map(|cron_job| self.saving(cron_job)));
        // The others wait for the one that creates the repository.
        jobs.sort_by_key(|saving| !davit_backup::creates_repository(&saving.job));
        let mut plan = Plan { secrets: Secrets::of(release.objects.iter()), ..Plan::default() };
        plan.before.side_by_side(jobs.into_iter().map(|job| Operation::RunBackupJob(Box::new(job))));
        Ok(plan)
    }

    fn saving(&self, cron_job: &Object) -> BackupJob {
        let owner = Map::of("apiVersion", cron_job.api_version())
            .with("kind", cron_job.kind())
            .with("name", cron_job.name())
            .with("uid", cron_job.metadata("uid"))
            .with("controller", true);
        let mut body = cron_job.spec().get("jobTemplate").clone();
        body.branch("metadata").set("name", text!("{}-{}", cron_job.name(), self.now.as_second()));
        body.branch("metadata").set("ownerReferences", vec![owner]);
        // davit follows only one pod.
        body.branch("spec").remove("podFailurePolicy");
        let job =
            Node::from(Map::of("apiVersion", JOB.api_version).with("kind", JOB.name).with_all(body.into_map())).into();
        BackupJob {
            subject: davit_backup::subject(cron_job).into(),
            work: Work::Save,
            job,
            secret: None,
            beside: Vec::new(),
            exchange: None,
        }
    }

    /// Where the release has no settings, as outside the project's folder, it takes those of a CronJob.
    pub fn list(&self) -> Result<Plan, Refused> {
        let scheduled = cron_jobs(self.identity, self.state).next().filter(|_| self.release.backup.is_none());
        if let Some(job) = scheduled.and_then(|own| davit_backup::list_job_like(own, &self.job_name("list", 0))) {
            let (subject, beside) = ("backups".into(), Vec::new());
            let job = BackupJob { subject, work: Work::List, job, secret: None, beside, exchange: None };
            let mut plan = Plan { secrets: Secrets::of(self.release.objects.iter()), ..Plan::default() };
            plan.before.then(Operation::RunBackupJob(Box::new(job)));
            return Ok(plan);
        }
        let backup = settings(self.release)?;
        let job = davit_backup::list_job(backup, &self.release.objects, &self.job_name("list", 0));
        let mut plan = self.plan(backup);
        plan.before.then(self.running(backup, "backups", Work::List, (job, None), Vec::new()));
        Ok(plan)
    }

    /// Reads the values that davit had generated for the project of this backup.
    pub fn generated(&self, saved: &Saved) -> Result<Plan, Refused> {
        let backup = settings(self.release)?;
        let workload = backup.disks.first().and_then(|disk| find_workload(&self.release.objects, &disk.workload));
        let (job, exchange) = read_generated(backup, &self.job_name("values", 0), &saved.snapshot, workload);
        let mut plan = self.plan(backup);
        plan.before.then(self.running(backup, "x-davit.variables", Work::Read, (job, Some(exchange)), Vec::new()));
        Ok(plan)
    }

    /// One after the other, so that only one needs scratch volumes at a time.
    pub fn verify(&self, saved: &Saved) -> Result<Plan, Refused> {
        let backup = settings(self.release)?;
        let (units, mut plan) = (Units::new(backup, saved, &[])?, self.plan(backup));
        plan.advice = units.warnings();
        plan.before.then(Task::default().announced(format!("Verifying the backup {}", saved.describe())));
        for (unit, number) in units.list.iter().zip(1..) {
            let scratch = |disk: &Disk| {
                let live = self.state.claim(self.identity, &disk.claim);
                let least = live.filter(|_| unit.dump.is_some()).map_or(0, size::of).max(1 << 30);
                Place::Scratch(size::text(least.max(size::needed(units.bytes(disk), least))))
            };
            let job = unit.job(backup, self.release, &self.job_name("verify", number), scratch, |_| true)?;
            plan.before.then(self.running(backup, &unit.subject, Work::Verify, (job, None), Vec::new()));
        }
        plan.done = Some(Event::Done { summary: format!("Verified the backup {}", saved.snapshot), revision: None });
        Ok(plan)
    }

    fn plan(&self, backup: &Backup) -> Plan {
        Plan { secrets: Secrets::of(self.release.objects.iter().chain([&backup.secret])), ..Plan::default() }
    }

    fn job_name(&self, purpose: &str, number: usize) -> Text {
        text!("davit-{purpose}-{:x}-{number}", self.now.as_microsecond())
    }

    /// In a namespace that `up` has not run in, the Job's pod lacks what the service reads.
    fn running(
        &self,
        backup: &Backup,
        subject: &str,
        work: Work,
        (mut job, exchange): (Object, Option<Exchange>),
        beside: Vec<Text>,
    ) -> Vec<Operation> {
        let spec = job.pod_template().get("spec");
        let configs = BTreeSet::from_iter(config_refs(job.pod_template()).into_iter().map(|(config, _)| config));
        let is_read = |object: &&Object| {
            let kind = if object.is(MUTABLE_MAP) { CONFIG_MAP.name } else { object.kind() };
            let is_login =
                || spec.get("imagePullSecrets").items().iter().any(|login| login.get("name").text() == object.name());
            configs.iter().any(|config| config.kind.name() == kind && config.name == object.name())
                || (object.is(SECRET) && is_login())
                || (object.is(SERVICE_ACCOUNT) && spec.get("serviceAccountName").text() == object.name())
        };
        let marked = |mut object: Object| {
            self.identity.mark(&mut object, true);
            object
        };
        let read = self.release.objects.iter().filter(is_read).cloned().map(marked);
        let mut operations = Vec::from_iter(
            read.filter(|object| !self.state.objects.contains_key(&object.id())).map(Operation::CreateMissing),
        );

        let mut secret = backup.secret.clone();
        secret.body.branch("metadata").set("name", job.name());
        // Only a restore has a turn, and so only its Job may be removed by the next run.
        if matches!(work, Work::Restore | Work::Copy) {
            job = marked(job);
            job.body.branch("metadata").branch("labels").set(TRANSFER, "true");
        }
        let job = BackupJob { subject: subject.into(), work, job, secret: Some(marked(secret)), beside, exchange };
        operations.push(Operation::RunBackupJob(Box::new(job)));
        operations
    }
}
