//! Stops a workload so that it can be started again as it was, by this run or any later one.

use davit_cluster::Error;
use davit_document::{Code, Diagnostic, Map, Node, text};
use davit_object::Object;
use davit_object::kinds::{CRON_JOB, DAEMON_SET, JOB};
use davit_object::marks::{PAUSED, STOPPED};

use crate::application::Scope;

/// Why a workload is stopped.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    User,
    /// davit works on its data, and starts it again afterwards.
    Pause,
}

fn mark(workload: &Object) -> Option<&str> {
    workload.annotation(STOPPED).or(workload.annotation(PAUSED))
}

pub(crate) fn is_marked(workload: &Object) -> bool {
    mark(workload).is_some()
}

/// Whether a run of this application has paused it.
pub(crate) fn is_paused_by(scope: &Scope<'_>, workload: &Object) -> bool {
    workload
        .annotation(PAUSED)
        .and_then(|mark| mark.split_once(' '))
        .is_some_and(|(_, by)| by == scope.identity.record_name())
}

pub(crate) fn is_stopped(workload: &Object) -> bool {
    workload.spec().get("replicas").as_int() == Some(0)
        || workload.spec().get("suspend").is_true()
        || !workload.pod_template().dig(&["spec", "nodeSelector", STOPPED]).is_null()
}

/// Kubernetes would delete its claims with its pods.
pub(crate) fn refusal(workload: &Object) -> Option<Diagnostic> {
    (workload.spec().dig(&["persistentVolumeClaimRetentionPolicy", "whenScaled"]).text() == "Delete").then(|| {
        let message =
            format!("{} cannot be stopped, since its `whenScaled: Delete` would delete its data", workload.id());
        Diagnostic::error(Code::ClaimInUse, message).help("remove that override first")
    })
}

pub(crate) async fn stop(scope: &Scope<'_>, workload: &Object, cause: Cause) -> Result<(), Error> {
    let count = match workload.spec().get("replicas").as_int() {
        // The user's stop takes the place of a pause that was cut short.
        _ if is_stopped(workload) && (cause == Cause::Pause || !is_marked(workload)) => return Ok(()),
        Some(0) => count_before(workload),
        count => count.unwrap_or(1),
    };
    let (stopped, paused) = match cause {
        Cause::User => (Some(text!("{count}")), None),
        Cause::Pause => (None, Some(text!("{count} {}", scope.identity.record_name()))),
    };
    patch(scope, workload, [stopped.into(), paused.into()], Some(0)).await.map(drop)
}

/// With `sets_replicas`, it gets back the count that it had. Returns it as it is then.
pub(crate) async fn start(scope: &Scope<'_>, workload: &Object, sets_replicas: bool) -> Result<Object, Error> {
    let count = (sets_replicas && workload.spec().get("replicas").as_int() == Some(0)).then(|| count_before(workload));
    patch(scope, workload, Default::default(), count).await
}

fn count_before(workload: &Object) -> i64 {
    mark(workload).and_then(|mark| mark.split(' ').next()?.parse().ok()).unwrap_or(1)
}

async fn patch(
    scope: &Scope<'_>,
    workload: &Object,
    [stopped, paused]: [Node; 2],
    replicas: Option<i64>,
) -> Result<Object, Error> {
    let Some(kind) = workload.known_kind() else { return Ok(workload.clone()) };
    let stops = replicas == Some(0);
    let spec = match kind {
        JOB | CRON_JOB => Map::of("suspend", stops),
        // No node has this label.
        DAEMON_SET => Map::of(
            "template",
            Map::of("spec", Map::of("nodeSelector", Map::from_iter([(STOPPED, stops.then_some("true"))]))),
        ),
        _ => Map::of("replicas", replicas),
    };
    let annotations = Map::from_iter([(STOPPED, stopped), (PAUSED, paused)]);
    let changes = Map::of("metadata", Map::of("annotations", annotations)).with("spec", spec);
    let patched = scope.api.of(kind, workload.namespace().unwrap_or_default()).patch(workload.name(), changes).await?;
    Ok(patched.unwrap_or_else(|| workload.clone()))
}
