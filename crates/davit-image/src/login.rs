//! Docker's logins and private certificate authorities.

use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Map, Node, Text};
use docker_credential::DockerCredential;
use oci_client::Reference;

pub(crate) const DOCKER_HUB: &str = "docker.io";
const AZURE_USER: &str = "00000000-0000-0000-0000-000000000000";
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
        sender.send(of_docker(&key).or_else(|| docker_credential::get_podman_credential(&host).ok()))
    });
    match answer.recv_timeout(HELPER_PATIENCE).ok()?? {
        DockerCredential::UsernamePassword(user, password) => Some((user, password)),
        // Azure, which is who issues these, takes one as the password of this user.
        DockerCredential::IdentityToken(token) => Some((AZURE_USER.into(), token)),
    }
}

fn config_folder() -> Option<PathBuf> {
    std::env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".docker")))
}

fn of_docker(key: &str) -> Option<DockerCredential> {
    let mut config: Node = serde_json::from_slice(&std::fs::read(config_folder()?.join("config.json")).ok()?).ok()?;
    config.get_mut("credsStore").into_iter().for_each(add_extension);
    config.get_mut("credHelpers").into_iter().for_each(|helpers| helpers.for_each_child(add_extension));
    docker_credential::get_credential_from_reader(config.to_json().as_bytes(), key).ok()
}

/// Windows starts a helper such as `docker-credential-gcloud.cmd` only by its whole name.
fn add_extension(helper: &mut Node) {
    let (extensions, path) =
        (std::env::var("PATHEXT").unwrap_or_default(), std::env::var_os("PATH").unwrap_or_default());
    let exists = |name: &String| {
        std::env::split_paths(&path).any(|folder| folder.join(format!("docker-credential-{name}")).is_file())
    };
    if let Some(name) = extensions.split(';').map(|extension| format!("{}{extension}", helper.text())).find(exists) {
        *helper = name.into();
    }
}

/// The user's login for one registry.
#[derive(Clone)]
pub struct Login {
    pub host: String,
    user: String,
    password: String,
}

impl Login {
    pub fn for_image(image: &str) -> Option<Self> {
        let host = image.parse::<Reference>().ok()?.registry().to_owned();
        find(&host).map(|(user, password)| Login { host, user, password })
    }

    /// The clouds' own tools give out tokens that last a few hours, each under a fixed user.
    pub fn expires(&self) -> bool {
        ["AWS", "oauth2accesstoken", "_dcgcloud_token", AZURE_USER].contains(&self.user.as_str())
    }
}

/// The `.dockerconfigjson` with these logins, and no other.
pub fn pull_secret<'a>(logins: impl IntoIterator<Item = &'a Login>) -> Text {
    let entry = |Login { host, user, password }: &Login| {
        (key(host), Map::of("auth", BASE64_STANDARD.encode(format!("{user}:{password}"))))
    };
    Node::from(Map::of("auths", Map::from_iter(logins.into_iter().map(entry)))).to_json().into()
}

/// The files `certs.d/HOST/*.crt`, where Docker and podman look for them.
pub(crate) fn certificates(host: &str) -> Vec<Vec<u8>> {
    let folders = config_folder().into_iter().chain(["/etc/docker", "/etc/containers"].map(PathBuf::from));
    let files =
        folders.filter_map(|folder| std::fs::read_dir(folder.join("certs.d").join(host)).ok()).flatten().flatten();
    let files = files.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|ending| ending == "crt"));
    files.filter_map(|path| std::fs::read(path).ok()).collect()
}
