//! Applies each group once its dependencies are met, and waits until all are ready or one has failed.

mod applier;
mod output;
mod restart;
mod tracker;

use std::time::Duration;

use davit_cluster::Mirror;
use davit_document::{Code, Text};
use davit_object::Object;
use davit_object::kinds::{CRON_JOB, DEPLOYMENT, EVENT, PERSISTENT_VOLUME_CLAIM, POD, REPLICA_SET};
use davit_object::release::Condition;
use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep_until};

use self::applier::Applier;
pub(crate) use self::restart::Waves;
use self::tracker::{Observation, OldPods, Surroundings, Tracker};
use crate::application::Scope;
use crate::health::{Patience, Problem, View, containers};
use crate::live::Live;
use crate::plan::{Action, Group, Plan};
use crate::stop::refuse;
use crate::volumes::Uploads;
use crate::{State, Stop, Waiting};

/// Changes that come this close together are looked at as one.
const BATCH: Duration = Duration::from_millis(50);
const TICK: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Row {
    phase: Phase,
    seen: Observation,
    is_blocked: bool,
    /// What the console was last told.
    shown: Option<(Option<State>, String)>,
}

#[derive(Default)]
enum Phase {
    #[default]
    Waiting,
    Applying,
    Applied(Box<Tracker>),
    Failed(Box<Problem>),
}

/// A group that has been applied, or nothing for a chore.
type Work<'a> = FuturesUnordered<LocalBoxFuture<'a, Result<Option<(usize, Object)>, Stop>>>;

struct Rollout<'a> {
    scope: &'a Scope<'a>,
    plan: &'a Plan<'a>,
    waiting: Waiting,
    /// One for each group.
    rows: Vec<Row>,
    old_pods: OldPods,
    start: Instant,
}

pub(crate) async fn roll_out(
    scope: &Scope<'_>,
    live: &Live,
    plan: &Plan<'_>,
    uploads: &Uploads<'_>,
    waiting: Waiting,
) -> Result<(), Stop> {
    let applier = Applier::new(scope, live, plan, uploads);
    applier.objects(plan.groups.common.iter().copied()).await?;
    let crashes =
        |pod: &Object| containers(pod).map(|container| (Text::from(container.name()), container.crashes())).collect();
    let old_pods = live.all(POD).map(|pod| (pod.metadata("uid").into(), crashes(pod))).collect();
    let rows = plan.groups.list.iter().map(|_| Row::default()).collect();
    let mut rollout = Rollout { scope, plan, waiting, rows, old_pods, start: Instant::now() };
    let (mut mirror, mut work) = (rollout.mirror(), Work::new());
    let deadline = waiting.timeout.map(|timeout| Instant::now() + timeout);
    loop {
        rollout.advance(&mirror, &applier, &mut work);
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) && !rollout.is_over() {
            rollout.time_out();
            break;
        }
        rollout.show();
        if rollout.is_over() {
            break;
        }
        rollout.await_change(&mut mirror, &mut work).await?;
    }
    rollout.show();
    // A workload that was deleted so that it can be made again must not be left missing.
    while let Some(outcome) = work.next().await {
        outcome?;
    }
    refuse(rollout.failures(&mirror).await)
}

impl<'a> Rollout<'a> {
    fn groups(&self) -> &'a [Group<'a>] {
        &self.plan.groups.list
    }

    fn workload(&self, group: &Group) -> &'a Object {
        let entry = &self.plan.entries[&group.workload];
        entry.live.filter(|_| entry.action == Action::Share).unwrap_or(&entry.object)
    }

    fn mirror(&self) -> Mirror {
        let is_needed = self.waiting.until_ready || self.groups().iter().any(|group| !group.needs.is_empty());
        let workloads =
            self.groups().iter().filter_map(|group| self.workload(group).known_kind()).filter(|kind| *kind != CRON_JOB);
        let kinds = workloads.flat_map(|kind| {
            [kind, if kind == DEPLOYMENT { REPLICA_SET } else { kind }, POD, EVENT, PERSISTENT_VOLUME_CLAIM]
        });
        Mirror::new(&self.scope.api, self.scope.namespace(), kinds.filter(|_| is_needed))
    }

    /// Looks at each group, and starts those whose turn has come.
    fn advance(&mut self, mirror: &Mirror, applier: &'a Applier<'a>, work: &mut Work<'a>) {
        let view = mirror.is_complete().then(|| View::new(mirror));
        let is_awaited = self.awaited();
        let is_starting =
            |row: &Row| !row.is_blocked && (row.seen.is_progressing || matches!(row.phase, Phase::Applying));
        let starting = self.rows.iter().filter(|row| is_starting(row)).count();
        for (position, group) in self.groups().iter().enumerate() {
            let (earlier, [row, ..]) = self.rows.split_at_mut(position) else { continue };
            let others_are_starting = starting > usize::from(is_starting(row));
            row.is_blocked = group.needs.iter().any(|need| earlier[need.group].blocks(need.is_required));
            match (&mut row.phase, &view) {
                (Phase::Waiting, _)
                    if group.needs.iter().all(|need| earlier[need.group].meets(need.condition, need.is_required)) =>
                {
                    row.phase = Phase::Applying;
                    work.push(async move { Ok(Some((position, applier.group(group).await?))) }.boxed_local());
                }
                (Phase::Applied(tracker), Some(view)) => {
                    let has_deadline = self.waiting.timeout.is_some();
                    let around = Surroundings {
                        old_pods: &self.old_pods,
                        is_blocked: row.is_blocked,
                        others_are_starting,
                        has_deadline,
                    };
                    row.seen = tracker.observe(group, view, self.scope.namespace(), &around);
                    work.extend(
                        row.seen.chores.drain(..).map(|chore| applier.chore(chore).map(|()| Ok(None)).boxed_local()),
                    );
                    if row.seen.is_certain && is_awaited[position] {
                        row.fail();
                    }
                }
                _ => {}
            }
        }
    }

    /// For each group, whether the run cannot end without it.
    fn awaited(&self) -> Vec<bool> {
        let mut is_awaited = vec![self.waiting.until_ready; self.rows.len()];
        for (position, group) in self.groups().iter().enumerate().rev() {
            let is_waiting = matches!(self.rows[position].phase, Phase::Waiting);
            for need in &group.needs {
                let is_unmet = is_waiting && !self.rows[need.group].meets(need.condition, need.is_required);
                is_awaited[need.group] |= is_unmet || is_awaited[position];
            }
        }
        is_awaited
    }

    /// Returns when a group has been applied, the cluster has changed, or a moment has passed.
    async fn await_change(&mut self, mirror: &mut Mirror, work: &mut Work<'a>) -> Result<(), Stop> {
        let mut until = Instant::now() + TICK;
        loop {
            tokio::select! {
                biased;
                Some(outcome) = work.next() => {
                    if let Some((position, stored)) = outcome? {
                        let action = self.plan.entries[&self.groups()[position].workload].action;
                        self.rows[position].phase = Phase::Applied(Box::new(Tracker::new(stored, action)));
                    }
                    until = until.min(Instant::now() + if work.is_empty() { Duration::ZERO } else { BATCH });
                }
                () = sleep_until(until) => return Ok(()),
                change = mirror.change() => {
                    change?;
                    until = until.min(Instant::now() + BATCH);
                }
            }
        }
    }

    /// The failure of a group ends the run, unless the group is only an optional dependency.
    fn is_over(&self) -> bool {
        let is_optional = |position: usize| {
            let mut needs =
                self.groups().iter().flat_map(|group| &group.needs).filter(|need| need.group == position).peekable();
            needs.peek().is_some() && needs.all(|need| !need.is_required)
        };
        let is_fatal = |(position, row): (usize, &Row)| matches!(row.phase, Phase::Failed(_)) && !is_optional(position);
        let is_done = |row: &Row| match row.phase {
            Phase::Applied(_) => row.seen.is_settled || !self.waiting.until_ready,
            Phase::Failed(_) => true,
            _ => false,
        };
        self.rows.iter().enumerate().any(is_fatal) || self.rows.iter().all(is_done)
    }

    /// Blames those that wait for nothing else.
    fn time_out(&mut self) {
        let is_awaited = self.awaited();
        for (row, _) in self.rows.iter_mut().zip(is_awaited).filter(|(_, is_awaited)| *is_awaited) {
            if !row.seen.is_settled && !row.is_blocked && !matches!(row.phase, Phase::Failed(_)) {
                row.fail();
            }
        }
        // What is still being applied, or has only to settle, is late too.
        if !self.rows.iter().any(|row| matches!(row.phase, Phase::Failed(_))) {
            self.rows.iter_mut().filter(|row| !row.seen.is_settled).take(1).for_each(Row::fail);
        }
    }
}

impl Row {
    fn meets(&self, condition: Condition, is_required: bool) -> bool {
        match self.phase {
            Phase::Failed(_) => !is_required,
            _ if condition == Condition::Started => self.seen.has_started,
            _ => self.seen.is_ready,
        }
    }

    /// Whether the troubles of a dependent may have their cause here.
    fn blocks(&self, is_required: bool) -> bool {
        match self.phase {
            Phase::Failed(_) => is_required,
            _ => self.is_blocked || !self.seen.is_settled,
        }
    }

    fn fail(&mut self) {
        self.phase = Phase::Failed(Box::new(self.seen.problem.take().unwrap_or_else(late)));
        self.seen = Observation::default();
    }
}

fn late() -> Problem {
    Problem::new(Code::WaitTimeout, "is not ready in time", "", Patience::Unlimited)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Both may crash within one look, which a test on a cluster meets only by chance.
    #[test]
    fn a_failed_dependency_still_excuses_its_dependents_unless_it_is_optional() {
        let mut dependency = Row::default();
        assert_eq!((dependency.blocks(true), dependency.blocks(false)), (true, true));
        dependency.fail();
        assert_eq!((dependency.blocks(true), dependency.blocks(false)), (true, false));
    }
}
