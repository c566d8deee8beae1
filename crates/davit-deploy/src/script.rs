//! Runs one of davit's shell scripts in a container.

use std::io;

use davit_cluster::{Collection, Error, Input, Output, Process};
use futures::StreamExt;
use futures::stream::{self, LocalBoxStream};
use tokio::sync::SetOnce;

use crate::end_mark::EndMark;

/// The script takes the place of `SCRIPT`.
const HOLD: &str = include_str!("hold.sh");
/// It runs until davit ends its input, or is gone. A script cannot wait for its own input, which may end long before.
const GUARD: &str = "echo $$; read -r _";
/// As a shell reports these.
const CANNOT_RUN: i32 = 126;
const NOT_FOUND: i32 = 127;

#[derive(Clone, Copy)]
pub(crate) struct Script<'a> {
    pub(crate) pod: &'a str,
    pub(crate) container: &'a str,
    /// The words before `sh`.
    pub(crate) start: &'a [&'a str],
    pub(crate) text: &'a str,
    pub(crate) arguments: &'a [&'a str],
}

/// A script without its comments, since it travels in a URL or a pod.
pub(crate) fn script_text(script: &str) -> String {
    script.split_inclusive('\n').filter(|line| !line.starts_with('#')).collect()
}

/// The exit code and the reason, if the runtime has `said` that it cannot start a program.
pub(crate) fn start_failure(said: &str) -> Option<(i32, &'static str)> {
    let says = |words: [&str; 2]| words.iter().any(|words| said.to_lowercase().contains(words));
    if says(["executable file", "no such file"]) {
        Some((NOT_FOUND, "the container has no such program"))
    } else {
        says(["permission denied", "exec format"]).then_some((CANNOT_RUN, "it is not executable"))
    }
}

impl Script<'_> {
    /// For a script that prints little. It gives the exit code, or None if the container has no shell.
    pub(crate) async fn run(
        self,
        pods: &Collection<'_>,
        input: Option<LocalBoxStream<'_, Input>>,
        take: impl AsyncFnMut(Output) -> io::Result<()>,
    ) -> Result<Option<i32>, Error> {
        let (Script { pod, container, start, arguments, .. }, text) = (self, script_text(self.text));
        let command = [start, &["sh", "-c", &text, "sh"], arguments].concat();
        match pods.run(Process { pod, container, command: &command, has_terminal: false, input }, take).await {
            Err(Error::Request { status: Some(500), cause, .. }) if start_failure(&cause).is_some() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Likewise for one that may print any amount; see [`EndMark`]. Without a shell, the input stays unread.
    pub(crate) async fn run_held(
        self,
        pods: &Collection<'_>,
        input: Option<LocalBoxStream<'_, Input>>,
        take: impl AsyncFnMut(Output) -> io::Result<()>,
    ) -> Result<Option<i32>, Error> {
        let (mark, guard_id) = (EndMark::default(), SetOnce::new());
        let guard = async {
            let note_id = async |output| {
                if let Output::Standard(id) = output {
                    drop(guard_id.set(String::from_utf8_lossy(&id).trim().to_owned()));
                }
                Ok(())
            };
            let input = Some(mark.ending(stream::pending().boxed_local()));
            let outcome = Script { text: GUARD, arguments: &[], ..self }.run(pods, input, note_id).await;
            match guard_id.initialized() {
                true => std::future::pending().await,
                false => outcome.map(|_| None),
            }
        };
        let held = async {
            let text = script_text(HOLD).replace("SCRIPT", self.text);
            let arguments = [&[guard_id.wait().await.as_str()], self.arguments].concat();
            let input = input.map(|input| mark.ending(input));
            Script { text: &text, arguments: &arguments, ..self }.run(pods, input, mark.watching(take)).await
        };
        tokio::select! {
            outcome = guard => outcome,
            outcome = held => outcome,
        }
    }
}
