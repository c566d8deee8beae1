//! `x-davit.variables`.

use super::{apply, diff, try_apply};
use crate::support::{Namespace, Project};

const SHOP: &str = "name: shop
x-davit: {variables: {KEY: {generate: true}}}
services:
  web: {image: web, environment: {SIGNATURE: '${KEY:?}', ADDRESS: '${ADDRESS:-}'}}";

/// What the pods of a Deployment get for a variable.
fn value(namespace: &Namespace, workload: &str, name: &str) -> String {
    let secret = namespace.field(workload, ".spec.template.spec.containers[0].envFrom[0].secretRef.name");
    namespace.sh(&format!("kubectl get secret {secret} -o 'jsonpath={{.data.{name}}}' | base64 -d"))
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_generated_value_is_the_same_from_every_checkout_until_the_volumes_go() {
    let namespace = Namespace::without_pods();
    let first = Project::new(SHOP).with(".env", "KEY=for-docker\nADDRESS=db://app:${KEY:?}@db");
    assert!(!diff(&namespace, SHOP, "").is_empty() && namespace.names("secrets").is_empty());
    let run = namespace.up(&first, "--no-wait");
    let key = value(&namespace, "deploy/web", "SIGNATURE");
    assert!(key.len() == 32 && key.chars().all(|c| c.is_ascii_alphanumeric()) && !run.stderr.contains(&key), "{key}");
    assert_eq!(value(&namespace, "deploy/web", "ADDRESS"), format!("db://app:{key}@db"));

    apply(&namespace, SHOP, "");
    assert_eq!(
        (value(&namespace, "deploy/web", "SIGNATURE"), diff(&namespace, SHOP, "")),
        (key.clone(), String::new())
    );
    apply(&namespace, SHOP, "--ref pr-1");
    assert_ne!(value(&namespace, "deploy/web-pr-1", "SIGNATURE"), key);
    for command in ["down -v --ref pr-1", "rollback 1 --no-wait --yes", "down", "up --no-wait"] {
        namespace.davit(&Project::new(SHOP), command).succeeds();
    }
    assert_eq!(value(&namespace, "deploy/web", "SIGNATURE"), key);
    namespace.davit(&first, "down -v").succeeds();
    assert_eq!(namespace.names("secrets"), [""; 0]);
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn data_keeps_the_password_that_it_has_had_and_a_singleton_has_one_for_all_refs() {
    let namespace = Namespace::without_pods();
    let plain = "name: shop
services:
  db: {image: db, environment: {PASSWORD: '${KEY:-example}'}, volumes: ['data:/data'], labels: {davit.singleton: 'true'}}
  web: {image: web, environment: {PASSWORD: '${KEY:-example}'}}
volumes: {data: {labels: {davit.singleton: 'true'}}}";
    apply(&namespace, plain, "");
    namespace.eventually(r#"kubectl patch pvc data-db-0 -p '{"spec": {"volumeName": "has-data"}}'"#);
    let generating = format!("x-davit: {{variables: {{KEY: {{generate: true}}}}}}\n{plain}");
    try_apply(&namespace, &generating, "").refuses("variable-replaced");
    let run = namespace.up(&Project::new(&generating).with(".env", "KEY=example"), "--no-wait");
    run.message("variable-generated");
    apply(&namespace, &generating, "--ref pr-1");
    assert_eq!(["deploy/web", "deploy/web-pr-1"].map(|own| value(&namespace, own, "PASSWORD")), ["example"; 2]);
    try_apply(&namespace, &generating, "--ref pr-2 --untrusted --trust namespace=shop --trust singleton=db")
        .refuses("untrusted");
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_command_runs_only_with_consent_and_a_failure_changes_nothing() {
    let namespace = Namespace::without_pods();
    let project = |script: &str| {
        let compose = "x-davit: {variables: {PLAIN: {command: [./read, 'a b; $$HOME']}}}
services: {web: {image: web, environment: [PLAIN], command: [serve, '--with=${PLAIN}']}}";
        Project::new(compose).with_program("read", script).with(".env", "PLAIN=for-docker")
    };
    let up = |project: &Project, flags: &str| namespace.davit(project, &format!("up --no-wait {flags}"));
    let good = project(r#"touch ran; printf 'zq7marker1 %s\r\n' "$1""#);
    up(&good, "").refuses("exec-not-allowed");
    up(&good, "--untrusted").refuses("untrusted");
    assert!(!good.folder.join("ran").exists());
    for (script, words) in [
        ("echo zq7marker1; echo locked: zq7marker1 >&2; exit 1", "locked: ****"),
        ("echo", "nothing"),
        ("exec sleep 99", "limit"),
    ] {
        let message =
            up(&project(script), "--allow-exec --exec-timeout 5").refuses("variable-command-failed").to_string();
        assert!(message.contains(words) && !message.contains("zq7marker"), "{message}");
    }
    assert_eq!(namespace.names("secrets,deployments"), [""; 0]);
    up(&good, "--allow-exec").succeeds();
    assert_eq!(value(&namespace, "deploy/web", "PLAIN"), "zq7marker1 a b; $HOME");
    assert!(!namespace.sh("kubectl get deployments,configmaps -o yaml").contains("zq7marker"));
    namespace.davit(&good, "ps").succeeds();
}
