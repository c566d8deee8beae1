//! What can still be wrong once all pods are ready.

use std::collections::HashSet;

use davit_object::Role;
use davit_object::kinds::PERSISTENT_VOLUME_CLAIM;

use super::comparison::Comparison;
use crate::objects::size::{self, Growth};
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
    let having = |role: Role| comparison.entries.values().filter(move |entry| entry.object.role == role);
    let routes = Vec::from_iter(having(Role::Route).map(|entry| entry.object.id()));
    let waits = having(Role::Route).chain(having(Role::Https)).any(|entry| entry.is_applied());
    let asks_dns = comparison.request.options.asks_dns;
    checks.extend((!routes.is_empty()).then_some(Operation::CheckAddresses { routes, waits, asks_dns }));
    checks
}
