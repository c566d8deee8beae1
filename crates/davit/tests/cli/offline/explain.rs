//! `davit explain`, and the pages that must agree with the code.

use std::collections::BTreeSet;

use crate::support::{Project, assert_current, repository, repository_file};

#[test]
fn it_says_what_each_service_and_volume_became_and_why() {
    let project = Project::copy_of(&repository().join("examples/shop"));
    let text = project.davit("explain").succeeds().stdout;
    for expected in [
        "service migrate → Job migrate\n  because `api` waits for it to complete\n",
        "service shop_db → StatefulSet shop-db\n  because it mounts the unshared volume `data`\n",
        "  mount /db: a ConfigMap\n",
        "  environment  carried       the Secret `NAME-env`",
        "volume data → a PersistentVolumeClaim for each replica, from data-shop-db-0 on (5Gi, ReadWriteOnce)\n",
    ] {
        assert!(text.contains(expected), "{expected}\nis not in\n{text}");
    }
    assert!(!text.contains("only-for-this-example") && project.manifests().is_empty());
}

#[test]
fn it_draws_the_project() {
    let project = Project::new(
        "services: {db: {image: a, volumes: [vol:/v]}, web: {image: b, depends_on: [db]}}\nvolumes: {vol: }",
    );
    let expected = r#"flowchart LR
  s0["db<br>StatefulSet db"]
  s1["web<br>Deployment web"]
  s1 -->|started| s0
  v0[("vol<br>ReadWriteOnce")]
  s0 --- v0
"#;
    assert_eq!(project.davit("explain --format mermaid").succeeds().stdout, expected);
}

#[test]
fn the_pages_of_labels_and_keys_are_current() {
    for name in ["labels", "keys"] {
        assert_current(&format!("docs/{name}.md"), &format!("explain --reference {name}"));
    }
}

#[test]
fn the_page_of_messages_lists_the_codes_of_the_source_and_no_others() {
    let in_source: BTreeSet<String> = davit_document::Code::all().iter().map(ToString::to_string).collect();
    let page = repository_file("docs/messages.md");
    let cells = page.lines().filter_map(|line| Some(line.strip_prefix("| `")?.split_once("` | ")?.0));
    let listed = BTreeSet::from_iter(cells.flat_map(|cell| cell.split("`, `")).map(String::from));
    assert_eq!(Vec::from_iter(listed.symmetric_difference(&in_source)), [""; 0]);
}
