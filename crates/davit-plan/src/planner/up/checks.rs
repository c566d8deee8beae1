//! What can still be wrong once all pods are ready.

use std::collections::HashSet;

use davit_object::kinds::{HTTP_ROUTE, INGRESS, PERSISTENT_VOLUME_CLAIM};

use super::comparison::Comparison;
use crate::objects::size::{self, Growth};
use crate::objects::status::is_accepted;
use crate::{Operation, Plan};

pub(super) fn at_the_end(comparison: &Comparison, plan: &Plan) -> Vec<Operation> {
    if !comparison.request.options.waiting.until_ready {
        return Vec::new();
    }
    let (mut grown, mut checks) = (HashSet::new(), Vec::new());
    for operation in plan.operations() {
        match operation {
            Operation::Grow { claim, .. } => grown.extend([claim.name()]),
            Operation::Apply(apply) if apply.object.is(PERSISTENT_VOLUME_CLAIM) => {
                grown.extend(
                    apply.live.iter().filter(|live| size::of(&apply.object) > size::of(live)).map(|live| live.name()),
                );
            }
            Operation::Apply(apply) if apply.object.is(INGRESS) || apply.object.is(HTTP_ROUTE) => {
                checks.extend(
                    (!apply.live.as_ref().is_some_and(is_accepted))
                        .then(|| Operation::CheckRoute(apply.object.clone())),
                );
            }
            _ => {}
        }
    }
    for claim in comparison.state.all(PERSISTENT_VOLUME_CLAIM).filter(|claim| comparison.identity.controls(claim)) {
        let waits = grown.contains(claim.name());
        checks.extend(
            (waits || size::growth(claim) != Growth::Done)
                .then(|| Operation::CheckGrowth { claim: claim.name().into(), waits }),
        );
    }
    checks
}
