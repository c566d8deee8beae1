//! Joins the blocking code that reads and writes archives to a program in a container.
//!
//! Each side has a thread of its own, which nothing waits for at the end, since it may be blocked on standard input.

use std::io::{self, BufWriter, Read, Write};

use bytes::{Buf, Bytes};
use davit_archive::Error;
use davit_cluster::Input;
use davit_object::names::hex;
use futures::StreamExt;
use futures::stream::{self, LocalBoxStream};
use md5::{Digest, Md5};
use tokio::sync::{mpsc, oneshot};

const CHUNK_BYTES: usize = 128 << 10;
const CHUNKS_AHEAD: usize = 16;

pub(crate) fn on_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> impl Future<Output = Result<T, Error>> {
    let (sender, outcome) = oneshot::channel();
    std::thread::spawn(move || sender.send(work()));
    async { outcome.await.unwrap_or_else(|gone| Err(io::Error::other(gone).into())) }
}

/// What `produce` writes, and its result.
pub fn produced<T: Send + 'static>(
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
pub fn consumed<T: Send + 'static>(
    consume: impl FnOnce(&mut dyn Read) -> Result<T, Error> + Send + 'static,
) -> (mpsc::Sender<Bytes>, impl Future<Output = Result<T, Error>>) {
    struct Receiver(mpsc::Receiver<Bytes>, Bytes);
    impl Read for Receiver {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            while self.1.is_empty() {
                let Some(chunk) = self.0.blocking_recv() else { break };
                self.1 = chunk;
            }
            (&mut self.1).reader().read(buffer)
        }
    }
    let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
    (sender, on_thread(move || consume(&mut Receiver(chunks, Bytes::new()))))
}

/// The chunks as a program's whole input.
pub fn as_input(chunks: &mut mpsc::Receiver<Bytes>) -> LocalBoxStream<'_, Input> {
    stream::poll_fn(|context| chunks.poll_recv(context))
        .filter(|chunk| std::future::ready(!chunk.is_empty()))
        .map(Input::Bytes)
        .chain(stream::iter([Input::End]))
        .boxed_local()
}

/// Whether the thread has failed only because the other side had stopped reading.
pub fn is_broken_pipe(error: &Error) -> bool {
    matches!(error, Error::Stream(cause) if cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Notes the checksum of what passes through it. busybox has no faster one.
pub struct Summed<T>(pub T, pub Md5);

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
pub fn has_sum(said: &str, own: Md5) -> bool {
    said.lines().last().is_some_and(|line| line.starts_with(hex(&own.finalize()).as_str()))
}
