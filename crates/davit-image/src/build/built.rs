//! Brings built images from the engine to where the nodes can get them.

use std::collections::BTreeMap;
use std::process::Command;

use davit_document::{Code, Diagnostic, Text, text};
use davit_object::image::ImageFacts;

use super::delivery::Route;
use crate::Lock;
use crate::engine::{Engine, Outcome, run};
use crate::lock::is_digest;
use crate::resolve::with_digest;

/// Images that are still only in the engine.
pub struct Built {
    pub(super) engine: Engine,
    pub(super) images: Vec<Image>,
}

pub(super) struct Image {
    pub(super) id: Text,
    pub(super) facts: ImageFacts,
    /// The one that it was built under.
    pub(super) scratch_name: Text,
    /// Each with the services that run it from there.
    pub(super) routes: BTreeMap<Route, Vec<Text>>,
}

impl Built {
    pub fn is_in_podman(&self) -> bool {
        self.engine.is_podman
    }

    /// Each name that the Compose file has for an image that is pushed, with the image's id.
    pub fn tags(&self) -> impl Iterator<Item = (Text, Text)> {
        self.images
            .iter()
            .flat_map(|image| image.routes.keys().filter_map(|route| Some((route.tag()?.clone(), image.id.clone()))))
    }

    /// The result has each service's image, and the facts of those.
    pub fn deliver(self, step: &dyn Fn(String)) -> Outcome<Lock> {
        let mut lock = Lock::default();
        for image in &self.images {
            for (route, services) in &image.routes {
                let (name, digest) = route.deliver(&self.engine, &image.id, step)?;
                lock.images.insert(name.clone(), ImageFacts { digest, ..image.facts.clone() });
                lock.built.extend(services.iter().map(|service| (service.clone(), name.clone())));
            }
        }
        // Each has a name of its own by now.
        self.images.iter().for_each(|image| drop(self.engine.ask(&["rmi", "--no-prune", &image.scratch_name])));
        Ok(lock)
    }
}

/// Lets `name` stand for the image of this `id` in its registry.
pub fn push_as(id: &str, name: &str, is_in_podman: bool) -> Outcome<()> {
    let engine = Engine::quiet(is_in_podman);
    engine.ask(&["tag", id, name])?;
    push(&engine, name).map(drop)
}

impl Route {
    /// Returns the image's name, and its digest if it is in a registry.
    fn deliver(&self, engine: &Engine, id: &str, step: &dyn Fn(String)) -> Outcome<(Text, Option<Text>)> {
        let name = match self {
            Route::Keep { name } => name.clone(),
            Route::Push { repository, .. } | Route::Load { repository, .. } => {
                text!("{repository}:davit-{}", id.get(..16).unwrap_or(id))
            }
        };
        engine.ask(&["tag", id, &name])?;
        match self {
            Route::Push { .. } => {
                step(format!("Pushing {name}"));
                // A registry with immutable tags refuses one that it has, and this tag says what the image holds.
                let digest =
                    push(engine, &name).or_else(|error| with_digest(&name, None, |_, digest| digest).ok_or(error))?;
                return Ok((name, Some(digest)));
            }
            Route::Load { loader, .. } if !loader.is_empty() => {
                step(format!("Loading {name} into the cluster"));
                let folder = scratch_folder()?;
                let archive = folder.path().join("image.tar");
                run(engine.command().args(["save", &name, "--output"]).arg(&archive), b"", true)?;
                run(Command::new(&loader[0]).args(&loader[1..]).arg(&archive), b"", true)?;
            }
            _ => {}
        }
        Ok((name, None))
    }
}

fn scratch_folder() -> Outcome<tempfile::TempDir> {
    Ok(tempfile::tempdir()
        .map_err(|error| Diagnostic::error(Code::BuildFailed, format!("cannot make a temporary folder: {error}")))?)
}

/// Returns the digest that the registry has it under.
fn push(engine: &Engine, name: &str) -> Outcome<Text> {
    let said = if engine.is_podman {
        let folder = scratch_folder()?;
        let file = folder.path().join("digest");
        run(engine.command().args(["push", name, "--digestfile"]).arg(&file), b"", true)?;
        std::fs::read(file).unwrap_or_default()
    } else {
        engine.ask(&["push", name])?
    };
    let digest = String::from_utf8_lossy(&said).split_whitespace().rfind(|word| is_digest(word)).map(Text::from);
    Ok(digest.ok_or_else(|| {
        Diagnostic::error(Code::BuildFailed, format!("`{name}` was pushed, but the engine has not said its digest"))
    })?)
}
