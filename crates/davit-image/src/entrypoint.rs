//! What an image starts. The lock does not have that, since it may hold a password.

use davit_document::{Node, Text};

use crate::engine::Engine;
use crate::inspect::{self, Platform};
use crate::resolve::{USUAL_PLATFORM, with_digest};

/// The `ENTRYPOINT` and the `CMD` of an image in a registry. Without `may_ask_registry`, of one that the user's engine has.
pub fn entrypoint(
    image: &str,
    may_ask_registry: bool,
    mirror: Option<&str>,
    platform: Option<Text>,
) -> Option<[Vec<Text>; 2]> {
    let config = match may_ask_registry {
        true => from_registry(image, mirror, platform)?,
        false => Engine::running()?.describe(image).ok()?.get("Config").clone(),
    };
    Some(["Entrypoint", "Cmd"].map(|key| config.get(key).items().iter().map(|word| word.text().into()).collect()))
}

fn from_registry(image: &str, mirror: Option<&str>, platform: Option<Text>) -> Option<Node> {
    let platform = Platform { is_certain: platform.is_some(), name: platform.unwrap_or(USUAL_PLATFORM.into()) };
    with_digest(image, mirror, |repository, digest| inspect::config(repository, &digest, &platform).ok())?
}
