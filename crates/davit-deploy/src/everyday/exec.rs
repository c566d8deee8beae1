//! `exec`.

use davit_cluster::{Error, Input, Output, Process};
use davit_document::{Code, Diagnostic, Text, text};
use davit_object::release::Command;
use futures::stream::LocalBoxStream;

use super::{Running, is_closed_output, until_signal};
use crate::Stop;

/// As a shell reports these.
const CANNOT_RUN: i32 = 126;
const NOT_FOUND: i32 = 127;
const BROKEN_PIPE: i32 = 141;

pub struct ExecOptions {
    pub command: Command,
    pub index: Option<usize>,
    pub has_terminal: bool,
    pub has_input: bool,
    pub is_detached: bool,
}

impl Running<'_> {
    /// Returns the program's exit code.
    pub fn exec(&self, service: &str, options: &ExecOptions) -> Result<i32, Stop> {
        self.block_on(until_signal(options.has_terminal, async {
            let (container, pods) = self.running_pods(service, options.index).await?;
            let input = options.has_input.then(|| self.streams.input(options.has_terminal));
            self.execute((pods[0].name(), &container), options, input).await
        }))
    }

    pub(super) async fn execute(
        &self,
        (pod, container): (&str, &str),
        options: &ExecOptions,
        input: Option<LocalBoxStream<'static, Input>>,
    ) -> Result<i32, Stop> {
        let words = wrapped(&options.command, options.is_detached);
        let command = Vec::from_iter(words.iter().map(Text::as_str));
        let process = Process { pod, container, command: &command, has_terminal: options.has_terminal, input };
        match self.pass_on(process).await {
            Err(Error::Request { status: Some(500), cause, .. }) if let Some((code, why)) = start_failure(&cause) => {
                let needs_tool = words[0] != options.command.words[0];
                let error = Diagnostic::error(Code::CannotStart, format!("cannot run `{}`: {why}", words[0]));
                let help =
                    "Kubernetes cannot set variables or a folder for `exec`, so davit uses the image's `env` and `sh`";
                self.scope().console.message(error.maybe_help(needs_tool.then(|| help.into())));
                Ok(code)
            }
            outcome => Ok(outcome?),
        }
    }

    /// Joins a program's output to davit's own.
    pub(super) async fn pass_on(&self, process: Process<'_>) -> Result<i32, Error> {
        match self.pods().run(process, async |output: Output| self.streams.write(output).await).await {
            Err(error) if is_closed_output(&error) => Ok(BROKEN_PIPE),
            outcome => outcome,
        }
    }
}

/// The exit code and the reason, if the runtime has `said` that it cannot start a program.
pub(super) fn start_failure(said: &str) -> Option<(i32, &'static str)> {
    let says = |words: [&str; 2]| words.iter().any(|words| said.to_lowercase().contains(words));
    if says(["executable file", "no such file"]) {
        Some((NOT_FOUND, "the container has no such program"))
    } else {
        says(["permission denied", "exec format"]).then_some((CANNOT_RUN, "it is not executable"))
    }
}

/// The user's text reaches `sh` only as arguments.
fn wrapped(command: &Command, is_detached: bool) -> Vec<Text> {
    let mut words = Vec::<Text>::new();
    if let Some(folder) = &command.working_dir {
        words.extend(["sh", "-c", r#"cd -- "$0" || exit 126; exec "$@""#, folder].map(Text::from));
    }
    if is_detached {
        words.extend(["sh", "-c", r#""$@" </dev/null >/dev/null 2>&1 &"#, "sh"].map(Text::from));
    }
    if !command.environment.is_empty() {
        words.extend(["env", "--"].map(Text::from));
        words.extend(command.environment.iter().map(|(name, value)| text!("{name}={value}")));
    }
    words.extend(command.words.iter().cloned());
    words
}
