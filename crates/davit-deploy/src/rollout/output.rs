//! What the user sees of a rollout: each service's state, and each failure.

use std::time::Duration;

use davit_cluster::Mirror;
use davit_document::{Diagnostic, Text};
use davit_object::Object;
use davit_object::kinds::{JOB, POD};

use super::{Phase, Rollout};
use crate::health::{Problem, Report};
use crate::plan::{Action, Group};
use crate::secrets::Secrets;
use crate::{Event, State};

const QUIET_START: Duration = Duration::from_millis(700);
const LOG_LINES: i64 = 15;

impl<'a> Rollout<'a> {
    pub(super) fn show(&mut self) {
        self.scope.show_warnings();
        for (position, group) in self.groups().iter().enumerate() {
            let row = &self.rows[position];
            let mut entries =
                group.objects.iter().chain([&group.workload]).filter_map(|object| self.plan.entries.get(object));
            let is_changed =
                entries.any(|entry| matches!(entry.action, Action::Create | Action::Update | Action::Recreate));
            let awaited = || {
                let need =
                    group.needs.iter().find(|need| !self.rows[need.group].meets(need.condition, need.is_required))?;
                Some(format!("for {}", self.names(&self.groups()[need.group]).first()?.0))
            };
            // None stands for the state in which each of its services ends.
            let (state, detail) = match &row.phase {
                Phase::Failed(problem) => (Some(State::Failed), problem.summary.clone()),
                Phase::Applied(_) if row.seen.is_settled => (None, if is_changed { "" } else { "unchanged" }.into()),
                Phase::Applied(_) if !self.waiting.until_ready => (Some(State::Applied), row.seen.detail.clone()),
                // Most of these are over before anyone could read them.
                Phase::Waiting if self.start.elapsed() < QUIET_START => continue,
                Phase::Waiting => (Some(State::Waiting), awaited().unwrap_or_default()),
                _ if !is_changed && row.seen.detail.is_empty() && !row.seen.is_progressing => continue,
                _ => (Some(State::Starting), row.seen.detail.clone()),
            };
            if row.shown.as_ref() == Some(&(state, detail.clone())) {
                continue;
            }
            for (name, container) in self.names(group) {
                let last = || {
                    if let Phase::Applied(tracker) = &row.phase {
                        tracker.final_state(container)
                    } else {
                        State::Running
                    }
                };
                self.scope.console.event(Event::Service {
                    name,
                    state: state.unwrap_or_else(last),
                    detail: detail.clone(),
                });
            }
            self.rows[position].shown = Some((state, detail));
        }
    }

    /// Each service of a group with its container, or else the workload.
    fn names(&self, group: &Group<'a>) -> Vec<(Text, &'a str)> {
        let of_services = group.services.iter().map(|service| (service.name.clone(), service.container.as_str()));
        of_services.chain(group.services.is_empty().then(|| (self.workload(group).base_name().into(), ""))).collect()
    }

    pub(super) async fn failures(&self, mirror: &Mirror) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        for (row, group) in self.rows.iter().zip(self.groups()) {
            let Phase::Failed(problem) = &row.phase else { continue };
            let (log, secrets) =
                (self.log(mirror, group, problem).await, Secrets::of(self.plan.request.release.objects.iter()));
            let workload = &self.plan.entries[&group.workload].object;
            errors.push(
                Report { problem, workload, services: &group.services, log: &log, secrets: &secrets }.to_diagnostic(),
            );
        }
        errors
    }

    async fn log(&self, mirror: &Mirror, group: &Group<'_>, problem: &Problem) -> String {
        let workload = self.workload(group);
        let of_job = || {
            mirror
                .all(POD)
                .find(|pod| workload.is(JOB) && pod.label("job-name") == Some(workload.name()))
                .map(Object::name)
        };
        let container =
            problem.container.as_deref().or(group.services.first().map(|service| service.container.as_str()));
        let Some((pod, container)) = problem.pod.as_deref().or_else(of_job).zip(container) else {
            return String::new();
        };
        // While a container waits to be started again, these are the lines of its last run.
        let pods = self.scope.api.of(POD, self.scope.namespace());
        pods.last_lines(pod, container, LOG_LINES).await.unwrap_or_default()
    }
}
