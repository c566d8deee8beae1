//! Carries out plans. No other part of a command has a connection that can write.

mod apply;
mod backup_jobs;
mod checks;
mod delete;
mod exchange;
mod helper_pods;
mod lock;
mod pods;
mod progress;
pub(crate) mod registry;
mod rollout;
mod signature;
mod transfer;
mod volumes;
mod workloads;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;

use davit_changes::Cascade;
use davit_cluster::{Access, Api, Collection, Interactive, ReadWrite, Writer};
use davit_document::{Code, Diagnostic, Map, Text};
use davit_object::kinds::{NAMESPACE, POD};
use davit_object::{Object, ObjectId, Role};
use davit_plan::objects::managed_fields::MANAGER;
use davit_plan::operation::{JobResult, Stages, Task};
use davit_plan::state::{Catalog, Inspected, PodFolder};
use davit_plan::{Identity, Operation, Plan, refuse};
use davit_volume::{Content, Export, Spool};

use self::helper_pods::OpenClaim;
use self::lock::Lease;
use crate::gate::Approved;
use crate::{Console, Scope, Stop, all};

pub(crate) struct Executor<'a> {
    pub(crate) scope: Scope<'a>,
    api: Writer,
    interactive: Api<Interactive>,
    holder: Text,
    /// The folder in which git is asked for the commit.
    pub(crate) checkout: Option<PathBuf>,
    leases: RefCell<Vec<Lease>>,
    /// By name, the claims that have a helper pod. These and the `paused` workloads outlast a plan that is cut short.
    open_claims: RefCell<HashMap<Text, OpenClaim>>,
    paused: RefCell<HashMap<ObjectId, Object>>,
    trial_pods: RefCell<Vec<Text>>,
    scratch_jobs: RefCell<Vec<Text>>,
}

/// The data on this machine that a plan's operations refer to.
#[derive(Default)]
pub(crate) struct LocalData {
    pub(crate) imports: Vec<Content>,
    pub(crate) export: Option<Export>,
    /// What an inspection has found.
    pub(crate) inspected: RefCell<Inspected>,
    pod_folders: RefCell<HashMap<PodFolder, Content>>,
    pub(crate) job_results: RefCell<Vec<JobResult>>,
    /// What davit has read from Jobs.
    pub(crate) spools: RefCell<Vec<Spool>>,
}

pub(crate) enum Failure {
    /// A rollback may mend it.
    OfNewRelease(Vec<Diagnostic>, Option<String>),
    Other(Stop),
}

/// One plan while it is carried out.
struct Run<'a> {
    executor: &'a Executor<'a>,
    scope: &'a Scope<'a>,
    plan: &'a Plan,
    catalog: &'a Catalog,
    data: &'a LocalData,
    /// As the cluster has them after the last operation on each. Of a release, only the workloads are kept.
    written: RefCell<HashMap<ObjectId, Object>>,
    /// The failures that the plan has gone past.
    lost: RefCell<Vec<Diagnostic>>,
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Self {
        Failure::Other(stop)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::OfNewRelease(mut errors, way_back) => {
                let last = errors.pop().map(|error| match way_back {
                    Some(command) => error.help(format!("`{command}` brings the last good release back")),
                    None => error,
                });
                Stop::Failed(errors.into_iter().chain(last).collect())
            }
            Failure::Other(stop) => stop,
        }
    }
}

impl<'a> Executor<'a> {
    pub(crate) async fn connect(access: &Access, identity: Identity, console: &'a dyn Console) -> Result<Self, Stop> {
        #[expect(clippy::disallowed_methods, reason = "this is the executor")]
        let api = Writer::connect_for_writing(access, MANAGER).await?.for_command();
        Ok(Executor {
            scope: Scope { api: api.read_only(), identity, console },
            interactive: api.interactive(),
            api,
            holder: lock::holder(),
            checkout: None,
            leases: RefCell::default(),
            open_claims: RefCell::default(),
            paused: RefCell::default(),
            trial_pods: RefCell::default(),
            scratch_jobs: RefCell::default(),
        })
    }

    pub(crate) fn pods(&self) -> Collection<'_, Interactive> {
        self.interactive.of(POD, self.scope.namespace())
    }

    /// Returns what it has written.
    pub(crate) async fn execute(
        &self,
        approved: Approved<'_>,
        catalog: &Catalog,
        data: &LocalData,
    ) -> Result<HashMap<ObjectId, Object>, Failure> {
        let (plan, console) = (approved.plan(), self.scope.console);
        let run = Run {
            executor: self,
            scope: &self.scope,
            plan,
            catalog,
            data,
            written: RefCell::default(),
            lost: RefCell::default(),
        };
        run.stages(&plan.before).await?;
        if let Err(stop) = run.roll_out().await {
            // What has failed matters more than whether that can be noted.
            drop(run.stages(&plan.after).await);
            drop(run.stages(&plan.on_failure).await);
            return Err(match stop {
                Stop::Failed(errors) if plan.is_new_release => Failure::OfNewRelease(errors, plan.way_back.clone()),
                stop => stop.into(),
            });
        }
        run.stages(&plan.after).await?;
        run.stages(&plan.on_success).await?;
        refuse(run.lost.take()).map_err(Stop::from)?;
        plan.closing_notes.iter().for_each(|note| console.message(note.clone()));
        plan.done.iter().for_each(|event| console.event(event.clone()));
        Ok(run.written.into_inner())
    }

    /// Of an object in the application's namespace whose kind every cluster has.
    fn usual(&self, kind: davit_object::Kind) -> Collection<'_, ReadWrite> {
        self.api.of(kind, self.scope.namespace())
    }
}

impl Run<'_> {
    fn collection<'c>(&'c self, object: &'c Object) -> Collection<'c, ReadWrite> {
        let home = if self.catalog.is_namespaced(object) { self.scope.namespace() } else { "" };
        self.executor.api.of(self.catalog.resource(object), object.namespace().unwrap_or(home))
    }

    async fn stages(&self, stages: &Stages) -> Result<(), Stop> {
        for tasks in &stages.0 {
            all(tasks.iter().map(|task| self.task(task))).await?;
        }
        Ok(())
    }

    async fn task(&self, task: &Task) -> Result<(), Stop> {
        task.at_start.iter().for_each(|event| self.scope.console.event(event.clone()));
        let mut is_whole = true;
        for operation in &task.operations {
            // The future is as large as that of the largest operation, and a rollout holds many.
            let written = match Box::pin(self.operation(operation)).await {
                Err(Stop::Failed(errors))
                    if self.plan.outlasts_lost_nodes && errors.iter().all(|error| error.code == Code::NodeLost) =>
                {
                    self.lost.borrow_mut().extend(errors);
                    is_whole = false;
                    continue;
                }
                outcome => outcome?,
            };
            let kept = written.filter(|object| object.role == Role::Workload || self.plan.rollout.groups.is_empty());
            self.written.borrow_mut().extend(kept.map(|object| (object.id(), object)));
        }
        task.at_end.iter().filter(|_| is_whole).for_each(|event| self.scope.console.event(event.clone()));
        Ok(())
    }

    /// Returns the object that it has written, if a later step may need that.
    async fn operation(&self, operation: &Operation) -> Result<Option<Object>, Stop> {
        let executor = self.executor;
        match operation {
            Operation::Apply(apply) if apply.restarts => return self.apply_and_restart(apply).await,
            Operation::Apply(apply) => return self.apply(apply).await.map(Some),
            Operation::Create(object) => return Ok(Some(self.collection(object).create_object(object).await?)),
            Operation::Start(workload) => return executor.start(workload, |_| true).await,
            Operation::Resume(workload) => return executor.resume(workload).await,
            Operation::Restart(workload) => return self.restart(workload).await,
            Operation::Remount { workload, volumes } => return self.remount(workload, volumes).await,

            Operation::CreateNamespace => {
                self.scope.step(format!("Creating the namespace {}", self.scope.namespace()));
                unless_taken(
                    executor.api.of(NAMESPACE, "").create(Map::of("name", self.scope.namespace()), Map::new()).await,
                )?;
            }
            Operation::CreateMissing(object) => self.create_missing(object).await?,
            Operation::Mark { object, metadata } => self.mark(object, metadata).await?,
            Operation::Delete { object, cascade } => {
                executor.delete(&self.collection(object), object, *cascade).await?
            }
            Operation::DeletePods { namespace, selector } => self.delete_pods(namespace.as_deref(), selector).await?,
            Operation::DeleteUnbound(claim) => self.delete_unbound(claim).await?,
            Operation::Prune(objects) => self.prune(objects).await?,
            Operation::Grow { claim, size } => self.grow(claim, size).await?,
            Operation::CheckGrowth { claim, waits } => self.check_growth(claim, *waits).await?,
            Operation::CheckAddresses { routes, waits, asks_dns } => {
                self.check_addresses(routes, *waits, *asks_dns).await?
            }
            Operation::Try(trial) => self.try_out(trial).await?,

            Operation::Stop { workloads, services, cause, grace } => {
                self.stop(workloads, services, *cause, *grace).await?
            }
            Operation::MountFiles(mounts) => self.mount_files(mounts).await?,
            Operation::EndPod(pod) => {
                self.collection(pod)
                    .patch(pod.name(), Map::of("spec", Map::of("activeDeadlineSeconds", 1_i64)))
                    .await?;
            }

            Operation::CheckTransfer(transfer) => self.check_transfer(transfer).await?,
            Operation::Transfer { transfer, phase } => self.transfer(transfer, *phase).await?,
            Operation::RequireUnused(users) => self.require_unused(users).await?,
            Operation::StartHelper(claim) => executor.start_helper(claim, &self.plan.helper_image).await?,
            Operation::InspectVolume { claim, record } => self.inspect_volume(claim, record).await?,
            Operation::RequireEmpty(claim) => self.require_empty(claim).await?,
            Operation::SetAside(claim) => self.set_aside(claim).await?,
            Operation::Stage { claim, source, stamp_ignores } => {
                self.stage(claim, source, stamp_ignores.as_deref()).await?
            }
            Operation::Swap { claim, replaces, record } => self.swap(claim, replaces, record.as_ref()).await?,
            Operation::Export { claim, is_live } => self.export(claim, *is_live).await?,
            Operation::RunBackupJob(job) => self.run_backup_job(job).await?,
            Operation::StopHelper(claim) => executor.stop_helper(claim).await?,
            Operation::InspectPod(folder) => self.inspect_pod(folder).await?,

            Operation::Record(objects) => self.record(objects).await?,
            Operation::DeleteRevision(secret) => {
                executor.delete(&self.collection(secret), secret, Cascade::Background).await?
            }
            Operation::UnlockSingletons => executor.unlock(|name| name != self.scope.identity.record_name()).await,
            Operation::MoveTag(tag) => registry::move_tag_aside(self.scope, tag).await?,
        }
        Ok(None)
    }
}

fn unless_taken(created: Result<Object, davit_cluster::Error>) -> Result<(), davit_cluster::Error> {
    created.map(drop).or_else(|error| if error.is_conflict() { Ok(()) } else { Err(error) })
}
