//! What becomes of one wanted object.

use std::collections::HashSet;

use davit_changes::{Cascade, Step};
use davit_document::Text;
use davit_object::Object;
use davit_object::kinds::{DEPLOYMENT, HORIZONTAL_POD_AUTOSCALER, STATEFUL_SET};
use davit_object::marks::{APPLIED_HASH, ENVIRONMENT};
use davit_object::names::hex;
use sha2::{Digest, Sha256};

use crate::objects::managed_fields::{has_strays, holds_all};
use crate::objects::scale;

pub(super) struct Entry<'a> {
    /// As it is applied.
    pub(super) object: Object,
    /// What has its place in the cluster.
    pub(super) live: Option<&'a Object>,
    pub(super) action: Action,
    /// The deletions that come just before it.
    pub(super) removals: Vec<Step>,
    /// Whether an autoscaler sets its replicas.
    pub(super) is_autoscaled: bool,
    /// Whether it gets new pods even if their template stays the same.
    pub(super) restarts: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    Create,
    Update,
    /// It is deleted first.
    Recreate,
    Keep,
    /// A singleton that exists, which a ref leaves as it is.
    Share,
    /// A Job in a rollback.
    Skip,
}

/// The kind and name of each workload that one of these autoscalers scales.
pub(super) fn autoscaled<'a>(objects: impl Iterator<Item = &'a Object>) -> HashSet<(&'a str, &'a str)> {
    let targets =
        objects.filter(|object| object.is(HORIZONTAL_POD_AUTOSCALER)).map(|object| object.spec().get("scaleTargetRef"));
    targets.map(|target| (target.get("kind").text(), target.get("name").text())).collect()
}

impl<'a> Entry<'a> {
    pub(super) fn new(wanted: &Object, live: Option<&'a Object>, is_autoscaled: bool) -> Self {
        let mut object = wanted.clone();
        if is_autoscaled {
            object.body.branch("spec").remove("replicas");
        } else if (object.is(DEPLOYMENT) || object.is(STATEFUL_SET)) && object.spec().get("replicas").is_null() {
            // Or a count that was set by hand would stay.
            object.body.branch("spec").set("replicas", 1_i64);
        }
        let hash = content_hash(&mut object);
        object.body.branch("metadata").branch("annotations").set(APPLIED_HASH, hash);
        let is_current = |live: &Object| {
            let is_same = [APPLIED_HASH, ENVIRONMENT].iter().all(|key| live.annotation(key) == object.annotation(key));
            is_same && holds_all(live, &object) && !has_strays(live) && !scale::is_marked(live)
        };
        let action = match live {
            None => Action::Create,
            Some(live) if is_current(live) => Action::Keep,
            Some(_) => Action::Update,
        };
        if is_autoscaled && live.is_none() {
            object.body.branch("spec").set("replicas", wanted.spec().get("replicas").clone());
        }
        let mut entry = Entry { object, live, action, removals: Vec::new(), is_autoscaled, restarts: false };
        if live.is_some_and(Object::is_deleted) {
            entry.recreate();
        }
        entry
    }

    pub(super) fn recreate(&mut self) {
        self.remove_first(Step::Delete { object: self.object.id(), cascade: Cascade::Foreground });
    }

    pub(super) fn remove_first(&mut self, step: Step) {
        if let Step::Delete { object, .. } = &step {
            self.note_deletion(object);
        }
        self.removals.push(step);
    }

    pub(super) fn note_deletion(&mut self, deleted: &davit_object::ObjectId) {
        if self.live.is_some() && *deleted == self.object.id() {
            self.action = Action::Recreate;
        }
    }

    pub(super) fn is_applied(&self) -> bool {
        matches!(self.action, Action::Create | Action::Update | Action::Recreate)
    }

    /// Whether a singleton that is shared was made from other content.
    pub(super) fn differs(&self) -> bool {
        let applied = self.live.and_then(|live| live.annotation(APPLIED_HASH));
        applied.is_some_and(|hash| Some(hash) != self.object.annotation(APPLIED_HASH))
    }
}

/// It leaves out the environment, so that a singleton has one hash under every ref.
fn content_hash(object: &mut Object) -> Text {
    let environment = object.body.branch("metadata").branch("annotations").remove(ENVIRONMENT);
    let hash = hex(&Sha256::digest(object.body.to_json())[..12]);
    object.body.branch("metadata").branch("annotations").set(ENVIRONMENT, environment);
    hash
}
