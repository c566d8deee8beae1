//! A program in a container, with its streams.
//!
//! kube's own client sends and receives in turns, so a program that echoes a large input would block it for ever.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use davit_document::Node;
use futures::stream::LocalBoxStream;
use futures::{SinkExt, StreamExt};
use kube::api::AttachParams;
use tokio_tungstenite::tungstenite::Message;

use crate::api::{Built, Failure};
use crate::{Collection, Error, Interactive};

/// Proxies end a connection that has been silent for a minute.
pub(crate) const PING_EVERY: Duration = Duration::from_secs(20);

/// The first byte of a message names its channel.
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
const RESIZE: u8 = 4;
const CLOSE: u8 = 255;

pub struct Process<'a> {
    pub pod: &'a str,
    pub container: &'a str,
    /// Empty for the container's own program.
    pub command: &'a [&'a str],
    /// A terminal has no standard error of its own.
    pub has_terminal: bool,
    pub input: Option<LocalBoxStream<'a, Input>>,
}

pub enum Input {
    Bytes(Bytes),
    End,
    Resize { columns: u16, rows: u16 },
}

pub enum Output {
    Standard(Bytes),
    Error(Bytes),
}

impl Collection<'_, Interactive> {
    /// Returns the exit code. That comes after all output, so none has been lost then.
    pub async fn run(
        &self,
        process: Process<'_>,
        take: impl AsyncFnMut(Output) -> io::Result<()>,
    ) -> Result<i32, Error> {
        self.exchange(process, true, take).await
    }

    /// Only gives the program its input.
    pub async fn feed(&self, process: Process<'_>) -> Result<i32, Error> {
        self.exchange(process, false, async |_| Ok(())).await
    }

    async fn exchange(
        &self,
        process: Process<'_>,
        has_output: bool,
        mut take: impl AsyncFnMut(Output) -> io::Result<()>,
    ) -> Result<i32, Error> {
        let Process { pod, container, command, has_terminal, input } = process;
        let failed = |failure| Error::of_request("run a program in", self.path(pod), failure);
        let broken = |cause: &str| failed(Failure { status: None, cause: cause.into() });
        let parameters = AttachParams::default()
            .container(container)
            .tty(has_terminal)
            .stdout(has_output)
            .stderr(has_output && !has_terminal)
            .stdin(input.is_some());
        let request = match command {
            [] => self.request.attach(pod, &parameters),
            _ => self.request.exec(pod, command.iter().copied(), &parameters),
        };
        let connection = self.connect(request).await.map_err(failed)?;
        let can_end_input = connection.supports_stream_close();
        let (mut sender, mut receiver) = connection.into_stream().split();
        let send = async {
            let input = input.unwrap_or_else(|| futures::stream::empty().boxed_local());
            let mut input = input.chain(futures::stream::pending());
            loop {
                let message = match tokio::time::timeout(PING_EVERY, input.next()).await {
                    Ok(Some(Input::Bytes(bytes))) => Message::binary([&[STDIN], &bytes[..]].concat()),
                    Ok(Some(Input::End)) if can_end_input => Message::binary(vec![CLOSE, STDIN]),
                    Ok(Some(Input::End)) => {
                        return Err(broken("the API server cannot end a program's input; that takes Kubernetes 1.30"));
                    }
                    Ok(Some(Input::Resize { columns, rows })) => Message::binary(
                        [&[RESIZE], format!(r#"{{"Width":{columns},"Height":{rows}}}"#).as_bytes()].concat(),
                    ),
                    Ok(None) | Err(_) => Message::Ping(Bytes::new()),
                };
                if sender.send(message).await.is_err() {
                    // The program may have ended without reading it all, and its status is still to come.
                    return std::future::pending().await;
                }
            }
        };
        let receive = async {
            while let Some(Ok(message)) = receiver.next().await {
                let Message::Binary(bytes) = message else { continue };
                let output = match bytes[..] {
                    [STDOUT, _, ..] => Output::Standard(bytes.slice(1..)),
                    [STDERR, _, ..] => Output::Error(bytes.slice(1..)),
                    [STATUS, _, ..] => return exit_code(&bytes[1..]).map_err(failed),
                    _ => continue,
                };
                take(output).await.map_err(Error::Output)?;
            }
            Err(broken("the connection has broken before the program ended"))
        };
        tokio::select! {
            outcome = receive => outcome,
            outcome = send => outcome,
        }
    }
}

impl<R> Collection<'_, R> {
    pub(crate) async fn connect(&self, request: Built) -> Result<kube::client::Connection, Failure> {
        let request = request.map_err(|error| Failure { status: Some(400), cause: error.to_string() })?;
        Ok(self.api.client.connect(request).await?)
    }
}

/// Where the program could not be started, the runtime's message takes its place.
fn exit_code(status: &[u8]) -> Result<i32, Failure> {
    let status: Node = serde_json::from_slice(status).unwrap_or_default();
    let cause =
        status.dig(&["details", "causes"]).items().iter().find(|cause| cause.get("reason").text() == "ExitCode");
    let code = if status.get("status").text() == "Success" {
        Some(0)
    } else {
        cause.and_then(|cause| cause.get("message").text().parse().ok())
    };
    code.ok_or_else(|| Failure { status: Some(500), cause: status.get("message").text().into() })
}
