//! Finds the nodes that are lost. Kubernetes takes most of a minute to say so, and until then only a request to the node tells.

use std::collections::BTreeMap;
use std::time::Duration;

use davit_cluster::LogRequest;
use davit_document::Text;
use davit_object::Object;
use davit_object::kinds::POD;
use davit_plan::objects::nodes::{LostNodes, node_of};
use davit_plan::objects::status::has_ended;
use davit_plan::{ClusterState, refuse};
use tokio::time::{Instant, timeout};

use crate::{Scope, Stop, all};

const PATIENCE: Duration = Duration::from_secs(10);
/// A pod that does not go has its node looked at this often.
const EVERY: Duration = Duration::from_secs(3);

impl Scope<'_> {
    /// Among those of these pods. Silence counts only while another node answers, since some API servers can reach none.
    pub async fn lost_nodes<'p>(&self, pods: impl Iterator<Item = &'p Object> + Clone) -> LostNodes {
        let mut lost = LostNodes::of(pods.clone());
        let others = pods.filter(|pod| !has_ended(pod) && !lost.has(pod));
        let by_node = BTreeMap::from_iter(others.filter_map(|pod| Some((node_of(pod)?, pod))));
        if by_node.len() > 1 {
            let ask =
                async |(node, pod): (&&str, &&Object)| Ok::<_, ()>((Text::from(*node), self.is_answered(pod).await));
            let (answering, silent): (Vec<_>, Vec<_>) =
                all(by_node.iter().map(ask)).await.unwrap_or_default().into_iter().partition(|(_, answers)| *answers);
            lost.0.extend(silent.into_iter().filter(|_| !answering.is_empty()).map(|(node, _)| node));
        }
        lost
    }

    /// The one node of all these pods, if it does not answer. That is no proof, since no other node can be asked.
    pub async fn silent_node<'p>(&self, pods: impl Iterator<Item = &'p Object>) -> Option<&'p str> {
        let by_node =
            BTreeMap::from_iter(pods.filter(|pod| !has_ended(pod)).filter_map(|pod| Some((node_of(pod)?, pod))));
        let (node, pod) = by_node.first_key_value().filter(|_| by_node.len() == 1)?;
        (!self.is_answered(pod).await).then_some(node)
    }

    pub(crate) async fn with_lost_nodes(&self, mut state: ClusterState) -> ClusterState {
        state.lost_nodes = self.lost_nodes(state.all(POD)).await;
        state
    }

    async fn is_answered(&self, pod: &Object) -> bool {
        let container = pod.containers().next().map_or("", |container| container.get("name").text());
        let request =
            LogRequest { pod: pod.name(), container, is_previous: false, follows: false, tail: Some(0), since: None };
        let pods = self.api.of(POD, pod.namespace().unwrap_or_default());
        match timeout(PATIENCE, pods.log(request)).await {
            Ok(Err(error)) => !["dial tcp", "error dialing"].iter().any(|words| error.to_string().contains(words)),
            answer => answer.is_ok(),
        }
    }
}

/// Ends a wait for pods that cannot go.
pub(crate) struct NodeWatch<'a> {
    scope: &'a Scope<'a>,
    next: Instant,
}

impl<'a> NodeWatch<'a> {
    pub(crate) fn new(scope: &'a Scope<'a>) -> Self {
        NodeWatch { scope, next: Instant::now() + EVERY }
    }

    /// Fails once each pod that `is_awaited` is on a lost node.
    pub(crate) async fn check(&mut self, is_awaited: impl Fn(&Object) -> bool) -> Result<(), Stop> {
        if Instant::now() < self.next {
            return Ok(());
        }
        let now = self.scope.with_lost_nodes(self.scope.read_kinds([POD]).await?).await;
        self.next = Instant::now() + EVERY;
        let awaited = now.all(POD).filter(|pod| !has_ended(pod) && is_awaited(pod));
        let are_all_lost = awaited.clone().all(|pod| now.lost_nodes.has(pod));
        Ok(refuse(now.lost_nodes.errors(awaited.filter(|_| are_all_lost)))?)
    }
}
