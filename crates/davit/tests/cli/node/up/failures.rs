//! The failures whose report or repair takes more than a state of the cluster. `davit-plan` has the others as records.

use serde_json::Value;

use super::boxes;
use crate::support::{Namespace, Project, text};

/// `app` is on line 6, and its further keys follow on a line each. `web` depends on it, and must not be blamed.
#[track_caller]
fn provoke(namespace: &Namespace, keys: &[&str], code: &str) -> Failure {
    let keys: String = keys.iter().map(|key| format!("    {key}\n")).collect();
    let compose = boxes(&format!(
        "services:\n  app:\n{keys}    <<: *box\n  web: {{image: 'busybox:local', command: ['false'], restart: always, depends_on: [app]}}"
    ));
    let error = namespace.davit(&Project::new(&compose), "up -d --wait-timeout 240").refuses(code);
    assert_eq!(error["service"], "app", "{error}");
    Failure(error)
}

struct Failure(Value);

impl Failure {
    /// Asserts the line that it points at, and that its message, output and help have these words.
    #[track_caller]
    fn shows(self, line: u64, words: &[&str]) {
        let parts = ["output", "help"].into_iter().flat_map(|key| self.0[key].as_array().into_iter().flatten());
        let all = Vec::from_iter(parts.chain([&self.0["message"]]).map(text)).join("\n");
        assert!(self.0["places"][0]["line"] == line && words.iter().all(|word| all.contains(word)), "{}", self.0);
    }
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_crash_loop() {
    let keys = ["command: [sh, -c, 'echo no settings; exit 7']", "healthcheck: {disable: true}", "restart: always"];
    provoke(&Namespace::create(), &keys, "crash-loop").shows(7, &["exit code 7", "no settings"]);
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_quota_until_it_is_raised() {
    let namespace = Namespace::without_pods();
    provoke(&namespace, &[], "quota-exceeded").shows(6, &["exceeded quota: none"]);
    namespace.sh("kubectl delete quota none");
    namespace.up(&Project::new(&boxes("services: {app: *box}")), "");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn pod_security() {
    let namespace = Namespace::create();
    namespace.sh(&format!("kubectl label namespace {} pod-security.kubernetes.io/enforce=restricted", namespace.name));
    let failure = provoke(&namespace, &[], "pod-security");
    let keys = Vec::from_iter(text(&failure.0["help"][0]).lines().skip(1)).join(", ");
    failure.shows(6, &["runAsNonRoot != true"]);
    let mended = &format!("services: {{app: {{<<: *box, {keys}}}}}");
    namespace.up(&Project::new(&boxes(mended)), "");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_job_that_outlasts_the_timeout() {
    let project = Project::new(&boxes(
        "services:
  migrate: {image: 'busybox:local', command: [sh, -c, 'trap exit TERM; sleep inf & wait']}
  web: {<<: *box, depends_on: {migrate: {condition: service_completed_successfully}}}",
    ));
    let namespace = Namespace::create();
    assert_eq!(namespace.davit(&project, "up -d --wait-timeout 3").refuses("wait-timeout")["service"], "migrate");
    // Its successor does not run beside it.
    let stuck = namespace.names("jobs");
    namespace.up(&project.with("compose.override.yaml", "services: {migrate: {command: ['true']}}"), "");
    let jobs = namespace.names("jobs");
    assert!(jobs.len() == 1 && jobs != stuck, "{jobs:?}");
}
