//! The operator deletes only what it has made, also after an upgrade or a new installation.

use super::{PIN, deployment, edit_in_a_burst, map};
use crate::support::{Namespace, Operator, repository_file};

fn snapshots(namespace: &Namespace, kind: &str, names: &str) {
    namespace.await_field(&format!("{kind} -l davit.dev/snapshot-of"), ".items[*].metadata.name", names);
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn the_first_versions_snapshots_are_cleaned_up_but_no_forgery_or_copy() {
    let mut operator = Operator::install("--secrets");
    let namespace = &operator.namespace;
    // The API server gives each new object its own uid and managers, so those are made as the first version made them.
    namespace
        .try_sh(
            "kubectl create --field-manager davit-operator -f -",
            &repository_file("crates/davit/tests/formats/snapshots-1.yaml"),
        )
        .succeeds();
    namespace.sh(
        r#"set -e; for name in foo-00001 foo-00002; do
             kubectl patch im $name --subresource status --type merge -p "{\"status\": {\"configMapUID\": \"$(kubectl get cm $name -o jsonpath='{.metadata.uid}')\"}}"
           done
           kubectl create cm early; kubectl label cm early davit.dev/snapshot-of=x
           for name in own-00001 own-00002; do kubectl create cm $name; kubectl create secret generic $name; done"#,
    );
    operator.add_replica("--keep 1");
    let (namespace, other) = (&operator.namespace, operator.another_namespace());
    namespace.await_field(
        "secret/davit-operator-key -n davit-system",
        ".metadata.annotations.davit\\.dev/adopted",
        "true",
    );
    // All that a user can do who may patch, or who may create in another namespace.
    namespace.sh(&format!(
        r#"set -e; proof=$(kubectl get secret foo-00002 -o jsonpath='{{.metadata.annotations.davit\.dev/proof}}')
           marks='{{"labels": {{"davit.dev/snapshot-of": "own"}}, "annotations": {{"davit.dev/source-version": "a/1", "davit.dev/proof": "'$proof'"}}}}'
           for object in cm/own-00001 cm/own-00002 secret/own-00001 secret/own-00002; do
             kubectl patch $object --field-manager davit-operator --type merge -p "{{\"immutable\": true, \"metadata\": $marks}}"
           done
           kubectl get cm,secret -l davit.dev/snapshot-of=foo -o yaml --show-managed-fields | sed '/^ *namespace:/d' | kubectl -n {} create -f -"#,
        other.name
    ));
    snapshots(namespace, "im", "foo-00002");
    snapshots(namespace, "secrets", "foo-00002 own-00001 own-00002");
    for kind in ["configmap", "immutablemap", "secret"] {
        namespace.eventually(&format!("kubectl events --for {kind}/foo-00001 | grep Deleted"));
    }

    // After a restart, and one more round of cleanup.
    operator.kill();
    operator.add_replica("--keep 1");
    let namespace = &operator.namespace;
    edit_in_a_burst(namespace, "foo", 3..=3);
    snapshots(namespace, "cm", "early foo-00003 own-00001 own-00002");
    snapshots(namespace, "secrets", "foo-00002 own-00001 own-00002");
    snapshots(&other, "cm,secrets", "foo-00001 foo-00002 foo-00001 foo-00002");
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn removing_it_and_installing_it_again_loses_nothing() {
    let mut operator = Operator::start("");
    let namespace = &operator.namespace;
    edit_in_a_burst(namespace, "foo", 1..=3);
    namespace.apply(&(deployment("app", "foo") + &map("by-hand", "v").replace("MutableMap", "ImmutableMap")));
    let before = "by-hand foo-00001 foo-00002 foo-00003";
    snapshots(namespace, "cm", before);
    // The CRDs go while it still runs.
    namespace.sh("kubectl delete crd --all");
    operator.await_log("does not have this kind");
    operator.reinstall();
    operator.add_replica("");

    let namespace = &operator.namespace;
    namespace
        .apply(&map("clock", "0").replace("name: clock", "name: clock, annotations: {davit.dev/keep-snapshots: '1'}"));
    namespace.sh(r#"kubectl patch mm clock --type merge -p '{"spec": {"key": "1"}}'"#);
    snapshots(namespace, "cm", &before.replace("by-hand", "by-hand clock-00002"));
    assert_eq!(namespace.field("deploy/app", PIN), "foo-00003");
    namespace.apply(
        &(map("foo", "4").replace("name: foo", "name: foo, annotations: {davit.dev/keep-snapshots: '2'}")
            + &deployment("app", "foo")),
    );
    assert_eq!(namespace.field("deploy/app", PIN), "foo-00004");
    snapshots(namespace, "cm", "by-hand clock-00002 foo-00003 foo-00004");
}
