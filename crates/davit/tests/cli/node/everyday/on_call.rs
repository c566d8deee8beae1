//! What somebody who is on call can find out, with the role `edit` and without the project's folder.

use serde_json::{Value, json};

use super::locked;
use crate::support::{Namespace, Project, Run, text};

const SHOP: &str = r#"name: shop
services:
  worker:
    <<: *box
    command: [sh, -c, 'if mkdir /state/ran; then sleep 4; exec tail /dev/zero; fi; trap exit TERM; sh -c "while :; do :; done" --password=zq7marker & wait']
    restart: always
    tmpfs: [/state]
    deploy: {resources: {limits: {memory: 24M, cpus: '0.1'}}}
  db: {<<: *box, volumes: ['data:/data']}
  broken: {<<: *box, command: [/missing], restart: always}
volumes: {data: {labels: {davit.size: 320Mi}}}"#;

fn rows(run: &Run) -> Vec<Value> {
    run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_kill_for_memory_and_a_full_disk_are_found_from_anywhere() {
    let (namespace, outside) = (Namespace::create(), Project::empty());
    let [editor, viewer] = [("editor", "edit"), ("viewer", "view")]
        .map(|(name, role)| namespace.user(name, &format!("--clusterrole={role}")));
    let project = locked(&namespace, SHOP).with("compose.prod.yaml", "{}");
    namespace.locking(&project, "up --no-wait -E prod").succeeds();
    let ask = |user: &str, command: &str| {
        namespace.davit(&outside, &format!("{command} -p shop -E prod --format json {user}")).succeeds()
    };
    let is_restarted = "kubectl get pods -l app.kubernetes.io/name=worker --no-headers | grep '1/1 *Running *1 '";
    namespace.eventually(is_restarted);
    namespace.inside("db-0", "fallocate -l $(($(df -Pk /data | awk 'NR == 2 { print $4 }') - 9000))K /data/large");

    let worker = &rows(&ask(&viewer, "ps worker"))[0];
    assert_eq!((&worker["State"], &worker["LastExit"]["Code"]), (&json!("running"), &json!(137)), "{worker}");
    assert_eq!(worker["LastExit"]["Reason"], "killed for lack of memory");
    let events = rows(&ask(&viewer, "events --no-stream worker"));
    let actions =
        events.iter().map(|event| text(&event["action"])).filter(|own| ["create", "start", "oom", "die"].contains(own));
    assert_eq!(Vec::from_iter(actions), ["create", "start", "oom", "die", "start"]);
    assert!(events.iter().all(|event| event["service"] == "worker"));

    let stats = ask(&editor, "stats --no-stream");
    let [db, worker] = &rows(&stats)[..] else { panic!("{stats:?}") };
    assert!(db["Volumes"][0]["Name"] == "data" && db["Volumes"][0]["Percent"].as_u64() > Some(90), "{db}");
    assert!(
        db["CPUCores"].is_number() && worker["CPUCores"].is_number() && worker["MemoryBytes"].as_u64() > Some(0),
        "{stats:?}"
    );
    assert_eq!((&worker["MemoryLimitBytes"], stats.codes("warning")), (&json!(24 << 20), vec!["volume-full".into()]));
    assert_eq!(stats.message("not-measured")["message"], "a container of `broken` is not running now");
    assert!(text(&ask(&viewer, "stats --no-stream db").message("not-measured")["message"]).contains("`edit`"));

    let top = ask(&editor, "top worker");
    assert!(
        rows(&top).iter().any(|own| own["PPID"] == 1 && text(&own["Command"]).ends_with("--password=****")),
        "{top:?}"
    );
    assert!(!top.stdout.contains("zq7marker"));
    let images = rows(&ask(&viewer, "images db"));
    assert!(images[0]["Tag"] == "1.37.0-musl" && text(&images[0]["ID"]).starts_with("sha256:"), "{images:?}");
    let listed = rows(&namespace.davit(&outside, &format!("ls --format json {viewer}")).succeeds());
    assert_eq!(
        Vec::from_iter(listed.iter().map(|own| [&own["Name"], &own["Environment"], &own["Status"]])),
        [["shop", "prod", "not ready(1), running(2)"]]
    );

    // What happens from now on, and nothing from before.
    let script = format!(
        "{} >{1}/events & trap 'kill $!' EXIT; kubectl delete pod db-0 --wait=false; until grep -q . {1}/events; do kubectl delete pod db-0; done",
        namespace.davit_line(&outside, "events --json -p shop -E prod"),
        outside.folder.display()
    );
    namespace.sh(&script);
    assert!(!std::fs::read_to_string(outside.folder.join("events")).unwrap().contains("oom"));
}
