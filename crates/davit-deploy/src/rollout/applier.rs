//! Applies groups side by side, and each object once.

use std::collections::HashMap;

use davit_object::Object;
use davit_object::kinds::{self, POD};
use tokio::sync::{OnceCell, Semaphore};

use super::tracker::Chore;
use crate::application::Scope;
use crate::live::Live;
use crate::nudge::nudge;
use crate::plan::{Group, Plan};
use crate::volumes::Uploads;
use crate::{REQUESTS_AT_ONCE, Stop, apply};

pub(super) struct Applier<'a> {
    scope: &'a Scope<'a>,
    live: &'a Live,
    plan: &'a Plan<'a>,
    uploads: &'a Uploads<'a>,
    applied: HashMap<usize, OnceCell<()>>,
    permits: Semaphore,
}

impl<'a> Applier<'a> {
    pub(super) fn new(scope: &'a Scope<'a>, live: &'a Live, plan: &'a Plan<'a>, uploads: &'a Uploads<'a>) -> Self {
        let applied = plan.entries.keys().map(|position| (*position, OnceCell::new())).collect();
        Applier { scope, live, plan, uploads, applied, permits: Semaphore::new(REQUESTS_AT_ONCE) }
    }

    /// Returns the workload as the cluster has it.
    pub(super) async fn group(&self, group: &Group<'_>) -> Result<Object, Stop> {
        self.objects(group.objects.iter().copied()).await?;
        self.uploads.before(self.scope, &self.plan.entries[&group.workload].object).await?;
        self.apply(group.workload).await
    }

    pub(super) async fn objects(&self, positions: impl Iterator<Item = usize>) -> Result<(), Stop> {
        let wave = |position: &usize| match self.plan.entries[position].object.known_kind() {
            Some(kinds::NAMESPACE | kinds::CUSTOM_RESOURCE_DEFINITION) => 0,
            // Only somebody who may escalate can bind a Role that does not exist yet.
            Some(kinds::ROLE_BINDING | kinds::CLUSTER_ROLE_BINDING) => 2,
            Some(kinds::POD) => 3,
            _ => 1,
        };
        let mut positions = Vec::from_iter(positions.filter(|position| self.applied.contains_key(position)));
        positions.sort_by_key(wave);
        for positions in positions.chunk_by(|one, next| wave(one) == wave(next)) {
            let once = |position: &usize| {
                let position = *position;
                self.applied[&position].get_or_try_init(move || async move { self.apply(position).await.map(drop) })
            };
            futures::future::try_join_all(positions.iter().map(once)).await?;
        }
        Ok(())
    }

    async fn apply(&self, position: usize) -> Result<Object, Stop> {
        let _permit = self.permits.acquire().await;
        apply::entry(self.scope, self.live, &self.plan.entries[&position]).await
    }

    /// A chore only saves time, so the rollout goes on if it fails.
    pub(super) async fn chore(&self, chore: Chore) {
        let (api, namespace) = (&self.scope.api, self.scope.namespace());
        match chore {
            Chore::DeletePod(pod) => drop(api.of(POD, namespace).delete(pod.name(), Some(pod.metadata("uid"))).await),
            Chore::Nudge(object) => nudge(self.scope, &object).await,
        }
    }
}
