//! Why a pod gets no node, or cannot get its disks there.

use davit_document::Code;
use davit_object::Object;
use davit_object::marks::TRANSFER;

use super::{Patience, Problem, StateIndex};
use crate::objects::claims::named_claims;
use crate::objects::nodes::node_of;
use crate::objects::placement::node_group;
use crate::objects::status::{condition, has_ended};

pub(super) const UNBOUND: &str = "unbound immediate";

fn says(said: &str, words: &[&str]) -> bool {
    words.iter().any(|word| said.contains(word))
}

/// None unless it has found no node for the pod.
pub(crate) fn scheduler_says(pod: &Object) -> Option<&str> {
    let verdict = condition(pod, "PodScheduled").filter(|condition| condition.get("reason").text() == "Unschedulable");
    // What follows is about preemption, and repeats some of the causes.
    verdict?.get("message").text().split(" preemption:").next()
}

pub(crate) fn lacks_room(said: &str) -> bool {
    says(said, &["Insufficient", "Too many pods", "max volume count"])
}

pub(crate) fn has_disks_apart(said: &str) -> bool {
    says(said, &["PersistentVolume's node affinity", "volume node affinity", "volume zone"])
}

pub(crate) fn follows_others(said: &str) -> bool {
    said.contains("pod affinity rules")
}

/// Another pod that has a node, and that `is_it`. One on a lost node comes first.
fn other_pod<'a>(pod: &Object, state: &StateIndex<'a>, is_it: impl Fn(&Object) -> bool) -> Option<&'a Object> {
    let others =
        state.pods().filter(|other| !has_ended(other) && node_of(other).is_some_and(|node| Some(node) != node_of(pod)));
    others
        .filter(|other| is_it(other))
        .min_by_key(|other| (!state.lost_nodes.has(other), other.is_deleted(), other.name()))
}

pub(super) fn scheduling_problem(pod: &Object, state: &StateIndex) -> Option<Problem> {
    // That is said for a moment of each pod with a new claim.
    let said = scheduler_says(pod).filter(|said| !said.contains(UNBOUND))?;
    let group = node_group(pod).filter(|_| follows_others(said));
    let summary = match group.zip(other_pod(pod, state, |other| node_group(other) == group)) {
        Some((_, other)) if state.lost_nodes.has(other) => {
            return Some(Problem::of_lost_node(&format!("shares a volume with the pod `{}`", other.name()), other));
        }
        Some((claim, other)) => format!(
            "does not fit on the node `{}`, where the pod `{}` has the shared volume `{claim}`",
            node_of(other).unwrap_or_default(),
            other.name()
        ),
        None => "fits on no node".into(),
    };
    let needs_others_gone = lacks_room(said) || says(said, &["affinity rules", "free ports"]);
    // An autoscaler of nodes answers within ten seconds.
    let is_room_coming = (needs_others_gone && state.has_stopping_pods)
        || state.event(pod, &["TriggeredScaleUp", "Nominated"]).is_some();
    Some(Problem::new(
        Code::Unschedulable,
        summary,
        said,
        if is_room_coming { Patience::Unlimited } else { Patience::seconds(20) },
    ))
}

pub(super) fn mounting_problem(pod: &Object, said: &str, state: &StateIndex) -> Problem {
    let shares_claim = |other: &Object| named_claims(other).any(|claim| named_claims(pod).any(|own| own == claim));
    let Some(other) = other_pod(pod, state, shares_claim).filter(|_| said.contains("Multi-Attach")) else {
        return Problem::new(Code::PodRefused, "cannot mount a volume", said, Patience::Unlimited);
    };
    let what = format!("needs a disk that the pod `{}` has", other.name());
    if state.lost_nodes.has(other) {
        return Problem::of_lost_node(&what, other);
    }
    let will_end = other.is_deleted() || other.label("job-name").or(other.label(TRANSFER)).is_some();
    let summary = format!("{what} on the node `{}`", node_of(other).unwrap_or_default());
    Problem::new(Code::ClaimInUse, summary, said, if will_end { Patience::Unlimited } else { Patience::seconds(60) })
}

/// More nodes help only a pod that is free to go there.
pub(super) fn advice(said: &str) -> &'static str {
    if lacks_room(said) && follows_others(said) {
        "lower `deploy.resources.reservations` of the services that share the volume. They can change their node only together, as `davit stop` and `davit start` let them"
    } else if follows_others(said) {
        "the services that share a volume can change their node only together: `davit stop` them, and run `davit up` again"
    } else if lacks_room(said) && says(said, &["node affinity", "volume zone"]) {
        "lower `deploy.resources.reservations`, or have room made on the nodes that its disks and constraints allow"
    } else if lacks_room(said) {
        "lower `deploy.resources.reservations`, or add nodes that are large enough"
    } else if has_disks_apart(said) {
        "a disk stays in its zone or on its node, and no node that can mount this service's disks may run it. Check `deploy.placement`, and whether those nodes are cordoned or down"
    } else if says(said, &["anti-affinity", "free ports"]) {
        "each replica needs a node of its own; ask for fewer replicas, or add nodes"
    } else if says(said, &["node affinity"]) {
        "no node that takes pods meets its `deploy.placement` and `platform`; correct those, or label a node"
    } else {
        "the nodes are cordoned, down, or have taints; ask the cluster's administrator"
    }
}
