//! A dependent starts when its condition is true, and no sooner.

use serde_json::json;

use super::{boxes, project};
use crate::support::Namespace;

fn assert_waiting(namespace: &Namespace, service: &str, container: &str) {
    namespace.eventually(&format!("kubectl logs deploy/{service} -c {container} | grep 'waiting for'"));
    // Several rounds of the waiting loop.
    std::thread::sleep(std::time::Duration::from_secs(5));
    let phases = namespace.sh(&format!("kubectl get pods -l app.kubernetes.io/name={service} -o jsonpath={{..phase}}"));
    assert_eq!(phases, "Pending", "{service}");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn each_condition_holds_back_until_it_is_true() {
    let project = project(
        "services:
  db: {<<: *box, expose: [1], healthcheck: {test: test -f /tmp/healthy, interval: 1s}}
  migrate: {<<: *box, command: [sh, -c, 'until test -f /tmp/done; do sleep 1; done']}
  after-start: {<<: *box, depends_on: [db]}
  optional: {<<: *box, depends_on: {db: {condition: service_healthy, required: false}}}
  after-health: {<<: *box, healthcheck: {test: 'false'}, depends_on: {db: {condition: service_healthy}}}
  after-that: {<<: *box, depends_on: [after-health]}
  after-end: {<<: *box, depends_on: {migrate: {condition: service_completed_successfully}}}
  beside-job: {<<: *box, depends_on: [migrate]}",
    );
    let namespace = Namespace::create();
    namespace.deploy(&project, "");
    for service in ["after-start", "optional", "beside-job"] {
        namespace.inside(&format!("deploy/{service}"), "true");
    }
    assert_waiting(&namespace, "after-health", "davit-wait-for-services");
    assert_waiting(&namespace, "after-that", "davit-wait-for-services");
    namespace.inside("deploy/db", "touch /tmp/healthy");
    namespace.inside("deploy/after-health", "true");
    namespace.inside("deploy/after-that", "true");
    assert_waiting(&namespace, "after-end", "davit-wait-for-jobs");
    namespace.inside(namespace.sh("kubectl get jobs -o name").trim(), "touch /tmp/done");
    namespace.inside("deploy/after-end", "test ! -e /var/run/secrets && test ! -e /davit");
    assert!(!namespace.sh("kubectl logs deploy/after-end -c davit-wait-for-jobs").contains("is gone"));
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_job_may_fail_change_and_be_cleaned_up() {
    let compose = |command: &str| {
        boxes(&format!(
            "services:
  migrate: {{<<: *box, command: '{command}'}}
  app: {{<<: *box, environment: [AFTER={command}], depends_on: {{migrate: {{condition: service_completed_successfully}}}}}}"
        ))
    };
    let project = project("").with("compose.yaml", compose("false"));
    let namespace = Namespace::create();
    namespace.deploy(&project, "");
    namespace.eventually("kubectl logs deploy/app -c davit-wait-for-jobs | grep failed");
    assert_waiting(&namespace, "app", "davit-wait-for-jobs");

    project.write("compose.yaml", compose("true"));
    let run = namespace.deploy(&project, "");
    namespace.inside("deploy/app", "test $AFTER = true");
    namespace.take_steps(&run.message("objects-left-over"));
    assert_eq!(namespace.sh("kubectl get jobs -o jsonpath={..succeeded}"), "1");

    // The Job of the revision that comes back was deleted.
    namespace.sh("kubectl rollout undo deploy/app");
    namespace.eventually("kubectl logs deploy/app -c davit-wait-for-jobs | grep 'is gone'");
    namespace.inside("deploy/app", "test $AFTER = false");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn parts_and_pre_start_steps_run_in_order() {
    let project = project(
        "services:
  app:
    <<: *box
    command: [sh, -c, 'echo app >> /log/order; sleep inf']
    volumes: [log:/log]
    pre_start: [{command: [sh, -c, 'echo $$STEP >> /log/order'], environment: [STEP=step]}]
    depends_on: {setup: {condition: service_completed_successfully}}
  setup:
    <<: *box
    command: [sh, -c, 'echo setup >> /log/order']
    volumes: [log:/log]
    labels: {davit.partOf: app}
    depends_on: {slow: {condition: service_healthy}}
  slow:
    <<: *box
    command: [sh, -c, 'sleep 4; echo slow >> /log/order; sleep inf']
    healthcheck: {test: grep slow /log/order}
    volumes: [log:/log]
    labels: {davit.partOf: app}
volumes: {log: }",
    );
    let namespace = Namespace::create();
    namespace.deploy(&project, "");
    assert_eq!(namespace.inside("app-0", "grep -q app /log/order && cat /log/order"), "slow\nsetup\nstep\napp\n");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_job_reaches_what_it_sets_up_and_a_short_life_counts_as_a_start() {
    let project = project(
        "services:
  db: {<<: *box, command: nc -ll -p 1 -e touch /tmp/set-up, healthcheck: {test: test -f /tmp/set-up, interval: 1s}}
  setup: {<<: *box, command: [sh, -c, 'until nc db 1; do sleep 1; done'], labels: {davit.kind: job}, depends_on: [db]}
  brief: {<<: *box, command: 'true'}
  after: {<<: *box, depends_on: [brief]}",
    );
    let namespace = Namespace::create();
    namespace.deploy(&project, "");
    namespace.eventually("kubectl rollout status deploy/db --timeout 10s");
    namespace.inside("deploy/after", "true");
}

const AFTER_JOB: &str = "depends_on: {migrate: {condition: service_completed_successfully}}";

#[test]
#[ignore = "needs a node; run tools/test"]
fn an_earlier_revision_sees_its_own_job() {
    let compose = |tag: &str| {
        boxes(&format!(
            "services:
  migrate: {{<<: *box, command: 'echo {tag}'}}
  app: {{<<: *box, environment: [TAG={tag}], {AFTER_JOB}}}"
        ))
    };
    let (project, namespace) = (project(""), Namespace::create());
    for tag in ["1", "2"] {
        project.write("compose.yaml", compose(tag));
        namespace.deploy(&project, "");
        namespace.inside("deploy/app", &format!("test $TAG = {tag}"));
    }
    namespace.sh("kubectl rollout undo deploy/app");
    namespace.inside("deploy/app", "test $TAG = 1");
    let log = namespace.sh("kubectl logs deploy/app -c davit-wait-for-jobs");
    assert!(log.starts_with("waiting for migrate-") && log.lines().count() == 1, "{log}");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn the_wait_for_a_job_needs_no_dns_uses_no_proxy_and_never_takes_forbidden_for_done() {
    let project = project(&format!(
        "services:
  migrate: {{<<: *box, command: 'true'}}
  app:
    <<: *box
    {AFTER_JOB}
    dns_opt: ['ndots:1']
    x-davit:
      workload:
        initContainers:
          - name: davit-wait-for-jobs
            env: [{{name: http_proxy, value: 'http://127.0.0.1:9'}}, {{name: https_proxy, value: 'http://127.0.0.1:9'}}]"
    ));
    let namespace = Namespace::create();
    let objects = project.convert("--helper-image busybox:local");
    assert_eq!(objects.pod("Deployment/app")["initContainers"][0]["env"][0]["name"], "http_proxy");
    for (_, object) in objects.all.iter().filter(|(name, _)| !name.starts_with("Role")) {
        namespace.apply(&object.to_string());
    }
    namespace.eventually("kubectl logs deploy/app -c davit-wait-for-jobs | grep 'may not read the Job'");
    // Longer than the half minute after which a missing Job counts as done.
    std::thread::sleep(std::time::Duration::from_secs(35));
    assert_waiting(&namespace, "app", "davit-wait-for-jobs");
    namespace.apply(&objects.run.stdout);
    namespace.inside("deploy/app", "true");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_server_that_speaks_another_tls_is_named_as_the_cause() {
    // A port of the pod itself, which answers a handshake with the alert `protocol_version`.
    let project = project(&format!(
        r#"services:
  migrate: {{<<: *box, command: 'true'}}
  app: {{<<: *box, {AFTER_JOB}}}"#
    ));
    let objects = project.convert("--helper-image busybox:local");
    let mut pod = objects.pod("Deployment/app").clone();
    let mut waiter = pod.as_object_mut().unwrap().remove("initContainers").unwrap()[0].take();
    waiter["env"] = json!([
        {"name": "KUBERNETES_SERVICE_HOST", "value": "127.0.0.1"},
        {"name": "KUBERNETES_SERVICE_PORT", "value": "6443"},
    ]);
    let alert = r"printf '\025\003\003\000\002\002\106'; sleep 1";
    pod["containers"][0]["args"] = json!(["nc", "-ll", "-p", "6443", "-e", "sh", "-c", alert]);
    pod["containers"].as_array_mut().unwrap().push(waiter);
    let namespace = Namespace::create();
    namespace.apply(&objects.get("ServiceAccount/app-wait").to_string());
    namespace.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"}, "spec": pod}).to_string());
    namespace.eventually("kubectl logs app -c davit-wait-for-jobs | grep 'only TLS 1.3.*--helper-image'");
}
