//! Each target takes any bytes, and panics if a parser does or breaks a rule. `seeds/NAME` holds its first inputs.

use std::borrow::Cow;

use davit_archive::{Entry, Kind, TarWriter, read_tar};
use davit_blocks::Library;
use davit_compose::fuzzing as compose;
use davit_document::{Disk, Report, parse, parse_apart, parse_single, to_yaml};
use davit_pods::ordinals::Qualifier;

pub type Target = (&'static str, fn(&[u8]));

pub const TARGETS: [Target; 13] = [
    ("admission", |bytes| davit_operator::fuzzing::admission(&text(bytes))),
    ("archive", archive),
    ("command", |bytes| compose::command(&text(bytes))),
    ("convert", |bytes| convert(&text(bytes))),
    ("dotenv", |bytes| compose::dotenv(&text(bytes))),
    ("interpolation", |bytes| compose::interpolation(&text(bytes))),
    ("lock", |bytes| davit_image::fuzzing::lock(&text(bytes))),
    ("port", |bytes| compose::port(&text(bytes))),
    ("qualifier", |bytes| qualifier(&text(bytes))),
    ("references", |bytes| references(&text(bytes))),
    ("registry", |bytes| davit_image::fuzzing::registry(&with_tar_checksums(bytes))),
    ("revision", |bytes| davit_plan::fuzzing::revision(&text(bytes))),
    ("yaml", |bytes| yaml(&text(bytes))),
];

fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// Mends each block that looks like a tar header, or hardly any changed input would get past its checksum.
fn with_tar_checksums(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for header in bytes.chunks_exact_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
        header[148..156].fill(b' ');
        let sum: u32 = header.iter().copied().map(u32::from).sum();
        header[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
    }
    bytes
}

/// No entry leaves its target, and what is written reads back the same.
fn archive(bytes: &[u8]) {
    let (mut entries, mut written) = (Vec::new(), TarWriter(Vec::new()));
    let outcome = read_tar(&with_tar_checksums(bytes)[..], &mut |entry, content| {
        let is_plain = |part: &[u8]| !matches!(part, b"" | b"." | b"..") && !part.contains(&0);
        assert!(entry.path.is_empty() || entry.path.split(|byte| *byte == b'/').all(is_plain), "{entry:?}");
        let is_link_above = |link: &Entry| {
            matches!(link.kind, Kind::Symlink { .. }) && entry.path.starts_with(&[&link.path[..], b"/"].concat())
        };
        assert!(!entries.iter().any(is_link_above), "{entry:?}");
        entries.push(entry.clone());
        written.add(&entry, content)
    });
    if outcome.is_ok() {
        let mut again = entries.iter();
        let outcome = read_tar(&written.finish().expect("memory")[..], &mut |entry, _| {
            assert_eq!(Some(&entry), again.next());
            Ok(())
        });
        assert_eq!((outcome.map_err(|error| error.to_string()), again.next()), (Ok(()), None));
    }
}

/// What is written reads back the same.
fn yaml(text: &str) {
    for document in parse_apart(text.into()).into_iter().flatten() {
        let mut written = String::new();
        to_yaml(&document, &mut written);
        assert_eq!(parse_single(&written).map(|node| node.to_json()), Some(document.to_json()), "{written}");
    }
}

fn qualifier(text: &str) {
    if let Ok(parsed) = Qualifier::parse(text) {
        assert_eq!(Qualifier::parse(parsed.to_string().strip_prefix('_').unwrap_or("0-")), Ok(parsed));
    }
}

/// A block file, through references, inheritance, renders and checks.
fn references(text: &str) {
    let (mut library, mut report) = (Library::default(), Report::default());
    let file = report.sources.add("blocks.yaml".into(), text.into());
    for document in parse(file, &mut report).into_iter().flatten() {
        library.add_file(document, &mut report);
    }
    library.objects(None, &mut report);
    drop((report.to_human(), report.to_json_lines()));
}

/// A Compose file, through the loader and the converter.
fn convert(text: &str) {
    thread_local!(static FOLDER: tempfile::TempDir = tempfile::tempdir().expect("a scratch folder"));
    let folder = FOLDER.with(|folder| folder.path().to_owned());
    std::fs::write(folder.join("compose.yaml"), text).expect("a scratch file");
    let (disk, mut report) = (Disk::new(folder), Report::default());
    let options = davit_compose::Options { project_name: Some("fuzz".into()), ..Default::default() };
    if let Some(model) = davit_compose::load(&options, &disk, &mut report) {
        let mut project = model.into_project(&mut report);
        davit_convert::convert(&mut project, &Default::default(), &disk, &mut report);
    }
    drop((report.to_human(), report.to_json_lines()));
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_target_takes_its_seeds() {
        for (name, target) in super::TARGETS {
            let seeds = std::fs::read_dir(format!("{}/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            let run = seeds.map(|entry| target(&std::fs::read(entry.unwrap().path()).unwrap())).count();
            assert_ne!(run, 0, "{name}");
        }
    }
}
