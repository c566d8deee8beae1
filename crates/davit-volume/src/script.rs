//! Runs one of davit's shell scripts in a container.

use std::io;

use davit_cluster::{Collection, Error, Input, Interactive, Output, Process};
use davit_object::helper::without_comments;
use futures::StreamExt;
use futures::stream::{self, LocalBoxStream};
use tokio::sync::SetOnce;

use crate::end_mark::EndMark;

/// The script takes the place of `SCRIPT`.
const HOLD: &str = include_str!("hold.sh");
/// It runs until davit ends its input, or is gone. A script cannot wait for its own input, which may end long before.
const GUARD: &str = "echo $$; read -r _";
/// containerd can miss the end of an input that has had no byte, and the script would wait for ever. So each input starts
/// with an empty line, which this reads.
const FIRST_LINE: &str = "read -r _\n";
/// As a shell reports these.
const CANNOT_RUN: i32 = 126;
const NOT_FOUND: i32 = 127;

#[derive(Clone, Copy)]
pub struct Script<'a> {
    pub pod: &'a str,
    pub container: &'a str,
    /// The words before `sh`.
    pub start: &'a [&'a str],
    pub text: &'a str,
    pub arguments: &'a [&'a str],
}

/// The exit code and the reason, if the runtime has `said` that it cannot start a program.
pub fn start_failure(said: &str) -> Option<(i32, &'static str)> {
    let says = |words: [&str; 2]| words.iter().any(|words| said.to_lowercase().contains(words));
    if says(["executable file", "no such file"]) {
        Some((NOT_FOUND, "the container has no such program"))
    } else {
        says(["permission denied", "exec format"]).then_some((CANNOT_RUN, "it is not executable"))
    }
}

fn with_first_line<'a>(
    text: &str,
    input: Option<LocalBoxStream<'a, Input>>,
) -> (String, Option<LocalBoxStream<'a, Input>>) {
    let Some(input) = input else { return (text.into(), None) };
    ([FIRST_LINE, text].concat(), Some(stream::iter([Input::Bytes("\n".into())]).chain(input).boxed_local()))
}

impl Script<'_> {
    /// For a script that prints little. It gives the exit code, or None if the container has no shell.
    pub async fn run(
        self,
        pods: &Collection<'_, Interactive>,
        input: Option<LocalBoxStream<'_, Input>>,
        take: impl AsyncFnMut(Output) -> io::Result<()>,
    ) -> Result<Option<i32>, Error> {
        let Script { pod, container, start, text, arguments } = self;
        let (text, input) = with_first_line(&without_comments(text), input);
        let command = [start, &["sh", "-c", &text, "sh"], arguments].concat();
        match pods.run(Process { pod, container, command: &command, has_terminal: false, input }, take).await {
            Err(Error::Request { status: Some(500), cause, .. }) if start_failure(&cause).is_some() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Likewise for one that may print any amount; see [`EndMark`]. Without a shell, the input stays unread.
    pub async fn run_held(
        self,
        pods: &Collection<'_, Interactive>,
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
            let text = without_comments(HOLD).replace("SCRIPT", self.text);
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

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn an_input_that_is_empty_gets_a_line_which_the_script_reads_first() {
        let (text, input) = with_first_line("cat", Some(stream::iter([Input::End]).boxed_local()));
        let sent: Vec<_> = input.unwrap().collect().now_or_never().unwrap();
        assert!(matches!(&sent[..], [Input::Bytes(line), Input::End] if line == "\n"));
        assert_eq!([text, with_first_line("cat", None).0], ["read -r _\ncat", "cat"]);
    }
}
