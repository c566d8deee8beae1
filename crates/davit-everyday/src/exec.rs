//! `exec`.

use davit_cluster::{Error, Input, Output, Process};
use davit_deploy::Stop;
use davit_document::{Code, Diagnostic, Text, shell_word, text};
use davit_object::helper::without_comments;
use davit_object::release::Command;
use davit_volume::{Script, start_failure};
use futures::StreamExt;
use futures::stream::{self, LocalBoxStream};

use crate::{Running, is_closed_output, until_signal};

const SCRIPT: &str = include_str!("exec.sh");
const STORE: &str = "umask 077; echo /dev/shm/.davit-$$; cat >/dev/shm/.davit-$$ || { cat >/dev/null; exit 1; }";
/// As a shell reports these.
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

    pub(crate) async fn execute(
        &self,
        (pod, container): (&str, &str),
        options: &ExecOptions,
        mut input: Option<LocalBoxStream<'static, Input>>,
    ) -> Result<i32, Stop> {
        let (how, folder) = (if options.is_detached { "detach" } else { "wait" }, &options.command.working_dir);
        let Some(variables) = self.send_variables((pod, container), &options.command).await? else {
            let error = Diagnostic::error(Code::CannotStart, "cannot set variables for this program");
            self.scope()
                .console
                .message(error.help("davit passes them with the image's `sh`, `cat` and `env`, through `/dev/shm`"));
            return Ok(NOT_FOUND);
        };
        let words = Vec::from_iter(options.command.words.iter().map(Text::as_str));
        let arguments = [&[how, folder.as_deref().unwrap_or_default(), &variables], &words[..]].concat();
        if !options.is_detached && !options.has_terminal {
            let script = Script { pod, container, start: &[], text: SCRIPT, arguments: &arguments };
            let input = input.as_mut().map(StreamExt::boxed_local);
            let held = script.run_held(&self.pods(), input, async |output| self.streams.write(output).await).await;
            if let Some(outcome) = held.transpose() {
                return Ok(exit_code(outcome)?);
            }
        }
        let script = without_comments(SCRIPT);
        let command = match options.is_detached || folder.is_some() || !variables.is_empty() {
            true => [&["sh", "-c", &script, "sh"], &arguments[..]].concat(),
            false => words,
        };
        let process = Process { pod, container, command: &command, has_terminal: options.has_terminal, input };
        match exit_code(self.pass_on(process).await) {
            Err(Error::Request { status: Some(500), cause, .. }) if let Some((code, why)) = start_failure(&cause) => {
                let needs_tool = command[0] != options.command.words[0];
                let error = Diagnostic::error(Code::CannotStart, format!("cannot run `{}`: {why}", command[0]));
                let help = "Kubernetes cannot set a folder for `exec`, or detach it, so davit uses the image's `sh`";
                self.scope().console.message(error.maybe_help(needs_tool.then(|| help.into())));
                Ok(code)
            }
            outcome => Ok(outcome?),
        }
    }

    /// The audit log shows a command, but not its input. Gives the path of the file that has them, which is empty if there are
    /// none. None if the container cannot take them.
    async fn send_variables(&self, (pod, container): (&str, &str), command: &Command) -> Result<Option<String>, Error> {
        if command.environment.is_empty() {
            return Ok(Some(String::new()));
        }
        let words = command.environment.iter().map(|(name, value)| shell_word(&text!("{name}={value}")));
        let line = format!("set -- env -- {} \"$@\"\n", Vec::from_iter(words).join(" "));
        let (input, mut file) = (stream::iter([Input::Bytes(line.into()), Input::End]).boxed_local(), Vec::new());
        let take = async |output| {
            if let Output::Standard(bytes) = output {
                file.extend(bytes);
            }
            Ok(())
        };
        let code = Script { pod, container, start: &[], text: STORE, arguments: &[] }
            .run(&self.pods(), Some(input), take)
            .await?;
        Ok((code == Some(0)).then(|| String::from_utf8_lossy(&file).trim().into()))
    }

    /// Joins a program's output to davit's own.
    pub(crate) async fn pass_on(&self, process: Process<'_>) -> Result<i32, Error> {
        self.pods().run(process, async |output| self.streams.write(output).await).await
    }
}

/// It is no error if the reader of davit's output has gone before the program's end.
pub(crate) fn exit_code(outcome: Result<i32, Error>) -> Result<i32, Error> {
    outcome.or_else(|error| if is_closed_output(&error) { Ok(BROKEN_PIPE) } else { Err(error) })
}
