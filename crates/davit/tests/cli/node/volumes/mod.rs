//! `--auto` and `davit volumes`, on the class `cloud`.

mod archives;
mod first_use;
mod folders;
mod moving;
mod rescue;

use davit_document::shell_word;

use super::up::{boxes, project};
use crate::support::Namespace;

/// Runs a script once in a pod, such as `deploy/web`.
#[track_caller]
fn within(namespace: &Namespace, pod: &str, script: &str) -> String {
    namespace.sh(&format!("kubectl exec {pod} -- sh -ec {}", shell_word(script)))
}

fn restarts(namespace: &Namespace) -> usize {
    let counts = namespace.field("pods", ".items[*].status.containerStatuses[*].restartCount");
    counts.split_whitespace().map(|count| count.parse::<usize>().unwrap()).sum()
}
