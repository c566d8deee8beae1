//! The standard streams, for the commands that join them to a program in a container.
//!
//! Reading and writing each have a thread that nothing waits for, so a stream that blocks never keeps davit from stopping.

use std::io::{self, Read, Write};
use std::sync::mpsc;
use std::time::Duration;

use bytes::Bytes;
use crossterm::terminal;
use davit_cluster::{Input, Output};
use davit_everyday::Streams;
use futures::channel::oneshot;
use futures::future::LocalBoxFuture;
use futures::stream::{self, LocalBoxStream};
use futures::{FutureExt, StreamExt};

const CHUNK_BYTES: usize = 64 << 10;
/// Only Unix has a signal for a new size.
const SIZE_EVERY: Duration = Duration::from_millis(100);

pub(crate) struct StandardStreams(mpsc::Sender<(Output, oneshot::Sender<io::Result<()>>)>);

/// The terminal is in raw mode for as long as this lives.
struct RawMode;

impl RawMode {
    fn enter() -> Self {
        // A release build does not unwind.
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            drop(RawMode);
            report(panic);
        }));
        // A terminal that refuses still passes whole lines.
        drop(terminal::enable_raw_mode());
        RawMode
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        drop(terminal::disable_raw_mode());
    }
}

impl StandardStreams {
    pub(crate) fn new() -> Self {
        let (sender, outputs) = mpsc::channel::<(Output, oneshot::Sender<_>)>();
        let write = |stream: &mut dyn Write, bytes: Bytes| stream.write_all(&bytes).and_then(|()| stream.flush());
        std::thread::spawn(move || {
            for (output, done) in outputs {
                drop(done.send(match output {
                    Output::Standard(bytes) => write(&mut io::stdout().lock(), bytes),
                    Output::Error(bytes) => write(&mut io::stderr().lock(), bytes),
                }));
            }
        });
        StandardStreams(sender)
    }
}

impl Streams for StandardStreams {
    fn input(&self, has_terminal: bool) -> LocalBoxStream<'static, Input> {
        let raw_mode = has_terminal.then(RawMode::enter);
        let (sender, mut chunks) = tokio::sync::mpsc::channel(4);
        std::thread::spawn(move || {
            let mut buffer = vec![0; CHUNK_BYTES];
            while let Ok(count @ 1..) = io::stdin().read(&mut buffer) {
                if sender.blocking_send(Input::Bytes(Bytes::copy_from_slice(&buffer[..count]))).is_err() {
                    return;
                }
            }
            drop(sender.blocking_send(Input::End));
        });
        let typed = stream::poll_fn(move |context| chunks.poll_recv(context));
        let sizes = stream::unfold((raw_mode, None), async |(raw_mode, last)| {
            loop {
                match raw_mode.as_ref().map(|_| terminal::size().ok())? {
                    Some((columns, rows)) if last != Some((columns, rows)) => {
                        return Some((Input::Resize { columns, rows }, (raw_mode, Some((columns, rows)))));
                    }
                    _ => tokio::time::sleep(SIZE_EVERY).await,
                }
            }
        });
        stream::select(sizes, typed).boxed_local()
    }

    fn write(&self, output: Output) -> LocalBoxFuture<'_, io::Result<()>> {
        let (done, outcome) = oneshot::channel();
        drop(self.0.send((output, done)));
        outcome.map(|outcome| outcome.unwrap_or_else(|gone| Err(io::Error::other(gone)))).boxed_local()
    }
}
