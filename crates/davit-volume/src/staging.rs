//! Copies content beside a volume's data, and checks that all of it has arrived.

use std::io::{self, BufWriter, Seek, Write};
use std::sync::Arc;

use davit_archive::{Entry, Kind, TarWriter};
use md5::{Digest, Md5};
use tokio::sync::mpsc;

use crate::helper::check_sum;
use crate::link::{Direction, Gzip};
use crate::pipe::{Summed, as_input, is_broken_pipe, produced};
use crate::{Content, Error, Helper};

impl Helper<'_> {
    /// `owner` gets the top folder, unless the old one or the content says otherwise.
    /// `before_sending` is told the size of each chunk, and ends the copy by giving false.
    pub async fn stage(
        &self,
        content: &Content,
        (user, group): (i64, i64),
        is_compressed: bool,
        mut before_sending: impl AsyncFnMut(usize) -> bool,
    ) -> Result<(), Error> {
        let read = Arc::clone(&content.read);
        let (mut chunks, outcome) = produced(move |output| {
            let (mut tar, mut descriptions) =
                (TarWriter(Summed(output, Md5::new())), BufWriter::new(tempfile::tempfile()?));
            read(&mut |entry, content| {
                descriptions.write_all(&description(&entry))?;
                // Whoever unpacks it must be able to write into a folder, whatever its mode is to be.
                let mode = if entry.kind == Kind::Folder { entry.mode | 0o700 } else { entry.mode };
                if entry.path.is_empty() { Ok(()) } else { tar.add(&Entry { mode, ..entry }, content) }
            })?;
            Ok((tar.finish()?.1, descriptions.into_inner().map_err(io::IntoInnerError::into_error)?))
        });
        let (sender, mut forwarded) = mpsc::channel(1);
        let mut gzip = Gzip::new(Direction::In, is_compressed);
        let (owner, packing) = (format!("{user}:{group}"), gzip.argument());
        let forward = async {
            let sender = sender;
            while let Some(chunk) = chunks.recv().await {
                if !before_sending(chunk.len()).await || sender.send(gzip.pass(chunk)?).await.is_err() {
                    break;
                }
            }
            drop(sender.send(gzip.end()?).await);
            io::Result::Ok(())
        };
        let unpack = async {
            let said = self.ask("stage", &[&owner, packing], Some(as_input(&mut forwarded))).await;
            forwarded.close();
            said
        };
        let (packed, said) = tokio::join!(forward, unpack);
        packed.map_err(davit_archive::Error::Stream)?;
        drop(chunks);
        // A fault of the source comes first, since tar then only sees an archive that is cut short.
        let outcome = match outcome.await {
            Err(error) if !is_broken_pipe(&error) => return Err(error.into()),
            outcome => outcome,
        };
        let (said, (sum, mut descriptions)) = (said?, outcome?);
        check_sum(sum, &said)?;
        let (mut chunks, outcome) =
            produced(move |output| Ok(descriptions.rewind().and_then(|()| io::copy(&mut descriptions, output))?));
        self.ask("describe", &[], Some(as_input(&mut chunks))).await?;
        Ok(outcome.await.map(drop)?)
    }
}

/// What busybox's tar does not restore of an entry, for the action `describe`.
fn description(entry: &Entry) -> Vec<u8> {
    let (owner, mode) = (format!("{}:{}", entry.owner.0, entry.owner.1), format!("{:05o}", entry.mode));
    let (owner, mode) = match entry.kind {
        Kind::Folder if entry.path.is_empty() => (owner.as_str(), mode.as_str()),
        Kind::Folder => ("-", if entry.mode & 0o700 == 0o700 { "-" } else { &mode }),
        Kind::Symlink { .. } => (owner.as_str(), "-"),
        _ => return Vec::new(),
    };
    [format!("{owner} {mode} {}\n./", entry.modified).as_bytes(), &entry.path, b"\0"].concat()
}
