//! `lock`, `build` and `build:` under `up`, with the real engine and registries.

mod builds;
mod clouds;
mod lock;
mod registries;

use serde_json::Value;

use crate::support::{Namespace, Project, documents};

/// It idles, and stops at once.
const IDLE: &str = r#"CMD ["sh", "-c", "trap exit TERM; sleep inf & wait"]"#;

/// Builds busybox with these further lines, and pushes it.
#[track_caller]
fn push(namespace: &Namespace, image: &str, lines: &str) {
    let context = Project::empty().with("Dockerfile", format!("FROM busybox:local\n{IDLE}\n{lines}"));
    namespace.docker(&context.folder, &format!("build -q -t {image} . && docker push -q {image}")).succeeds();
}

fn read_lock(project: &Project) -> Value {
    documents(&std::fs::read_to_string(project.folder.join("davit.lock")).unwrap()).remove(0)
}

fn running_image(namespace: &Namespace, workload: &str) -> String {
    namespace.field(workload, ".spec.template.spec.containers[0].image")
}
