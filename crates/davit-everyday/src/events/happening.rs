//! What has happened to the services, from the status of their pods and from Kubernetes' events.

use davit_document::{Node, Text, text};
use davit_object::kinds::{EVENT, PERSISTENT_VOLUME_CLAIM, POD};
use davit_object::{Object, Role};
use davit_plan::objects::claims::volume_name;
use davit_plan::objects::status::{self, condition, has_health_check};
use davit_plan::state::Member;
use jiff::{SignedDuration, Timestamp};

use crate::Exit;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Happening {
    pub time: Timestamp,
    pub service: Text,
    /// The pod, PVC or workload that it has happened to.
    pub name: Text,
    /// Tells a run of a container, or a repeat of an event, from the one before.
    count: i64,
    /// In the order of a container's life, since the times are whole seconds.
    rank: usize,
    /// Compose's word, where that has one.
    pub action: &'static str,
    pub exit_code: Option<i64>,
    pub detail: String,
}

/// Each with the reasons of the Kubernetes events that it stands for.
const ACTIONS: [(&str, &[&str]); 15] = [
    ("create", &[]),
    ("cannot_create", &["FailedCreate"]),
    ("no_node", &["FailedScheduling"]),
    ("no_volume", &["FailedMount", "FailedAttachVolume", "ProvisioningFailed"]),
    ("pull", &["Pulling"]),
    ("start", &[]),
    ("check_failed", &["Unhealthy"]),
    ("health_status: healthy", &[]),
    ("health_status: unhealthy", &[]),
    ("evict", &["Evicted", "Preempted", "TaintManagerEviction"]),
    ("stop", &[]),
    ("oom", &[]),
    ("die", &[]),
    ("back_off", &["BackOff"]),
    ("warning", &[]),
];

impl Happening {
    fn new(time: Timestamp, member: &Member, name: &str, action: &'static str) -> Self {
        let rank = ACTIONS.iter().position(|(own, _)| *own == action).unwrap_or_default();
        let (service, name) = (member.name.clone(), name.into());
        Happening { time, service, name, count: 0, rank, action, exit_code: None, detail: String::new() }
    }
}

fn time_of(node: &Node) -> Option<Timestamp> {
    node.text().parse().ok()
}

/// `objects` are all workloads, pods and events of the namespace.
pub(super) fn all(members: &[Member], objects: &[&Object]) -> Vec<Happening> {
    let mut found = Vec::new();
    for pod in objects.iter().filter(|object| object.is(POD)) {
        found.extend(members.iter().filter(|member| member.owns(pod)).flat_map(|member| of_pod(member, pod)));
    }
    let workloads = Vec::from_iter(objects.iter().copied().filter(|object| object.role == Role::Workload));
    found.extend(
        objects.iter().filter(|object| object.is(EVENT)).filter_map(|event| of_event(members, &workloads, event)),
    );
    found.sort();
    found
}

fn of_pod(member: &Member, pod: &Object) -> Vec<Happening> {
    let (metadata, mut found) = (pod.body.get("metadata"), Vec::new());
    let at = |time: &Node, action| Some(Happening::new(time_of(time)?, member, pod.name(), action));
    found.extend(at(metadata.get("creationTimestamp"), "create"));
    // Kubernetes notes when the pod's time to stop will be over.
    let grace = SignedDuration::from_secs(metadata.get("deletionGracePeriodSeconds").as_int().unwrap_or_default());
    let stop = at(metadata.get("deletionTimestamp"), "stop").filter(|_| !grace.is_zero());
    found.extend(stop.and_then(|stop| Some(Happening { time: stop.time.checked_sub(grace).ok()?, ..stop })));
    let Some(container) = status::container(pod, &member.container) else { return found };
    for state in ["lastState", "state"].map(|key| container.status.get(key)) {
        let (end, start) = (state.get("terminated"), state.children().find_map(|own| own.get("startedAt").present()));
        let count = start.and_then(time_of).map_or(0, |start| start.as_second());
        found.extend(start.and_then(|start| at(start, "start")).map(|own| Happening { count, ..own }));
        let Exit { code, reason, .. } = Exit::of(end);
        let oom = at(end.get("finishedAt"), "oom").filter(|_| end.get("reason").text() == "OOMKilled");
        let die =
            at(end.get("finishedAt"), "die").map(|die| Happening { exit_code: Some(code), detail: reason, ..die });
        found.extend(oom.into_iter().chain(die).map(|own| Happening { count, ..own }));
    }
    let started = time_of(container.status.dig(&["state", "running", "startedAt"]));
    if let Some((ready, started)) = condition(pod, "Ready").zip(started).filter(|_| has_health_check(container.spec)) {
        let is_healthy = ready.get("status").text() == "True";
        let action = if is_healthy { "health_status: healthy" } else { "health_status: unhealthy" };
        let change =
            at(ready.get("lastTransitionTime"), action).map(|own| Happening { count: started.as_second(), ..own });
        found.extend(change.filter(|change| !pod.is_deleted() && (is_healthy || change.time > started)));
    }
    found
}

fn of_event(members: &[Member], workloads: &[&Object], event: &Object) -> Option<Happening> {
    let (fields, subject) = (&event.body, event.body.get("involvedObject"));
    let (name, reason) = (subject.get("name").text(), fields.get("reason").text());
    let known = ACTIONS.iter().find(|(_, reasons)| reasons.contains(&reason)).map(|(action, _)| *action);
    let action = known.or((fields.get("type").text() == "Warning").then_some("warning"))?;
    // A pod may be gone, so its name has to tell. `web-admin` or a preview's `web-pr-1` starts like `web`.
    let is_maker = |base: &&str| name == *base || name.starts_with(text!("{base}-").as_str());
    let maker = workloads.iter().map(|workload| workload.base_name()).filter(is_maker).max_by_key(|base| base.len());
    let is_concerned = |member: &&Member| match subject.get("kind").text() {
        kind if kind == PERSISTENT_VOLUME_CLAIM.name => volume_name(&member.workload, name).is_some(),
        _ => Some(member.workload.base_name()) == maker,
    };
    let is_named = |member: &&Member| subject.get("fieldPath").text().ends_with(&format!("{{{}}}", member.container));
    let member = members.iter().filter(is_concerned).min_by_key(|member| !is_named(member))?;
    let times = [fields.dig(&["series", "lastObservedTime"]), fields.get("lastTimestamp"), fields.get("eventTime")];
    Some(Happening {
        count: fields.get("count").as_int().unwrap_or_default(),
        detail: fields.get("message").text().into(),
        ..Happening::new(times.into_iter().find_map(time_of)?, member, name, action)
    })
}

#[cfg(test)]
mod tests {
    use davit_document::parse_single;

    use super::*;

    fn object(yaml: &str) -> Object {
        parse_single(yaml).unwrap().into()
    }

    #[test]
    fn an_event_of_a_pod_that_is_gone_is_told_of_its_own_service_alone() {
        let [web, preview] = ["web", "web-pr-1"]
            .map(|name| object(&format!("{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}}}")));
        let members = [Member { name: "Web".into(), service: None, container: "web".into(), workload: web.clone() }];
        let told = |pod: &str, kind: &str, reason: &str| {
            let event = object(&format!(
                "{{apiVersion: v1, kind: Event, type: {kind}, reason: {reason}, lastTimestamp: '2026-01-02T03:04:05Z', involvedObject: {{kind: Pod, name: {pod}}}}}"
            ));
            Vec::from_iter(
                all(&members, &[&web, &preview, &event]).iter().map(|own| format!("{} {}", own.service, own.action)),
            )
        };
        assert_eq!(told("web-5d8f-x2x", "Warning", "FailedScheduling"), ["Web no_node"]);
        assert_eq!(told("web-5d8f-x2x", "Warning", "NewToDavit"), ["Web warning"]);
        assert_eq!(told("web-5d8f-x2x", "Normal", "Scheduled"), [""; 0]);
        assert_eq!(told("web-pr-1-5d8f-x2x", "Warning", "FailedScheduling"), [""; 0]);
        assert_eq!(told("webmail-0", "Warning", "FailedScheduling"), [""; 0]);
    }
}
