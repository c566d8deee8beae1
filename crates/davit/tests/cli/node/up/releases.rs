//! The order of a start, a release that fails, and the way back.

use serde_json::{Value, json};

use super::project;
use crate::support::{Namespace, Project, each, repository_file};

/// The migration counts its runs in `db`, and fails in release 2.
fn shop(release: u32) -> Project {
    project(
        r#"services:
  db:
    <<: *box
    command: [sh, -c, 'trap exit TERM; sleep 2; touch /d/runs; nc -ll -p 9000 -e sh -c "head -n 1 >>/d/runs" & httpd -p 80 -h /d; wait']
    healthcheck: {test: wget -qO- localhost/runs, interval: 1s, retries: 100}
    volumes: ['data:/d']
  migrate:
    image: busybox:local
    environment: {RELEASE: '${RELEASE}', DB_PASSWORD: hunter2000}
    command: [sh, -c, 'until nslookup -type=a db | grep -q ^Name; do sleep 1; done; echo $$RELEASE | nc db 9000; echo "no $$DB_PASSWORD"; [ $$RELEASE != 2 ]']
    depends_on: {db: {condition: service_healthy}}
  web:
    <<: *box
    environment: {RELEASE: '${RELEASE}'}
    configs: [site]
    depends_on: {migrate: {condition: service_completed_successfully}}
  cache: *box
volumes: {data: }
configs: {site: {content: 'site ${RELEASE}', labels: {davit.freeze: 'false'}}}"#,
    )
    .with(".env", format!("RELEASE={release}"))
}

fn history(namespace: &Namespace, project: &Project, arguments: &str) -> Value {
    let lines = namespace.davit(project, &format!("history --format json {arguments}")).succeeds().stdout;
    each(&lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect(), "status")
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_user_with_the_role_edit_releases_fails_and_rolls_back() {
    let namespace = Namespace::create();
    let editor = namespace.user("editor", "--clusterrole=edit");
    let served = || namespace.sh("kubectl exec deploy/web -- sh -c 'echo $RELEASE; cat /site'");
    let migrations = || namespace.sh("kubectl exec db-0 -- cat /d/runs | xargs");

    let first = namespace.up(&shop(1), &editor);
    let events = first.messages();
    assert_eq!(
        (&events[0]["event"], &events[0]["context"], &events[0]["namespace"]),
        (&json!("target"), &json!("own"), &json!(namespace.name))
    );
    let at = |service: &str, state: &str| {
        events.iter().position(|event| event["service"] == service && event["state"] == state).unwrap()
    };
    assert!(
        [
            at("cache", "starting"),
            at("db", "healthy"),
            at("migrate", "starting"),
            at("migrate", "completed"),
            at("web", "starting")
        ]
        .is_sorted()
    );
    assert_eq!((served(), migrations()), ("1\nsite 1".into(), "1\n".into()));

    // Twice, since a Job that has failed is run again.
    let web = || namespace.field("deploy/web cm/site", ".items[*].metadata.resourceVersion");
    let before = web();
    for runs in ["1 2\n", "1 2 2\n"] {
        let failed = namespace.davit(&shop(2), &format!("up -d {editor}"));
        let error = failed.refuses("job-failed");
        assert_eq!(
            (&error["service"], error["output"].as_array().unwrap().last()),
            (&json!("migrate"), Some(&json!("no ****")))
        );
        assert!(!failed.stderr.contains("hunter2000"));
        assert_eq!((web(), served(), migrations()), (before.clone(), "1\nsite 1".into(), runs.into()));
    }

    namespace.up(&shop(3), &editor);
    assert_eq!(served(), "3\nsite 3");
    let (nothing, flags) = (Project::empty(), format!("-p shop {editor}"));
    let back = namespace.davit(&nothing, &format!("rollback {flags}")).succeeds();
    assert_eq!((back.codes("note"), back.states("migrate").pop()), (vec!["data-stays".into()], Some("skipped".into())));
    assert_eq!((served(), migrations()), ("1\nsite 1".into(), "1 2 2 3\n".into()));
    assert_eq!(history(&namespace, &nothing, &flags), json!(["succeeded", "failed", "succeeded", "succeeded"]));
    assert_eq!(namespace.davit(&shop(1), &format!("diff --exit-code {editor}")).succeeds().stdout, "");

    // Going back by the Compose file runs that release's migration again, as Compose would.
    namespace.up(&shop(3), &editor);
    assert_eq!(migrations(), "1 2 2 3 3\n");

    namespace.sh("kubectl create role lock --verb get,create,patch,delete --resource configmaps
                  kubectl create role secrets --verb list --resource secrets");
    namespace.up(&shop(3), &namespace.user("reader", "--clusterrole=view --role=lock --role=secrets"));

    let down = namespace.davit(&nothing, &format!("down {flags}")).succeeds();
    let stopped = Vec::from_iter(
        down.messages().into_iter().filter(|event| event["state"] == "removed").map(|event| event["service"].clone()),
    );
    assert_eq!(stopped[..2], ["web", "migrate"]);
    assert_eq!(namespace.names("all,secret,pvc"), ["persistentvolumeclaim/data-db-0"]);
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_broken_statefulset_is_rolled_back_on_request() {
    let app = |command: &str| {
        project(&format!(
            "services:\n  db: {{<<: *box, command: [{command}], volumes: ['data:/d']}}\nvolumes: {{data: }}"
        ))
    };
    let namespace = Namespace::create();
    namespace.up(&app("sh, -c, 'trap exit TERM; sleep inf & wait'"), "");
    namespace.sh("kubectl exec db-0 -- sh -c 'echo kept >/d/row'");
    let run = namespace.davit(&app("no-such-program"), "up -d --rollback-on-failure");
    run.refuses("cannot-start");
    assert_eq!(run.states("db"), ["starting", "failed", "starting", "healthy"]);
    assert_eq!(namespace.sh("kubectl exec db-0 -- cat /d/row"), "kept\n");
    assert_eq!(history(&namespace, &app("a"), ""), json!(["succeeded", "failed", "succeeded"]));
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn without_waiting_only_dependencies_are_waited_for() {
    let project = project(
        "services:
  db: *box
  extra: {image: 'busybox:local', command: [no-such-program]}
  web: {<<: *box, healthcheck: {test: 'false'}, depends_on: {db: {condition: service_healthy}, extra: {condition: service_started}}}",
    );
    let namespace = Namespace::create();
    namespace.up(&project, "db --no-wait");
    assert_eq!(namespace.names("deploy"), ["deployment/db"]);
    let project =
        project.with("compose.override.yaml", "services: {extra: {command: [sleep, inf], stop_grace_period: 1s}}");
    let run = namespace.up(&project, "--no-wait");
    assert_eq!([run.states("db").pop(), run.states("web").pop()].map(Option::unwrap), ["healthy", "applied"]);
    assert_eq!(history(&namespace, &project, "").as_array().unwrap().last().unwrap(), "applied");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn an_optional_dependency_that_fails_holds_nothing_up() {
    let project = project(
        "services:
  extra: {<<: *box, command: [no-such-program]}
  web: {<<: *box, depends_on: {extra: {condition: service_healthy, required: false}}}",
    );
    let run = Namespace::create().davit(&project, "up -d");
    assert_eq!(run.refuses("cannot-start")["service"], "extra");
    assert_eq!(run.states("web").pop().unwrap(), "healthy");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn any_text_reaches_the_container() {
    let project = project(
        r#"services: {app: {<<: *box, configs: [odd]}}
configs: {odd: {content: "a\u007f\u0085\u2028\ufeff\U0001f600"}}"#,
    );
    let namespace = Namespace::create();
    namespace.up(&project, "");
    assert_eq!(namespace.sh("kubectl exec deploy/app -- cat /odd"), "a\u{7f}\u{85}\u{2028}\u{feff}\u{1f600}");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_finished_job_goes_with_its_revision() {
    let namespace = Namespace::create();
    let jobs_after = |release: u32| {
        let compose = format!(
            "services:
  seed: {{image: 'busybox:local', command: [echo, '{release}'], labels: {{davit.kind: job}}}}
  web: {{<<: *box, scale: 0}}"
        );
        namespace.up(&project(&compose), "");
        namespace.names("jobs")
    };
    let first = jobs_after(1).remove(0);
    for release in 2..10 {
        jobs_after(release);
    }
    let kept = jobs_after(10);
    assert!(kept.len() == 10 && kept.contains(&first), "{kept:?}");
    let later = jobs_after(11);
    assert!(later.len() == 10 && !later.contains(&first), "{later:?}");
}

/// The file is what the first release of revisions stored. It never changes.
#[test]
#[ignore = "needs a node; run tools/test"]
fn a_revision_of_format_1_can_be_brought_back() {
    let namespace = Namespace::create();
    namespace.apply(&repository_file("crates/davit/tests/formats/revision-1.yaml"));
    let rollback = || namespace.davit(&Project::empty(), "rollback 1 -p shop");
    rollback().succeeds();
    assert_eq!(namespace.names("deployments,statefulsets,jobs"), ["deployment/web", "statefulset/db"]);
    namespace.sh("kubectl annotate secret/davit.shop.v1 --overwrite davit.dev/format=2");
    assert!(rollback().refuses("revision-unreadable")["message"].to_string().contains("newer davit"));
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn after_a_rollback_restart_runs_the_job_of_the_release_that_is_back() {
    let (namespace, project) =
        (Namespace::create(), project("services:\n  migrate: {image: 'busybox:local', command: 'echo ${V}'}"));
    for version in ["first", "second"] {
        project.write(".env", format!("V={version}"));
        namespace.up(&project, "");
    }
    let rerun = || {
        namespace.davit(&project, "restart migrate").succeeds();
        namespace.davit(&project, "logs --no-log-prefix migrate").succeeds().stdout
    };
    namespace.davit(&project, "rollback 1").succeeds();
    assert_eq!(rerun(), "first\n");
    namespace.davit(&project, "rollback 2").succeeds();
    assert_eq!(rerun(), "second\n");
}
