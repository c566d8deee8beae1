//! The commands and flags that are about images.

use clap::Args;

use super::complete::services;
use super::deploy::Target;

#[derive(Args, Clone)]
pub(crate) struct Registries {
    /// What the names of built images start with, unless `image` names a registry [default: `x-davit.registry`]
    #[arg(long, value_name = "PREFIX", env = "DAVIT_REGISTRY")]
    pub(crate) registry: Option<String>,
    /// The registry that is asked in place of Docker Hub
    #[arg(long, value_name = "URL", env = "DAVIT_REGISTRY_MIRROR", hide_env_values = true)]
    pub(crate) registry_mirror: Option<String>,
    /// The platform to build for and to look up, such as linux/arm64 [default: that of the cluster's nodes]
    #[arg(long, value_parser = platform)]
    pub(crate) platform: Option<String>,
    /// Copy your login for each image's registry into the cluster, so that the nodes can pull it
    #[arg(long)]
    pub(crate) with_registry_auth: bool,
}

#[derive(Args)]
pub(crate) struct Lock {
    /// Look the tags up again: those of these services, or else all
    #[arg(long, value_name = "SERVICE", num_args = 0.., conflicts_with = "no_lock", add = services())]
    pub(crate) update: Option<Vec<String>>,
    /// Write nothing, and fail if the lock lacks an image of the project
    #[arg(long, conflicts_with_all = ["update", "no_lock"])]
    pub(crate) check: bool,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(Args)]
pub(crate) struct Build {
    /// Only these services
    #[arg(value_name = "SERVICE", add = services())]
    pub(crate) services: Vec<String>,
    /// Push the images, and print each as SERVICE=IMAGE for `--image`
    #[arg(long)]
    pub(crate) push: bool,
    /// Use no cached layer
    #[arg(long)]
    pub(crate) no_cache: bool,
    /// Look for newer versions of the base images
    #[arg(long)]
    pub(crate) pull: bool,
    #[command(flatten)]
    pub(crate) target: Target,
}

fn platform(text: &str) -> Result<String, &'static str> {
    let is_part = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_platform = (2..=3).contains(&text.split('/').count()) && text.split('/').all(is_part);
    is_platform.then(|| text.to_owned()).ok_or("write one platform as SYSTEM/ARCHITECTURE, such as linux/arm64")
}
