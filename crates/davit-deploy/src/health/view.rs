//! A namespace at one moment, with each object's children and events at hand.

use std::collections::HashMap;

use davit_cluster::Mirror;
use davit_object::Object;
use davit_object::kinds::{EVENT, POD, REPLICA_SET};

use super::owner_of;

pub(crate) struct View<'a> {
    pub(crate) mirror: &'a Mirror,
    /// By uid.
    children: HashMap<&'a str, Vec<&'a Object>>,
    events: HashMap<&'a str, Vec<&'a Object>>,
    /// Whether room on a node or in a quota is about to come free.
    pub(super) has_stopping_pods: bool,
}

impl<'a> View<'a> {
    pub(crate) fn new(mirror: &'a Mirror) -> Self {
        let (mut children, mut events) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for child in mirror.all(POD).chain(mirror.all(REPLICA_SET)) {
            owner_of(child).into_iter().for_each(|owner| children.entry(owner).or_default().push(child));
        }
        for event in mirror.all(EVENT) {
            events.entry(event.body.dig(&["involvedObject", "uid"]).text()).or_default().push(event);
        }
        View { mirror, children, events, has_stopping_pods: mirror.all(POD).any(Object::is_deleted) }
    }

    /// Sorted by name.
    pub(super) fn children(&self, owner: &Object) -> Vec<&'a Object> {
        let mut children = self.children.get(owner.metadata("uid")).cloned().unwrap_or_default();
        children.sort_by_key(|child| child.name());
        children
    }

    /// The reason and the message of each event about an object, the newest first.
    pub(crate) fn events(&self, object: &Object) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let mut events = self.events.get(object.metadata("uid")).cloned().unwrap_or_default();
        // Their times are whole seconds.
        events.sort_by_key(|event| {
            std::cmp::Reverse(event.metadata("resourceVersion").parse::<u64>().unwrap_or_default())
        });
        events.into_iter().map(|event| (event.body.get("reason").text(), event.body.get("message").text()))
    }

    /// What the node says of the image that it is pulling now.
    pub(crate) fn pull_under_way(&self, pod: &Object) -> Option<&'a str> {
        self.events(pod).next().filter(|(reason, _)| *reason == "Pulling").map(|(_, message)| message)
    }

    /// The message of the newest event with one of these reasons.
    pub(super) fn event(&self, object: &Object, reasons: &[&str]) -> Option<&'a str> {
        self.events(object).find(|(reason, _)| reasons.contains(reason)).map(|(_, message)| message)
    }
}
