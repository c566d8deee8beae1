//! Follows one workload from its apply until it is ready or has failed.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use davit_changes::Cascade;
use davit_document::{Code, Node, Text};
use davit_object::Object;
use davit_object::kinds::{CRON_JOB, DEPLOYMENT, JOB, STATEFUL_SET};
use jiff::Timestamp;

use crate::health::{
    AWAITS_PORT, Patience, Problem, Progress, Retries, StateIndex, Suspicions, asking_for_retry, creation_problem,
    elapsed, follows_others, job_problem, overlooked_claim, pod_problem, scheduler_says,
};
use crate::objects::status::{
    Container, container, containers, has_ended, has_health_check, is_ready, is_ready_when_running, is_stuck,
};
use crate::operation::{Duty, RolloutGroup};
use crate::{Operation, State};

/// For how long a container without a health check must run, so that one that ends at once is not taken for ready.
const SETTLING: Duration = Duration::from_secs(3);
const LONGEST_SETTLING: Duration = Duration::from_secs(60);
/// On top of Docker's own limit for a health check, since the kubelet's probes start and report later.
const PROBE_DELAY: Duration = Duration::from_secs(10);
/// Without `--wait-timeout`, a rollout may go this long without a further pod becoming ready.
const STALL: Duration = Duration::from_secs(600);
/// While other services still start, a container may crash this often, since it may need one of them.
const CRASHES_WHILE_OTHERS_START: i64 = 5;

/// How often each container had crashed before this run, by the uid of its pod and its name.
type OldPods = HashMap<Text, HashMap<Text, i64>>;

pub(super) struct Tracker {
    applied: Object,
    duty: Duty,
    suspicions: Suspicions,
    /// When each container was first seen to run, by its id.
    running_since: HashMap<Text, Timestamp>,
    /// The most pods that were ready, and since when.
    best: (usize, Timestamp),
    /// The crashes so far, when another service was last seen to be starting.
    excused_crashes: i64,
    /// The pods that this run has replaced, by uid.
    replaced: HashSet<Text>,
    has_looked: bool,
    has_running_pods: bool,
    retries: Retries,
}

#[derive(Clone, Default)]
pub(super) struct Observation {
    pub(super) has_started: bool,
    pub(super) is_ready: bool,
    /// It is ready, and has run for long enough to be trusted.
    pub(super) is_settled: bool,
    /// It is a Job whose containers have succeeded.
    pub(super) has_done_its_work: bool,
    /// It is on its way, and nothing has gone wrong.
    pub(super) is_progressing: bool,
    /// Whether it has pods that last, and none of them is from before this run.
    pub(super) has_only_new_pods: bool,
    pub(super) detail: String,
    /// The likeliest reason why it is not ready.
    pub(super) problem: Option<Problem>,
    /// Whether waiting is of no more use.
    pub(super) is_certain: bool,
    /// What gets a rollout going that Kubernetes has put off, or would never go on with.
    pub(super) repairs: Vec<Operation>,
}

/// What the other services are doing.
pub(super) struct Surroundings<'a> {
    pub(super) old_pods: &'a OldPods,
    pub(super) missing_images: &'a [Text],
    /// A dependency is not ready, so whatever goes wrong here may have its cause there.
    pub(super) is_blocked: bool,
    pub(super) others_are_starting: bool,
    pub(super) has_deadline: bool,
    pub(super) now: Timestamp,
}

impl Tracker {
    pub(super) fn new(applied: Object, duty: Duty, now: Timestamp) -> Self {
        Tracker {
            applied,
            duty,
            suspicions: Suspicions::default(),
            running_since: HashMap::new(),
            best: (0, now),
            excused_crashes: 0,
            replaced: HashSet::new(),
            has_looked: false,
            has_running_pods: false,
            retries: Retries::default(),
        }
    }

    /// What its services are once it has settled.
    pub(super) fn final_state(&self, container: &str) -> State {
        let is_checked = |fields: &Node| fields.get("name").text() == container && has_health_check(fields);
        match self.applied.known_kind() {
            _ if self.duty == Duty::Skip => State::Skipped,
            Some(JOB) if !self.has_running_pods => State::Completed,
            Some(CRON_JOB) => State::Scheduled,
            _ if self.applied.containers().any(is_checked) => State::Healthy,
            _ => State::Running,
        }
    }

    pub(super) fn observe(
        &mut self,
        group: &RolloutGroup,
        state: &StateIndex,
        namespace: &str,
        around: &Surroundings,
    ) -> Observation {
        if self.duty == Duty::Skip || self.applied.is(CRON_JOB) || self.applied.namespace() != Some(namespace) {
            return Observation { has_started: true, is_ready: true, is_settled: true, ..Observation::default() };
        }
        let Some(mut progress) = Progress::of(&self.applied, state) else {
            let is_certain = !around.has_deadline && elapsed(self.best.1, around.now) > STALL;
            return Observation { is_progressing: true, is_certain, ..Observation::default() };
        };
        let repairs = self.repairs(&progress, state, around);
        progress.pods.retain(|pod| !self.replaced.contains(pod.metadata("uid")));
        let has_done_its_work = progress.has_done_its_work();
        self.has_running_pods =
            is_ready_when_running(&self.applied) && progress.active().next().is_some() && !has_done_its_work;
        let is_settled = self.have_settled(&progress, around) && progress.is_ready();
        let (has_started, is_ready) = (progress.has_started(), progress.is_ready() || has_done_its_work);
        let problems = if is_ready { Vec::new() } else { self.problems(group, &progress, state, around) };
        let crashes = progress
            .active()
            .flat_map(|pod| containers(pod).map(|container| new_crashes(pod, container, around.old_pods)))
            .max()
            .unwrap_or(0);
        if around.others_are_starting || around.is_blocked {
            self.excused_crashes = crashes;
        }
        let has_crashed_enough = |problem: &&Problem| match problem.patience {
            // Nothing that another service does can help these.
            Patience::Crashes(limit) if matches!(problem.code, Code::CannotStart | Code::OutOfMemory) => {
                crashes >= limit
            }
            Patience::Crashes(limit) => {
                crashes >= limit
                    && (crashes > self.excused_crashes || (crashes >= CRASHES_WHILE_OTHERS_START && !around.is_blocked))
            }
            _ => false,
        };
        let crashed = problems.iter().find(has_crashed_enough);
        let certain = self.suspicions.update(&problems, around.now).or(crashed);
        let is_starting = |problem: &Problem| {
            problem.exit_code.is_none() && matches!(problem.code, Code::Unhealthy | Code::ClaimNotBound)
        };
        let trouble = problems.iter().find(|problem| !is_starting(problem));
        Observation {
            has_started,
            is_ready,
            is_settled,
            has_done_its_work,
            is_progressing: !is_ready && crashes == 0 && trouble.is_none(),
            has_only_new_pods: !self.applied.is(JOB)
                && progress.active().next().is_some()
                && progress.active().all(|pod| !around.old_pods.contains_key(pod.metadata("uid"))),
            detail: trouble
                .or(problems.iter().find(|problem| problem.summary.starts_with(AWAITS_PORT)))
                .map(|problem| problem.summary.clone())
                .or(progress.describe())
                .unwrap_or_default(),
            problem: certain.or(trouble).or(problems.first()).cloned(),
            is_certain: certain.is_some() || (!is_settled && self.has_stalled(group, &progress, around)),
            repairs,
        }
    }

    fn problems(
        &self,
        group: &RolloutGroup,
        progress: &Progress,
        state: &StateIndex,
        around: &Surroundings,
    ) -> Vec<Problem> {
        let is_job = self.applied.is(JOB);
        let mut problems = Vec::from_iter(job_problem(progress, state).or_else(|| creation_problem(progress, state)));
        for (pod, mut problem) in progress.active().filter_map(|pod| Some((pod, pod_problem(pod, state)?))) {
            let service = group.services.iter().find(|service| Some(&service.container) == problem.container.as_ref());
            let is_checking = problem.code == Code::Unhealthy && problem.exit_code.is_none();
            if let Some(service) = service.filter(|_| is_checking && !is_job && !around.is_blocked)
                && let Some(time) = service.unhealthy_after
                && container(pod, &service.container).is_some_and(|own| state.has_used_up_retries(pod, own))
            {
                problem.patience = Patience::For(time + PROBE_DELAY);
            }
            problems.push(problem.knowing_missing(around.missing_images));
        }
        let mut old =
            progress.stopping.iter().filter(|_| progress.active().next().is_none() || !self.applied.is(DEPLOYMENT));
        let lost = old.find(|pod| state.lost_nodes.has(pod));
        problems.extend(
            lost.map(|pod| Problem::of_lost_node(&format!("waits for the end of the pod `{}`", pod.name()), pod)),
        );
        // The kubelet has refused or evicted it, and the controller keeps making new ones.
        let is_new = |pod: &&&Object| !around.old_pods.contains_key(pod.metadata("uid"));
        if let Some(pod) = progress.pods.iter().filter(is_new).filter(|pod| has_ended(pod) && !is_job).nth(2) {
            let said = pod.status().get("message").text();
            problems.push(Problem::new(
                Code::PodRefused,
                "has its pods refused or evicted by the node",
                said,
                Patience::seconds(0),
            ));
        }
        problems
    }

    fn have_settled(&mut self, progress: &Progress, &Surroundings { old_pods, now, .. }: &Surroundings) -> bool {
        let time = |node: &Node| node.text().parse::<Timestamp>().ok();
        let between =
            |start: Option<Timestamp>, end: Option<Timestamp>| Duration::try_from(end?.duration_since(start?)).ok();
        let mut have_settled = true;
        for pod in progress.active().filter(|_| !progress.workload.is(JOB) || is_ready_when_running(progress.workload))
        {
            for container in containers(pod).filter(Container::is_running) {
                let id = container.status.get("containerID").text();
                let observed = elapsed(*self.running_since.entry(id.into()).or_insert(now), now);
                let age = match old_pods.contains_key(pod.metadata("uid")) {
                    true => between(time(container.status.dig(&["state", "running", "startedAt"])), Some(now)),
                    false => None,
                };
                // One that has crashed must outlast that run.
                let last_run = container
                    .last_end()
                    .and_then(|end| between(time(end.get("startedAt")), time(end.get("finishedAt"))));
                let needed = match last_run {
                    Some(run) if run < LONGEST_SETTLING => run + SETTLING,
                    _ if container.has_probe() => Duration::ZERO,
                    _ => SETTLING,
                };
                have_settled &= observed.max(age.unwrap_or_default()) >= needed;
            }
        }
        have_settled
    }

    /// A Job that runs may take as long as it likes.
    fn has_stalled(&mut self, group: &RolloutGroup, progress: &Progress, around: &Surroundings) -> bool {
        let ready = progress.active().filter(|pod| is_ready(pod)).count();
        let is_working =
            progress.workload.is(JOB) && progress.active().any(|pod| pod.status().get("phase").text() == "Running");
        if ready > self.best.0 || is_working || around.is_blocked {
            self.best = (ready, around.now);
        }
        let checking = group.services.iter().filter_map(|service| service.unhealthy_after).max().unwrap_or_default();
        !around.has_deadline && elapsed(self.best.1, around.now) > STALL + checking
    }

    fn repairs(
        &mut self,
        progress: &Progress,
        state: &StateIndex,
        &Surroundings { old_pods, now, .. }: &Surroundings,
    ) -> Vec<Operation> {
        if self.duty != Duty::Repair {
            return Vec::new();
        }
        // As Compose starts a stopped container again, since its cause may have been mended.
        let is_first_look = !std::mem::replace(&mut self.has_looked, true) && !self.applied.is(JOB);
        // The scheduler takes minutes to see that the pods which another had to follow are gone.
        let is_put_off = |pod: &Object| is_stuck(pod) || scheduler_says(pod).is_some_and(follows_others);
        let stuck = progress
            .active()
            .filter(|pod| is_first_look && old_pods.contains_key(pod.metadata("uid")) && is_put_off(pod));
        // Some versions of Kubernetes wait for a broken pod of a StatefulSet to get ready before they replace it.
        let broken = progress.outdated.iter().copied().filter(|pod| self.applied.is(STATEFUL_SET) && !is_ready(pod));
        let pods = stuck.chain(broken).filter(|pod| self.replaced.insert(pod.metadata("uid").into()));
        let mut repairs = Vec::from_iter(pods.map(|pod| Operation::delete(pod, Cascade::Background)));
        let is_refused =
            creation_problem(progress, state).is_some_and(|problem| problem.patience != Patience::Unlimited);
        let claims = progress.active().filter_map(|pod| overlooked_claim(pod, state));
        let stalled = Vec::from_iter(progress.maker.filter(|_| is_refused).into_iter().chain(claims));
        repairs.extend(
            self.retries
                .due(&stalled, now)
                .into_iter()
                .cloned()
                .map(|object| Operation::Mark { object, metadata: asking_for_retry(now) }),
        );
        repairs
    }
}

fn new_crashes(pod: &Object, container: Container, old_pods: &OldPods) -> i64 {
    let before = old_pods.get(pod.metadata("uid")).and_then(|containers| containers.get(container.name()));
    container.crashes() - before.copied().unwrap_or_default()
}
