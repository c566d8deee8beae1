//! What runs beside the node: Docker, the registry, Traefik and images of real programs. Each starts when first asked for.

use std::path::Path;
use std::process::Command;

use super::{Namespace, Run, given, repository};

const REGISTRY: &str = "localhost:5000";

#[track_caller]
fn run_tool(tool: &str, argument: &str) -> String {
    let mut command = Command::new(repository().join("tools").join(tool));
    Run::of(command.arg(argument).env("CLUSTER_STATE", given("DAVIT_TEST_CLUSTER")), "").succeeds().stdout
}

/// The name of an image that Docker and the node can both run, for one of the programs of `tools/real-images`.
#[track_caller]
pub fn real_image(program: &str) -> String {
    run_tool("real-images", program).trim().into()
}

/// Traefik then serves every Ingress on ports 80 and 443 of 127.0.0.1, as [`Namespace::sh`] sees it.
pub fn start_ingress() {
    run_tool("cluster", "ingress");
}

/// pebble then orders over Traefik's port 80, for the names below `example.test`.
pub fn start_acme() {
    start_ingress();
    run_tool("cluster", "acme");
}

/// `verb` is `stop-node` or `start-node`.
#[track_caller]
pub fn switch_node(verb: &str, node: &str) {
    let mut command = Command::new(repository().join("tools/cluster"));
    Run::of(command.args([verb, node]).env("CLUSTER_STATE", given("DAVIT_TEST_CLUSTER")), "").succeeds();
}

/// The address of a registry that asks for a password.
pub fn private_registry() -> &'static str {
    run_tool("cluster", "private-registry");
    "localhost:5001"
}

/// The address of the registry that stands in for Docker Hub.
pub fn registry() -> &'static str {
    run_tool("cluster", "registry");
    REGISTRY
}

/// What the names of this run's own images start with. A cluster that is used again has none of them cached.
pub fn own_images() -> String {
    format!("{REGISTRY}/test-{}", std::process::id())
}

impl Namespace {
    /// Runs `docker` in `folder`, with the cluster's own engine. `arguments` is shell text.
    pub fn docker(&self, folder: &Path, arguments: &str) -> Run {
        static STARTED: std::sync::Once = std::sync::Once::new();
        STARTED.call_once(|| ["registry", "docker"].into_iter().for_each(|part| drop(run_tool("cluster", part))));
        let folder = folder.to_str().unwrap();
        self.try_sh(&format!("cd {} && docker {arguments}", davit_document::shell_word(folder)), "")
    }

    /// Builds `NAME.Dockerfile`, pushes it as `NAME` below [`own_images`], and returns the image's name.
    /// The build gets that prefix as the argument `IMAGES`.
    #[track_caller]
    pub fn push_image(&self, dockerfile: &Path) -> String {
        let (folder, name) = (dockerfile.parent().unwrap(), dockerfile.file_stem().unwrap().display());
        let (prefix, image) = (own_images(), format!("{}/{name}", own_images()));
        self.docker(folder, &format!("build --build-arg IMAGES={prefix} -f {name}.Dockerfile -t {image} .")).succeeds();
        self.docker(folder, &format!("push {image}")).succeeds();
        image
    }
}
