//! What is checked, or only shown, before anything is written.

use super::{WEB, apply, try_apply};
use crate::support::{Namespace, Project};

fn versions(namespace: &Namespace) -> String {
    namespace.sh("kubectl get deploy,sts,secrets,pvc -o 'jsonpath={range .items[*]}{.metadata.uid} {.metadata.generation} {end}'")
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn nothing_is_deleted_for_a_successor_that_the_server_finds_invalid() {
    let namespace = Namespace::without_pods();
    apply(&namespace, WEB, "");
    let before = versions(&namespace);
    let successor = "services: {web: {image: web, volumes: ['data:/d'], x-davit: {workload: {dnsPolicy: None}}}}\nvolumes: {data: }";
    assert!(try_apply(&namespace, successor, "").refuses("object-refused").to_string().contains("dnsConfig"));
    assert_eq!(versions(&namespace), before);
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_dry_run_shows_what_would_be_done_and_writes_nothing() {
    let compose = |image| {
        format!(
            "services: {{web: {{image: {image}, volumes: ['data:/d']}}}}\nvolumes: {{data: {{labels: {{davit.shared: 'true'}}}}}}"
        )
    };
    let (namespace, project) = (Namespace::without_pods(), Project::new(&compose("second")).with("new/f", ""));
    apply(&namespace, &compose("first"), "");
    namespace.up(&project, "--no-wait");
    let before = versions(&namespace);
    for (command, line) in [
        ("rollback 1", "~ deployment/web: its pods restart"),
        ("down -v", "! persistentvolumeclaim/data: deleted with its data"),
        ("volumes import data new --replace", "! persistentvolumeclaim/data: its present data is deleted"),
    ] {
        let run = namespace.davit(&project, &format!("{command} --dry-run")).succeeds();
        assert!(run.stdout.contains(line), "{run:?}");
    }
    assert_eq!(versions(&namespace), before);
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_run_that_has_stood_still_writes_nothing_once_its_lease_is_another_s() {
    let (namespace, project) = (Namespace::without_pods(), Project::new(WEB));
    // It wakes past its timeout, and so would note at once that its revision has failed.
    let line = format!(
        r#"{} & run=$!; until kubectl get deploy/web >/dev/null 2>&1; do kill -0 $run || exit 2; done; kill -STOP $run; sleep 10
           kubectl patch configmap davit.shop --type merge -p '{{"data": {{"holder": "other"}}}}' >/dev/null; kill -CONT $run; wait $run"#,
        namespace.davit_line(&project, "up -d --wait-timeout 9")
    );
    namespace.try_sh(&line, "").refuses("lock-lost");
    assert!(namespace.davit(&project, "history").succeeds().stdout.contains("pending"));
    assert_eq!(namespace.field("configmap/davit.shop", ".data.holder"), "other");
}
