//! Copies content beside a volume's data, and checks that all of it has arrived.

use std::cell::RefCell;
use std::io::{self, BufWriter, Seek, Write};
use std::sync::Arc;

use davit_archive::{Entry, Kind, TarWriter};
use md5::{Digest, Md5};
use tokio::sync::mpsc;

use super::helper::Helper;
use super::{Content, size};
use crate::Stop;
use crate::pipe::{Meter, Summed, as_input, has_sum, is_broken_pipe, produced};

/// `said` is what `md5sum` has printed last.
pub(super) fn check_sum(helper: &Helper, own: Md5, said: &str) -> Result<(), Stop> {
    match has_sum(said, own) {
        true => Ok(()),
        false => Err(helper.failure("the checksum differs between this machine and the cluster").into()),
    }
}

/// `total` is the content's size, unless it is a stream.
pub(super) async fn stage(helper: &Helper<'_>, content: &Content, total: Option<u64>) -> Result<(), Stop> {
    let mut size = size::make_room(helper, total.unwrap_or(0), total.unwrap_or(0)).await?;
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
    let (mut meter, lack_of_room) = (Meter::new(helper.scope, helper.place.name(), total), RefCell::new(None));
    let (sender, mut forwarded) = mpsc::channel(1);
    let forward = async {
        let sender = sender;
        while let Some(chunk) = chunks.recv().await {
            meter.add(chunk.len());
            if total.is_none() && meter.bytes > size / 4 * 3 {
                match size::make_room(helper, meter.bytes * 3 / 2, meter.bytes / 4).await {
                    Ok(grown) => size = grown,
                    Err(stop) => return drop(lack_of_room.replace(Some(stop))),
                }
            }
            if sender.send(chunk).await.is_err() {
                return;
            }
        }
    };
    let (user, group) = helper.place.volume.and_then(|volume| volume.owner).unwrap_or_default();
    let unpack = async {
        let said = helper.feed("stage", &[&format!("{user}:{group}")], Some(as_input(&mut forwarded))).await;
        forwarded.close();
        said
    };
    let ((), said) = tokio::join!(forward, unpack);
    drop(chunks);
    // A fault of the source comes first, since tar then only sees an archive that is cut short.
    let outcome = match (lack_of_room.take(), outcome.await) {
        (Some(stop), _) => return Err(stop),
        (_, Err(error)) if !is_broken_pipe(&error) => return Err(error.into()),
        (_, outcome) => outcome,
    };
    let (said, (sum, mut descriptions)) = (said?, outcome?);
    check_sum(helper, sum, &said)?;
    let (mut chunks, outcome) =
        produced(move |output| Ok(descriptions.rewind().and_then(|()| io::copy(&mut descriptions, output))?));
    helper.feed("describe", &[], Some(as_input(&mut chunks))).await?;
    outcome.await?;
    meter.show(true);
    Ok(())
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
