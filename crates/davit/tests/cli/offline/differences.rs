//! The twins cover what the manual promises, and the manual lists what the twins mark.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{repository_file, text};
use crate::twins::marks::{PAGE, listed};
use crate::twins::series::all_steps;
use crate::twins::twin::{Twin, read_yaml, root};

/// As paths from the top of a Compose file, such as `services.*.cap_add`.
fn carried_keys() -> BTreeSet<String> {
    let page = repository_file("docs/keys.md");
    let mut keys = BTreeSet::new();
    for section in page.split("\n## Of ").skip(1) {
        let top = section.lines().next().unwrap();
        let carried = section.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` | carried |"));
        keys.extend(carried.flat_map(|(keys, _)| keys.split("`, `")).map(|key| format!("{top}.*.{key}")));
    }
    keys
}

fn has(value: &Value, path: &[&str]) -> bool {
    match (path, value) {
        ([], _) => !value.is_null(),
        (["*", rest @ ..], Value::Object(map)) => map.values().any(|value| has(value, rest)),
        (["*", rest @ ..], Value::Array(list)) => list.iter().any(|value| has(value, rest)),
        ([key, rest @ ..], _) => has(&value[key], rest),
    }
}

#[test]
fn each_carried_key_is_in_a_twin_or_cannot_be_observed() {
    let releases = Vec::from_iter(Twin::all().into_iter().flat_map(|twin| twin.releases));
    let mut unused = carried_keys();
    unused.retain(|key| !releases.iter().any(|release| has(&release.compose, &Vec::from_iter(key.split('.')))));
    let reasons = read_yaml(&root().join("unobservable.yaml")).unwrap();
    let reasons = reasons.as_object().unwrap().iter().filter(|(_, reason)| !text(reason).is_empty());
    let excused = BTreeSet::from_iter(reasons.map(|(key, _)| key.clone()));
    assert_eq!(Vec::from_iter(unused.difference(&excused)), [""; 0], "use these in a twin, or give a reason");
    assert_eq!(Vec::from_iter(excused.difference(&unused)), [""; 0], "remove these from unobservable.yaml");
}

#[test]
fn the_page_lists_the_lasting_marks_and_no_others() {
    let marks = Twin::all().into_iter().flat_map(|twin| twin.marks);
    let of_series = all_steps().into_iter().filter_map(|step| step.mark);
    let marked =
        BTreeSet::from_iter(marks.filter(|mark| mark.is_on_the_page()).map(|mark| mark.title).chain(of_series));
    let listed = BTreeSet::from_iter(listed().into_keys());
    assert_eq!(Vec::from_iter(marked.difference(&listed)), [""; 0], "add these to {PAGE}");
    assert_eq!(Vec::from_iter(listed.difference(&marked)), [""; 0], "no twin shows these rows of {PAGE}");
}
