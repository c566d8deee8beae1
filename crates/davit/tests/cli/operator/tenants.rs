//! One tenant's input costs no other, and the operator keeps to its namespaces.

use serde_json::json;

use super::{PIN, deployment, edit_in_a_burst, map};
use crate::support::{Operator, mounting, stateful_set};

/// 100 annotations, each of which YAML aliases blow up to some megabytes.
fn with_aliases(kind: &str) -> String {
    let levels: String =
        (1..5).map(|n| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","))).collect();
    let keys = Vec::from_iter((0..100).map(|n| format!("davit.dev/pod_{n}")));
    let mut set = stateful_set(
        100,
        &Vec::from_iter(keys.iter().map(|key| (key.as_str(), format!("a0: &a0 [x,x,x,x]\n{levels}")))),
    );
    if kind == "Deployment" {
        set["kind"] = json!(kind);
        set["spec"].as_object_mut().unwrap().retain(|key, _| ["selector", "template"].contains(&key.as_str()));
        set["spec"]["template"]["spec"]["containers"] = json!([{"name": "app", "image": "app"}]);
    }
    set.to_string()
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn costly_input_is_refused_and_stops_neither_the_webhooks_nor_the_cleanup() {
    let operator = Operator::start("");
    let (namespace, other) = (&operator.namespace, operator.another_namespace());
    namespace.refuses(&with_aliases("StatefulSet"), "over the limit of 2 MiB");
    let keys = Vec::from_iter((0..100).map(|n| format!("spoditor.io/mount-volume_{n}-max")));
    let many = Vec::from_iter(
        keys.iter().zip(0..).map(|(key, n)| (key.as_str(), mounting(&format!("v{n}"), "s", &format!("/v{n}")))),
    );
    namespace.refuses(&stateful_set(1000, &many).to_string(), "over the limit of work");
    assert_eq!(namespace.dry_run(&stateful_set(1000, &many[..1]).to_string()).succeeds().stderr, "");
    let idle = namespace.dry_run(&stateful_set(2, &many[..3]).to_string()).succeeds().stderr;
    assert!(
        idle.contains("`spoditor.io/mount-volume_2-max`: it has no effect, since the pods have the ordinals 0 to 1"),
        "{idle}"
    );
    let ranges = format!("containers_dict: {{app: {{ports: [{}]}}}}", vec!["{pod: 1, range: 2000}"; 500].join(","));
    namespace.refuses(&stateful_set(1, &[("davit.dev/pod", ranges)]).to_string(), "over the limit of 2 MiB");

    namespace.apply(&with_aliases("Deployment"));
    let flood = "for _ in 1 2 3 4 5 6; do (echo \"$set\" | kubectl apply --dry-run=server -f -) & done; wait";
    let flood = std::thread::scope(|scope| {
        let flood = scope.spawn(|| {
            namespace.try_sh(&format!("set=$(cat | sed 's/\\\\/\\\\\\\\/g'); {flood}"), &with_aliases("StatefulSet"))
        });
        other.apply(&(map("foo", "1") + &deployment("app", "foo")));
        flood.join().unwrap()
    });
    assert_eq!(
        (flood.stderr.matches("over the limit").count(), other.field("deploy/app", PIN)),
        (6, "foo-00001".into())
    );
    edit_in_a_burst(namespace, "foo", 1..=11);
    namespace.eventually("kubectl get cm foo-00011 && ! kubectl get cm foo-00001");
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn only_namespaces_that_opt_in_are_served_and_a_full_quota_can_be_got_out_of() {
    let operator = Operator::start("--opt-in");
    let (namespace, other) = (&operator.namespace, operator.another_namespace());
    let opt_in = |name: &str| namespace.sh(&format!("kubectl label namespace {name} davit.dev/operator=enabled"));
    opt_in(&namespace.name);
    opt_in("kube-system");
    other.apply(&(map("foo", "1") + &deployment("app", "foo")));
    namespace.try_sh("kubectl -n kube-system apply -f -", &map("foo", "1")).succeeds();

    namespace.sh("kubectl create quota few --hard count/configmaps=6");
    namespace.await_field("quota/few", ".status.used.count/configmaps", "1");
    edit_in_a_burst(namespace, "foo", 1..=20);
    namespace.eventually("kubectl get mm foo -o jsonpath='{.status.conditions[0].message}' | grep keep-snapshots");
    namespace.sh("kubectl annotate mm foo davit.dev/keep-snapshots=2");
    namespace.await_field("mm/foo", ".status.snapshot", "foo-00020");
    for kind in ["im", "cm"] {
        namespace.await_field(
            &format!("{kind} -l davit.dev/snapshot-of"),
            ".items[*].metadata.name",
            "foo-00019 foo-00020",
        );
    }

    assert_eq!(
        [other.field("im", ".items"), namespace.field("im -n kube-system", ".items"), other.field("deploy/app", PIN)],
        ["[]", "[]", "foo"]
    );
    opt_in(&other.name);
    other.await_field("deploy/app", PIN, "foo-00001");
}
