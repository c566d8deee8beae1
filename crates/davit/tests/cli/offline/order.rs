//! What a pod waits for. The node tier shows that the waiting works.

use serde_json::json;

use crate::support::{Project, each};

fn depending(target: &str, edge: &str) -> Project {
    Project::new(&format!(
        "services:\n  db: {{image: db, {target}}}\n  web: {{image: web, depends_on: {{db: {edge}}}}}"
    ))
}

#[test]
fn the_condition_chooses_the_name_to_wait_for() {
    let (started, healthy) = ("{condition: service_started}", "{condition: service_healthy}");
    for (target, edge, name) in [
        ("ports: [80]", started, "db"),
        ("healthcheck: {test: ok}", healthy, "db"),
        ("healthcheck: {test: ok}", started, "db-pods"),
        ("healthcheck: {test: ok}, expose: [1]", healthy, "db-ready"),
        ("healthcheck: {test: 'ok -h db'}", healthy, "db-ready"),
    ] {
        let objects = depending(target, edge).convert("--helper-image mirror/busybox:1");
        let waiter = &objects.pod("Deployment/web")["initContainers"][0];
        assert_eq!((&waiter["args"], &waiter["image"]), (&json!([name]), &json!("mirror/busybox:1")), "{target}");
        assert_eq!(objects.get(&format!("Service/{name}"))["spec"]["clusterIP"], "None");
        assert!(!objects.names().join(" ").contains("Role"));
    }
}

#[test]
fn what_cannot_or_need_not_be_awaited_does_not_block() {
    for (target, edge, warnings) in [
        ("", "{condition: service_started, required: false}", &[][..]),
        ("scale: 0", "{condition: service_started}", &[]),
        ("labels: {davit.schedule: '@daily'}", "{condition: service_started}", &["order-not-kept"]),
    ] {
        let objects = depending(target, edge).convert("");
        assert_eq!(objects.pod("Deployment/web")["initContainers"], json!(null));
        assert_eq!(objects.warnings(), warnings);
    }
    assert_eq!(depending("", "{condition: service_healthy}").convert("").warnings(), ["no-healthcheck"]);
}

#[test]
fn waiting_for_a_job_takes_the_right_to_read_that_job_alone() {
    let objects = depending("", "{condition: service_completed_successfully}").convert("");
    let job = objects.job("db").strip_prefix("Job/").unwrap();
    let rules = json!([{"apiGroups": ["batch"], "resources": ["jobs"], "resourceNames": [job], "verbs": ["get"]}]);
    assert_eq!(objects.get("Role/web-wait")["rules"], rules);
    let pod = objects.pod("Deployment/web");
    assert_eq!(
        (&pod["automountServiceAccountToken"], &pod["containers"][0]["volumeMounts"]),
        (&json!(false), &json!(null))
    );
}

#[test]
fn within_a_pod_the_kubelet_keeps_the_order() {
    let objects = Project::new(
        "services:
  app: {image: a, depends_on: {setup: {condition: service_completed_successfully}}}
  setup: {image: b, labels: {davit.partOf: app}, depends_on: {tunnel: {condition: service_healthy}}}
  tunnel: {image: c, labels: {davit.partOf: app}, healthcheck: {test: ok}}",
    )
    .convert("");
    let early = &objects.pod("Deployment/app")["initContainers"];
    assert_eq!(
        (each(early, "name"), each(early, "restartPolicy")),
        (json!(["tunnel", "setup"]), json!(["Always", null]))
    );
    assert_eq!(early[0]["startupProbe"]["exec"], early[0]["readinessProbe"]["exec"]);
}

#[test]
fn pods_that_would_wait_for_each_other_do_not() {
    let objects = Project::new(
        "services:
  a: {image: a}
  b: {image: b, depends_on: [a]}
  part: {image: c, labels: {davit.partOf: a}, depends_on: [b]}",
    )
    .convert("");
    assert_eq!(objects.warnings(), ["order-not-kept"]);
    assert_eq!(objects.pod("Deployment/b")["initContainers"], json!(null));
}
