//! The manual's pages of labels and keys, from the tables that the converter uses.

use crate::key_support::table::SECTIONS;
use crate::labels::{FileLabel, Label, ServiceLabel, VolumeLabel};

pub fn labels_page() -> String {
    let start = "# Labels\n\n`davit explain --reference labels` prints this page. Each label is spelled `davit.NAME` or `k8ify.NAME`.\n";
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
        .map(|spec| format!("| `{}` | {} | {} |\n", spec.patterns.join("` or `"), spec.value.describe(), spec.meaning));
    format!("\n## On {owner}\n\n| Label | Value | Meaning |\n|---|---|---|\n{}", String::from_iter(rows))
}

pub fn keys_page() -> String {
    let mut page = String::from(
        "# Compose keys\n\n`davit explain --reference keys` prints this page. A key with no meaning in Kubernetes gets a warning\n\
         if the program may miss it, and a note if not.\n",
    );
    for (section, rows) in SECTIONS {
        page += &format!("\n## Of {section}\n\n| Key | Support | How or why |\n|---|---|---|\n");
        for (path, support, how) in rows {
            page += &format!("| `{path}` | {} | {how} |\n", support.name());
        }
    }
    page
}
