//! `exec`.

use davit_cluster::{Error, Input, Output, Process};
use davit_document::{Code, Diagnostic, Text, text};
use davit_object::release::Command;
use futures::StreamExt;
use futures::future::ready;
use futures::stream::{self, LocalBoxStream};
use tokio::sync::Notify;

use super::{Running, is_closed_output, until_signal};
use crate::{Stop, script_text};

const SCRIPT: &str = include_str!("exec.sh");
/// The script prints this when the program has ended.
const END_MARK: &[u8] = b"\x1edavit-ended\x1e";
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
        let how = match options.is_detached {
            true => Some("detach"),
            false if input.is_some() && !options.has_terminal && self.has_shell(pod, container).await => Some("hold"),
            false => options.command.working_dir.as_ref().map(|_| "exec"),
        };
        let words = wrapped(&options.command, how);
        let command = Vec::from_iter(words.iter().map(Text::as_str));
        let has_ended = Notify::new();
        let input = input.map(|input| match how {
            Some("hold") => {
                let bytes = input.take_while(|input| ready(!matches!(input, Input::End)));
                bytes.take_until(has_ended.notified()).chain(stream::iter([Input::End])).boxed_local()
            }
            _ => input,
        });
        let process = Process { pod, container, command: &command, has_terminal: options.has_terminal, input };
        let mut held = Vec::new();
        let without_mark = |output| match output {
            Output::Error(bytes) if how == Some("hold") => {
                Output::Error(take_mark(&mut held, &bytes, &has_ended).into())
            }
            output => output,
        };
        match self.pass_on(process, without_mark).await {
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

    async fn has_shell(&self, pod: &str, container: &str) -> bool {
        let process = Process { pod, container, command: &["sh", "-c", ":"], has_terminal: false, input: None };
        matches!(self.pods().run(process, async |_| Ok(())).await, Ok(0))
    }

    /// Joins a program's output to davit's own.
    pub(super) async fn pass_on(
        &self,
        process: Process<'_>,
        mut filter: impl FnMut(Output) -> Output,
    ) -> Result<i32, Error> {
        match self.pods().run(process, async |output: Output| self.streams.write(filter(output)).await).await {
            Err(error) if is_closed_output(&error) => Ok(BROKEN_PIPE),
            outcome => outcome,
        }
    }
}

/// The `bytes` of standard error without [`END_MARK`]. What may be its start is `held` until the next ones come.
fn take_mark(held: &mut Vec<u8>, bytes: &[u8], has_ended: &Notify) -> Vec<u8> {
    let mut bytes = [&std::mem::take(held), bytes].concat();
    if let Some(at) = bytes.windows(END_MARK.len()).position(|window| window == END_MARK) {
        bytes.drain(at..at + END_MARK.len());
        has_ended.notify_one();
    } else if let Some(length) = (1..END_MARK.len()).rev().find(|length| bytes.ends_with(&END_MARK[..*length])) {
        *held = bytes.split_off(bytes.len() - length);
    }
    bytes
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

/// With `how`, the script starts it. The user's text reaches that only as arguments.
fn wrapped(command: &Command, how: Option<&str>) -> Vec<Text> {
    let (script, folder) = (script_text(SCRIPT), command.working_dir.as_deref().unwrap_or_default());
    let mut words =
        Vec::from_iter(how.into_iter().flat_map(|how| ["sh", "-c", &script, "sh", how, folder].map(Text::from)));
    if !command.environment.is_empty() {
        words.extend(["env", "--"].map(Text::from));
        words.extend(command.environment.iter().map(|(name, value)| text!("{name}={value}")));
    }
    words.extend(command.words.iter().cloned());
    words
}
