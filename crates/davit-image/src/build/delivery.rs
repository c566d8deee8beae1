//! Where a built image goes. Its tag there is made from its id, so that no two builds get one name.

use davit_compose::{Project, Service};
use davit_document::{Text, text};
use davit_object::names::{LABEL_LENGTH, legal_name, names_registry};

/// Where images can go.
pub struct Delivery {
    /// From `--registry`.
    pub registry: Option<Text>,
    /// The kubeconfig's context, whose name tells a cluster on this machine.
    pub context: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Route {
    /// `named` is the image of the Compose file, which moves only once the release has succeeded.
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

    pub(super) fn tag(&self) -> Option<&Text> {
        if let Route::Push { named, .. } = self { named.as_ref() } else { None }
    }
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
