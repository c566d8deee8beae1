//! What the user sees of a rollout: the state of each service, whenever that changes.

use std::time::Duration;

use davit_document::Text;
use jiff::Timestamp;

use super::{Phase, RolloutState};
use crate::health::elapsed;
use crate::operation::RolloutGroup;
use crate::{Event, State};

const QUIET_START: Duration = Duration::from_millis(700);

impl RolloutState<'_> {
    pub(super) fn events(&mut self, now: Timestamp) -> Vec<Event> {
        let mut events = Vec::new();
        for (position, group) in self.groups().iter().enumerate() {
            let row = &self.rows[position];
            let awaited = || {
                let need =
                    group.needs.iter().find(|need| !self.rows[need.group].meets(need.condition, need.is_required))?;
                Some(format!("for {}", names(&self.groups()[need.group]).first()?.0))
            };
            // None stands for the state in which each of its services ends.
            let (state, detail) = match &row.phase {
                Phase::Failed(problem) => (Some(State::Failed), problem.summary.clone()),
                // A Job's dependents start before it has settled.
                Phase::Applied(_) if row.seen.is_settled || row.seen.has_done_its_work => {
                    (None, if group.is_changed { "" } else { "unchanged" }.into())
                }
                Phase::Applied(_) if !self.plan.waiting.until_ready => (Some(State::Applied), row.seen.detail.clone()),
                // Most of these are over before anyone could read them.
                Phase::Waiting if self.plan.outlasts_failures || elapsed(self.start, now) < QUIET_START => continue,
                Phase::Waiting => (Some(State::Waiting), awaited().unwrap_or_default()),
                _ if !group.is_changed && row.seen.detail.is_empty() && !row.seen.is_progressing => continue,
                _ => (Some(State::Starting), row.seen.detail.clone()),
            };
            if row.shown.as_ref() == Some(&(state, detail.clone())) {
                continue;
            }
            for (name, container) in names(group) {
                let state = match (state, &row.phase) {
                    (None, Phase::Applied(tracker)) => tracker.final_state(container),
                    (state, _) => state.unwrap_or(State::Running),
                };
                events.push(Event::Service { name, state, detail: detail.clone() });
            }
            self.rows[position].shown = Some((state, detail));
        }
        events
    }
}

/// Each service of a group with its container, or else the workload.
fn names(group: &RolloutGroup) -> Vec<(Text, &str)> {
    let of_services = group.services.iter().map(|service| (service.name.clone(), service.container.as_str()));
    of_services.chain(group.services.is_empty().then(|| (group.workload.base_name().into(), ""))).collect()
}
