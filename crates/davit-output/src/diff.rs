//! Differences, for a person to read. None shows a Secret's value.

use std::collections::{BTreeSet, HashMap};

use davit_document::Node;
use davit_object::marks::HOLDS_SECRET;
use davit_object::{Object, leaves};
use similar::TextDiff;

/// In these, all the pods of any StatefulSet differ.
const IDENTITY: [&str; 5] = [
    "metadata.name",
    "metadata.labels.statefulset.kubernetes.io/pod-name",
    "metadata.labels.apps.kubernetes.io/pod-index",
    "metadata.annotations.davit.dev/ordinal",
    "spec.hostname",
];

pub(crate) fn unified(old: (&str, &str), new: (&str, &str)) -> String {
    let mut config = TextDiff::configure();
    // Past it the difference is still right, only longer than it need be.
    config.timeout(std::time::Duration::from_secs(1));
    config.diff_lines(old.1, new.1).unified_diff().missing_newline_hint(false).header(old.0, new.0).to_string()
}

/// Between two ConfigMaps or Secrets, key by key.
pub fn data_diff(old: &Object, new: &Object) -> String {
    let fields = ["data", "binaryData"];
    let keys =
        [old, new].into_iter().flat_map(|object| fields.into_iter().flat_map(|field| object.body.get(field).entries()));
    let one = |key: &str| {
        let [before, after] = [old, new].map(|object| fields.map(|field| object.body.dig(&[field, key]).as_str()));
        let is_hidden =
            [old, new].iter().any(|side| side.kind() == "Secret" || side.annotation(HOLDS_SECRET).is_some())
                || before[1].or(after[1]).is_some();
        let path = |object: &Object| format!("{}/{key}", object.name());
        match (before[0].or(before[1]), after[0].or(after[1])) {
            _ if before == after => String::new(),
            (before, after) if !is_hidden && before.unwrap_or_default() != after.unwrap_or_default() => {
                unified((&path(old), before.unwrap_or_default()), (&path(new), after.unwrap_or_default()))
            }
            (None, _) => format!("{key}: added\n"),
            (_, None) => format!("{key}: removed\n"),
            _ => format!("{key}: changed\n"),
        }
    };
    keys.map(|(key, _)| key).collect::<BTreeSet<_>>().into_iter().map(one).collect()
}

/// Each field in which the pods of one StatefulSet differ, and under it who has which value.
pub fn replica_diff(pods: &[Object]) -> String {
    let fields: Vec<Vec<(String, &Node)>> = pods.iter().map(|pod| leaves(&pod.body)).collect();
    let values: Vec<HashMap<&str, &Node>> =
        fields.iter().map(|own| own.iter().map(|(path, node)| (path.as_str(), *node)).collect()).collect();
    let (mut seen, mut text) = (BTreeSet::from(IDENTITY), String::new());
    for (path, _) in fields.iter().flatten().filter(|(path, _)| seen.insert(path)) {
        let column: Vec<(&str, Option<&Node>)> =
            pods.iter().zip(&values).map(|(pod, own)| (pod.name(), own.get(path.as_str()).copied())).collect();
        let runs: Vec<_> = column.chunk_by(|one, next| one.1 == next.1).collect();
        if runs.len() > 1 {
            text += &format!("{path}\n");
        }
        for run in runs.iter().filter(|_| runs.len() > 1) {
            let last = run[1..].last().map(|(name, _)| format!(" to {name}")).unwrap_or_default();
            text += &format!("  {}{last}: {}\n", run[0].0, run[0].1.map_or("(none)".into(), Node::to_json));
        }
    }
    text
}
