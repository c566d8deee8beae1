//! Compose's everyday commands.

mod files;
mod looking;
mod on_call;
mod ports;
mod programs;
mod watch;

use super::up::{boxes, project};
use crate::support::{Namespace, Project, Run};

/// Runs a script in the project's folder. In it, `$D` is davit with the flags for this cluster.
/// What it has started in the background ends with it.
fn script(namespace: &Namespace, project: &Project, script: &str) -> Run {
    let start = r#"D="$DAVIT --helper-image busybox:local $LOCK"; trap 'jobs -p >.jobs; kill $(cat .jobs) 2>/dev/null || true' EXIT
        await() { for _ in $(seq 450); do eval "$1" && return; sleep 0.2; done; echo "never: $1" >&2; tail -n 30 ./*.log >&2; exit 1; }"#;
    let lock = if project.folder.join("davit.lock").exists() { "" } else { "--no-lock" };
    let whole = format!("cd {}; LOCK={lock}; {start}\n{script}", project.folder.display());
    namespace.try_sh(&format!("export KUBECONFIG; timeout 280 sh -c {}", davit_document::shell_word(&whole)), "")
}

/// A project whose services the node pulls from the registry, so that davit can look their image up.
fn locked(namespace: &Namespace, compose: &str) -> Project {
    let project = Project::new(&boxes(compose).replace("busybox:local", &crate::support::real_image("busybox")));
    namespace.locking(&project, "lock").succeeds();
    project
}

impl Run {
    fn outcome(&self) -> (Option<i32>, &str) {
        (self.status, &self.stdout)
    }
}
