//! Where a built image goes. Its tag there is made from its id, so that no two builds get one name.

use std::process::Command;

use davit_compose::{Project, Service};
use davit_document::{Code, Diagnostic, Text, text};
use davit_object::names::names_registry;
use davit_object::names::{LABEL_LENGTH, legal_name};

use crate::engine::{Engine, Outcome, run};
use crate::lock::is_digest;

/// Where images can go.
pub struct Delivery {
    /// From `--registry`.
    pub registry: Option<Text>,
    /// The kubeconfig's context, whose name tells a cluster on this machine.
    pub context: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Route {
    /// `named` is the image of the Compose file, which is pushed as well.
    Push {
        repository: Text,
        named: Option<Text>,
    },
    /// `loader` is the command that takes an archive as its last argument. It is empty if the nodes share the engine's images.
    Load {
        repository: Text,
        loader: Vec<String>,
    },
    Keep {
        name: Text,
    },
}

/// Without its tag and digest.
pub(super) fn repository(image: &str) -> &str {
    let image = image.split('@').next().unwrap_or_default();
    image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(repository, _)| repository)
}

/// The name that Compose gives a service's image.
fn compose_name(project: &Project, service: &Service) -> Text {
    let usual = || legal_name(&text!("{}-{}", project.name, service.name.value), LABEL_LENGTH);
    service.image.as_ref().map_or_else(usual, |image| image.value.clone())
}

fn loader(context: &str) -> Option<Vec<String>> {
    let words = match context.split_once('-') {
        Some(("kind", cluster)) => vec!["kind", "load", "image-archive", "--name", cluster],
        Some(("k3d", cluster)) => vec!["k3d", "image", "import", "--cluster", cluster],
        _ if context == "minikube" => vec!["minikube", "image", "load", "--profile", context],
        _ if context == "docker-desktop" => Vec::new(),
        _ => return None,
    };
    Some(words.into_iter().map(String::from).collect())
}

impl Delivery {
    /// None if it has nowhere to go. A cluster on this machine needs no registry, unless `--registry` asks for one.
    pub(super) fn route(&self, project: &Project, service: &Service) -> Option<Route> {
        let name = compose_name(project, service);
        let last_part = repository(&name).rsplit('/').next().unwrap_or_default();
        match (&self.registry, self.context.as_deref().and_then(loader)) {
            (None, Some(loader)) => Some(Route::Load { repository: text!("localhost/{last_part}"), loader }),
            _ if names_registry(&name) => Some(Route::Push {
                repository: repository(&name).into(),
                named: Some(name.clone()).filter(|name| !name.contains('@')),
            }),
            (Some(prefix), _) => {
                let repository = text!("{}/{last_part}", prefix.trim_end_matches('/'));
                names_registry(&repository).then_some(Route::Push { repository, named: None })
            }
            (None, None) => None,
        }
    }
}

impl Route {
    pub(super) fn kept(project: &Project, service: &Service) -> Self {
        Route::Keep { name: compose_name(project, service) }
    }

    /// Returns the image's name, and its digest if it is in a registry.
    pub(super) fn deliver(&self, engine: &Engine, id: &str, step: &dyn Fn(String)) -> Outcome<(Text, Option<Text>)> {
        let name = match self {
            Route::Keep { name } => name.clone(),
            Route::Push { repository, .. } | Route::Load { repository, .. } => {
                text!("{repository}:davit-{}", id.get(..16).unwrap_or(id))
            }
        };
        engine.ask(&["tag", id, &name])?;
        match self {
            Route::Push { named, .. } => {
                step(format!("Pushing {name}"));
                let digest = push(engine, &name)?;
                if let Some(named) = named {
                    engine.ask(&["tag", id, named])?;
                    push(engine, named)?;
                }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_contexts_of_local_clusters_get_images_without_a_registry() {
        let command = |context| loader(context).map(|words| words.join(" "));
        assert_eq!(command("kind-my-test").as_deref(), Some("kind load image-archive --name my-test"));
        assert_eq!(command("k3d-dev").as_deref(), Some("k3d image import --cluster dev"));
        assert_eq!(command("docker-desktop").as_deref(), Some(""));
        assert_eq!([command("kindergarten"), command("prod-kind"), command("minikube-prod")], [None, None, None]);
    }
}
