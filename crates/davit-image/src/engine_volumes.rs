//! Reads a project's data out of Docker or podman. The engine packs it, so that needs neither root nor an image.

use std::io;
use std::path::Path;
use std::process::Stdio;

use davit_archive::{Error, Sink, read_tar};
use davit_document::{Code, Diagnostic, Node};
use davit_object::release::{Origin, Volume};

use crate::engine::{Engine, Outcome, run};

/// An image without files, for a container that is never started.
const EMPTY_IMAGE: &str = "localhost/davit-empty:1";

pub struct EngineVolumes {
    engine: Engine,
    project: String,
    containers: Vec<Node>,
}

pub struct EngineVolume {
    engine: Engine,
    /// The value of `--mount`.
    mount: String,
    /// The volume's name, or else its path on the engine's machine.
    source: String,
}

fn failed(cause: &str) -> Diagnostic {
    Diagnostic::error(Code::DockerFailed, cause)
}

fn containers(engine: &Engine) -> Outcome<Vec<Node>> {
    let ids = String::from_utf8_lossy(&engine.ask(&["ps", "--all", "--quiet"])?).into_owned();
    let mut command = engine.command();
    // One that has gone since makes it fail, but not before it has printed the others.
    let described = command.args(["container", "inspect"]).args(ids.split_whitespace()).output();
    Ok(described.ok().and_then(|output| serde_json::from_slice(&output.stdout).ok()).unwrap_or_default())
}

impl EngineVolumes {
    pub fn of(project: &str) -> Outcome<Self> {
        let engine = Engine::running()
            .ok_or_else(|| failed("neither `docker` nor `podman` answers").help("check that `docker ps` works"))?;
        Ok(EngineVolumes { engine, project: project.into(), containers: containers(&engine)? })
    }

    /// None if the engine does not have it. Fails if a container is writing to it.
    pub fn find(&self, volume: &Volume) -> Outcome<Option<EngineVolume>> {
        let label = |container: &Node, key: &str| {
            container.dig(&["Config", "Labels", &format!("com.docker.compose.{key}")]).text().to_owned()
        };
        let own = || self.containers.iter().filter(|container| label(container, "project") == self.project);
        let (kind, source, target) = match &volume.origin {
            Origin::Named(name) => (
                "volume",
                self.engine.ask(&["volume", "inspect", "--", name]).ok().map(|_| name.to_string()),
                String::new(),
            ),
            Origin::Anonymous { service, path } => {
                let of_service = own().filter(|container| {
                    label(container, "service") == *service && label(container, "oneoff") != "True"
                });
                let mut mounts = of_service.flat_map(|container| container.get("Mounts").items());
                let mount = mounts.find(|mount| Path::new(mount.get("Destination").text()) == Path::new(path));
                ("volume", mount.and_then(|mount| mount.get("Name").as_str()).map(String::from), String::new())
            }
            Origin::Bind(bind) => {
                // The engine may run on another machine.
                let mut mounts = own().flat_map(|container| container.get("Mounts").items());
                let exists = bind.has_content || mounts.any(|mount| Path::new(mount.get("Source").text()) == bind.path);
                let name = bind.path.file_name().filter(|_| bind.is_file).unwrap_or_default().to_string_lossy();
                ("bind", exists.then(|| bind.path.to_string_lossy().into()), name.into())
            }
        };
        let Some(source) = source else { return Ok(None) };
        let field = |text: String| format!("\"{}\"", text.replace('"', "\"\""));
        let mount = format!(
            "type={kind},readonly,{},{}",
            field(format!("source={source}")),
            field(format!("target=/volume/{target}"))
        );
        let found = EngineVolume { engine: self.engine, mount, source };
        match found.writer(&self.containers) {
            Some(container) => {
                let error = Diagnostic::error(
                    Code::ClaimInUse,
                    format!("the container `{container}` is running, and may write to `{}`", volume.name),
                );
                Err(error
                    .at(volume.span, "")
                    .help("stop it first, with `docker compose stop`; `down` would lose track of anonymous volumes")
                    .into())
            }
            None => Ok(Some(found)),
        }
    }
}

impl EngineVolume {
    /// A container that runs and mounts it writable, or a folder in or around it.
    fn writer(&self, containers: &[Node]) -> Option<String> {
        let writes = |mount: &Node| {
            let (own, other) = (Path::new(&self.source), Path::new(mount.get("Source").text()));
            let overlaps = mount.get("Type").text() == "bind" && (own.starts_with(other) || other.starts_with(own));
            mount.get("RW").is_true() && (mount.get("Name").text() == self.source || overlaps)
        };
        let mut running = containers.iter().filter(|container| container.dig(&["State", "Running"]).is_true());
        running
            .find(|container| container.get("Mounts").items().iter().any(writes))
            .map(|container| container.get("Name").text().trim_start_matches('/').into())
    }

    pub fn read(&self, sink: &mut Sink) -> Result<(), Error> {
        let engine = &self.engine;
        let as_error = |error: Box<Diagnostic>| Error::Stream(io::Error::other(error.to_line()));
        if engine.describe(EMPTY_IMAGE).is_err() {
            run(engine.command().args(["import", "-", EMPTY_IMAGE]), &[0; 1024], true).map_err(as_error)?;
        }
        let container = engine.ask(&["create", "--mount", &self.mount, EMPTY_IMAGE, "none"]).map_err(as_error)?;
        let container = String::from_utf8_lossy(&container).trim().to_owned();
        let outcome = self.copy(&container, sink);
        engine.ask(&["rm", &container]).map_err(as_error)?;
        outcome?;
        match self.writer(&containers(engine).map_err(as_error)?) {
            Some(_) => Err(Error::Changed(self.source.clone())),
            None => Ok(()),
        }
    }

    fn copy(&self, container: &str, sink: &mut Sink) -> Result<(), Error> {
        let mut command = self.engine.command();
        let mut child = command
            .args(["cp", &format!("{container}:/volume/."), "-"])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let outcome = child.stdout.take().map_or(Ok(()), |archive| read_tar(archive, sink));
        let ended = child.wait_with_output()?;
        match outcome {
            Ok(()) | Err(Error::Truncated) if !ended.status.success() => {
                Err(io::Error::other(String::from_utf8_lossy(&ended.stderr).trim().to_owned()).into())
            }
            outcome => outcome,
        }
    }
}
