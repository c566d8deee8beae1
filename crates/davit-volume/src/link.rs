//! Compresses a copy where the link to the cluster is slower than busybox's gzip. On a fast link, that would hold it up.

use std::cell::Cell;
use std::io::{self, Write};
use std::time::Duration;

use bytes::Bytes;
use davit_cluster::Input;
use flate2::Compression;
use flate2::write::{GzDecoder, GzEncoder};
use futures::{StreamExt, stream};
use tokio::sync::SetOnce;

use crate::{Error, Helper};

static CHUNK: [u8; 1 << 16] = [0; _];
const SAMPLE_CHUNKS: usize = 64;
/// That is 14 MB/s. busybox packs about 20 MB/s.
const SAMPLE_TIME: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    In,
    Out,
}

impl Helper<'_> {
    pub async fn has_slow_link(&self, direction: Direction) -> Result<bool, Error> {
        let (sent, printed) = match direction {
            Direction::In => (SAMPLE_CHUNKS, 0),
            Direction::Out => (0, SAMPLE_CHUNKS * CHUNK.len()),
        };
        let (start, received, count) = (SetOnce::new(), Cell::new(0), printed.to_string());
        let chunks = stream::repeat_with(|| Input::Bytes(Bytes::from_static(&CHUNK))).take(sent);
        let take = async |bytes: Bytes| {
            start.set(()).ok();
            received.set(received.get() + bytes.len());
            Ok(())
        };
        let deadline = async {
            start.wait().await;
            tokio::time::sleep(SAMPLE_TIME).await
        };
        let (arguments, input) = ([count.as_str()], chunks.chain(stream::iter([Input::End])).boxed_local());
        tokio::select! {
            outcome = self.run("link", &arguments, Some(input), take) => drop(outcome?),
            () = deadline => {}
        }
        Ok(received.get() < printed + 2)
    }
}

/// Changes a stream chunk by chunk.
pub(crate) enum Gzip {
    Off,
    Packing(GzEncoder<Vec<u8>>),
    Unpacking(GzDecoder<Vec<u8>>),
}

impl Gzip {
    pub(crate) fn new(direction: Direction, is_on: bool) -> Self {
        match direction {
            _ if !is_on => Gzip::Off,
            Direction::In => Gzip::Packing(GzEncoder::new(Vec::new(), Compression::fast())),
            Direction::Out => Gzip::Unpacking(GzDecoder::new(Vec::new())),
        }
    }

    /// What tells the helper's script.
    pub(crate) fn argument(&self) -> &'static str {
        if matches!(self, Gzip::Off) { "" } else { "gzip" }
    }

    /// The result may be empty.
    pub(crate) fn pass(&mut self, chunk: Bytes) -> io::Result<Bytes> {
        let output = match self {
            Gzip::Off => return Ok(chunk),
            Gzip::Packing(packer) => packer.write_all(&chunk).map(|()| packer.get_mut())?,
            Gzip::Unpacking(unpacker) => {
                unpacker.write_all(&chunk)?;
                unpacker.flush().map(|()| unpacker.get_mut())?
            }
        };
        Ok(std::mem::take(output).into())
    }

    /// What a packed stream ends with.
    pub(crate) fn end(self) -> io::Result<Bytes> {
        if let Gzip::Packing(packer) = self { packer.finish().map(Bytes::from) } else { Ok(Bytes::new()) }
    }
}
