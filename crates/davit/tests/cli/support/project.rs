//! A folder with Compose files, and programs run in it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub struct Project {
    scratch: TempDir,
    pub folder: PathBuf,
    variables: Vec<(String, String)>,
}

impl Project {
    /// An empty folder called `shop`.
    pub fn empty() -> Self {
        let scratch = TempDir::new().unwrap();
        let folder = scratch.path().canonicalize().unwrap().join("shop");
        std::fs::create_dir(&folder).unwrap();
        Project { scratch, folder, variables: Vec::new() }
    }

    pub fn new(compose: &str) -> Self {
        Project::empty().with("compose.yaml", compose)
    }

    pub fn copy_of(source: &Path) -> Self {
        let project = Project::empty();
        Run::of(Command::new("cp").arg("-R").arg(source.join(".")).arg(&project.folder), "").succeeds();
        project
    }

    pub fn with(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(path, content);
        self
    }

    pub fn with_program(self, path: &str, script: &str) -> Self {
        self.write(path, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(self.folder.join(path), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        self
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// The program in this folder, with nothing of the caller's environment but `PATH`.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.folder).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.scratch.path());
        command.envs(self.variables.iter().cloned());
        command
    }

    /// Runs davit with `arguments`, split at spaces.
    pub fn davit(&self, arguments: &str) -> Run {
        Run::of(self.command(env!("CARGO_BIN_EXE_davit")).args(arguments.split_whitespace()), "")
    }

    /// Like [`Project::davit`], with messages as JSON.
    pub fn davit_json(&self, arguments: &str) -> Run {
        self.davit(&format!("{arguments} --message-format json"))
    }
}

#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command, input: &str) -> Run {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            child.wait_with_output().unwrap()
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Run { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn succeeds(self) -> Run {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    pub fn messages(&self) -> Vec<Value> {
        self.stderr.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{line}"))).collect()
    }

    /// What the events say of a service, in their order and without repeats.
    pub fn states(&self, service: &str) -> Vec<String> {
        let events =
            self.messages().into_iter().filter(|event| event["event"] == "service" && event["service"] == service);
        let mut states: Vec<String> = events.map(|event| event["state"].as_str().unwrap().into()).collect();
        states.dedup();
        states
    }

    /// The codes of one severity, sorted and without repeats.
    pub fn codes(&self, severity: &str) -> Vec<String> {
        let messages = self.messages().into_iter().filter(|message| message["severity"] == severity);
        let mut codes: Vec<String> = messages.map(|message| message["code"].as_str().unwrap().into()).collect();
        codes.sort();
        codes.dedup();
        codes
    }

    /// The first message with this code.
    #[track_caller]
    pub fn message(&self, code: &str) -> Value {
        let found = self.messages().into_iter().find(|message| message["code"] == code);
        found.unwrap_or_else(|| panic!("no `{code}` in:\n{}", self.stderr))
    }

    /// Asserts that the run gave no result, for this reason alone.
    #[track_caller]
    pub fn refuses(&self, code: &str) -> Value {
        assert_eq!((self.status, self.codes("error")), (Some(1), vec![code.to_owned()]), "{}", self.stderr);
        assert_eq!(self.stdout, "");
        self.message(code)
    }
}
