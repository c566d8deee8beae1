//! Claims that never got storage, and that the release now asks for in another way.
//!
//! Such a claim has no data, and its class cannot be changed. So it is deleted, and a typing mistake can be corrected.

use davit_document::{Node, text};
use davit_object::{Object, Role};

use crate::objects::claims::is_unbound;
use crate::objects::managed_fields::is_set;
use crate::{ClusterState, Identity};

/// Each with the live StatefulSet that would make it again, if there is one.
pub(super) fn find<'a>(
    identity: &Identity,
    wanted: &[&Object],
    state: &'a ClusterState,
) -> Vec<(&'a Object, Option<&'a Object>)> {
    let (claims, mut found) = (state.claims(), Vec::new());
    for object in wanted {
        let running = state.objects.get(&object.id()).filter(|running| identity.controls(running));
        if object.role == Role::Claim {
            found.extend(running.filter(|claim| is_misfit(claim, object.spec())).map(|claim| (claim, None)));
        }
        for template in object.spec().get("volumeClaimTemplates").items() {
            let prefix = text!("{}-{}-", template.dig(&["metadata", "name"]).text(), object.name());
            let row =
                Vec::from_iter(claims.of_templates(object).filter(|claim| claim.name().starts_with(prefix.as_str())));
            let is_own = |claim: &Object| {
                identity.controls(claim)
                    || running.is_some_and(|set| claims.of_templates(set).any(|own| std::ptr::eq(own, claim)))
            };
            if row.iter().all(|claim| is_own(claim) && is_misfit(claim, template.get("spec"))) {
                let maker =
                    |claim: &Object| running.filter(|set| claims.of_templates(set).any(|own| std::ptr::eq(own, claim)));
                found.extend(row.into_iter().map(|claim| (claim, maker(claim))));
            }
        }
    }
    found
}

fn is_misfit(claim: &Object, wanted: &Node) -> bool {
    let (class, wanted_class) = (claim.spec().get("storageClassName"), wanted.get("storageClassName"));
    // The cluster's default class is nobody's.
    let is_default = wanted_class.is_null() && !is_set(claim, &["f:spec", "f:storageClassName"]);
    is_unbound(claim)
        && ((class != wanted_class && !is_default) || claim.spec().get("accessModes") != wanted.get("accessModes"))
}
