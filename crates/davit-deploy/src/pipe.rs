//! Joins the blocking code that reads and writes archives to a program in a container.
//!
//! Each side has a thread of its own, which nothing waits for at the end, since it may be blocked on standard input.

use std::io::{self, BufWriter, Read, Write};
use std::time::Duration;

use bytes::{Buf, Bytes};
use davit_archive::Error;
use davit_cluster::Input;
use davit_document::{Code, Diagnostic, Text};
use davit_object::names::hex;
use futures::StreamExt;
use futures::stream::{self, LocalBoxStream};
use md5::{Digest, Md5};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use crate::application::Scope;
use crate::{Event, Stop};

const CHUNK_BYTES: usize = 128 << 10;
const CHUNKS_AHEAD: usize = 16;
const PROGRESS_EVERY: Duration = Duration::from_millis(250);

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        let code = if matches!(error, Error::File { .. } | Error::Stream(_) | Error::Changed(_)) {
            Code::TransferFailed
        } else {
            Code::BadArchive
        };
        Diagnostic::error(code, error.to_string()).into()
    }
}

pub(crate) fn on_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> impl Future<Output = Result<T, Error>> {
    let (sender, outcome) = oneshot::channel();
    std::thread::spawn(move || sender.send(work()));
    async { outcome.await.unwrap_or_else(|gone| Err(io::Error::other(gone).into())) }
}

/// What `produce` writes, and its result.
pub(crate) fn produced<T: Send + 'static>(
    produce: impl FnOnce(&mut dyn Write) -> Result<T, Error> + Send + 'static,
) -> (mpsc::Receiver<Bytes>, impl Future<Output = Result<T, Error>>) {
    struct Sender(mpsc::Sender<Bytes>);
    impl Write for Sender {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0
                .blocking_send(Bytes::copy_from_slice(bytes))
                .map(|()| bytes.len())
                .map_err(|_| io::ErrorKind::BrokenPipe.into())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
    let outcome = on_thread(move || {
        let mut output = BufWriter::with_capacity(CHUNK_BYTES, Sender(sender));
        produce(&mut output).and_then(|result| Ok(output.flush().map(|()| result)?))
    });
    (chunks, outcome)
}

/// Where to send what `consume` reads, and its result. Its input ends when the sender is dropped.
pub(crate) fn consumed<T: Send + 'static>(
    consume: impl FnOnce(&mut dyn Read) -> Result<T, Error> + Send + 'static,
) -> (mpsc::Sender<Bytes>, impl Future<Output = Result<T, Error>>) {
    struct Receiver(mpsc::Receiver<Bytes>, Bytes);
    impl Read for Receiver {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            if self.1.is_empty() {
                self.1 = self.0.blocking_recv().unwrap_or_default();
            }
            (&mut self.1).reader().read(buffer)
        }
    }
    let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
    (sender, on_thread(move || consume(&mut Receiver(chunks, Bytes::new()))))
}

/// The chunks as a program's whole input.
pub(crate) fn as_input(chunks: &mut mpsc::Receiver<Bytes>) -> LocalBoxStream<'_, Input> {
    stream::poll_fn(|context| chunks.poll_recv(context))
        .map(Input::Bytes)
        .chain(stream::iter([Input::End]))
        .boxed_local()
}

/// Whether the thread has failed only because the other side had stopped reading.
pub(crate) fn is_broken_pipe(error: &Error) -> bool {
    matches!(error, Error::Stream(cause) if cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Tells the console how far a copy has come.
pub(crate) struct Meter<'a> {
    scope: &'a Scope<'a>,
    name: Text,
    pub(crate) bytes: u64,
    total: Option<u64>,
    shown: Instant,
}

impl<'a> Meter<'a> {
    pub(crate) fn new(scope: &'a Scope<'a>, name: &str, total: Option<u64>) -> Self {
        Meter { scope, name: name.into(), bytes: 0, total, shown: Instant::now() }
    }

    pub(crate) fn add(&mut self, bytes: usize) {
        self.bytes += bytes as u64;
        if self.shown.elapsed() > PROGRESS_EVERY {
            self.shown = Instant::now();
            self.show(false);
        }
    }

    pub(crate) fn show(&self, is_done: bool) {
        let total = self.total.filter(|_| !is_done).map(|total| total.max(self.bytes));
        self.scope.console.event(Event::Progress { name: self.name.clone(), bytes: self.bytes, total, is_done });
    }
}

/// Notes the checksum of what passes through it. busybox has no faster one.
pub(crate) struct Summed<T>(pub(crate) T, pub(crate) Md5);

impl<W: Write> Write for Summed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|count| self.1.update(&bytes[..*count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<R: Read> Read for Summed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|count| self.1.update(&buffer[..*count]))
    }
}

/// Whether the last line that `md5sum` has `said` is the same checksum.
pub(crate) fn has_sum(said: &str, own: Md5) -> bool {
    said.lines().last().is_some_and(|line| line.starts_with(hex(&own.finalize()).as_str()))
}
