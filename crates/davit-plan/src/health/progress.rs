//! How far the rollout of one workload has come.

use davit_object::Object;
use davit_object::kinds::{DAEMON_SET, DEPLOYMENT, JOB, STATEFUL_SET};

use super::StateIndex;
use crate::objects::status::{
    Container, container, containers, ended_but_for_injected, has_condition, has_ended, has_failed, is_ready,
    is_ready_when_running, owner_of,
};

const DEPLOYMENT_REVISION: &str = "deployment.kubernetes.io/revision";

pub struct Progress<'a> {
    pub workload: &'a Object,
    /// What creates its pods: for a Deployment its newest ReplicaSet, or else the workload itself.
    pub maker: Option<&'a Object>,
    /// Those of its present template, unless they are being deleted.
    pub pods: Vec<&'a Object>,
    /// Likewise, those of an earlier template.
    pub outdated: Vec<&'a Object>,
    /// Those that are being deleted.
    pub(crate) stopping: Vec<&'a Object>,
    desired: usize,
}

fn count(object: &Object, path: &[&str]) -> usize {
    object.body.dig(path).as_int().and_then(|count| count.try_into().ok()).unwrap_or_default()
}

impl<'a> Progress<'a> {
    /// None until the state has what was `applied`, and its controller has seen it.
    pub fn of(applied: &Object, state: &StateIndex<'a>) -> Option<Self> {
        let workload = state.get(applied.known_kind()?, applied.name())?;
        let generation = count(workload, &["metadata", "generation"]);
        let is_seen = workload.metadata("uid") == applied.metadata("uid")
            && generation >= count(applied, &["metadata", "generation"])
            && (workload.is(JOB) || count(workload, &["status", "observedGeneration"]) >= generation);
        if !is_seen {
            return None;
        }
        let (maker, pods) = match workload.is(DEPLOYMENT) {
            true => {
                let sets = state.children(workload);
                (newest_set(workload, &sets), sets.iter().flat_map(|set| state.children(set)).collect())
            }
            false => (Some(workload), state.children(workload)),
        };
        let is_current = |pod: &&Object| match workload.known_kind() {
            Some(DEPLOYMENT) => maker.is_some_and(|set| owner_of(pod) == Some(set.metadata("uid"))),
            _ if is_updated_by_hand(workload) => true,
            Some(STATEFUL_SET) => {
                pod.label("controller-revision-hash") == workload.status().get("updateRevision").as_str()
            }
            Some(DAEMON_SET) => {
                pod.label("pod-template-generation") == workload.annotation("deprecated.daemonset.template.generation")
            }
            _ => true,
        };
        let (stopping, pods): (Vec<_>, Vec<_>) = pods.into_iter().partition(|pod| pod.is_deleted());
        let (pods, outdated) = pods.into_iter().partition(is_current);
        let desired = match workload.known_kind() {
            Some(DAEMON_SET) => count(workload, &["status", "desiredNumberScheduled"]),
            Some(JOB) => count(workload, &["spec", "parallelism"]),
            _ => count(workload, &["spec", "replicas"]),
        };
        Some(Progress { workload, maker, pods, outdated, stopping, desired })
    }

    /// The pods that still run, or are to.
    pub fn active(&self) -> impl Iterator<Item = &'a Object> {
        self.pods.iter().copied().filter(|pod| !has_ended(pod))
    }

    fn is_rolled_out(&self, is_far_enough: impl Fn(&Object) -> bool) -> bool {
        self.outdated.iter().all(|pod| has_ended(pod))
            && self.active().filter(|pod| is_far_enough(pod)).count() >= self.desired
    }

    /// Whether each container has run, however briefly.
    pub(crate) fn has_started(&self) -> bool {
        let has_started = |pod: &Object| {
            containers(pod).next().is_some()
                && containers(pod).all(|container| container.is_running() || container.last_end().is_some())
        };
        match self.workload.is(JOB) {
            true => self.is_ready() || self.pods.iter().any(|pod| has_started(pod)),
            false => self.is_rolled_out(has_started),
        }
    }

    /// For a Job, whether it has completed, unless it is enough that it runs.
    pub fn is_ready(&self) -> bool {
        match self.workload.is(JOB) {
            true => {
                has_condition(self.workload, "Complete")
                    || self.desired == 0
                    || self.is_done_but_for_injected()
                    || (is_ready_when_running(self.workload) && self.is_rolled_out(is_ready))
                    || self.workload.spec().get("suspend").is_true()
            }
            false => self.is_rolled_out(is_ready),
        }
    }

    /// Whether the containers of a Job have all succeeded. Its own status says so only seconds later.
    pub(crate) fn has_done_its_work(&self) -> bool {
        let is_done = |pod: &Object| {
            let names = pod.spec().get("containers").items().iter().map(|fields| fields.get("name").text());
            names.map(|name| container(pod, name)).all(|own| {
                own.is_some_and(|own| own.status.dig(&["state", "terminated", "exitCode"]).as_int() == Some(0))
            })
        };
        let needed = count(self.workload, &["spec", "completions"]).max(1);
        self.workload.is(JOB)
            && !has_failed(self.workload)
            && self.active().all(is_done)
            && self.pods.iter().filter(|pod| is_done(pod)).count() >= needed
    }

    fn is_done_but_for_injected(&self) -> bool {
        let is_done = |pod: &&Object| {
            ended_but_for_injected(self.workload, pod).is_some_and(|own| !own.iter().any(Container::has_crashed))
        };
        let done = self.active().filter(is_done).count();
        done > 0
            && done + count(self.workload, &["status", "succeeded"]) >= count(self.workload, &["spec", "completions"])
    }

    /// Whether its maker has fewer pods than it wants.
    pub(crate) fn lacks_pods(&self) -> bool {
        match self.maker {
            Some(set) if self.workload.is(DEPLOYMENT) => self.active().count() < count(set, &["spec", "replicas"]),
            Some(job) if job.is(JOB) => self.pods.is_empty(),
            _ => self.active().count() + self.outdated.len() < self.desired,
        }
    }

    /// As `2 of 3 ready`, where there are several.
    pub fn describe(&self) -> Option<String> {
        let ready = self.active().filter(|pod| is_ready(pod)).count();
        (self.desired > 1 && !self.workload.is(JOB)).then(|| format!("{ready} of {} ready", self.desired))
    }
}

/// With the strategy `Recreate`, the revision is still the old one while the old pods stop.
fn newest_set<'a>(deployment: &Object, sets: &[&'a Object]) -> Option<&'a Object> {
    let is_newest = |set: &&Object| set.annotation(DEPLOYMENT_REVISION) == deployment.annotation(DEPLOYMENT_REVISION);
    let has_template = |set: &&Object| {
        let mut template = set.pod_template().clone();
        template.branch("metadata").branch("labels").remove("pod-template-hash");
        template == *deployment.pod_template()
    };
    sets.iter().copied().find(is_newest).filter(has_template)
}

fn is_updated_by_hand(workload: &Object) -> bool {
    let strategy = workload.spec().get("updateStrategy");
    strategy.get("type").text() == "OnDelete" || !strategy.dig(&["rollingUpdate", "partition"]).is_blank()
}
