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
        ("healthcheck: {test: ok}", started, "db"),
        ("healthcheck: {test: ok}, expose: [1]", started, "db-pods"),
        ("healthcheck: {test: ok}, expose: [1]", healthy, "db-ready"),
        ("healthcheck: {test: 'ok -h db'}", healthy, "db"),
        ("healthcheck: {test: 'ok -h db'}, scale: 2", healthy, "db-ready"),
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
fn waiting_for_a_job_takes_the_right_to_read_jobs_alone() {
    let objects = depending("", "{condition: service_completed_successfully}").convert("");

    let rules = json!([{"apiGroups": ["batch"], "resources": ["jobs"],  "verbs": ["get"]}]);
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

#[test]
fn a_name_resolves_once_the_wait_for_its_start_is_over() {
    let objects = depending("healthcheck: {test: ok}", "{condition: service_started}").convert("");
    assert_eq!(objects.get("Service/db")["spec"]["publishNotReadyAddresses"], true);
    // Here a pod that is not ready would get the requests of the old one, so the dependent waits for health.
    let overlapping = "healthcheck: {test: ok}, deploy: {update_config: {order: start-first}}";
    let objects = depending(overlapping, "{condition: service_started}").convert("");
    assert_eq!(objects.get("Service/db")["spec"]["publishNotReadyAddresses"], json!(null));
    assert_eq!(objects.pod("Deployment/web")["initContainers"][0]["args"], json!(["db"]));
}

const RELEASED: &str = "services:
  migrate: {image: 'app:$TAG'}
  web:
    image: 'app:$TAG'
    healthcheck: {test: ok}
    depends_on: {migrate: {condition: service_completed_successfully}}
  proxy: {image: nginx, depends_on: [web], environment: ['UPSTREAM=http://web:8000']}";

#[test]
fn a_new_job_leaves_the_dependents_of_its_dependents_alone() {
    let [before, after] = ["1", "2"].map(|tag| Project::new(RELEASED).with_variable("TAG", tag).convert(""));
    assert_ne!(before.job("migrate"), after.job("migrate"));
    assert_ne!(before.get("Deployment/web"), after.get("Deployment/web"));
    assert_eq!(before.get("Deployment/proxy"), after.get("Deployment/proxy"));
}

#[test]
fn no_script_of_davits_has_what_flux_takes_for_a_variable() {
    let compose = format!(
        "{RELEASED}
  other:
    image: a
    environment: ['LISTEN=http://other:1']
    volumes: [./conf:/conf, data:/data]
    labels: {{davit.bind: copy}}
    user: '5'
volumes: {{data: }}"
    );
    let output = Project::new(&compose).with("conf/a", "a").with_variable("TAG", "1").convert("").run.stdout;
    for container in ["davit-wait-for-jobs", "davit-wait-for-services", "davit-own-name", "davit-copy"] {
        assert!(output.contains(container), "{container}");
    }
    assert!(!output.contains("${"), "{output}");
}

#[test]
fn a_job_that_a_new_image_mended_is_not_silently_the_failed_one_again() {
    let project = Project::new(RELEASED).with_variable("TAG", "1");
    project.davit("convert").succeeds();
    project.davit("convert --modified-image app:1").succeeds();
    let refusal = project.refused("", "unsafe-change").to_string();
    assert!(refusal.contains("which may have failed with the old image") && refusal.contains("delete"), "{refusal}");
}
