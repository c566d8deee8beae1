//! How much a source holds, and whether it has changed.

use std::io::Read;

use sha2::{Digest, Sha256};

use crate::{Entry, Error, Kind, Sink};

/// What a disk takes for each file and folder, besides its content.
const OVERHEAD: u64 = 4096;

#[derive(Clone, Default, PartialEq)]
pub struct Survey {
    /// As they would take on a disk.
    pub bytes: u64,
    /// How many entries are no folders.
    pub files: u64,
    pub fingerprint: [u8; 16],
}

/// With `reads_content`, two checkouts of one folder have one fingerprint. Without, it goes by the files' times.
pub fn survey(read: impl FnOnce(&mut Sink) -> Result<(), Error>, reads_content: bool) -> Result<Survey, Error> {
    let (mut survey, mut digest, mut buffer) = (Survey::default(), Sha256::new(), vec![0; 1 << 16]);
    read(&mut |entry: Entry, content: &mut dyn Read| {
        digest.update(heading(&entry));
        survey.files += u64::from(entry.kind != Kind::Folder);
        survey.bytes += OVERHEAD;
        if let Kind::File { size } = entry.kind {
            survey.bytes = survey.bytes.saturating_add(size);
            if !reads_content {
                digest.update(entry.modified.to_be_bytes());
            }
            while reads_content && let count @ 1.. = content.read(&mut buffer)? {
                digest.update(&buffer[..count]);
            }
        }
        Ok(())
    })?;
    survey.fingerprint.copy_from_slice(&digest.finalize()[..16]);
    Ok(survey)
}

/// Claims hold fingerprints, so these bytes must never change.
fn heading(entry: &Entry) -> String {
    let list = |bytes: &[u8]| format!("[{}]", Vec::from_iter(bytes.iter().map(u8::to_string)).join(", "));
    let kind = match &entry.kind {
        Kind::File { size } => format!("File {{ size: {size} }}"),
        Kind::Folder => "Folder".into(),
        Kind::Symlink { target } => format!("Symlink {{ target: {} }}", list(target)),
        Kind::HardLink { target } => format!("HardLink {{ target: {} }}", list(target)),
        Kind::Pipe => "Pipe".into(),
    };
    format!("({}, {kind}, {})", list(&entry.path), entry.mode & 0o100 != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_is_the_one_that_claims_already_hold() {
        let kinds = [
            Kind::Folder,
            Kind::File { size: 2 },
            Kind::Symlink { target: b"b".into() },
            Kind::HardLink { target: b"b".into() },
            Kind::Pipe,
        ];
        let read = |sink: &mut Sink| {
            kinds.iter().zip(["", "b", "c/d", "e", "f"]).try_for_each(|(kind, path)| {
                let mode = if path == "b" { 0o755 } else { 0o644 };
                sink(Entry { path: path.into(), kind: kind.clone(), mode, owner: (0, 0), modified: 7 }, &mut &b"hi"[..])
            })
        };
        let fingerprints =
            [true, false].map(|by_content| u128::from_be_bytes(survey(read, by_content).unwrap().fingerprint));
        assert_eq!(fingerprints, [220595762997938855768684290505414963344, 259734964616671462242010192712100499584]);
    }
}
