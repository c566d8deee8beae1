//! The webhooks for pods that differ by ordinal.

use davit_pods::ordinals::{self, Ordinals};

use super::{Denial, Review};
use crate::workload;

pub(super) fn admit_stateful_set(review: &mut Review) -> Result<(), Denial> {
    for key in review.object.pod_template_mut().map(ordinals::close_open_ranges).unwrap_or_default() {
        let warning =
            format!("annotation `{key}` is stored as `{key}max`; write that, or removing it later has no effect");
        review.warnings.push(warning);
    }
    let set = &review.object;
    let idle =
        Ordinals::read(set.pod_template()).and_then(|mut ordinals| ordinals.validate(set).map(|()| ordinals.idle(set)));
    review.warnings.extend(idle.map_err(|refusal| refusal.to_string())?.iter().map(ToString::to_string));
    Ok(())
}

pub(super) fn admit_pod(review: &mut Review) -> Result<(), Denial> {
    let is_replica =
        workload::controller(&review.object).is_some_and(|owner| owner.get("kind").text() == "StatefulSet");
    if review.is_update() || !is_replica {
        return Ok(());
    }
    let pod = &mut review.object;
    Ordinals::read(&pod.body).and_then(|mut ordinals| ordinals.apply(pod)).map_err(|refusal| refusal.to_string())
}
