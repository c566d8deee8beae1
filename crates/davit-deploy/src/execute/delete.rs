//! Deletes objects.

use std::collections::HashSet;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use davit_changes::Cascade;
use davit_cluster::{Collection, PropagationPolicy, ReadWrite};
use davit_document::{Code, Diagnostic, Map, Node, quoted_list};
use davit_object::kinds::POD;
use davit_object::{Object, Role};
use davit_plan::objects::claims::{is_unbound, named_claims};
use davit_plan::objects::configs::{configs_read_by, is_among};
use davit_plan::objects::nodes::node_of;
use davit_plan::objects::status::{has_ended, selects};

use super::{Executor, Run};
use crate::nodes::NodeWatch;
use crate::wait::poll;
use crate::{Stop, all};

/// A pod's grace period comes on top of it.
const PATIENCE: Duration = Duration::from_secs(300);

impl Run<'_> {
    pub(super) async fn delete_pods(&self, namespace: Option<&str>, selector: &Map) -> Result<(), Stop> {
        let labels = Vec::from_iter(selector.iter().map(|(key, value)| format!("{key}={}", value.text()))).join(",");
        let (collection, mut pods) =
            (self.executor.api.of(POD, namespace.unwrap_or(self.scope.namespace())), Vec::new());
        collection.each(&labels, |pod| pods.push(pod)).await?;
        all(pods.iter().map(|pod| self.executor.delete(&collection, pod, Cascade::Foreground))).await.map(drop)
    }

    pub(super) async fn delete_unbound(&self, claim: &Object) -> Result<(), Stop> {
        let claims = self.collection(claim);
        let is_same = |found: &Object| found.metadata("uid") == claim.metadata("uid");
        let Some(claim) = claims.get(claim.name()).await?.filter(is_same).filter(is_unbound) else { return Ok(()) };
        self.scope.step(format!("Deleting the PVC {}, which has never had storage", claim.name()));
        self.executor.delete(&claims, &claim, Cascade::Foreground).await
    }

    pub(super) async fn prune(&self, objects: &[Object]) -> Result<(), Stop> {
        let now = self.scope.read_kinds([POD]).await?;
        let read = HashSet::from_iter(
            now.all(POD).filter(|pod| !pod.is_deleted() && !has_ended(pod)).flat_map(configs_read_by),
        );
        let remove = async |object| self.executor.delete(&self.collection(object), object, Cascade::Background).await;
        all(objects.iter().filter(|object| !is_among(object, &read)).map(remove)).await.map(drop)
    }
}

/// How long the pods of these workloads, or these pods, may take to go.
pub(super) fn time_to_go<'o>(objects: impl IntoIterator<Item = &'o Object>) -> Duration {
    let grace = |object: &Object| object.pod_template().dig(&["spec", "terminationGracePeriodSeconds"]).as_int();
    PATIENCE + Duration::from_secs(objects.into_iter().filter_map(grace).max().unwrap_or_default().unsigned_abs())
}

pub(super) fn does_not_go(object: &Object) -> Diagnostic {
    let place = node_of(object).map(|node| format!(" from the node `{node}`")).unwrap_or_default();
    let help = match object.body.dig(&["metadata", "finalizers"]).items() {
        [] => {
            "its node does not report its end; ask the cluster's administrator, and run the same command again".into()
        }
        names => format!(
            "it waits for the finalizers {}; run the same command again later",
            quoted_list(names.iter().map(Node::text))
        ),
    };
    Diagnostic::error(Code::WaitTimeout, format!("{} should stop, but does not go away{place}", object.id())).help(help)
}

impl Executor<'_> {
    /// Unless it is in the background, it returns once the object is gone.
    pub(super) async fn delete(
        &self,
        collection: &Collection<'_, ReadWrite>,
        object: &Object,
        cascade: Cascade,
    ) -> Result<(), Stop> {
        let (name, uid) = (object.name(), object.metadata("uid"));
        let propagation = match cascade {
            Cascade::Background => PropagationPolicy::Background,
            // It owns nothing, and would only have to wait for the garbage collector.
            Cascade::Foreground if object.is(POD) || object.pod_template().is_null() => PropagationPolicy::Background,
            Cascade::Foreground => PropagationPolicy::Foreground,
            Cascade::Orphan => PropagationPolicy::Orphan,
        };
        // A second deletion could take along what the first one spares.
        if !object.is_deleted() {
            collection.delete_with(name, uid, propagation).await?;
        }
        if cascade == Cascade::Background {
            return Ok(());
        }
        let holds_it = |pod: &Object| match object.role {
            Role::Workload => cascade == Cascade::Foreground && selects(object, pod),
            Role::Claim => named_claims(pod).any(|claim| claim == name),
            _ => pod.metadata("uid") == uid,
        };
        let mut nodes = NodeWatch::new(&self.scope);
        poll(time_to_go([object]), async || {
            let Some(found) = collection.get(name).await?.filter(|found| found.metadata("uid") == uid) else {
                return Ok(Break(()));
            };
            nodes.check(holds_it).await.map(|()| Continue(does_not_go(&found)))
        })
        .await
    }
}
