//! Writes a tar stream that GNU tar and busybox read alike.

use std::io::{self, Read, Write};

use tar::{EntryType, Header};

use crate::seal::BLOCK;
use crate::{Entry, Error, Kind, shown};

/// The room for a name in a header.
const NAME_BYTES: usize = 100;

/// The `tar` crate's own writer would change a link such as `./a/`, so this one uses only its headers.
pub struct TarWriter<W>(pub W);

impl<W: Write> TarWriter<W> {
    pub fn add(&mut self, entry: &Entry, content: &mut dyn Read) -> Result<(), Error> {
        let within = |path: &[u8]| [b"./", path].concat();
        let (kind, size, target) = match &entry.kind {
            Kind::File { size } => (EntryType::Regular, *size, Vec::new()),
            Kind::Folder => (EntryType::Directory, 0, Vec::new()),
            Kind::Symlink { target } => (EntryType::Symlink, 0, target.clone()),
            Kind::HardLink { target } => (EntryType::Link, 0, within(target)),
            Kind::Pipe => (EntryType::Fifo, 0, Vec::new()),
        };
        let name = within(&entry.path);
        for (kind, text) in [(EntryType::GNULongLink, &target), (EntryType::GNULongName, &name)] {
            if text.len() >= NAME_BYTES {
                self.record(
                    header(kind, text.len() as u64 + 1, b"././@LongLink", b""),
                    &mut text.chain([0].as_slice()),
                )?;
            }
        }
        let mut header = header(kind, size, &name, &target);
        header.set_mode(entry.mode);
        header.set_uid(entry.owner.0);
        header.set_gid(entry.owner.1);
        header.set_mtime(entry.modified);
        if self.record(header, &mut content.take(size))? != size {
            return Err(Error::Changed(shown(&entry.path)));
        }
        Ok(())
    }

    /// Returns the size of the content.
    fn record(&mut self, mut header: Header, content: &mut dyn Read) -> io::Result<u64> {
        header.set_cksum();
        self.0.write_all(header.as_bytes())?;
        let size = io::copy(content, &mut self.0)?;
        self.0.write_all(&[0; BLOCK][..(size.next_multiple_of(BLOCK as u64) - size) as usize])?;
        Ok(size)
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.0.write_all(&[0; 2 * BLOCK])?;
        self.0.flush()?;
        Ok(self.0)
    }
}

fn header(kind: EntryType, size: u64, name: &[u8], target: &[u8]) -> Header {
    let mut header = Header::new_gnu();
    let fields = header.as_old_mut();
    for (field, text) in [(&mut fields.name, name), (&mut fields.linkname, target)] {
        field.iter_mut().zip(text).for_each(|(slot, byte)| *slot = *byte);
    }
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(0);
    header.set_uid(0);
    header.set_gid(0);
    header
}
