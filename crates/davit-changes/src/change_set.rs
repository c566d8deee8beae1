//! The result of a comparison.

use davit_document::Span;
use davit_object::ObjectId;

use crate::steps::Step;

pub struct ChangeSet {
    /// Empty if the wanted objects can simply be applied.
    pub findings: Vec<Finding>,
    /// To take in this order before the wanted objects are applied. None deletes data, and all checks come first.
    pub steps: Vec<Step>,
    pub leftovers: Leftovers,
    /// The Services that change among ports of one number, which `kubectl apply` tells apart only on the server side.
    pub needs_server_side: Vec<Span>,
}

/// A change that Kubernetes would refuse, or after which a container would see other data.
#[derive(Debug)]
pub struct Finding {
    pub span: Span,
    pub change: String,
    pub remedy: Remedy,
    pub advice: Vec<String>,
}

/// From the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    /// The steps delete an object so that it can be made again. No data is involved.
    Recreate,
    /// The steps copy, move or grow the data, and each mount then shows what it showed before.
    Migrate,
    /// No step keeps the data in view. The user must say that this is meant.
    Accept,
    /// The wanted objects cannot be applied, or would show stale data. The user must change them.
    Refuse,
}

/// What is no longer wanted.
#[derive(Default)]
pub struct Leftovers {
    /// They delete what is safe to delete, once the wanted objects run.
    pub steps: Vec<Step>,
    /// Objects that may hold data, which no step deletes.
    pub with_data: Vec<ObjectId>,
    /// PersistentVolumeClaims that nothing mounts any more.
    pub unused_claims: Vec<ObjectId>,
    /// Snapshots that a rollback would need.
    pub snapshots: Vec<ObjectId>,
    /// ConfigMaps and Secrets that a wanted pod still reads, and where it names them.
    pub still_read: Vec<(ObjectId, Span)>,
    /// MutableMaps that hide a wanted ConfigMap of their name, and where that comes from.
    pub maps_in_the_way: Vec<(ObjectId, Span)>,
}

impl Finding {
    pub(crate) fn new(span: Span, remedy: Remedy, change: impl Into<String>) -> Self {
        Finding { span, change: change.into(), remedy, advice: Vec::new() }
    }

    pub(crate) fn advise(mut self, advice: impl Into<String>) -> Self {
        self.advice.push(advice.into());
        self
    }
}
