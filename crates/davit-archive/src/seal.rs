//! The checksum that davit puts behind an archive. It stands after tar's end mark, where other programs do not look.

use std::io::{self, Write};

pub(crate) const BLOCK: usize = 512;
const START: &str = "davit archive 1, crc32 ";

/// Passes a tar stream on.
pub struct Sealed<W> {
    output: W,
    checksum: crc32fast::Hasher,
}

impl<W: Write> Sealed<W> {
    pub fn new(output: W) -> Self {
        Sealed { output, checksum: crc32fast::Hasher::new() }
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.output.write_all(&block(self.checksum.finalize()))?;
        Ok(self.output)
    }
}

impl<W: Write> Write for Sealed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.output.write(bytes).inspect(|count| self.checksum.update(&bytes[..*count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

fn block(checksum: u32) -> Vec<u8> {
    let mut block = format!("{START}{checksum:08x}\n").into_bytes();
    block.resize(BLOCK, 0);
    block
}

/// Whether `found` is a seal, and for other bytes than those with this checksum.
pub(crate) fn is_broken(found: &[u8], checksum: u32) -> bool {
    found.starts_with(START.as_bytes()) && found != block(checksum)
}
