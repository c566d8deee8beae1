//! The steps of a [`ChangeSet`](davit_changes::ChangeSet) and the entries of a comparison, as operations.

use davit_changes::Step;
use davit_object::Role;

use super::entry::{Action, Entry};
use crate::operation::Apply;
use crate::{ClusterState, Operation};

/// None for a step of another kind, and for an object that only an outline stands for.
pub(in crate::planner) fn deletion(step: &Step, state: &ClusterState) -> Option<Operation> {
    match step {
        Step::Delete { object, cascade } => Some(Operation::delete(state.objects.get(object)?, *cascade)),
        Step::DeletePods { namespace, selector } => {
            Some(Operation::DeletePods { namespace: namespace.clone(), selector: selector.clone() })
        }
        _ => None,
    }
}

/// The only claims that `up` deletes are those that never got storage.
pub(super) fn discarding(step: &Step, state: &ClusterState) -> Option<Operation> {
    Some(match deletion(step, state)? {
        Operation::Delete { object, .. } if object.role == Role::Claim => Operation::DeleteUnbound(object),
        operation => operation,
    })
}

pub(super) fn applying(entry: &Entry, state: &ClusterState) -> Vec<Operation> {
    let apply = entry.is_applied().then(|| {
        let (object, live, is_autoscaled) = (entry.object.clone(), entry.live.cloned(), entry.is_autoscaled);
        Operation::Apply(Box::new(Apply {
            object,
            live,
            is_recreated: entry.action == Action::Recreate,
            is_autoscaled,
            restarts: entry.restarts,
        }))
    });
    entry.removals.iter().filter_map(|step| deletion(step, state)).chain(apply).collect()
}
