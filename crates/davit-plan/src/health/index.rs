//! A namespace at one moment, with each object's children and events at hand.

use std::collections::HashMap;

use davit_document::Node;
use davit_object::kinds::{EVENT, PERSISTENT_VOLUME_CLAIM, POD, REPLICA_SET};
use davit_object::{Kind, Object};
use jiff::Timestamp;

use crate::objects::nodes::LostNodes;
use crate::objects::status::{Container, owner_of};

/// Beside a workload's own kind, these tell why it is not ready.
pub const KINDS: [Kind; 4] = [POD, EVENT, PERSISTENT_VOLUME_CLAIM, REPLICA_SET];
/// After 25 events about a pod, the kubelet sends only one every five minutes. So no more failures than this are waited for.
const REPORTED_CHECKS: i64 = 5;

#[derive(Default)]
pub struct StateIndex<'a> {
    /// By kind and name.
    objects: HashMap<(&'a str, &'a str), &'a Object>,
    /// By uid.
    children: HashMap<&'a str, Vec<&'a Object>>,
    events: HashMap<&'a str, Vec<&'a Object>>,
    /// The events that tell of a container's stop, by the container's place in its pod.
    stops: HashMap<&'a str, Vec<&'a Object>>,
    /// Whether room on a node or in a quota is about to come free.
    pub(super) has_stopping_pods: bool,
    pub lost_nodes: LostNodes,
}

impl<'a> StateIndex<'a> {
    pub fn new(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let mut index = StateIndex::default();
        for object in objects {
            if object.is(EVENT) {
                index.events.entry(object.body.dig(&["involvedObject", "uid"]).text()).or_default().push(object);
                if object.body.get("reason").text() == "Killing" {
                    index
                        .stops
                        .entry(object.body.dig(&["involvedObject", "fieldPath"]).text())
                        .or_default()
                        .push(object);
                }
                continue;
            }
            index.objects.insert((object.kind(), object.name()), object);
            owner_of(object).into_iter().for_each(|owner| index.children.entry(owner).or_default().push(object));
        }
        index.lost_nodes = LostNodes::of(index.pods());
        let has_stopping_pods = index.pods().any(|pod| pod.is_deleted() && !index.lost_nodes.has(pod));
        StateIndex { has_stopping_pods, ..index }
    }

    pub(super) fn pods(&self) -> impl Iterator<Item = &'a Object> {
        self.objects.values().copied().filter(|object| object.is(POD))
    }

    pub(super) fn get(&self, kind: Kind, name: &str) -> Option<&'a Object> {
        self.objects.get(&(kind.name, name)).copied()
    }

    /// Sorted by name.
    pub(crate) fn children(&self, owner: &Object) -> Vec<&'a Object> {
        let mut children = self.children.get(owner.metadata("uid")).cloned().unwrap_or_default();
        children.sort_by_key(|child| child.name());
        children
    }

    /// The reason and the message of each event about an object, the newest first.
    pub fn events(&self, object: &Object) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let mut events = self.events.get(object.metadata("uid")).cloned().unwrap_or_default();
        // Their times are whole seconds.
        events.sort_by_key(|event| {
            std::cmp::Reverse(event.metadata("resourceVersion").parse::<u64>().unwrap_or_default())
        });
        events.into_iter().map(|event| (event.body.get("reason").text(), event.body.get("message").text()))
    }

    /// When a pod of the workload was last told to stop. The events outlast both.
    pub(crate) fn last_stop(&self, workload: &Object) -> Option<Timestamp> {
        let place = format!("spec.containers{{{}}}", workload.containers().next()?.get("name").text());
        let is_own = |event: &&&Object| event.body.dig(&["involvedObject", "name"]).text().starts_with(workload.name());
        let own = self.stops.get(place.as_str())?.iter().filter(is_own);
        own.filter_map(|event| event.body.get("lastTimestamp").text().parse().ok()).max()
    }

    /// The number of the chosen events about an object, with their repeats.
    pub(super) fn count(&self, object: &Object, is_chosen: impl Fn(&Node) -> bool) -> i64 {
        let events = self.events.get(object.metadata("uid")).into_iter().flatten().map(|event| &event.body);
        events.filter(|event| is_chosen(event)).map(|event| event.get("count").as_int().unwrap_or(1)).sum()
    }

    /// How often a probe of the container has not passed.
    pub(super) fn failed_checks(&self, pod: &Object, container: Container) -> i64 {
        // A sidecar is among the init containers.
        let name = format!("{{{}}}", container.name());
        self.count(pod, |event| {
            event.get("reason").text() == "Unhealthy"
                && event.dig(&["involvedObject", "fieldPath"]).text().ends_with(&name)
        })
    }

    /// Time alone is no proof, since a check may be slow, and a busy node may not have run it.
    pub fn has_used_up_retries(&self, pod: &Object, container: Container) -> bool {
        let retries = container.spec.dig(&["readinessProbe", "failureThreshold"]).as_int().unwrap_or(1);
        self.failed_checks(pod, container) >= retries.min(REPORTED_CHECKS)
    }

    /// What the node says of the image that it is pulling now.
    pub fn pull_under_way(&self, pod: &Object) -> Option<&'a str> {
        self.events(pod).next().filter(|(reason, _)| *reason == "Pulling").map(|(_, message)| message)
    }

    /// The message of the newest event with one of these reasons.
    pub(super) fn event(&self, object: &Object, reasons: &[&str]) -> Option<&'a str> {
        self.events(object).find(|(reason, _)| reasons.contains(reason)).map(|(_, message)| message)
    }
}
