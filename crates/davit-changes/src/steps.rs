//! The steps of a migration, and their order.

use std::collections::{BTreeSet, HashMap};

use davit_document::{Map, Text};
use davit_object::{Object, ObjectId};

use crate::sides::Sides;
use crate::transfer::Transfer;

#[derive(Clone, Debug)]
pub enum Step {
    /// Fails unless this Secret exists.
    RequireSecret(ObjectId),
    /// Fails unless these objects may be deleted.
    CheckDelete(Vec<ObjectId>),
    /// Creates a PersistentVolumeClaim, unless it exists.
    CreateClaim(Object),
    /// Fails unless the transfer is allowed, and would overwrite nothing. It changes no data.
    CheckTransfer(Transfer),
    Grow {
        claim: ObjectId,
        size: Text,
    },
    /// Grows each claim `PREFIX-N`, where it is not known which exist.
    GrowEach {
        prefix: ObjectId,
        size: Text,
    },
    Delete {
        object: ObjectId,
        cascade: Cascade,
    },
    DeletePods {
        namespace: Option<Text>,
        selector: Map,
    },
    Transfer(Transfer),
}

/// What becomes of the objects that a deleted one owns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cascade {
    Background,
    /// The step ends once they are gone.
    Foreground,
    /// They stay.
    Orphan,
}

/// What one finding takes.
pub(crate) enum Need {
    /// The object goes, with its pods.
    Remove(ObjectId),
    /// The StatefulSet goes, while its pods run on.
    Release(ObjectId),
    /// A step that stops nothing.
    Prepare(Step),
    Transfer(Transfer),
}

/// Nothing is deleted until every later step is known to be allowed.
pub(crate) fn in_order(needs: Vec<Need>, sides: &Sides) -> Vec<Step> {
    let (mut removed, mut released, mut steps, mut transfers) =
        (BTreeSet::new(), BTreeSet::new(), Vec::new(), Vec::new());
    for need in needs {
        match need {
            Need::Remove(object) => drop(removed.insert(object)),
            Need::Release(object) => drop(released.insert(object)),
            Need::Prepare(step) => steps.push(step),
            Need::Transfer(transfer) => transfers.push(transfer),
        }
    }
    let deleted = Vec::from_iter(&removed | &released);
    if deleted.len() > 1 {
        steps.insert(0, Step::CheckDelete(deleted));
    }
    steps.extend(transfers.iter().cloned().map(Step::CheckTransfer));
    steps.extend(deletions(&removed, Cascade::Foreground, sides));
    steps.extend(transfers.into_iter().map(Step::Transfer));
    steps.extend((&released - &removed).into_iter().map(|object| Step::Delete { object, cascade: Cascade::Orphan }));
    steps
}

/// Deletes objects with their pods, but never with their claims.
pub(crate) fn deletions(objects: &BTreeSet<ObjectId>, cascade: Cascade, sides: &Sides) -> Vec<Step> {
    let owns_claims = |object: &&Object| {
        object.spec().dig(&["persistentVolumeClaimRetentionPolicy", "whenDeleted"]).text() == "Delete"
    };
    let owners: HashMap<ObjectId, &Object> =
        sides.current_and_kept().filter(owns_claims).map(|set| (sides.id(set), set)).collect();
    let (owners_of_claims, others): (Vec<_>, Vec<_>) = objects.iter().cloned().partition(|id| owners.contains_key(id));
    let mut steps = Vec::new();
    for object in owners_of_claims {
        let selector = owners[&object].spec().dig(&["selector", "matchLabels"]).clone().into_map();
        let pods = (!selector.is_empty()).then(|| Step::DeletePods { namespace: object.namespace.clone(), selector });
        steps.extend([Step::Delete { object, cascade: Cascade::Orphan }].into_iter().chain(pods));
    }
    steps.extend(others.into_iter().map(|object| Step::Delete { object, cascade }));
    steps
}
