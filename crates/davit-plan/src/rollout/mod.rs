//! The next step of a rollout: which groups start, what is repaired, and whether all are ready or one has failed.

mod events;
mod names;
mod tracker;

use std::collections::HashSet;

use davit_document::Code;
use davit_object::kinds::{CRON_JOB, JOB};
use davit_object::release::Condition;
use davit_object::{Kind, Object};
use jiff::Timestamp;

use self::names::NameCache;
use self::tracker::{Observation, Surroundings, Tracker};
use crate::health::{self, Patience, Problem, StateIndex, elapsed};
use crate::operation::{Rollout, RolloutGroup};
use crate::order::Need;
use crate::{Event, Operation, State};

#[derive(Default)]
struct Row {
    phase: Phase,
    seen: Observation,
    is_blocked: bool,
    name: NameCache,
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

/// How far a rollout has come.
pub struct RolloutState<'a> {
    plan: &'a Rollout,
    namespace: &'a str,
    /// One for each group.
    rows: Vec<Row>,
    start: Timestamp,
}

#[derive(Default)]
pub struct Step {
    /// The positions of the groups whose tasks are due.
    pub starts: Vec<usize>,
    /// They only save time, so the rollout goes on if one fails.
    pub repairs: Vec<Operation>,
    pub events: Vec<Event>,
    pub is_over: bool,
}

impl<'a> RolloutState<'a> {
    pub fn new(plan: &'a Rollout, namespace: &'a str, now: Timestamp) -> Self {
        RolloutState { plan, namespace, rows: plan.groups.iter().map(|_| Row::default()).collect(), start: now }
    }

    /// The kinds whose objects each step needs.
    pub fn kinds(&self) -> Vec<Kind> {
        let is_needed = self.plan.waiting.until_ready || self.groups().iter().any(|group| !group.needs.is_empty());
        let workloads = self.groups().iter().flat_map(|group| group.live.iter().chain([&group.workload]));
        let kinds = workloads.filter_map(Object::known_kind).filter(|kind| is_needed && *kind != CRON_JOB);
        let mut kinds = Vec::from_iter(HashSet::<Kind>::from_iter(kinds));
        kinds.extend(health::KINDS.into_iter().filter(|_| is_needed));
        kinds
    }

    /// The tasks of a group are done, and have left its workload like this.
    pub fn applied(&mut self, group: usize, workload: Object, now: Timestamp) {
        if matches!(self.rows[group].phase, Phase::Applying) {
            self.rows[group].phase = Phase::Applied(Box::new(Tracker::new(workload, self.groups()[group].duty, now)));
        }
    }

    /// `state` is None until the objects have been listed.
    pub fn step(&mut self, state: Option<&StateIndex>, now: Timestamp) -> Step {
        let mut step = self.advance(state, now);
        let is_late = self.plan.waiting.timeout.is_some_and(|timeout| elapsed(self.start, now) >= timeout);
        if is_late && !self.is_over() {
            self.time_out();
        }
        step.is_over = is_late || self.is_over();
        step.events = self.events(now);
        step
    }

    pub fn failures(&self) -> impl Iterator<Item = (&'a RolloutGroup, &Problem)> {
        let rows = self.groups().iter().zip(&self.rows);
        rows.filter_map(
            |(group, row)| if let Phase::Failed(problem) = &row.phase { Some((group, &**problem)) } else { None },
        )
    }

    fn groups(&self) -> &'a [RolloutGroup] {
        &self.plan.groups
    }

    /// Looks at each group, and starts those whose turn has come.
    fn advance(&mut self, state: Option<&StateIndex>, now: Timestamp) -> Step {
        let (is_awaited, mut step) = (self.awaited(), Step::default());
        let is_starting =
            |row: &Row| !row.is_blocked && (row.seen.is_progressing || matches!(row.phase, Phase::Applying));
        let starting = self.rows.iter().filter(|row| is_starting(row)).count();
        for (position, group) in self.groups().iter().enumerate() {
            let (earlier, [row, ..]) = self.rows.split_at_mut(position) else { continue };
            let others_are_starting = starting > usize::from(is_starting(row));
            row.is_blocked = group.needs.iter().any(|need| earlier[need.group].blocks(need.is_required));
            // A Job gets no second try.
            let is_met = |need: &Need| {
                earlier[need.group].meets(need.condition, need.is_required)
                    && !(group.is_changed && group.workload.is(JOB) && earlier[need.group].name.may_be_wrong)
            };
            match (&mut row.phase, state) {
                (Phase::Waiting, _) if group.needs.iter().all(is_met) => {
                    row.phase = Phase::Applying;
                    step.starts.push(position);
                }
                (Phase::Applied(tracker), Some(state)) => {
                    let has_deadline = self.plan.waiting.timeout.is_some();
                    let around = Surroundings {
                        old_pods: &self.plan.old_pods,
                        missing_images: &self.plan.missing_images,
                        now,
                        is_blocked: row.is_blocked,
                        others_are_starting,
                        has_deadline,
                    };
                    row.seen = tracker.observe(group, state, self.namespace, &around);
                    row.name.observe(group, state, &mut row.seen, now);
                    step.repairs.append(&mut row.seen.repairs);
                    if row.seen.is_certain && is_awaited[position] {
                        row.fail();
                    }
                }
                _ => {}
            }
        }
        step
    }

    /// For each group, whether the run cannot end without it.
    fn awaited(&self) -> Vec<bool> {
        let mut is_awaited = vec![self.plan.waiting.until_ready; self.rows.len()];
        for (position, group) in self.groups().iter().enumerate().rev() {
            let is_waiting = matches!(self.rows[position].phase, Phase::Waiting);
            for need in &group.needs {
                let is_unmet = is_waiting && !self.rows[need.group].meets(need.condition, need.is_required);
                is_awaited[need.group] |= is_unmet || is_awaited[position];
            }
        }
        is_awaited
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
            Phase::Applied(_) => row.seen.is_settled || !self.plan.waiting.until_ready,
            Phase::Failed(_) => true,
            _ => false,
        };
        (!self.plan.outlasts_failures && self.rows.iter().enumerate().any(is_fatal)) || self.rows.iter().all(is_done)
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
        (self.seen, self.name) = Default::default();
    }
}

fn late() -> Problem {
    Problem::new(Code::WaitTimeout, "is not ready in time", "", Patience::Unlimited)
}
