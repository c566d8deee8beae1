//! Reads a tar stream that nobody vouches for.

use std::cell::Cell;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;
use tar::EntryType;

use crate::seal::{self, BLOCK};
use crate::{Entry, Error, Kind, Sink, shown};

/// The `tar` crate keeps the long names and attributes of an entry in memory.
const HEADER_BYTES: u64 = 1 << 20;
const PATH_BYTES: usize = 4096;

/// It may be compressed with gzip. Fails unless it is whole.
pub fn read_tar(input: impl Read, sink: &mut Sink) -> Result<(), Error> {
    let mut input = BufReader::with_capacity(1 << 16, input);
    match input.fill_buf()? {
        [0x1f, 0x8b, ..] => read_plain(MultiGzDecoder::new(input), sink),
        _ => read_plain(input, sink),
    }
}

/// Notes what has passed through it.
struct Watched<'a, R> {
    input: R,
    /// How many more bytes may be read.
    room: &'a Cell<u64>,
    has_ended: &'a Cell<bool>,
    checksum: crc32fast::Hasher,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.has_ended.set(count == 0 && !buffer.is_empty());
        self.room.set(self.room.get().checked_sub(count as u64).ok_or(io::ErrorKind::InvalidData)?);
        self.checksum.update(&buffer[..count]);
        Ok(count)
    }
}

fn read_plain(input: impl Read, sink: &mut Sink) -> Result<(), Error> {
    let (room, has_ended) = (Cell::new(HEADER_BYTES), Cell::new(false));
    let watched = Watched { input, room: &room, has_ended: &has_ended, checksum: crc32fast::Hasher::new() };
    let (mut archive, mut links) = (tar::Archive::new(watched), Links::default());
    let fault = |error: io::Error| match error.raw_os_error() {
        Some(_) => Error::Stream(error),
        None if has_ended.get() || error.kind() == io::ErrorKind::UnexpectedEof => Error::Truncated,
        None => Error::Damaged,
    };
    for found in archive.entries()? {
        let mut found = found.map_err(fault)?;
        let entry = entry(&mut found)?;
        room.set(u64::MAX);
        if let Some(entry) = entry {
            links.check(&entry)?;
            sink(entry, &mut found).map_err(|error| if has_ended.get() { Error::Truncated } else { error })?;
        }
        io::copy(&mut found, &mut io::sink()).map_err(fault)?;
        room.set(HEADER_BYTES);
    }
    if has_ended.get() {
        return Err(Error::Truncated);
    }
    room.set(u64::MAX);
    let (mut rest, mut block) = (archive.into_inner(), Vec::new());
    loop {
        let checksum = rest.checksum.clone().finalize();
        block.clear();
        if rest.by_ref().take(BLOCK as u64).read_to_end(&mut block).map_err(fault)? == 0 {
            return Ok(());
        } else if seal::is_broken(&block, checksum) {
            return Err(Error::Checksum);
        }
    }
}

/// None for what is no file.
fn entry(found: &mut tar::Entry<impl Read>) -> Result<Option<Entry>, Error> {
    let (written, target) = (found.path_bytes().into_owned(), found.link_name_bytes().unwrap_or_default().into_owned());
    let unsupported = |what| Err(Error::Unsupported(shown(&written), what));
    let kind = match found.header().entry_type() {
        EntryType::XGlobalHeader => return Ok(None),
        EntryType::Regular if written.ends_with(b"/") => Kind::Folder,
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => Kind::File { size: found.size() },
        EntryType::Directory => Kind::Folder,
        EntryType::Symlink if !target.is_empty() && is_storable(&target) => Kind::Symlink { target },
        EntryType::Link => Kind::HardLink { target: inside(&target).ok_or_else(|| Error::Escapes(shown(&written)))? },
        EntryType::Fifo => Kind::Pipe,
        EntryType::Char | EntryType::Block => return unsupported("a device"),
        _ => return unsupported("of an unknown type"),
    };
    let mut attributes = found.pax_extensions().map_err(|_| Error::Damaged)?.into_iter().flatten().flatten();
    if attributes.any(|attribute| attribute.key_bytes().starts_with(b"GNU.sparse")) {
        return unsupported("a sparse file in the pax format");
    }
    let path = inside(&written).filter(|path| !path.is_empty() || kind == Kind::Folder);
    let (path, header) = (path.ok_or_else(|| Error::Escapes(shown(&written)))?, found.header());
    let (mode, modified) = (header.mode().map_err(|_| Error::Damaged)? & 0o7777, header.mtime().unwrap_or(0));
    let id = |id: io::Result<u64>| Some(id.unwrap_or(0)).filter(|id| *id < u32::MAX.into()).ok_or(Error::Damaged);
    Ok(Some(Entry {
        path,
        kind,
        mode,
        owner: (id(header.uid())?, id(header.gid())?),
        modified: modified.min(i64::MAX as u64),
    }))
}

fn is_storable(path: &[u8]) -> bool {
    path.len() <= PATH_BYTES && !path.contains(&0)
}

/// The path from the top. None if it leads elsewhere.
fn inside(path: &[u8]) -> Option<Vec<u8>> {
    let parts = Vec::from_iter(path.split(|byte| *byte == b'/').filter(|part| !matches!(*part, b"" | b".")));
    (is_storable(path) && !path.starts_with(b"/") && !parts.contains(&b"..".as_slice())).then(|| parts.join(&b'/'))
}

/// The hashes of the paths of the symbolic links so far. Whatever is written through such a link could land anywhere.
#[derive(Default)]
struct Links(HashSet<u64>, RandomState);

impl Links {
    fn check(&mut self, entry: &Entry) -> Result<(), Error> {
        let is_link = |path: &[u8]| self.0.contains(&self.1.hash_one(path));
        let is_behind_link = |path: &[u8]| (0..path.len()).any(|end| path[end] == b'/' && is_link(&path[..end]));
        let linked = if let Kind::HardLink { target } = &entry.kind { target.as_slice() } else { &[] };
        if !self.0.is_empty() && (is_link(&entry.path) || is_behind_link(&entry.path) || is_behind_link(linked)) {
            return Err(Error::Escapes(shown(&entry.path)));
        }
        // A further name of a symbolic link is one too.
        if matches!(entry.kind, Kind::Symlink { .. }) || is_link(linked) {
            self.0.insert(self.1.hash_one(entry.path.as_slice()));
        }
        Ok(())
    }
}
