//! `rollback`, which is `up` with the release of a revision.

use davit_document::{Node, Text};
use davit_object::{Object, Release, Role, quantity};

use crate::objects::size::SIZE;
use crate::state::History;
use crate::{ClusterState, Identity, Refused};

/// The revision and its release. Without a number, the last one that succeeded before the current one.
pub fn rollback_target(identity: &Identity, history: &History, number: Option<u32>) -> Result<(u32, Release), Refused> {
    history.summaries(identity)?;
    let revision = history.choose(identity, number)?;
    Ok((revision.number, history.open(revision)?))
}

/// A volume cannot shrink, so one that has grown since a revision keeps its size in a rollback.
pub fn keep_grown_sizes(object: &mut Object, state: &ClusterState) {
    let Some(running) = state.objects.get(&object.id()) else { return };
    let keep = |claim: &mut Node, grown: &Node| {
        let is_smaller = |size: &&mut Node| quantity::parse(size.text()) < quantity::parse(grown.dig(&SIZE).text());
        claim.dig_mut(&SIZE).filter(is_smaller).into_iter().for_each(|size| *size = grown.dig(&SIZE).clone());
    };
    if object.role == Role::Claim {
        keep(&mut object.body, &running.body);
    }
    let name = |template: &Node| Text::from(template.dig(&["metadata", "name"]).text());
    for template in object.body.dig_mut(&["spec", "volumeClaimTemplates"]).into_iter().flat_map(Node::items_mut) {
        if let Some(grown) =
            running.spec().get("volumeClaimTemplates").items().iter().find(|grown| name(grown) == name(template))
        {
            keep(template, grown);
        }
    }
}
