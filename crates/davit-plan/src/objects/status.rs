//! The status of pods, containers and Jobs.

use davit_document::Node;
use davit_object::Object;
use davit_object::kinds::{JOB, POD};
use davit_object::marks::{ONE_OFF, PORT_CHECKS, READY_WHEN, REMOVED_AT_END};

pub fn condition<'o>(object: &'o Object, name: &str) -> Option<&'o Node> {
    object.status().get("conditions").items().iter().find(|condition| condition.get("type").text() == name)
}

pub(crate) fn has_condition(object: &Object, name: &str) -> bool {
    condition(object, name).is_some_and(|condition| condition.get("status").text() == "True")
}

pub fn is_ready(pod: &Object) -> bool {
    has_condition(pod, "Ready")
}

pub fn is_running(pod: &Object) -> bool {
    pod.status().get("phase").text() == "Running"
}

pub fn has_failed(job: &Object) -> bool {
    has_condition(job, "Failed") || has_condition(job, "FailureTarget")
}

/// Whether it is a Job whose end nothing waits for.
pub(crate) fn is_ready_when_running(workload: &Object) -> bool {
    workload.annotation(READY_WHEN) == Some("running")
}

/// Whether it is a Job or a pod that runs no more.
pub fn has_ended(object: &Object) -> bool {
    (object.is(JOB) && (has_condition(object, "Complete") || has_condition(object, "Failed")))
        || (object.is(POD) && matches!(object.status().get("phase").text(), "Succeeded" | "Failed"))
}

/// Whether it is from `run --rm -d`, and has ended.
pub fn counts_as_removed(pod: &Object) -> bool {
    pod.annotation(REMOVED_AT_END).is_some() && has_ended(pod)
}

/// Of a container's [last end](Container::last_end).
pub fn exit_code(end: &Node) -> i64 {
    end.get("exitCode").as_int().unwrap_or_default()
}

/// The uid of its controller.
pub fn owner_of(object: &Object) -> Option<&str> {
    let owners = object.body.dig(&["metadata", "ownerReferences"]).items();
    owners.iter().find(|owner| owner.get("controller").is_true())?.get("uid").as_str()
}

/// A container of a pod, as it was asked for and as it is.
#[derive(Clone, Copy)]
pub struct Container<'a> {
    pub spec: &'a Node,
    pub status: &'a Node,
    /// Whether it is meant to end.
    pub runs_once: bool,
}

/// In the order in which they start.
pub fn containers(pod: &Object) -> impl Iterator<Item = Container<'_>> {
    let ends = matches!(pod.spec().get("restartPolicy").text(), "Never" | "OnFailure");
    [("initContainers", "initContainerStatuses", true), ("containers", "containerStatuses", ends)].into_iter().flat_map(
        move |(specs, statuses, runs_once)| {
            pod.spec().get(specs).items().iter().filter_map(move |spec| {
                let status =
                    pod.status().get(statuses).items().iter().find(|status| status.get("name") == spec.get("name"))?;
                Some(Container { spec, status, runs_once: runs_once && spec.get("restartPolicy").text() != "Always" })
            })
        },
    )
}

pub fn container<'a>(pod: &'a Object, name: &str) -> Option<Container<'a>> {
    containers(pod).find(|container| container.name() == name)
}

impl<'a> Container<'a> {
    pub fn name(&self) -> &'a str {
        self.spec.get("name").text()
    }

    pub(crate) fn has_probe(&self) -> bool {
        ["readinessProbe", "startupProbe"].iter().any(|probe| !self.spec.get(probe).is_null())
    }

    pub fn is_running(&self) -> bool {
        !self.status.dig(&["state", "running"]).is_null()
    }

    pub(crate) fn waiting(&self, field: &str) -> &'a str {
        self.status.dig(&["state", "waiting", field]).text()
    }

    /// How its last run has ended.
    pub fn last_end(&self) -> Option<&'a Node> {
        ["state", "lastState"].into_iter().find_map(|key| self.status.dig(&[key, "terminated"]).present())
    }

    /// Whether it has ended, and should not have.
    pub(crate) fn has_crashed(&self) -> bool {
        !self.is_running()
            && self.last_end().is_some_and(|end| !self.runs_once || end.get("exitCode").as_int() != Some(0))
    }

    /// How often it has done so.
    pub fn crashes(&self) -> i64 {
        self.status.get("restartCount").as_int().unwrap_or_default() + i64::from(self.has_crashed())
    }
}

/// Whether the kubelet has put off its next attempt, which by now may take minutes.
pub fn is_stuck(pod: &Object) -> bool {
    containers(pod).any(|container| {
        container.has_crashed() || matches!(container.waiting("reason"), "ErrImagePull" | "ImagePullBackOff")
    })
}

/// Whether `pod` is one of those of `workload`.
pub fn selects(workload: &Object, pod: &Object) -> bool {
    let selector = workload.spec().dig(&["selector", "matchLabels"]).present();
    let labels: &Node = selector.unwrap_or(workload.pod_template().dig(&["metadata", "labels"]));
    !labels.is_blank()
        && pod.label(ONE_OFF).is_none()
        && labels.entries().all(|(key, value)| pod.label(key) == value.as_str())
}

/// Whether a controller has taken up an Ingress or HTTPRoute.
pub fn is_accepted(route: &Object) -> bool {
    let mut conditions =
        route.status().get("parents").items().iter().flat_map(|parent| parent.get("conditions").items());
    !route.status().dig(&["loadBalancer", "ingress"]).is_blank()
        || conditions
            .any(|condition| condition.get("type").text() == "Accepted" && condition.get("status").text() == "True")
}

/// How each of the Job's own containers has ended, in a pod that only a container of a service mesh keeps running.
pub(crate) fn ended_but_for_injected<'p>(job: &Object, pod: &'p Object) -> Option<Vec<Container<'p>>> {
    let is_own = |container: &Container| job.containers().any(|own| own.get("name").text() == container.name());
    let (own, injected): (Vec<_>, Vec<_>) = containers(pod).filter(|container| container.runs_once).partition(is_own);
    let has_run = |container: &Container| !container.is_running() && container.last_end().is_some();
    (injected.iter().any(Container::is_running) && own.iter().all(has_run)).then_some(own)
}

/// The port, if a container's probe is only davit's own wait for that. `fields` are those of the container.
pub fn checked_port(fields: &Node) -> Option<i64> {
    let probe = fields.get("readinessProbe");
    probe.dig(&["tcpSocket", "port"]).as_int().filter(|_| probe.get("successThreshold").as_int() == Some(PORT_CHECKS))
}

pub fn has_health_check(fields: &Node) -> bool {
    !fields.get("readinessProbe").is_null() && checked_port(fields).is_none()
}
