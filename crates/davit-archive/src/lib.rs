//! Files on their way between this machine and a container.
//!
//! ```text
//! a tar stream ─ read_tar ────┐         ┌─ TarWriter ─ a tar stream
//!                             ├─ Entry ─┼─ FolderWriter ─ a folder
//! a folder ───── read_folder ─┘         └─ Fingerprint
//! ```
//!
//! Every reader gives only entries that stay inside their target, so no writer has to trust its source.
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod fingerprint;
mod folder_reader;
mod folder_writer;
mod seal;
mod tar_reader;
mod tar_writer;

use std::io::{self, Read};

pub use fingerprint::{Survey, survey};
pub use folder_reader::{read_folder, read_one};
pub use folder_writer::FolderWriter;
pub use seal::Sealed;
pub use tar_reader::read_tar;
pub use tar_writer::TarWriter;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// From the top, with `/` between its parts and no `.` or `..` among them. It is empty for the top itself.
    pub path: Vec<u8>,
    pub kind: Kind,
    pub mode: u32,
    /// Its user and group.
    pub owner: (u64, u64),
    /// In seconds since 1970.
    pub modified: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    File {
        size: u64,
    },
    Folder,
    Symlink {
        target: Vec<u8>,
    },
    /// `target` is the path of an earlier entry.
    HardLink {
        target: Vec<u8>,
    },
    Pipe,
}

/// Takes each entry with its content.
pub type Sink<'a> = dyn FnMut(Entry, &mut dyn Read) -> Result<(), Error> + 'a;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the archive's entry `{0}` would lie outside the target")]
    Escapes(String),
    #[error("the archive's entry `{0}` is {1}, which davit does not copy")]
    Unsupported(String, &'static str),
    #[error(
        "this disk takes `{0}` and a file whose name differs only in case or accents for one file; write a tar file"
    )]
    SameName(String),
    #[error("this is no tar archive, or a damaged one")]
    Damaged,
    #[error("the archive is cut short")]
    Truncated,
    #[error("the archive does not match the checksum at its end")]
    Checksum,
    #[error("`{0}` has changed while it was read")]
    Changed(String),
    #[error("`{path}`: {cause}")]
    File { path: String, cause: io::Error },
    #[error("{0}")]
    Stream(#[from] io::Error),
}

impl Entry {
    /// Whether it is `folder`, or lies inside it.
    pub fn is_in(&self, folder: &str) -> bool {
        self.path.strip_prefix(folder.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
    }
}

/// A path for a message, in which no character can act on a terminal.
fn shown(path: &[u8]) -> String {
    String::from_utf8_lossy(path).escape_debug().collect()
}

fn at(path: &std::path::Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::File { path: shown(path.as_os_str().as_encoded_bytes()), cause }
}

#[cfg(test)]
mod tests;
