//! Writes to registries.

use davit_document::{Code, Diagnostic, Severity, Text};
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

/// On another thread, since the lock has to be renewed meanwhile.
pub(super) async fn move_tag_aside(scope: &Scope<'_>, tag: &Tag) -> Result<(), Stop> {
    scope.step(format!("Pushing {}", tag.name));
    let (name, tag) = (&tag.name, tag.clone());
    let pushed =
        tokio::task::spawn_blocking(move || move_tag(&tag)).await.map_err(|error| cannot_start(error.into()))?;
    // The release runs by another name, and a registry may have immutable tags.
    if let Err(mut error) = pushed {
        error.code = Code::TagNotMoved;
        let help = format!("the release runs, but `{name}` still stands for the earlier image");
        scope.console.message(error.with_severity(Severity::Warning).help(help));
    }
    Ok(())
}
