//! Runs the Jobs that save, list and restore backups, and shows how far they are.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use davit_backup::Outcome;
use davit_changes::Cascade;
use davit_cluster::LogRequest;
use davit_document::{Code, Diagnostic, Map, Span, text};
use davit_object::Object;
use davit_object::kinds::{JOB, POD, SECRET};
use davit_plan::health::backups::not_pruned;
use davit_plan::objects::status::{container, has_ended, has_failed};
use davit_plan::operation::{BackupJob, JobResult, Work, last_words};
use davit_plan::{Event, State};
use futures::AsyncReadExt;

use super::{Executor, Run};
use crate::Stop;
use crate::stop::explain;
use crate::wait::poll;

/// The Job's own deadline comes first.
const LONGEST: Duration = Duration::from_secs(8 * 86_400);
/// For a controller to act, and for room in a quota.
const PATIENCE: Duration = Duration::from_secs(120);
const PROGRESS_EVERY: Duration = Duration::from_secs(2);
const LINES_SHOWN: i64 = 12;

impl Run<'_> {
    pub(super) async fn run_backup_job(&self, wanted: &BackupJob) -> Result<(), Stop> {
        let show = |state, detail: &str| {
            let event = Event::Service { name: wanted.subject.clone(), state, detail: detail.into() };
            (wanted.work != Work::List).then(|| self.scope.console.event(event));
        };
        show(State::Starting, "");
        let job = self.create_job(wanted).await?;
        let result = self.follow_job(wanted, &job).await;
        match wanted.work {
            Work::Save => self.settle(&job, result.is_ok()).await?,
            Work::List | Work::Read => self.executor.remove_job(job.name(), Cascade::Background).await?,
            // A database must have stopped before its files are used.
            Work::Restore | Work::Verify | Work::Copy => {
                self.executor.remove_job(job.name(), Cascade::Foreground).await?
            }
        }
        let result = result.inspect_err(|_| show(State::Failed, ""))?;
        show(State::Completed, "");
        for note in &result.outcome.notes {
            let note = Diagnostic::note(Code::DatabaseAsFiles, format!("in volume `{}`, {note}", wanted.subject));
            let help = "a backup fails if it keeps changing; the labels `davit.backup.dump` and `davit.backup.restore` prevent that";
            self.scope.console.message(note.help(help));
        }
        result.outcome.warning.iter().for_each(|said| self.scope.console.message(not_pruned(said, &self.plan.secrets)));
        self.data.job_results.borrow_mut().push(result);
        Ok(())
    }

    async fn create_job(&self, wanted: &BackupJob) -> Result<Object, Stop> {
        let (executor, mut job, limits) = (self.executor, wanted.job.clone(), self.scope.read_limits().await);
        let now = if wanted.beside.is_empty() { Default::default() } else { self.scope.read_kinds([POD]).await? };
        let spec = job.body.branch("spec").branch("template").branch("spec");
        spec.set("affinity", now.affinity_to_users(|claim| wanted.beside.iter().any(|own| own == claim)));
        limits.limits(&self.scope.identity).fit_pod(Some(spec));

        // The Job's controller would only tell of a refusal in an event.
        let metadata = job.pod_template().get("metadata").clone().into_map().with("name", job.name());
        let fields = Map::of("spec", job.pod_template().get("spec").clone());
        poll(PATIENCE, async || match executor.usual(POD).dry_run().create(metadata.clone(), fields.clone()).await {
            // A new namespace gets its service account a moment later.
            Err(error)
                if ["exceeded quota", "service account"].iter().any(|words| error.to_string().contains(words)) =>
            {
                Ok(Continue(explain(&error, error.to_string(), Span::NOWHERE)))
            }
            outcome => Ok(Break(outcome.map(drop)?)),
        })
        .await?;

        let Some(secret) = &wanted.secret else { return Ok(executor.usual(JOB).create_object(&job).await?) };
        executor.scratch_jobs.borrow_mut().push(job.name().into());
        self.create_missing(secret).await?;
        let job = executor.usual(JOB).create_object(&job).await?;
        let owner = Map::of("apiVersion", JOB.api_version)
            .with("kind", JOB.name)
            .with("name", job.name())
            .with("uid", job.metadata("uid"));
        let owners = Map::of("ownerReferences", vec![owner.with("controller", true)]);
        executor.usual(SECRET).patch(job.name(), Map::of("metadata", owners)).await?;
        Ok(job)
    }

    async fn follow_job(&self, wanted: &BackupJob, job: &Object) -> Result<JobResult, Stop> {
        let (pods, labels) =
            (self.executor.usual(POD), text!("batch.kubernetes.io/controller-uid={}", job.metadata("uid")));
        let created = poll(PATIENCE, async || {
            let mut found = None;
            pods.each(&labels, |pod| found = Some(pod)).await?;
            let late = || {
                Diagnostic::error(Code::WaitTimeout, format!("{} gets no pod", job.id()))
                    .help("`kubectl describe` says why")
            };
            Ok(found.map_or_else(|| Continue(late()), Break))
        })
        .await?;
        // It ends only once a Job that davit reads from has done its work.
        let exchanging = async {
            if let Some(exchange) = &wanted.exchange {
                let runs = |pod: &Object| container(pod, &exchange.container).is_some_and(|own| own.is_running());
                if self.executor.await_problem(&created, LONGEST, &[], runs).await?.is_none() {
                    self.exchange(wanted, exchange, &created).await?;
                    if wanted.work == Work::Read {
                        return Ok(JobResult {
                            subject: wanted.subject.clone(),
                            outcome: Outcome::default(),
                            log: String::new(),
                        });
                    }
                }
            }
            std::future::pending().await
        };
        let problem = tokio::select! {
            problem = self.executor.await_problem(&created, LONGEST, &[], BackupJob::is_over) => problem?,
            result = exchanging => return result,
            never = self.show_progress(wanted, created.name()) => match never {},
        };
        let pod = pods.get(created.name()).await?.unwrap_or(created);
        let mut said = last_words(&pod);
        if !BackupJob::has_succeeded(&pod) {
            if let Some(container) = problem.as_ref().and_then(|problem| problem.container.as_ref()) {
                said = pods.last_lines(pod.name(), container, LINES_SHOWN).await.unwrap_or_default();
            }
            said += pod.status().get("message").text();
            return Err(wanted.failure(problem.as_ref(), &said, &self.plan.secrets).into());
        }
        let log = if wanted.work == Work::List { self.whole_log(&pod).await? } else { String::new() };
        Ok(JobResult { subject: wanted.subject.clone(), outcome: Outcome::of(&said), log })
    }

    async fn whole_log(&self, pod: &Object) -> Result<String, Stop> {
        let container = pod.containers().next().map_or("", |container| container.get("name").text());
        let request =
            LogRequest { pod: pod.name(), container, is_previous: false, follows: false, tail: None, since: None };
        let mut text = String::new();
        // What is cut short cannot be read as a list.
        drop(Box::pin(self.executor.usual(POD).log(request).await?).read_to_string(&mut text).await);
        Ok(text.lines().filter_map(|line| Some(format!("{}\n", line.split_once(' ')?.1))).collect())
    }

    async fn show_progress(&self, wanted: &BackupJob, name: &str) -> std::convert::Infallible {
        let (pods, mut has_warned) = (self.executor.usual(POD), false);
        loop {
            tokio::time::sleep(PROGRESS_EVERY).await;
            let pod = pods.get(name).await.ok().flatten();
            let Some(container) = pod.as_ref().and_then(BackupJob::working_container) else { continue };
            let lines = pods.last_lines(name, container, LINES_SHOWN).await.unwrap_or_default();
            if let Some((bytes, total)) = lines.lines().last().and_then(davit_backup::progress) {
                self.scope.console.event(Event::Progress {
                    name: wanted.subject.clone(),
                    bytes,
                    total,
                    is_done: false,
                });
            }
            // The first backup makes the bucket.
            if let Some(line) = lines
                .lines()
                .filter(|line| !line.ends_with("bucket does not exist"))
                .rfind(|line| !has_warned && (line.contains("retrying") || line.contains("already locked")))
            {
                self.scope.step(format!("{}: {}", wanted.subject, self.plan.secrets.quote(line).concat()));
                has_warned = true;
            }
        }
    }

    /// `ps` reads the result from the Job, so that must have ended too.
    async fn settle(&self, job: &Object, has_succeeded: bool) -> Result<(), Stop> {
        let jobs = self.executor.usual(JOB);
        // A pod that cannot start would wait for a day. One that has failed stays, with its message.
        let is_waiting =
            |pod: &Object| pod.label("batch.kubernetes.io/job-name") == Some(job.name()) && !BackupJob::is_over(pod);
        if !has_succeeded && self.scope.read_kinds([POD]).await?.all(POD).any(is_waiting) {
            jobs.patch(job.name(), Map::of("spec", Map::of("activeDeadlineSeconds", 1_i64))).await?;
        }
        poll(PATIENCE, async || {
            let is_over = jobs.get(job.name()).await?.is_none_or(|job| has_ended(&job) || has_failed(&job));
            Ok(if is_over {
                Break(())
            } else {
                Continue(Diagnostic::error(Code::WaitTimeout, format!("{} does not end", job.id())))
            })
        })
        .await
    }
}

impl Executor<'_> {
    /// With its Secret.
    pub(super) async fn remove_job(&self, name: &str, cascade: Cascade) -> Result<(), Stop> {
        let jobs = self.usual(JOB);
        if let Some(job) = jobs.get(name).await? {
            self.delete(&jobs, &job, cascade).await?;
        }
        self.usual(SECRET).delete(name, None).await?;
        self.scratch_jobs.borrow_mut().retain(|own| own != name);
        Ok(())
    }
}
