//! `wait`, and the wait of `up --abort-on-container-exit`.

use std::collections::HashMap;
use std::time::Duration;

use davit_cluster::{Error, Mirror, Output};
use davit_deploy::Stop;
use davit_document::Text;
use davit_object::Object;
use davit_object::kinds::{CRON_JOB, JOB, POD};
use davit_plan::health::{Progress, Report, StateIndex, Suspicions, creation_problem, pod_problem};
use davit_plan::objects::{scale, status};
use davit_plan::state::{Member, service_not_running};
use jiff::Timestamp;
use tokio::time::timeout;

use crate::{Running, until_signal};

/// Problems become certain with time alone.
const TICK: Duration = Duration::from_secs(1);
/// A Job that tries again does not end.
const SETTLING: Duration = Duration::from_secs(15);
/// As a shell reports SIGKILL. It stands for a container that was stopped, and whose own code is gone with its pod.
pub(crate) const KILLED: i32 = 137;

pub(crate) struct End {
    pub(crate) service: Text,
    pub(crate) code: i32,
}

/// How often each container had been restarted when it was first seen, by its pod and its name.
#[derive(Default)]
struct Restarts(HashMap<(Text, Text), i64>);

impl Restarts {
    /// The exit code, once a container of `member` has ended. The kubelet may have started it again since.
    fn end_of(&mut self, member: &Member, mirror: &Mirror) -> Option<i32> {
        let workload = member.workload.known_kind().and_then(|kind| mirror.get(kind, member.workload.name()));
        let is_stopped = workload.is_none_or(|workload| workload.is_deleted() || scale::is_stopped(workload));
        let mut pods = Vec::from_iter(member.replicas(mirror.all(POD)).into_iter().map(|(_, pod)| pod));
        pods.retain(|pod| pod.label("job-name").is_none_or(|job| job == member.workload.name()));
        // A pod that a release or a drain replaces is no end of the service.
        pods.retain(|pod| is_stopped || !(pod.is_deleted() || status::condition(pod, "DisruptionTarget").is_some()));
        let code = |pod: &&Object| {
            let container = status::container(pod, &member.container)?;
            let count = container.status.get("restartCount").as_int().unwrap_or_default();
            let before = *self.0.entry((pod.metadata("uid").into(), member.container.clone())).or_insert(count);
            let end = container.last_end().filter(|_| !container.is_running() || count > before)?;
            status::exit_code(end).try_into().ok()
        };
        let newest = pods.iter().rev().find_map(code);
        // The pods of a Job that has ended may be gone.
        match workload.filter(|job| status::has_ended(job)) {
            Some(job) if status::has_failed(job) => newest.filter(|code| *code != 0).or(Some(1)),
            Some(_) => Some(0),
            None => newest.or((is_stopped && pods.is_empty()).then_some(KILLED)),
        }
    }
}

impl Running<'_> {
    /// Returns once each of these services has ended, with the exit code of the last.
    pub fn wait(&self, named: &[String]) -> Result<i32, Stop> {
        self.block_on(until_signal(false, async {
            let members = self.members(named).await?.list;
            if let Some(member) = members.iter().find(|member| !has_container(member)) {
                return Err(service_not_running(&member.name).into());
            }
            let ends = self.await_ends(&mut self.mirror().await?, &members, |ends| ends.len() == members.len()).await?;
            for End { service, code } in &ends {
                let line = format!("container \"{service}\" exited with status code {code}\n");
                self.streams.write(Output::Standard(line.into())).await.map_err(Error::Output)?;
            }
            Ok(ends.last().map_or(0, |end| end.code))
        }))
    }

    /// Gives Kubernetes time to see that these have ended. Stopping a Job before then would delete its pod, and so its log.
    pub(crate) async fn await_jobs(&self, members: &[&Member<'_>]) -> Result<(), Stop> {
        let mut mirror = Mirror::new(&self.scope().api, self.scope().namespace(), [JOB]);
        mirror.complete().await?;
        let settled = async {
            let runs = |member: &Member, mirror: &Mirror| {
                member.workload.is(JOB)
                    && mirror.get(JOB, member.workload.name()).is_some_and(|job| !status::has_ended(job))
            };
            while members.iter().any(|member| runs(member, &mirror)) {
                mirror.change().await?;
            }
            Ok(())
        };
        timeout(SETTLING, settled).await.unwrap_or(Ok(()))
    }

    /// The first end of each member, in their order, once those `are_enough`. It fails for a pod that cannot start.
    pub(crate) async fn await_ends(
        &self,
        mirror: &mut Mirror,
        members: &[Member<'_>],
        are_enough: impl Fn(&[End]) -> bool,
    ) -> Result<Vec<End>, Stop> {
        let (mut restarts, mut ends) = (Restarts::default(), Vec::new());
        let mut waiting = Vec::from_iter(members.iter().map(|member| (member, Suspicions::default())));
        loop {
            waiting.retain(|(member, _)| {
                let end = restarts.end_of(member, mirror).map(|code| End { service: member.name.clone(), code });
                end.map(|end| ends.push(end)).is_none()
            });
            if are_enough(&ends) {
                return Ok(ends);
            }
            let view = StateIndex::new(mirror.objects());
            for (member, suspicions) in &mut waiting {
                let refusal = Progress::of(&member.workload, &view).and_then(|own| creation_problem(&own, &view));
                let pods = member.replicas(mirror.all(POD)).into_iter();
                let problems = Vec::from_iter(pods.filter_map(|(_, pod)| pod_problem(pod, &view)).chain(refusal));
                if let Some(problem) = suspicions.update(&problems, Timestamp::now()) {
                    let (workload, services) = (&member.workload, member.service.map_or(&[][..], std::slice::from_ref));
                    let report = Report { problem, workload, services, log: "", secrets: &self.secrets() };
                    return Err(report.to_diagnostic().into());
                }
            }
            timeout(TICK, mirror.change()).await.unwrap_or(Ok(()))?;
        }
    }
}

/// The exit code of a service that has been stopped since the `mirror` last took in a change.
pub(crate) async fn code_after_stop(mirror: &mut Mirror, member: &Member<'_>) -> Result<i32, Stop> {
    let names = Vec::from_iter(member.replicas(mirror.all(POD)).iter().map(|(_, pod)| Text::from(pod.name())));
    loop {
        let pods = Vec::from_iter(names.iter().filter_map(|name| mirror.get(POD, name)));
        let containers = pods.iter().filter_map(|pod| status::container(pod, &member.container));
        if let Some(end) = containers.filter(|own| !own.is_running()).find_map(|own| own.last_end()) {
            return Ok(status::exit_code(end).try_into().unwrap_or(KILLED));
        } else if pods.is_empty() {
            return Ok(KILLED);
        }
        match timeout(SETTLING, mirror.change()).await {
            Ok(change) => change?,
            Err(_) => return Ok(KILLED),
        }
    }
}

/// Whether it has one, or is about to.
pub(crate) fn has_container(member: &Member) -> bool {
    member.is_deployed() && !member.workload.is(CRON_JOB) && !scale::is_stopped(&member.workload)
}
