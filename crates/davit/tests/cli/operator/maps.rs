//! MutableMaps, ImmutableMaps and their ConfigMaps.

use serde_json::json;

use super::{PIN, deployment, edit_in_a_burst, map, pinned_value, reading, workload};
use crate::support::{Operator, each};

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn each_generation_gives_a_snapshot_and_the_newest_is_pinned() {
    let mut operator = Operator::install("");
    operator.add_replica("--keep 36");
    let namespace = &operator.namespace;
    let annotated = "name: my-config, annotations: {team: a, argocd.argoproj.io/tracking-id: b}";
    namespace.apply(&map("my-config", "bar").replace("name: my-config", annotated).replace("key:", "foo:"));
    namespace.await_field("mm/my-config", ".status.snapshot", "my-config-00001");
    // The snapshot gets its status last, and apart from its map.
    namespace.await_field("im/my-config-00001", ".status.conditions[0].status", "True");
    assert_eq!(namespace.get("immutablemap/my-config-00001")["spec"], json!({"foo": "bar"}));
    let stamped = namespace.get("cm/my-config-00001");
    assert_eq!((&stamped["data"], &stamped["immutable"]), (&json!({"foo": "bar"}), &json!(true)));
    let annotations = stamped["metadata"]["annotations"].as_object().unwrap();
    assert_eq!(Vec::from_iter(annotations.keys()), ["davit.dev/proof", "davit.dev/source-version", "team"]);
    let columns = namespace.sh("kubectl get mm,im --no-headers | awk 'NF {print $2, $3}'");
    assert_eq!(columns, "my-config-00001 True\nmy-config True\n");

    edit_in_a_burst(namespace, "foo", 1..=36);
    let variable = "{name: BLAH, valueFrom: {configMapKeyRef: {name: foo, key: key}}}";
    namespace.apply(&workload(
        "Deployment",
        "example",
        "",
        &format!("containers: [{{name: example, image: i, env: [{variable}]}}]"),
    ));
    assert_eq!(namespace.field("deploy/example", "..configMapKeyRef.name"), "foo-00036");
    let snapshots = namespace.get("cm -l davit.dev/snapshot-of=foo")["items"].clone();
    assert_eq!(each(&each(&snapshots, "data"), "key"), json!(Vec::from_iter((1..=36).map(|value| value.to_string()))));
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn the_api_server_alone_refuses_what_could_have_no_snapshot_and_any_change_of_one() {
    let operator = Operator::install("");
    let namespace = &operator.namespace;
    namespace.refuses(&map("a", "v").replace("key:", "'a b':"), "a key has at most 253 letters");
    namespace.refuses(&map("a", "v").replace("key:", "'..a':"), "a key has at most 253 letters");
    namespace.refuses(&map("a", "v").replace("'v'", "1"), "expected string");
    namespace.refuses(&map(&"a".repeat(248), "v"), "the name has at most 247 characters");
    namespace.refuses(&map("a-00001", "v"), "must not end like that of a snapshot");
    namespace.refuses(&map("a", "v").replace("spec:", "binaryData: {key: AA==}, spec:"), "both spec and binaryData");
    let fixed = map("fixed", "v").replace("MutableMap", "ImmutableMap");
    namespace.apply(&fixed);
    for changed in [fixed.replace("'v'", "w"), fixed.replace("spec:", "binaryData: {b: AA==}, spec:")] {
        namespace.refuses(&changed, "an ImmutableMap is immutable");
    }
    let removal =
        namespace.try_sh(r#"kubectl patch im fixed --type json -p '[{"op": "remove", "path": "/spec"}]'"#, "");
    assert!(removal.stderr.contains("an ImmutableMap is immutable"), "{removal:?}");
    namespace.try_sh("kubectl create -f -", &map(&"a".repeat(247), &"é".repeat(1 << 19))).succeeds();
    // The API server takes a moment to load a policy.
    let too_large = "printf -- '---\\n{apiVersion: boos.mattmoor.io/v1alpha1, kind: MutableMap, metadata: {name: b}, spec: {a: a%s}}' \
                     \"$(yes é | head -n 524288 | tr -d '\\n')\" | kubectl create --dry-run=server -f - 2>&1";
    namespace.eventually(&format!("{too_large} | grep 'over the limit of 1 MiB'"));
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn a_config_map_is_put_back_but_another_owners_is_never_touched() {
    let mut operator = Operator::start("");
    let namespace = &operator.namespace;
    namespace
        .sh("kubectl create cm foo-00002 --from-literal key=mine; kubectl create cm by-hand --from-literal key=mine");
    namespace.apply(&(map("foo", "one") + &deployment("app", "foo")));
    namespace.await_field("im/foo-00001", ".status.configMapUID", &namespace.field("cm/foo-00001", ".metadata.uid"));
    namespace.sh("kubectl delete cm foo-00001");
    namespace.await_field("cm/foo-00001", ".data.key", "one");
    namespace.sh("kubectl label cm foo-00001 davit.dev/snapshot-of-");
    namespace.await_field("cm/foo-00001", ".metadata.labels.davit\\.dev/snapshot-of", "foo");
    namespace.eventually("kubectl events --for immutablemap/foo-00001 | grep Restored");

    namespace.apply(&(map("foo", "two") + &deployment("app", "foo")));
    assert_eq!(
        (namespace.field("deploy/app", PIN), pinned_value(namespace, "app")),
        ("foo-00003".into(), "two".into())
    );
    namespace.apply(&(map("by-hand", "theirs") + &map("free", "v")).replace("MutableMap", "ImmutableMap"));
    namespace.await_field("im/by-hand", ".status.conditions[0].reason", "NameTaken");
    namespace.await_field("cm/free", ".data.key", "v");
    namespace.sh("kubectl create cm free --from-literal key=mine --dry-run=client -o yaml >$CLUSTER_STATE/mine.yaml");
    operator.kill();
    operator.namespace.sh("kubectl replace --force -f $CLUSTER_STATE/mine.yaml");
    operator.add_replica("");
    operator.namespace.await_field("im/free", ".status.conditions[0].reason", "NameTaken");
    assert_eq!(operator.namespace.field("cm foo-00002 by-hand free", ".items[*].data.key"), "mine mine mine");
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn a_pin_outlives_its_map_and_a_new_map_of_that_name_takes_no_old_number() {
    let operator = Operator::start("");
    let namespace = &operator.namespace;
    namespace.apply(&(map("foo", "old") + &deployment("app", "foo") + &deployment("other", "foo")));
    let finalizers =
        |list: &str| format!(r#"kubectl patch mm foo --type merge -p '{{"metadata": {{"finalizers": {list}}}}}'"#);
    namespace.sh(&format!("{} && kubectl delete mm foo --wait=false", finalizers(r#"["example.com/hold"]"#)));
    assert!(namespace.apply(&deployment("app", "foo")).stderr.contains("stays pinned to `foo-00001`"));
    namespace.sh(&finalizers("null"));
    assert_eq!(pinned_value(namespace, "app"), "old");
    namespace.apply(&map("foo", "new"));
    namespace.await_field("deploy/app", PIN, "foo-00002");
    assert_eq!([pinned_value(namespace, "app"), pinned_value(namespace, "other")], ["new", "old"]);

    namespace.sh("kubectl delete crd --all");
    assert_eq!([pinned_value(namespace, "app"), pinned_value(namespace, "other")], ["new", "old"]);
    assert_eq!(namespace.field("cm", ".items[*].metadata.ownerReferences"), "");
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn labelled_config_maps_and_secrets_are_frozen_and_no_secret_leaks() {
    let operator = Operator::start("--secrets");
    let namespace = &operator.namespace;
    let sources = |value: &str| {
        let metadata = "metadata: {name: foo, labels: {davit.dev/freeze: 'true'}}";
        format!(
            "---\n{{apiVersion: v1, kind: ConfigMap, {metadata}, data: {{key: {value}}}, binaryData: {{raw: /wA=}}}}\n\
             ---\n{{apiVersion: v1, kind: Secret, {metadata}, stringData: {{key: hunter-{value}}}}}\n"
        )
    };
    let app =
        workload("Deployment", "app", "", &(reading(&["foo"]) + ", volumes: [{name: v, secret: {secretName: foo}}]"));
    let pins = || [namespace.field("deploy/app", PIN), namespace.field("deploy/app", "..secretName")];
    namespace.apply(&(sources("a") + &app));
    namespace.sh("kubectl annotate cm/foo secret/foo note=only");
    namespace.apply(&app);
    assert_eq!(pins(), ["foo-00001"; 2]);
    namespace.apply(&(sources("b") + &sources("c") + &app));
    assert_eq!(pins(), ["foo-00003"; 2]);
    assert_eq!(namespace.field("cm foo-00001 foo-00002 foo-00003", ".items[*].data.key"), "a b c");
    assert_eq!(namespace.field("cm/foo-00003", ".binaryData.raw"), "/wA=");
    assert_eq!(namespace.sh("kubectl get secret foo-00002 -o jsonpath={.data.key} | base64 -d"), "hunter-b");
    assert_eq!(namespace.field("secret/foo-00002", ".immutable"), "true");
    let diff = namespace.sh("$DAVIT snapshots diff secret/foo-00001 secret/foo-00002");
    assert_eq!(diff, "key: changed\n");
    let visible = namespace.sh("kubectl get mm,im,events,deploy -o yaml") + &operator.log();
    assert!(!visible.contains("hunter") && !visible.contains("aHVudGVy"), "{visible}");
}
