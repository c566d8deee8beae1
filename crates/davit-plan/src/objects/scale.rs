//! Stops a workload so that it can be started again as it was, by this run or any later one.

use davit_document::{Code, Diagnostic, Map, Node, text};
use davit_object::Object;
use davit_object::kinds::{CRON_JOB, DAEMON_SET, JOB};
use davit_object::marks::{PAUSED, STOPPED};

use super::identity::Identity;

/// Why a workload is stopped.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    User,
    /// davit works on its data, and starts it again afterwards.
    Pause,
}

fn mark(workload: &Object) -> Option<&str> {
    workload.annotation(STOPPED).or(workload.annotation(PAUSED))
}

pub fn is_marked(workload: &Object) -> bool {
    mark(workload).is_some()
}

/// Whether a run of this application has paused it.
pub fn is_paused_by(identity: &Identity, workload: &Object) -> bool {
    workload
        .annotation(PAUSED)
        .and_then(|mark| mark.split_once(' '))
        .is_some_and(|(_, by)| by == identity.record_name())
}

pub fn is_stopped(workload: &Object) -> bool {
    workload.spec().get("replicas").as_int() == Some(0)
        || workload.spec().get("suspend").is_true()
        || !workload.pod_template().dig(&["spec", "nodeSelector", STOPPED]).is_null()
}

/// Kubernetes would delete its claims with its pods.
pub fn refusal(workload: &Object) -> Option<Diagnostic> {
    (workload.spec().dig(&["persistentVolumeClaimRetentionPolicy", "whenScaled"]).text() == "Delete").then(|| {
        let message =
            format!("{} cannot be stopped, since its `whenScaled: Delete` would delete its data", workload.id());
        Diagnostic::error(Code::ClaimInUse, message).help("remove that override first")
    })
}

/// The patch that stops it. None if it needs none.
pub fn stopping(identity: &Identity, workload: &Object, cause: Cause) -> Option<Map> {
    let count = match workload.spec().get("replicas").as_int() {
        // The user's stop takes the place of a pause that was cut short.
        _ if is_stopped(workload) && (cause == Cause::Pause || !is_marked(workload)) => return None,
        Some(0) => count_before(workload),
        count => count.unwrap_or(1),
    };
    let (stopped, paused) = match cause {
        Cause::User => (Some(text!("{count}")), None),
        Cause::Pause => (None, Some(text!("{count} {}", identity.record_name()))),
    };
    Some(patch(workload, [stopped.into(), paused.into()], Some(0)))
}

/// The patch that starts it. With `sets_replicas`, it gets back the count that it had.
pub fn starting(workload: &Object, sets_replicas: bool) -> Map {
    let count = (sets_replicas && workload.spec().get("replicas").as_int() == Some(0)).then(|| count_before(workload));
    patch(workload, Default::default(), count)
}

fn count_before(workload: &Object) -> i64 {
    mark(workload).and_then(|mark| mark.split(' ').next()?.parse().ok()).unwrap_or(1)
}

fn patch(workload: &Object, [stopped, paused]: [Node; 2], replicas: Option<i64>) -> Map {
    let stops = replicas == Some(0);
    let spec = match workload.known_kind() {
        Some(JOB | CRON_JOB) => Map::of("suspend", stops),
        // No node has this label.
        Some(DAEMON_SET) => Map::of(
            "template",
            Map::of("spec", Map::of("nodeSelector", Map::from_iter([(STOPPED, stops.then_some("true"))]))),
        ),
        _ => Map::of("replicas", replicas),
    };
    let annotations = Map::from_iter([(STOPPED, stopped), (PAUSED, paused)]);
    Map::of("metadata", Map::of("annotations", annotations)).with("spec", spec)
}
