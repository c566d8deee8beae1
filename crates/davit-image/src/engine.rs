//! The user's `docker` or `podman`.

use std::io::{self, Write};
use std::process::{Command, Stdio};

use davit_document::{Code, Diagnostic, Node, Text, text};
use davit_object::image::ImageFacts;

use crate::accounts::{Accounts, FILE_NAMES};
use crate::facts;
use crate::wanted::Names;

const LINES_SHOWN: usize = 25;

pub(crate) type Outcome<T> = Result<T, Box<Diagnostic>>;

#[derive(Clone, Copy)]
pub(crate) struct Engine {
    pub(crate) is_podman: bool,
    is_quiet: bool,
}

impl Engine {
    pub(crate) fn find(is_quiet: bool) -> Outcome<Self> {
        let [docker, podman] = [false, true].map(|is_podman| Engine { is_podman, is_quiet });
        // podman may be installed under the name `docker`, and has no `bake`.
        if docker.ask(&["buildx", "version"]).is_ok_and(|version| !version.starts_with(b"buildah")) {
            return Ok(docker);
        }
        let error = || {
            Diagnostic::error(Code::BuildFailed, "building takes `docker buildx` or `podman`, and neither can be run")
        };
        podman
            .ask(&["--version"])
            .map(|_| podman)
            .map_err(|_| error().help("install one, or pass `--image SERVICE=IMAGE`").into())
    }

    pub(crate) fn quiet(is_podman: bool) -> Self {
        Engine { is_podman, is_quiet: true }
    }

    /// The first that answers, whether it can build or not.
    pub(crate) fn running() -> Option<Self> {
        [false, true].map(Engine::quiet).into_iter().find(|engine| engine.ask(&["ps", "--quiet"]).is_ok())
    }

    pub(crate) fn command(&self) -> Command {
        Command::new(if self.is_podman { "podman" } else { "docker" })
    }

    /// Returns what it prints.
    pub(crate) fn ask(&self, arguments: &[&str]) -> Outcome<Vec<u8>> {
        run(self.command().args(arguments), b"", true)
    }

    /// For work that a person wants to watch.
    pub(crate) fn show(&self, command: &mut Command, input: &[u8]) -> Outcome<()> {
        run(command, input, self.is_quiet).map(drop)
    }

    pub(crate) fn describe(&self, image: &str) -> Outcome<Node> {
        let described: Vec<Node> = serde_json::from_slice(&self.ask(&["image", "inspect", image])?).unwrap_or_default();
        Ok(described.into_iter().next().unwrap_or_default())
    }

    /// The id and the facts of an image that it has.
    pub(crate) fn inspect(&self, image: &str, names: &Names) -> Outcome<(Text, ImageFacts)> {
        let mut described = self.describe(image)?;
        let healthcheck = described.remove("Healthcheck");
        described.branch("Config").set("Healthcheck", healthcheck);
        let platform = text!("{}/{}", described.get("Os").text(), described.get("Architecture").text());
        let mut facts = ImageFacts { platform, ..facts::of_config(described.get("Config")) };
        if !names.are_known(&facts) {
            // The container is never started.
            let container = self.ask(&["create", "--entrypoint", "none", image])?;
            let (container, mut accounts) =
                (String::from_utf8_lossy(&container).trim().to_owned(), Accounts::default());
            for name in FILE_NAMES {
                // An image may well lack the file.
                let archive = self.ask(&["cp", &format!("{container}:/etc/{name}"), "-"]).unwrap_or_default();
                drop(accounts.read_layer(archive.as_slice(), ""));
            }
            self.ask(&["rm", "--volumes", &container])?;
            accounts.answer(names, &mut facts);
        }
        Ok((described.get("Id").text().trim_start_matches("sha256:").into(), facts))
    }
}

/// With `is_quiet` it returns what the program prints. Otherwise all of that goes to standard error.
pub(crate) fn run(command: &mut Command, input: &[u8], is_quiet: bool) -> Outcome<Vec<u8>> {
    let words = [command.get_program()].into_iter().chain(command.get_args().take(1));
    let name = Vec::from_iter(words.map(|word| word.to_string_lossy())).join(" ");
    let stream = || if is_quiet { Stdio::piped() } else { io::stderr().into() };
    let finished = command.stdin(Stdio::piped()).stdout(stream()).stderr(stream()).spawn().and_then(|mut child| {
        // A program that does not read it fails with a message of its own.
        child.stdin.take().into_iter().for_each(|mut stdin| drop(stdin.write_all(input)));
        child.wait_with_output()
    });
    let output =
        finished.map_err(|error| Diagnostic::error(Code::BuildFailed, format!("cannot run `{name}`: {error}")))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let lines = Vec::from_iter(said.lines().filter(|line| !line.trim().is_empty()).map(String::from));
    let error = Diagnostic::error(Code::BuildFailed, format!("`{name}` has failed ({})", output.status));
    Err(error
        .output(lines[lines.len().saturating_sub(LINES_SHOWN)..].to_vec())
        .help("nothing in the cluster has been changed")
        .into())
}
