//! Docker's logins and private certificate authorities.

use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Map, Node, Text};
use docker_credential::DockerCredential;
use oci_client::Reference;

pub(crate) const DOCKER_HUB: &str = "docker.io";
/// A credential helper may wait for a keyring that nobody unlocks.
const HELPER_PATIENCE: Duration = Duration::from_secs(30);

/// The name under which Docker keeps the login for a registry.
fn key(host: &str) -> String {
    if host == DOCKER_HUB { "https://index.docker.io/v1/".into() } else { host.into() }
}

/// The user and password from Docker's `config.json` or its helpers, or else from podman's.
/// What a helper prints when it fails is not shown, since it may be secret.
pub(crate) fn find(host: &str) -> Option<(String, String)> {
    let (key, host, (sender, answer)) = (key(host), host.to_owned(), std::sync::mpsc::channel());
    std::thread::spawn(move || {
        sender.send(
            docker_credential::get_credential(&key).or_else(|_| docker_credential::get_podman_credential(&host)).ok(),
        )
    });
    match answer.recv_timeout(HELPER_PATIENCE).ok()?? {
        DockerCredential::UsernamePassword(user, password) => Some((user, password)),
        // Azure, which is who issues these, takes one as the password of this user.
        DockerCredential::IdentityToken(token) => Some(("00000000-0000-0000-0000-000000000000".into(), token)),
    }
}

/// The `.dockerconfigjson` with the user's login for the registry of this image, and for no other.
pub fn pull_secret(image: &str) -> Option<Text> {
    let host = image.parse::<Reference>().ok()?.registry().to_owned();
    let (user, password) = find(&host)?;
    let login = Map::of("auth", BASE64_STANDARD.encode(format!("{user}:{password}")));
    Some(Node::from(Map::of("auths", Map::of(key(&host), login))).to_json().into())
}

/// The files `certs.d/HOST/*.crt`, where Docker and podman look for them.
pub(crate) fn certificates(host: &str) -> Vec<Vec<u8>> {
    let own =
        std::env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".docker")));
    let folders = own.into_iter().chain(["/etc/docker", "/etc/containers"].map(PathBuf::from));
    let files =
        folders.filter_map(|folder| std::fs::read_dir(folder.join("certs.d").join(host)).ok()).flatten().flatten();
    let files = files.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|ending| ending == "crt"));
    files.filter_map(|path| std::fs::read(path).ok()).collect()
}
