//! The manual's pages of labels and keys, from the tables that the converter uses.

use crate::fates::table::SECTIONS;
use crate::labels::table::{LABELS, Owner};

pub fn labels_page() -> String {
    let mut page = String::from(
        "# Labels\n\n`davit explain --reference labels` prints this page. Each label is spelled `davit.NAME` or `k8ify.NAME`.\n",
    );
    for (owner, title) in
        [(Owner::Service, "a service"), (Owner::Volume, "a volume"), (Owner::File, "a secret or config")]
    {
        page += &format!("\n## On {title}\n\n| Label | Value | Meaning |\n|---|---|---|\n");
        for spec in LABELS.iter().filter(|spec| spec.owner == owner) {
            page += &format!("| `{}` | {} | {} |\n", spec.pattern, spec.value.describe(), spec.meaning);
        }
    }
    page
}

pub fn keys_page() -> String {
    let mut page = String::from(
        "# Compose keys\n\n`davit explain --reference keys` prints this page. A key with no meaning in Kubernetes gets a warning\n\
         if the program may miss it, and a note if not.\n",
    );
    for (section, rows) in SECTIONS {
        page += &format!("\n## Of {section}\n\n| Key | Fate | How or why |\n|---|---|---|\n");
        for (path, fate, how) in rows {
            page += &format!("| `{path}` | {} | {how} |\n", fate.name());
        }
    }
    page
}
