//! The manual's pages of labels and keys, from the tables that the converter uses.

use crate::key_support::table::SECTIONS;
use crate::labels::{FileLabel, Label, ServiceLabel, VolumeLabel};

pub fn labels_page() -> String {
    let start = "# Labels\n\n`davit explain --reference labels` prints this page. Each label is spelled `davit.NAME` or `k8ify.NAME`.\nA name has lower-case letters, digits, `-` and `.`. A flag is `true` or `false`.\n";
    let sections = [
        labels::<ServiceLabel>("a service"),
        labels::<VolumeLabel>("a volume"),
        labels::<FileLabel>("a secret or config"),
    ];
    format!("{start}{}", sections.concat())
}

fn labels<L: Label>(owner: &str) -> String {
    let rows = L::TABLE
        .iter()
        .map(|spec| (spec.patterns.join("` or `"), format!("{} | {}", spec.value.briefly(), spec.meaning)));
    format!("\n## On {owner}\n\n| Label | Value | Meaning |\n|---|---|---|\n{}", table_rows(rows))
}

pub fn keys_page() -> String {
    let mut page = String::from(
        "# Compose keys\n\n`davit explain --reference keys` prints this page. A key with no meaning in Kubernetes gets a warning\n\
         if the program may miss it, and a note if not.\n",
    );
    for (section, rows) in SECTIONS {
        page += &format!("\n## Of {section}\n\n| Key | Support | How or why |\n|---|---|---|\n");
        page += &table_rows(
            rows.iter().map(|(path, support, how)| (path.to_string(), format!("{} | {how}", support.name()))),
        );
    }
    page
}

/// The names whose other cells are the same share a row.
fn table_rows(rows: impl Iterator<Item = (String, String)>) -> String {
    let mut merged: Vec<(String, String)> = Vec::new();
    for (name, cells) in rows {
        match merged.iter_mut().find(|(_, known)| *known == cells) {
            Some((names, _)) => *names += &format!("`, `{name}"),
            None => merged.push((name, cells)),
        }
    }
    merged.iter().map(|(names, cells)| format!("| `{names}` | {cells} |\n")).collect()
}
