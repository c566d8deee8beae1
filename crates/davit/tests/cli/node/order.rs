//! A dependent starts when its condition is true, and no sooner.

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

    // Both the Job and the right to read it are gone for the revision that comes back.
    namespace.sh("kubectl rollout undo deploy/app");
    namespace.eventually("kubectl logs deploy/app -c davit-wait-for-jobs | grep 'is gone'");
    namespace.inside("deploy/app", "true");
    namespace.sh("kubectl delete jobs --all && kubectl rollout undo deploy/app");
    let job = namespace.sh("kubectl get role/app-wait -o jsonpath={..resourceNames[0]}");
    namespace.eventually(&format!("kubectl logs deploy/app -c davit-wait-for-jobs | grep '{job} is gone'"));
    namespace.inside("deploy/app", "true");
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
