//! Joins davit's streams to the program of a one-off pod.
//!
//! Kubernetes attaches only to a container that already runs, so a quick program's output would be gone by then. If the whole
//! command is known, a script holds it back until davit is attached. Otherwise the output comes from the pod's log.

use std::time::Duration;

use bytes::Bytes;
use davit_cluster::{Error, Input, Output, Process};
use davit_document::{Code, Diagnostic, Text};
use davit_object::Object;
use futures::{StreamExt, stream};

use super::RunOptions;
use super::pod::OneOff;
use crate::exec::exit_code;
use crate::logs::{LogOptions, Reader};
use crate::{ForwardOptions, Running};
use davit_deploy::Stop;
use davit_object::marks::RELAY_CONTAINER;
use davit_plan::objects::status;
use davit_plan::refuse;
use davit_plan::state::Member;
use davit_volume::EndMark;
use davit_volume::start_failure;

/// Its init containers may fill a volume first.
pub(super) const STARTING: Duration = Duration::from_secs(3600);
/// After the end of the output, the kubelet has this long to report the exit code.
pub(super) const REPORTING: Duration = Duration::from_secs(60);
/// Ctrl-D, which a terminal does not echo.
const END_OF_INPUT: &[u8] = b"\x04";

impl Running<'_> {
    /// The pod once its container of this `name` `is_far_enough`.
    pub(super) async fn await_container(
        &self,
        (member, name): (&Member<'_>, &str),
        pod: &Object,
        limit: Duration,
        is_far_enough: fn(status::Container) -> bool,
    ) -> Result<Object, Stop> {
        let seen = std::cell::RefCell::new(None);
        let is_there = |pod: &Object| {
            *seen.borrow_mut() =
                status::container(pod, name).filter(|container| is_far_enough(*container)).map(|_| pod.clone());
            seen.borrow().is_some()
        };
        let said = self.application.await_pod(pod, limit, is_there).await?;
        seen.take().ok_or_else(|| self.cannot_run(member, &said.unwrap_or_default()))
    }

    fn cannot_run(&self, member: &Member<'_>, said: &str) -> Stop {
        let error = Diagnostic::error(Code::CannotStart, format!("cannot run service `{}`", member.name));
        error.output(self.secrets().quote(said)).into()
    }

    pub(super) async fn accompany(
        &self,
        member: &Member<'_>,
        pod: &Object,
        one_off: &OneOff,
        options: &RunOptions,
    ) -> Result<i32, Stop> {
        let forwarded = if options.ports.is_empty() { &[] } else { std::slice::from_ref(member) };
        let ports = ForwardOptions { ports: options.ports.clone(), ..ForwardOptions::default() };
        let (listeners, lines, errors) = self.listen(forwarded, &ports, Diagnostic::error).await;
        refuse(errors)?;
        let started = self
            .await_container((member, &member.container), pod, STARTING, |container| {
                container.is_running() || container.last_end().is_some()
            })
            .await?;
        let early_end = status::container(&started, &member.container).and_then(|container| container.last_end());
        if let Some(end) = early_end.filter(|_| one_off.is_gated) {
            return Err(self.cannot_run(member, end.get("message").text()));
        }
        lines.lines().for_each(|line| self.scope().step(line));
        if options.is_detached {
            self.streams.write(Output::Standard(format!("{}\n", pod.name()).into())).await.map_err(Error::Output)?;
            return Ok(0);
        }
        let pods = tokio::sync::watch::Sender::new(vec![vec![Text::from(pod.name())]]);
        let attached = tokio::select! {
            outcome = self.pass_streams(member, &started, one_off.is_gated, options) => outcome?,
            Err(stop) = self.accept(forwarded, &listeners, &pods) => return Err(stop),
        };
        if attached != 0 {
            return Err(Stop::Interrupted);
        }
        let lost = |_| Diagnostic::error(Code::ClusterFailed, "the connection has broken before the program ended");
        let ended = self
            .await_container((member, &member.container), pod, REPORTING, |container| container.last_end().is_some())
            .await
            .map_err(lost)?;
        let end = status::container(&ended, &member.container)
            .and_then(|container| container.last_end())
            .cloned()
            .unwrap_or_default();
        if let Some((code, why)) =
            start_failure(end.get("message").text()).filter(|_| end.get("reason").text() == "StartError")
        {
            self.scope()
                .console
                .message(Diagnostic::error(Code::CannotStart, format!("cannot run the command: {why}")));
            return Ok(code);
        }
        Ok(end.get("exitCode").as_int().and_then(|code| code.try_into().ok()).unwrap_or(1))
    }

    /// The `program` gets the input, and the container beside it gives the output.
    async fn relay(&self, program: Process<'_>) -> Result<i32, Error> {
        let (pods, mark) = (self.pods(), EndMark::default());
        let opening = stream::iter([Input::Bytes(Bytes::from_static(b"\n"))]).chain(stream::pending());
        let input = Some(mark.ending(opening.boxed_local()));
        let relay = Process { pod: program.pod, container: RELAY_CONTAINER, command: &[], has_terminal: false, input };
        let output = pods.run(relay, mark.watching(async |output| self.streams.write(output).await));
        Ok(futures::try_join!(output, self.pass_on(program))?.0)
    }

    /// Returns zero at the end of the program's output, and something else if its reader has gone before.
    async fn pass_streams(
        &self,
        member: &Member<'_>,
        pod: &Object,
        is_gated: bool,
        options: &RunOptions,
    ) -> Result<i32, Stop> {
        let has_terminal = options.has_terminal;
        let input =
            if options.has_input { self.streams.input(has_terminal) } else { stream::iter([Input::End]).boxed_local() };
        let opening =
            is_gated.then(|| Input::Bytes(Bytes::from_static(if has_terminal { END_OF_INPUT } else { b"\n" })));
        let input = Some(stream::iter(opening).chain(input).boxed_local());
        let process = Process { pod: pod.name(), container: &member.container, command: &[], has_terminal, input };
        if is_gated {
            let outcome = if has_terminal { self.pass_on(process).await } else { self.relay(process).await };
            return Ok(exit_code(outcome)?);
        }
        let verbatim = LogOptions { is_verbatim: true, ..LogOptions::default() };
        let mut log = Reader::new(self, &verbatim, (pod, &member.container), String::new(), None);
        if has_terminal {
            log.print(pod, false).await?;
            return match exit_code(self.pass_on(process).await) {
                // It has ended meanwhile.
                Err(_) => Ok(log.print(pod, false).await.map(|()| 0)?),
                code => Ok(code?),
            };
        }
        let message = "davit does not know the image's entrypoint, so the output comes from the pod's log, with standard error mixed in";
        let note = Diagnostic::note(Code::OutputFromLog, message);
        self.scope()
            .console
            .message(note.help("for exact output, let davit look the image up, or pass `--entrypoint`"));
        let feed = async {
            // It fails if the program has ended, which may well be so.
            drop(self.pods().feed(process).await);
            std::future::pending().await
        };
        let read = async {
            let (changes, watched) = tokio::sync::watch::channel(pod.clone());
            let end = async {
                // The user's program runs for as long as it likes.
                let ended = self
                    .await_container((member, &member.container), pod, Duration::MAX, |container| {
                        container.last_end().is_some()
                    })
                    .await?;
                changes.send_replace(ended);
                drop(changes);
                std::future::pending().await
            };
            tokio::select! {
                outcome = log.follow(watched, async |_| {}) => Ok(outcome?),
                outcome = end => outcome,
            }
        };
        tokio::select! {
            outcome = read => outcome.map(|()| 0),
            outcome = feed => outcome,
        }
    }
}
