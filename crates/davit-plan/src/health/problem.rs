//! Why a pod is not ready, and how long that may last before it is taken for a failure.

use std::collections::HashMap;
use std::time::Duration;

use davit_document::{Code, Text};
use davit_object::Object;
use davit_object::kinds::{JOB, PERSISTENT_VOLUME_CLAIM};
use jiff::Timestamp;

use super::scheduling::{UNBOUND, mounting_problem, scheduling_problem};
use super::{Progress, StateIndex, elapsed};
use crate::explain_forbidden;
use crate::objects::claims::named_claims;
use crate::objects::nodes::node_of;
use crate::objects::status::{
    Container, checked_port, condition, containers, ended_but_for_injected, exit_code, has_condition, has_failed,
};

pub(crate) const AWAITS_PORT: &str = "does not yet accept connections on the port";
/// These take the kubelet four seconds. Fewer prove nothing, since `run` creates its Secrets just after its pod.
const MOUNT_ATTEMPTS: i64 = 4;

/// What a registry says of an image that will not come by waiting.
const FINAL_ANSWERS: [&str; 8] = [
    "not found",
    "unknown",
    "denied",
    "unauthorized",
    "forbidden",
    "no basic auth",
    "authorization failed",
    "no match for platform",
];

#[derive(Clone)]
pub struct Problem {
    pub code: Code,
    /// It follows the name of a service: `cannot pull its image`.
    pub summary: String,
    /// What Kubernetes says.
    pub said: String,
    pub pod: Option<Text>,
    pub container: Option<Text>,
    /// The claim, if it is about one.
    pub claim: Option<Text>,
    pub exit_code: Option<i64>,
    /// The image, if it is about one.
    pub(crate) image: Option<Text>,
    /// The node, if that is lost.
    pub(crate) node: Option<Text>,
    pub patience: Patience,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    For(Duration),
    /// The container may end fewer times than this.
    Crashes(i64),
    /// It may pass, and only explains a timeout.
    Unlimited,
}

impl Patience {
    pub fn seconds(seconds: u64) -> Self {
        Patience::For(Duration::from_secs(seconds))
    }
}

impl Problem {
    pub fn new(code: Code, summary: impl Into<String>, said: &str, patience: Patience) -> Self {
        Problem {
            code,
            summary: summary.into(),
            said: said.into(),
            pod: None,
            container: None,
            claim: None,
            exit_code: None,
            image: None,
            node: None,
            patience,
        }
    }

    /// `what` stands between the service's name and `on the node`.
    pub(crate) fn of_lost_node(what: &str, pod: &Object) -> Self {
        let node = node_of(pod).unwrap_or_default();
        let summary = format!("{what} on the node `{node}`, which does not answer");
        // A node that is only late is back by then.
        Problem { node: Some(node.into()), ..Problem::new(Code::NodeLost, summary, "", Patience::seconds(5)) }
    }

    /// For what the API server says when it refuses a pod.
    pub(crate) fn of_refusal(said: &str, patience: Patience) -> Self {
        let (code, summary) = match explain_forbidden(said).0 {
            Code::QuotaExceeded => (Code::QuotaExceeded, "does not fit into the namespace's ResourceQuota"),
            Code::LimitRange => (Code::LimitRange, "is refused by the namespace's LimitRange"),
            Code::PodSecurity => (Code::PodSecurity, "is refused by the namespace's Pod Security level"),
            _ => (Code::PodRefused, "cannot get its pods created"),
        };
        Problem::new(code, summary, said, patience)
    }

    /// No further attempt can bring an image that its registry has just said it does not have.
    pub fn knowing_missing(self, images: &[Text]) -> Self {
        let is_missing = self.image.as_ref().is_some_and(|image| images.contains(image));
        Problem { patience: if is_missing { Patience::seconds(0) } else { self.patience }, ..self }
    }

    fn of(self, pod: &Object, container: Option<Container>) -> Self {
        Problem { pod: Some(pod.name().into()), container: container.map(|container| container.name().into()), ..self }
    }
}

/// Since when each problem has lasted.
#[derive(Default)]
pub struct Suspicions(HashMap<(Code, Option<Text>, Option<Text>), Timestamp>);

impl Suspicions {
    /// Takes the problems of this moment, and returns one whose time has run out.
    pub fn update<'p>(&mut self, problems: &'p [Problem], now: Timestamp) -> Option<&'p Problem> {
        let key = |problem: &Problem| (problem.code, problem.pod.clone(), problem.container.clone());
        let since = |problem| (key(problem), self.0.get(&key(problem)).copied().unwrap_or(now));
        self.0 = problems.iter().map(since).collect();
        problems.iter().find(
            |problem| matches!(problem.patience, Patience::For(time) if elapsed(self.0[&key(problem)], now) >= time),
        )
    }
}

/// The controller may not create its pods.
pub fn creation_problem(progress: &Progress, state: &StateIndex) -> Option<Problem> {
    let maker = progress.maker.filter(|_| progress.lacks_pods())?;
    let of_condition = || condition(maker, "ReplicaFailure").map(|condition| condition.get("message").text());
    let (reason, said) = state.events(maker).next().or_else(|| Some(("FailedCreate", of_condition()?)))?;
    let patience = if state.has_stopping_pods { Patience::Unlimited } else { Patience::seconds(8) };
    (reason == "FailedCreate").then(|| Problem::of_refusal(said, patience))
}

pub fn job_problem(progress: &Progress, state: &StateIndex) -> Option<Problem> {
    let is_stuck = |pod: &Object| {
        ended_but_for_injected(progress.workload, pod).is_some_and(|own| own.iter().any(Container::has_crashed))
    };
    let job =
        Some(progress.workload).filter(|job| has_failed(job) || (job.is(JOB) && progress.active().any(is_stuck)))?;
    let last = progress.pods.iter().max_by_key(|pod| pod.metadata("creationTimestamp"));
    let crashed = last
        .and_then(|pod| Some((pod, containers(pod).find(|container| container.runs_once && container.has_crashed())?)));
    let said =
        condition(job, "Failed").or(condition(job, "FailureTarget")).map(|condition| condition.get("message").text());
    Some(match crashed {
        Some((pod, container)) => {
            Problem { patience: Patience::seconds(0), ..crash(pod, container, state).of(pod, Some(container)) }
        }
        // The pod's last state may still be on its way.
        None => Problem::new(Code::JobFailed, "has failed", said.unwrap_or_default(), Patience::seconds(2)),
    })
}

/// A failing health check has no limit here, since only the Compose file says how long it may fail.
pub fn pod_problem(pod: &Object, state: &StateIndex) -> Option<Problem> {
    if state.lost_nodes.has(pod) {
        return Some(Problem::of_lost_node("is", pod).of(pod, None));
    } else if !has_condition(pod, "PodScheduled") {
        let problem =
            named_claims(pod).find_map(|claim| claim_problem(claim, state)).or_else(|| scheduling_problem(pod, state));
        return Some(problem?.of(pod, None));
    }
    let of_container =
        containers(pod).find_map(|container| Some(container_problem(pod, container, state)?.of(pod, Some(container))));
    of_container.or_else(|| Some(sandbox_problem(pod, state)?.of(pod, None)))
}

fn claim_problem(name: &str, state: &StateIndex) -> Option<Problem> {
    let problem = |summary: String, said, patience| {
        Some(Problem { claim: Some(name.into()), ..Problem::new(Code::ClaimNotBound, summary, said, patience) })
    };
    let Some(claim) = state.get(PERSISTENT_VOLUME_CLAIM, name) else {
        return problem(format!("mounts the PVC `{name}`, which does not exist"), "", Patience::seconds(8));
    };
    let (reason, said) = state.events(claim).next().filter(|_| claim.status().get("phase").text() != "Bound")?;
    let failure = state.event(claim, &["ProvisioningFailed"]);
    let patience = match reason {
        "WaitForFirstConsumer" | "WaitForPodScheduled" => return None,
        _ if failure.is_some_and(|said| said.contains("not found")) => Patience::seconds(3),
        // A slow provisioner says these while it works.
        _ if failure.is_some_and(|said| ["DeadlineExceeded", "Aborted"].iter().any(|code| said.contains(code))) => {
            Patience::Unlimited
        }
        "FailedBinding" => Patience::seconds(20),
        // A provisioner that has taken the claim says so, and may then need minutes.
        _ if failure.is_none() && state.event(claim, &["Provisioning"]).is_some() => Patience::Unlimited,
        _ => Patience::seconds(60),
    };
    problem(format!("gets no storage for the PVC `{name}`"), failure.unwrap_or(said), patience)
}

/// The scheduler now and then misses that a claim is bound. It looks again after five minutes, or when the claim changes.
pub fn overlooked_claim<'a>(pod: &Object, state: &StateIndex<'a>) -> Option<&'a Object> {
    condition(pod, "PodScheduled").filter(|condition| condition.get("message").text().contains(UNBOUND))?;
    let bound =
        |name| state.get(PERSISTENT_VOLUME_CLAIM, name).filter(|claim| claim.status().get("phase").text() == "Bound");
    named_claims(pod).map(bound).collect::<Option<Vec<_>>>()?.pop()
}

fn sandbox_problem(pod: &Object, state: &StateIndex) -> Option<Problem> {
    let is_waiting = containers(pod).all(|container| !container.is_running() && container.last_end().is_none());
    match state.events(pod).find(|(reason, _)| *reason != "Scheduled").filter(|_| is_waiting)? {
        ("FailedMount", said) if is_about_config(said) => {
            // No event tells of a later attempt that has worked, but each that fails is counted.
            let attempts = state.count(pod, |event| event.get("message").text() == said);
            (attempts >= MOUNT_ATTEMPTS).then(|| missing_config(said))
        }
        ("FailedMount" | "FailedAttachVolume", said) => Some(mounting_problem(pod, said, state)),
        ("FailedCreatePodSandBox", said) => {
            Some(Problem::new(Code::PodRefused, "cannot be started by its node", said, Patience::Unlimited))
        }
        _ => None,
    }
}

/// A new node also says "not found" of a storage driver that has yet to register.
fn is_about_config(said: &str) -> bool {
    let names_one = ["secret \"", "configmap \""].iter().any(|start| said.contains(start));
    (names_one && said.contains("not found")) || said.contains("non-existent")
}

/// A controller may be about to make it.
fn missing_config(said: &str) -> Problem {
    let kind = if said.to_lowercase().contains("configmap") { "ConfigMap" } else { "Secret" };
    Problem::new(
        Code::ConfigMissing,
        format!("needs a {kind}, or a key in one, that does not exist"),
        said,
        Patience::seconds(15),
    )
}

fn container_problem(pod: &Object, container: Container, state: &StateIndex) -> Option<Problem> {
    let said = container.waiting("message");
    let cannot_start =
        |seconds| Some(Problem::new(Code::CannotStart, "cannot start", said, Patience::seconds(seconds)));
    match container.waiting("reason") {
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
            Some(pull_problem(pod, container, state))
        }
        "CreateContainerConfigError" if said.contains("not found") || said.contains("couldn't find key") => {
            Some(missing_config(said))
        }
        "CreateContainerConfigError" if said.contains("runAsNonRoot") => cannot_start(0),
        "CreateContainerConfigError" | "CreateContainerError" => cannot_start(30),
        _ if container.has_crashed() => Some(crash(pod, container, state)),
        _ if container.is_running() && container.has_probe() && !container.status.get("ready").is_true() => {
            let summary = match checked_port(container.spec) {
                Some(port) => format!("{AWAITS_PORT} {port}"),
                None if state.failed_checks(pod, container) == 0 => "has yet to pass its health check".into(),
                None => "fails its health check".into(),
            };
            let said = state.event(pod, &["Unhealthy"]).unwrap_or_default();
            Some(Problem::new(Code::Unhealthy, summary, said, Patience::Unlimited))
        }
        _ => None,
    }
}

fn pull_problem(pod: &Object, container: Container, state: &StateIndex) -> Problem {
    let reason = container.waiting("reason");
    let of_event = state.events(pod).map(|(_, said)| said).find(|said| said.starts_with("Failed to pull"));
    let said = of_event.filter(|_| reason == "ImagePullBackOff").unwrap_or(container.waiting("message"));
    // A busy node pulls before it has read the login, and has it at the next attempt.
    let missing_login = state.event(pod, &["FailedToRetrieveImagePullSecret"]);
    let is_limited = said.contains("toomanyrequests");
    let is_final = missing_login.is_none()
        && !is_limited
        && FINAL_ANSWERS.iter().any(|answer| said.to_lowercase().contains(answer));
    let patience = match reason {
        "InvalidImageName" | "ErrImageNeverPull" => Patience::seconds(0),
        _ if is_final && pod.spec().get("imagePullSecrets").is_blank() => Patience::seconds(0),
        // The event about the login may still be on its way.
        _ if is_final => Patience::seconds(5),
        // The pod shows the last failure until the next attempt is over.
        _ if state.pull_under_way(pod).is_some() => Patience::Unlimited,
        _ => Patience::seconds(60),
    };
    let summary = format!("cannot pull the image `{}`", container.spec.get("image").text());
    let said = Vec::from_iter([said].into_iter().chain(missing_login)).join("\n");
    let image = Some(container.spec.get("image").text().into());
    Problem { image, ..Problem::new(Code::ImageNotPulled, summary, &said, patience) }
}

fn crash(pod: &Object, container: Container, state: &StateIndex) -> Problem {
    let end = container.last_end().cloned().unwrap_or_default();
    let exit_code = exit_code(&end);
    let killing = state.events(pod).find(|(reason, said)| *reason == "Killing" && said.contains(" probe"));
    let hook = state.event(pod, &["FailedPostStartHook"]);
    let problem = match end.get("reason").text() {
        "StartError" | "ContainerCannotRun" => {
            Problem::new(Code::CannotStart, "cannot start", end.get("message").text(), Patience::Crashes(1))
        }
        "OOMKilled" => Problem::new(
            Code::OutOfMemory,
            format!("runs out of memory, and is killed with exit code {exit_code}"),
            "",
            Patience::Crashes(2),
        ),
        _ if killing.is_some() => {
            let said = state.event(pod, &["Unhealthy"]).unwrap_or_default();
            Problem::new(Code::Unhealthy, "keeps being restarted because its probe fails", said, Patience::Crashes(2))
        }
        _ if hook.is_some() => {
            Problem::new(Code::CannotStart, "is stopped because its `post_start` hook fails", "", Patience::Crashes(2))
        }
        _ if pod.label("job-name").is_some() && container.runs_once => {
            Problem::new(Code::JobFailed, format!("has failed with exit code {exit_code}"), "", Patience::Unlimited)
        }
        _ if exit_code == 0 => Problem::new(
            Code::KeepsEnding,
            "keeps ending with exit code 0, and being started again",
            "",
            Patience::Crashes(3),
        ),
        _ => Problem::new(
            Code::CrashLoop,
            format!("keeps crashing with exit code {exit_code}"),
            "",
            Patience::Crashes(3),
        ),
    };
    Problem { exit_code: Some(exit_code), ..problem }
}
