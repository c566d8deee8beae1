//! Waits for a pod that davit has created itself.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use davit_cluster::Mirror;
use davit_document::{Code, Diagnostic, Map};
use davit_object::Object;
use davit_object::kinds::{EVENT, PERSISTENT_VOLUME_CLAIM, POD};
use davit_plan::health::{Patience, Retries, StateIndex, Suspicions, asking_for_retry, overlooked_claim, pod_problem};
use jiff::Timestamp;
use tokio::time::timeout;

use super::Executor;
use crate::Stop;
use crate::wait::wait;

const TICK: Duration = Duration::from_millis(500);

impl Executor<'_> {
    /// None once the pod `is_far_enough` or has succeeded, or else what Kubernetes says of it.
    pub(crate) async fn await_pod(
        &self,
        created: &Object,
        limit: Duration,
        is_far_enough: impl Fn(&Object) -> bool,
    ) -> Result<Option<String>, Stop> {
        let mut mirror = Mirror::new(&self.api, self.scope.namespace(), [POD, EVENT, PERSISTENT_VOLUME_CLAIM]);
        let (mut suspicions, mut retries, mut was_seen) = (Suspicions::default(), Retries::default(), false);
        let late = |cause: &str| {
            let error = Diagnostic::error(Code::WaitTimeout, format!("{} takes too long: it {cause}", created.id()));
            Ok(Continue(error.help("`kubectl describe` says more about that pod")))
        };
        wait(limit, async || {
            timeout(TICK, mirror.change()).await.unwrap_or(Ok(()))?;
            let Some(pod) =
                mirror.get(POD, created.name()).filter(|pod| pod.metadata("uid") == created.metadata("uid"))
            else {
                return if was_seen { Ok(Break(Some("its pod was deleted".into()))) } else { late("is not listed") };
            };
            was_seen = true;
            let phase = pod.status().get("phase").text();
            match phase {
                _ if is_far_enough(pod) => return Ok(Break(None)),
                "Succeeded" => return Ok(Break(None)),
                "Failed" => return Ok(Break(Some(pod.status().get("message").text().into()))),
                _ if !mirror.is_complete() => return late(&format!("is {phase}")),
                _ => {}
            }
            let (state, now) = (StateIndex::new(mirror.objects()), Timestamp::now());
            for claim in retries.due(overlooked_claim(pod, &state).as_slice(), now) {
                // It only saves time.
                drop(
                    self.usual(PERSISTENT_VOLUME_CLAIM)
                        .patch(claim.name(), Map::of("metadata", asking_for_retry(now)))
                        .await,
                );
            }
            let mut problem = pod_problem(pod, &state);
            problem
                .iter_mut()
                .filter(|problem| problem.patience == Patience::Unlimited)
                .for_each(|problem| problem.patience = Patience::seconds(600));
            match suspicions.update(problem.as_slice(), now) {
                Some(problem) => Ok(Break(Some(format!("its pod {}\n{}", problem.summary, problem.said)))),
                None => late(&problem.map_or_else(|| format!("is {phase}"), |problem| problem.summary)),
            }
        })
        .await
    }
}
