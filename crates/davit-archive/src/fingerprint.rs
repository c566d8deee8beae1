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
        let is_executable = entry.mode & 0o100 != 0;
        digest.update(format!("{:?}", (&entry.path, &entry.kind, is_executable)));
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
