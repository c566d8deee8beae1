//! Waits for a pod that davit has created itself.

use std::time::Duration;

use davit_cluster::Mirror;
use davit_object::Object;
use davit_object::kinds::{EVENT, PERSISTENT_VOLUME_CLAIM, POD};
use tokio::time::timeout;

use crate::Stop;
use crate::application::Scope;
use crate::health::{Patience, Suspicions, View, overlooked_claim, pod_problem};
use crate::nudge::{Nudges, nudge};

const TICK: Duration = Duration::from_millis(500);

/// None once the pod `is_far_enough` or has succeeded, or else what Kubernetes says of it.
pub(crate) async fn await_pod(
    scope: &Scope<'_>,
    created: &Object,
    is_far_enough: impl Fn(&Object) -> bool,
) -> Result<Option<String>, Stop> {
    let mut mirror =
        Mirror::new(&scope.api, created.namespace().unwrap_or_default(), [POD, EVENT, PERSISTENT_VOLUME_CLAIM]);
    let (mut suspicions, mut nudges, mut was_seen) = (Suspicions::default(), Nudges::default(), false);
    loop {
        if let Ok(change) = timeout(TICK, mirror.change()).await {
            change?;
        }
        let Some(pod) = mirror.get(POD, created.name()).filter(|pod| pod.metadata("uid") == created.metadata("uid"))
        else {
            match was_seen {
                true => return Ok(Some("its pod was deleted".into())),
                false => continue,
            }
        };
        was_seen = true;
        match pod.status().get("phase").text() {
            _ if is_far_enough(pod) => return Ok(None),
            "Succeeded" => return Ok(None),
            "Failed" => return Ok(Some(pod.status().get("message").text().into())),
            _ if !mirror.is_complete() => continue,
            _ => {}
        }
        let view = View::new(&mirror);
        for claim in nudges.due(overlooked_claim(pod, &view).as_slice()) {
            nudge(scope, claim).await;
        }
        let mut problems = Vec::from_iter(pod_problem(pod, &view));
        // No other limit on time holds here.
        problems
            .iter_mut()
            .filter(|problem| problem.patience == Patience::Unlimited)
            .for_each(|problem| problem.patience = Patience::seconds(600));
        if let Some(problem) = suspicions.update(&problems) {
            return Ok(Some(format!("its pod {}\n{}", problem.summary, problem.said)));
        }
    }
}
