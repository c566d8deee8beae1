//! Creates davit's own pods, and waits for them.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use davit_changes::Cascade;
use davit_cluster::{Error, Mirror};
use davit_document::{Code, Diagnostic, Map, Node, Span, Text};
use davit_object::Object;
use davit_object::helper::outside_mesh;
use davit_object::kinds::{EVENT, PERSISTENT_VOLUME_CLAIM, POD};
use davit_plan::explain_forbidden;
use davit_plan::health::{
    Patience, Problem, Retries, StateIndex, Suspicions, asking_for_retry, overlooked_claim, pod_problem,
};
use jiff::Timestamp;
use tokio::time::timeout;

use super::Executor;
use crate::Stop;
use crate::stop::explain;
use crate::wait::{poll, wait};

const TICK: Duration = Duration::from_millis(500);

/// A pod that has just been deleted still counts for a quota.
const QUOTA_PATIENCE: Duration = Duration::from_secs(20);

/// Whether a pod is refused for its user or its permissions, by Pod Security, OpenShift or a policy of the cluster's own.
fn is_about_security(error: &Error) -> bool {
    let Error::Request { status: Some(400 | 403 | 422), cause, .. } = error else { return false };
    matches!(explain_forbidden(cause).0, Code::PodSecurity | Code::ObjectRefused) && !cause.contains("service account")
}

impl Executor<'_> {
    /// With resources that the namespace allows.
    pub(super) async fn try_pod(&self, metadata: &Map, spec: &Map) -> Result<Object, Error> {
        let (metadata, mut spec, limits) =
            (outside_mesh(metadata.clone()), spec.clone(), self.scope.read_limits().await);
        let containers = spec.get_mut("containers").into_iter().flat_map(Node::items_mut);
        containers.for_each(|container| limits.limits(&self.scope.identity).fit(container));
        self.usual(POD).create(metadata, Map::of("spec", spec)).await
    }

    /// With the first of the `specs` whose user the cluster allows. Also gives whether that is the first of all.
    pub(super) async fn create_pod(&self, metadata: Map, specs: Vec<Map>) -> Result<(Object, bool), Stop> {
        let mut position = 0;
        poll(QUOTA_PATIENCE, async || {
            let error = match self.try_pod(&metadata, &specs[position]).await {
                Ok(pod) => return Ok(Break((pod, position == 0))),
                Err(error) => error,
            };
            if is_about_security(&error) && position + 1 < specs.len() {
                position += 1;
            } else if !error.is_conflict() && !error.to_string().contains("exceeded quota") {
                return Err(error.into());
            }
            Ok(Continue(explain(&error, error.to_string(), Span::NOWHERE)))
        })
        .await
    }

    pub(super) async fn delete_pod(&self, name: &str, cascade: Cascade) -> Result<(), Stop> {
        let pods = self.usual(POD);
        match pods.get(name).await? {
            Some(pod) => self.delete(&pods, &pod, cascade).await,
            None => Ok(()),
        }
    }

    /// None once the pod `is_far_enough` or has succeeded, or else what Kubernetes says of it.
    pub(crate) async fn await_pod(
        &self,
        created: &Object,
        limit: Duration,
        is_far_enough: impl Fn(&Object) -> bool,
    ) -> Result<Option<String>, Stop> {
        let problem = self.await_problem(created, limit, &[], is_far_enough).await?;
        Ok(problem.map(|problem| format!("its pod {}\n{}", problem.summary, problem.said)))
    }

    pub(super) async fn await_problem(
        &self,
        created: &Object,
        limit: Duration,
        missing_images: &[Text],
        is_far_enough: impl Fn(&Object) -> bool,
    ) -> Result<Option<Problem>, Stop> {
        let ended = |summary: &str, said: &str| {
            Ok(Break(Some(Problem::new(Code::CannotStart, summary, said, Patience::Unlimited))))
        };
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
                return if was_seen { ended("was deleted", "") } else { late("is not listed") };
            };
            was_seen = true;
            let phase = pod.status().get("phase").text();
            match phase {
                _ if is_far_enough(pod) => return Ok(Break(None)),
                "Succeeded" => return Ok(Break(None)),
                "Failed" => return ended("has failed", pod.status().get("message").text()),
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
            let mut problem = pod_problem(pod, &state).map(|problem| problem.knowing_missing(missing_images));
            problem
                .iter_mut()
                .filter(|problem| problem.patience == Patience::Unlimited)
                .for_each(|problem| problem.patience = Patience::seconds(600));
            match suspicions.update(problem.as_slice(), now) {
                Some(problem) => Ok(Break(Some(problem.clone()))),
                None => late(&problem.map_or_else(|| format!("is {phase}"), |problem| problem.summary)),
            }
        })
        .await
    }
}
