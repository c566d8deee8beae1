//! Writes to registries.

use davit_document::{Diagnostic, Text};
use davit_image::{Built, Lock};
use davit_plan::operation::Tag;

use crate::{Scope, Stop, cannot_start};

/// Brings built images to where the nodes can get them. Their names are made from their content, so no image that is there changes.
/// This comes before the plan, which needs their digests. Also gives the tags that the Compose file has for them.
#[expect(clippy::disallowed_methods, reason = "this is the executor")]
pub fn deliver(built: Built, step: &dyn Fn(String)) -> Result<(Lock, Vec<Tag>), Box<Diagnostic>> {
    let is_in_podman = built.is_in_podman();
    let tags = built.tags().map(|(name, image): (Text, Text)| Tag { name, image, is_in_podman }).collect();
    Ok((built.deliver(step)?, tags))
}

/// For `build --push`, which needs no cluster and so has no plan.
#[expect(clippy::disallowed_methods, reason = "this is the executor")]
pub fn move_tag(tag: &Tag) -> Result<(), Box<Diagnostic>> {
    davit_image::push_as(&tag.image, &tag.name, tag.is_in_podman)
}

/// On another thread, since the Lease has to be renewed meanwhile.
pub(super) async fn move_tag_aside(scope: &Scope<'_>, tag: &Tag) -> Result<(), Stop> {
    scope.step(format!("Pushing {}", tag.name));
    let tag = tag.clone();
    let pushed =
        tokio::task::spawn_blocking(move || move_tag(&tag)).await.map_err(|error| cannot_start(error.into()))?;
    Ok(pushed.map_err(|error| *error)?)
}
