//! Each target takes any text, and panics if a parser does or breaks a rule. `seeds/NAME` holds its first inputs.

use davit_blocks::Library;
use davit_compose::fuzzing as compose;
use davit_document::{Disk, Report, parse, parse_apart, parse_single, to_yaml};
use davit_pods::ordinals::Qualifier;

pub type Target = (&'static str, fn(&str));

pub const TARGETS: [Target; 9] = [
    ("admission", davit_operator::fuzzing::admission),
    ("command", compose::command),
    ("convert", convert),
    ("dotenv", compose::dotenv),
    ("interpolation", compose::interpolation),
    ("port", compose::port),
    ("qualifier", qualifier),
    ("references", references),
    ("yaml", yaml),
];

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
            let run = seeds.map(|entry| target(&std::fs::read_to_string(entry.unwrap().path()).unwrap())).count();
            assert_ne!(run, 0, "{name}");
        }
    }
}
