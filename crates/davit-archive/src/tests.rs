use std::io::Write;

use super::*;

fn entry(path: &str, kind: Kind) -> Entry {
    Entry { path: path.into(), kind, mode: 0o640, owner: (70_000_000, 5), modified: 1_000_000 }
}

fn symlink(path: &str, target: &str) -> Entry {
    entry(path, Kind::Symlink { target: target.into() })
}

fn hard_link(path: &str, target: &str) -> Entry {
    entry(path, Kind::HardLink { target: target.into() })
}

fn file(path: &str) -> Entry {
    entry(path, Kind::File { size: 700 })
}

fn archive(entries: &[Entry]) -> Vec<u8> {
    let mut writer = TarWriter(Sealed::new(Vec::new()));
    entries.iter().for_each(|entry| writer.add(entry, &mut io::repeat(b'x')).unwrap());
    writer.finish().unwrap().finish().unwrap()
}

fn read(bytes: &[u8]) -> Result<Vec<Entry>, Error> {
    let mut entries = Vec::new();
    read_tar(bytes, &mut |entry, _| {
        entries.push(entry);
        Ok(())
    })
    .map(|()| entries)
}

#[test]
fn entries_come_back_as_they_were_written_with_or_without_gzip() {
    let long = "n".repeat(200);
    let entries = [
        entry("", Kind::Folder),
        file(&long),
        symlink("a\n-b", "./x//y/"),
        symlink("l", &long),
        hard_link("h", &long),
        entry("p", Kind::Pipe),
    ];
    assert_eq!(read(&archive(&entries)).unwrap(), entries);
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(&archive(&entries)).unwrap();
    assert_eq!(read(&packed.finish().unwrap()).unwrap(), entries);
}

#[test]
fn no_entry_leads_outside() {
    for entries in [
        vec![file("../x")],
        vec![file("a/../../x")],
        vec![symlink("", "/")],
        vec![hard_link("x", "../y")],
        vec![symlink("a", "/etc"), file("a/x")],
        vec![symlink("a", "/etc/x"), file("a")],
        vec![symlink("a", "/etc"), entry("a", Kind::Folder)],
        vec![symlink("a", "/etc"), hard_link("x", "a/passwd")],
        vec![symlink("a", "/etc"), hard_link("b", "a"), file("b/x")],
    ] {
        assert!(matches!(read(&archive(&entries)), Err(Error::Escapes(_))), "{entries:?}");
    }
}

#[test]
fn an_archive_that_is_cut_or_altered_is_refused() {
    let whole = archive(&[file("a"), file("b")]);
    for length in [0, 100, 512, 900, 1536, 3072] {
        assert!(matches!(read(&whole[..length]), Err(Error::Truncated)), "{length}");
    }
    let altered = |position: usize| [&whole[..position], b"!", &whole[position + 1..]].concat();
    assert!(matches!(read(&altered(600)), Err(Error::Checksum)));
    assert!(matches!(read(&altered(3)), Err(Error::Damaged)));
}

#[test]
fn a_name_cannot_take_all_memory() {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::GNULongName);
    header.set_size(1 << 40);
    header.set_cksum();
    let endless = header.as_bytes().chain(io::repeat(b'x'));
    assert!(matches!(read_tar(endless, &mut |_, _| Ok(())), Err(Error::Damaged)));
}
