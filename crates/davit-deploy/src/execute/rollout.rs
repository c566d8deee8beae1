//! Follows the cluster, and does what each step of a rollout says.

use std::time::Duration;

use davit_cluster::Mirror;
use davit_document::Diagnostic;
use davit_object::Object;
use davit_object::kinds::{JOB, POD};
use davit_plan::health::{Problem, Report, StateIndex};
use davit_plan::operation::RolloutGroup;
use davit_plan::rollout::RolloutState;
use davit_plan::{Operation, refuse};
use futures::future::{LocalBoxFuture, try_join_all};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use tokio::sync::{Mutex, OnceCell, Semaphore};
use tokio::time::{Instant, sleep_until};

use super::Run;
use crate::{REQUESTS_AT_ONCE, Stop};

/// Problems become certain with time alone.
const TICK: Duration = Duration::from_millis(250);
/// Changes that come this close together make one step, since a step looks at every group.
const GATHERING: Duration = Duration::from_millis(50);
const LOG_LINES: i64 = 15;

/// Each gives the position of the group that it has applied, or nothing for a repair.
type Work<'a> = FuturesUnordered<LocalBoxFuture<'a, Result<Option<usize>, Stop>>>;

/// Carries out each task of a rollout once, whichever group asks for it first.
struct Tasks<'a> {
    run: &'a Run<'a>,
    outcomes: Vec<OnceCell<Result<(), Stop>>>,
    permits: Semaphore,
    data_turn: Mutex<()>,
}

impl Tasks<'_> {
    async fn stages(&self, stages: &[Vec<usize>]) -> Result<(), Stop> {
        for positions in stages {
            try_join_all(positions.iter().map(|position| self.once(*position))).await?;
        }
        Ok(())
    }

    async fn once(&self, position: usize) -> Result<(), Stop> {
        let task = &self.run.plan.rollout.tasks[position];
        let work = async || {
            let _turn = if task.moves_data() { Some(self.data_turn.lock().await) } else { None };
            let _permit = self.permits.acquire().await;
            self.run.task(task).await
        };
        self.outcomes[position].get_or_init(work).await.clone()
    }
}

impl Run<'_> {
    pub(super) async fn roll_out(&self) -> Result<(), Stop> {
        let plan = &self.plan.rollout;
        let outcomes = plan.tasks.iter().map(|_| OnceCell::new()).collect();
        let tasks = Tasks { run: self, outcomes, permits: Semaphore::new(REQUESTS_AT_ONCE), data_turn: Mutex::new(()) };
        tasks.stages(&plan.common).await?;
        if plan.groups.is_empty() {
            return Ok(());
        }
        let mut rollout = RolloutState::new(plan, self.scope.namespace(), Timestamp::now());
        let (mut mirror, mut work) =
            (Mirror::new(&self.scope.api, self.scope.namespace(), rollout.kinds()), Work::new());
        let mut outcome = Ok(());
        while outcome.is_ok() {
            let step = rollout
                .step(mirror.is_complete().then(|| StateIndex::new(mirror.objects())).as_ref(), Timestamp::now());
            step.events.into_iter().for_each(|event| self.scope.console.event(event));
            if step.is_over {
                break;
            }
            let tasks = &tasks;
            let start =
                |group: usize| async move { tasks.stages(&plan.groups[group].stages).await.map(|()| Some(group)) };
            let repair = |operation: Operation| async move {
                Box::pin(self.operation(&operation)).await.map(|_| None).or(Ok(None))
            };
            work.extend(step.starts.into_iter().map(|group| start(group).boxed_local()));
            work.extend(step.repairs.into_iter().map(|operation| repair(operation).boxed_local()));
            outcome = self.await_change(&mut rollout, &mut mirror, &mut work).await;
        }
        // A workload that was deleted so that it can be made again must not be left missing.
        while let Some(done) = work.next().await {
            outcome = outcome.and(done.map(drop));
        }
        outcome?;
        let reports = rollout.failures().map(|(group, problem)| self.report(&mirror, group, problem));
        Ok(refuse(futures::future::join_all(reports).await)?)
    }

    async fn await_change(
        &self,
        rollout: &mut RolloutState<'_>,
        mirror: &mut Mirror,
        work: &mut Work<'_>,
    ) -> Result<(), Stop> {
        let mut deadline = Instant::now() + TICK;
        loop {
            let gathering = tokio::select! {
                biased;
                Some(done) = work.next() => {
                    if let Some(group) = done? {
                        rollout.applied(group, self.workload(&self.plan.rollout.groups[group]), Timestamp::now());
                    }
                    if work.is_empty() { Duration::ZERO } else { GATHERING }
                }
                () = sleep_until(deadline) => return Ok(()),
                change = mirror.change() => change.map(|()| GATHERING)?,
            };
            deadline = deadline.min(Instant::now() + gathering);
        }
    }

    /// As the cluster has it after the group's tasks.
    fn workload(&self, group: &RolloutGroup) -> Object {
        let (written, planned) = (self.written.borrow(), || group.live.iter().chain([&group.workload]));
        let latest = planned().rev().find_map(|workload| written.get(&workload.id()));
        latest.or(group.live.as_ref()).unwrap_or(&group.workload).clone()
    }

    async fn report(&self, mirror: &Mirror, group: &RolloutGroup, problem: &Problem) -> Diagnostic {
        let RolloutGroup { workload, services, .. } = group;
        let of_job = || {
            mirror
                .all(POD)
                .find(|pod| workload.is(JOB) && pod.label("job-name") == Some(workload.name()))
                .map(Object::name)
        };
        let container = problem.container.as_deref().or(services.first().map(|service| service.container.as_str()));
        let log = match problem.pod.as_deref().or_else(of_job).zip(container) {
            // While a container waits to be started again, these are the lines of its last run.
            Some((pod, container)) => {
                self.executor.pods().last_lines(pod, container, LOG_LINES).await.unwrap_or_default()
            }
            None => String::new(),
        };
        Report { problem, workload, services, log: &log, secrets: &self.plan.secrets }.to_diagnostic()
    }
}
