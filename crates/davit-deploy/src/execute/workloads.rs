//! Stops, starts and restarts workloads.

use std::ops::ControlFlow::{Break, Continue};

use davit_document::{Map, Node, Text};
use davit_object::Object;
use davit_object::kinds::POD;
use davit_plan::objects::scale::{self, Cause};
use davit_plan::objects::status::{has_ended, selects};
use davit_plan::operation::{Apply, ClaimUsers};
use davit_plan::{Event, State};
use jiff::Timestamp;

use super::delete::{does_not_go, time_to_go};
use super::{Executor, Run};
use crate::nodes::NodeWatch;
use crate::wait::poll;
use crate::{Stop, all};

/// `up` leaves this mark alone, whoever has set it.
const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

impl Executor<'_> {
    /// Starts it if it `is_due` as it is now. Returns it as it is then.
    pub(super) async fn start(
        &self,
        workload: &Object,
        is_due: impl Fn(&Object) -> bool,
    ) -> Result<Option<Object>, Stop> {
        let Some(workloads) = workload.known_kind().map(|kind| self.usual(kind)) else { return Ok(None) };
        match workloads.get(workload.name()).await? {
            Some(now) if is_due(&now) => Ok(workloads.patch(now.name(), scale::starting(&now, true)).await?),
            now => Ok(now),
        }
    }

    pub(super) async fn resume(&self, workload: &Object) -> Result<Option<Object>, Stop> {
        let started = self.start(workload, |now| scale::is_paused_by(&self.scope.identity, now)).await?;
        self.paused.borrow_mut().remove(&workload.id());
        Ok(started)
    }
}

impl Run<'_> {
    pub(super) async fn stop(
        &self,
        workloads: &[Object],
        services: &[Text],
        cause: Cause,
        grace: Option<u32>,
    ) -> Result<(), Stop> {
        let show = |state| {
            let event = |name: &Text| Event::Service { name: name.clone(), state, detail: String::new() };
            services.iter().for_each(|name| self.scope.console.event(event(name)));
        };
        show(State::Stopping);
        // Before the controller deletes them, since the kubelet keeps to the first grace period that it sees.
        if grace.is_some() {
            self.hurry_pods(workloads, grace).await?;
        }
        for workload in workloads {
            let collection = self.collection(workload);
            let Some(now) = collection.get(workload.name()).await? else { continue };
            self.executor.paused.borrow_mut().extend((cause == Cause::Pause).then(|| (now.id(), now.clone())));
            if let Some(changes) = scale::stopping(&self.scope.identity, &now, cause) {
                collection.patch(now.name(), changes).await?;
            }
        }
        // The controller may have replaced a pod before it was told to stop.
        let mut nodes = NodeWatch::new(self.scope);
        let look = async || {
            nodes.check(|pod| workloads.iter().any(|workload| selects(workload, pod))).await?;
            Ok(self.hurry_pods(workloads, grace).await?.first().map_or(Break(()), |pod| Continue(does_not_go(pod))))
        };
        poll(time_to_go(workloads) + std::time::Duration::from_secs(grace.unwrap_or(0).into()), look).await?;
        show(State::Stopped);
        Ok(())
    }

    /// Returns their pods that have not ended. With a `grace`, it deletes those with that many seconds to stop.
    async fn hurry_pods(&self, workloads: &[Object], grace: Option<u32>) -> Result<Vec<Object>, Stop> {
        let is_theirs = |pod: &Object| !has_ended(pod) && workloads.iter().any(|workload| selects(workload, pod));
        let pods = Vec::from_iter(self.scope.read_kinds([POD]).await?.objects.into_values().filter(is_theirs));
        if let Some(grace) = grace {
            let collection = self.executor.usual(POD);
            all(pods.iter().map(|pod| collection.delete_within(pod.name(), pod.metadata("uid"), grace))).await?;
        }
        Ok(pods)
    }

    pub(super) async fn restart(&self, workload: &Object) -> Result<Option<Object>, Stop> {
        let metadata = Map::of("annotations", Map::of(RESTARTED_AT, Timestamp::now().to_string()));
        let changes = Map::of("spec", Map::of("template", Map::of("metadata", metadata)));
        Ok(self.collection(workload).patch(workload.name(), changes).await?)
    }

    /// Only the API server knows whether the template has changed, since it adds defaults.
    pub(super) async fn apply_and_restart(&self, apply: &Apply) -> Result<Option<Object>, Stop> {
        let stored = self.apply(apply).await?;
        let keeps_pods = |live: &Object| !scale::is_stopped(live) && live.pod_template() == stored.pod_template();
        if apply.live.as_ref().is_some_and(keeps_pods) { self.restart(&stored).await } else { Ok(Some(stored)) }
    }

    pub(super) async fn remount(&self, workload: &Object, volumes: &[Node]) -> Result<Option<Object>, Stop> {
        self.scope.step(format!("Bringing the changed files to {}", workload.name()));
        let changes = Map::of("spec", Map::of("template", Map::of("spec", Map::of("volumes", volumes.to_vec()))));
        Ok(self.collection(workload).patch(workload.name(), changes).await?)
    }

    pub(super) async fn require_unused(&self, users: &ClaimUsers) -> Result<(), Stop> {
        let stopping = async || {
            let now = self.scope.read_kinds([POD]).await?;
            match users.pods(&now).find(|pod| !pod.is_deleted()) {
                Some(pod) => Err(Stop::from(ClaimUsers::in_the_way(pod))),
                None => Ok(Vec::from_iter(users.pods(&now).cloned())),
            }
        };
        let first = stopping().await?;
        if first.is_empty() {
            return Ok(());
        }
        let mut nodes = NodeWatch::new(self.scope);
        poll(time_to_go(&first), async || {
            nodes.check(|pod| first.iter().any(|own| own.name() == pod.name())).await?;
            Ok(stopping().await?.first().map_or(Break(()), |pod| Continue(does_not_go(pod))))
        })
        .await
    }
}
