//! Which nodes are lost, as far as their pods tell. The role `edit` may not read the nodes themselves.

use std::collections::BTreeSet;

use davit_document::{Code, Diagnostic, Text, quoted_list, shell_word};
use davit_object::Object;

use super::status::{condition, has_condition, has_ended, is_ready};

pub(crate) const LOST_HELP: &str = "its pods may still run, so Kubernetes neither ends them nor frees their disks. They go on if the node comes back.\n\
If it is switched off for good, an administrator frees them with this command";

#[derive(Clone, Default)]
pub struct LostNodes(pub BTreeSet<Text>);

pub fn node_of(pod: &Object) -> Option<&str> {
    pod.spec().get("nodeName").as_str()
}

/// The node controller takes back a pod's readiness without a word about its containers, and evicts it five minutes later.
pub fn shows_lost_node(pod: &Object) -> bool {
    let is_overruled =
        !is_ready(pod) && has_condition(pod, "ContainersReady") && pod.spec().get("readinessGates").is_blank();
    let eviction = condition(pod, "DisruptionTarget").map(|condition| condition.get("reason").text());
    !has_ended(pod) && (is_overruled || eviction == Some("DeletionByTaintManager"))
}

pub(crate) fn freeing(node: &str) -> String {
    format!("kubectl taint node {} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute", shell_word(node))
}

impl LostNodes {
    pub fn of<'a>(pods: impl IntoIterator<Item = &'a Object>) -> Self {
        LostNodes(pods.into_iter().filter(|pod| shows_lost_node(pod)).filter_map(node_of).map(Text::from).collect())
    }

    pub fn has(&self, pod: &Object) -> bool {
        node_of(pod).is_some_and(|node| self.0.contains(node)) && !has_ended(pod)
    }

    /// One for each node that has any of these pods.
    pub fn errors<'a>(&self, pods: impl IntoIterator<Item = &'a Object>) -> Vec<Diagnostic> {
        let pods = Vec::from_iter(pods.into_iter().filter(|pod| self.has(pod)));
        let error = |node: &Text| {
            let own = BTreeSet::from_iter(pods.iter().filter(|pod| node_of(pod) == Some(node)).map(|pod| pod.id()));
            let message = format!("the node `{node}` does not answer, and it has {}", quoted_list(&own));
            (!own.is_empty()).then(|| Diagnostic::error(Code::NodeLost, message).help(LOST_HELP).steps([freeing(node)]))
        };
        self.0.iter().filter_map(error).collect()
    }
}
