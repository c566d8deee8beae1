//! What the user sees of a rollout: each service's state, and each failure.

use std::time::Duration;

use davit_cluster::Mirror;
use davit_document::{Diagnostic, Text};
use davit_object::kinds::{JOB, POD};
use davit_object::{Object, Release};

use super::{Phase, Rollout};
use crate::application::Scope;
use crate::health::{Problem, Report};
use crate::plan::{Action, Group};
use crate::secrets::Secrets;
use crate::{Event, State};

const QUIET_START: Duration = Duration::from_millis(700);
const LOG_LINES: i64 = 15;

impl Rollout<'_> {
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
                let other = &self.groups()[need.group];
                Some(format!("for {}", names(other, self.workload(other)).first()?.0))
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
            for (name, container) in names(group, self.workload(group)) {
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

    pub(super) async fn failures(&self, mirror: &Mirror) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        for (row, group) in self.rows.iter().zip(self.groups()) {
            let Phase::Failed(problem) = &row.phase else { continue };
            let workload = &self.plan.entries[&group.workload].object;
            errors.push(failure(self.scope, self.plan.request.release, mirror, (group, workload), problem).await);
        }
        errors
    }
}

/// Each service of a group with its container, or else the workload.
pub(super) fn names<'a>(group: &Group<'a>, workload: &Object) -> Vec<(Text, &'a str)> {
    let of_services = group.services.iter().map(|service| (service.name.clone(), service.container.as_str()));
    of_services.chain(group.services.is_empty().then(|| (workload.base_name().into(), ""))).collect()
}

pub(super) async fn failure(
    scope: &Scope<'_>,
    release: &Release,
    mirror: &Mirror,
    (group, workload): (&Group<'_>, &Object),
    problem: &Problem,
) -> Diagnostic {
    let of_job = || {
        mirror.all(POD).find(|pod| workload.is(JOB) && pod.label("job-name") == Some(workload.name())).map(Object::name)
    };
    let container = problem.container.as_deref().or(group.services.first().map(|service| service.container.as_str()));
    let log = match problem.pod.as_deref().or_else(of_job).zip(container) {
        // While a container waits to be started again, these are the lines of its last run.
        Some((pod, container)) => {
            scope.api.of(POD, scope.namespace()).last_lines(pod, container, LOG_LINES).await.unwrap_or_default()
        }
        None => String::new(),
    };
    let secrets = Secrets::of(release.objects.iter());
    Report { problem, workload, services: &group.services, log: &log, secrets: &secrets }.to_diagnostic()
}
