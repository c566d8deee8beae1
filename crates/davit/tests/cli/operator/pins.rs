//! The webhook that pins, and the controller that moves pins.

use super::{PIN, deployment, map, pinned_value, reading, settle, workload};
use crate::support::{Operator, Project};

const ALL_PLACES: &str = "
    initContainers: [{name: first, image: i, env: [{name: A, valueFrom: {configMapKeyRef: {name: foo, key: key}}}]}],
    containers: [{name: app, image: i, envFrom: [{configMapRef: {name: foo}}, {configMapRef: {name: ordinary}},
                                                 {configMapRef: {name: bar-00001}}, {secretRef: {name: foo}}]}],
    volumes: [{name: a, configMap: {name: foo}}, {name: b, projected: {sources: [{configMap: {name: bar}}]}}]";
const KINDS: [&str; 7] = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "CronJob", "Job", "Pod"];

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn every_place_in_every_kind_is_pinned_and_nothing_else() {
    let operator = Operator::start("");
    let namespace = &operator.namespace;
    let names = |kind: &str| {
        let paths =
            ["configMapKeyRef", "configMapRef", "secretRef", "configMap"].map(|holder| format!("..{holder}.name"));
        namespace.field(&format!("{kind}/{}", kind.to_lowercase()), &paths.join("} {")).replace(" kube-root-ca.crt", "")
    };
    let expected = |foo: &str| format!("{foo} {foo} ordinary bar-00001 foo {foo} bar-00002");
    let workloads: String = KINDS.map(|kind| workload(kind, &kind.to_lowercase(), "", ALL_PLACES)).concat();
    namespace.sh(
        "kubectl create cm ordinary; kubectl create secret generic foo; kubectl label secret foo davit.dev/freeze=true",
    );
    namespace.apply(&(map("foo", "1") + &map("bar", "1") + &map("bar", "2") + &workloads));
    assert_eq!(KINDS.map(names), [(); 7].map(|()| expected("foo-00001")));

    namespace.apply(&workloads);
    namespace.apply(&map("foo", "2"));
    namespace.sh("kubectl label deploy/deployment a=b; kubectl scale deploy/deployment --replicas 2");
    settle(namespace);
    assert_eq!(KINDS.map(names), [(); 7].map(|()| expected("foo-00001")));
    assert_eq!(namespace.field("rs -l app=deployment", ".items[*].spec.replicas"), "2");
    assert_eq!(namespace.field("pods -l app=deployment", "..configMapKeyRef.name"), "foo-00001 foo-00001");

    namespace.apply(&workloads);
    assert_eq!(
        KINDS.map(names),
        KINDS.map(|kind| expected(if matches!(kind, "Job" | "Pod") { "foo-00001" } else { "foo-00002" }))
    );
    namespace.sh("kubectl rollout undo deploy/deployment");
    assert_eq!(names("Deployment"), expected("foo-00001"));
    assert_eq!(namespace.sh("kubectl get secrets -o name"), "secret/foo\n", "without the right, no Secret is frozen");
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn a_dry_run_gets_the_same_answer_and_makes_nothing() {
    let mut operator = Operator::install("");
    // With the lease held elsewhere, only the webhook could make a snapshot.
    operator.namespace.apply(
        "---\n{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: davit-operator, namespace: davit-system},
          spec: {holderIdentity: other, leaseDurationSeconds: 9999, acquireTime: '2100-01-01T00:00:00.000000Z',
                 renewTime: '2100-01-01T00:00:00.000000Z'}}",
    );
    operator.add_replica("");
    let namespace = &operator.namespace;
    namespace.apply(&map("foo", "1"));
    let template = |flags: &str| {
        let line = format!("kubectl apply --server-side {flags} -o jsonpath={{.spec.template}} -f -");
        namespace.try_sh(&line, &deployment("app", "foo")).succeeds().stdout
    };
    let dry = template("--dry-run=server");
    assert_eq!(namespace.sh("kubectl get im,cm -l davit.dev/snapshot-of -o name"), "");
    assert_eq!((template(""), pinned_value(namespace, "app")), (dry, "1".into()));
    namespace.try_sh("kubectl diff --server-side -f -", &deployment("app", "foo")).succeeds();
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn one_apply_gives_the_new_content_and_a_workload_that_comes_first_is_pinned_later() {
    let operator = Operator::start("");
    let namespace = &operator.namespace;
    for round in 1..=8 {
        namespace.apply(&(map("foo", &round.to_string()) + &deployment("app", "foo")));
        assert_eq!(pinned_value(namespace, "app"), round.to_string());
    }
    let early =
        ["Deployment", "StatefulSet", "Job"].map(|kind| workload(kind, "early", "", &reading(&["late"]))).concat();
    namespace.try_sh("kubectl apply --server-side -f -", &early).succeeds();
    namespace.await_field("pod/early-0", "..configMapRef.name", "late");
    namespace.apply(&map("late", "1"));
    namespace.await_field("deploy/early", PIN, "late-00001");
    namespace.await_field("pod/early-0", "..configMapRef.name", "late-00001");
    namespace.eventually("kubectl events --for job/early | grep 'NotPinned.*configmap/late'");
    // The operator has not become the owner of the name.
    namespace.try_sh("kubectl apply --server-side -f -", &(map("late", "1") + &deployment("early", "late"))).succeeds();
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn a_follower_rolls_once_for_changes_that_come_together_and_a_rollback_stands() {
    let mut operator = Operator::start("");
    let follower = workload("Deployment", "app", "davit.dev/follow: 'true'", &reading(&["a", "b", "c-00001"]));
    let (all, revision) = ("..configMapRef.name", ".metadata.annotations.deployment\\.kubernetes\\.io/revision");
    let namespace = &operator.namespace;
    namespace.apply(&(map("a", "1") + &map("b", "1") + &map("c", "1") + &map("c", "2") + &follower));
    namespace.apply(&(map("a", "2") + &map("a", "3") + &map("b", "2") + &map("c", "3")));
    namespace.await_field("deploy/app", all, "a-00003 b-00002 c-00001");
    namespace.await_field("deploy/app", revision, "2");
    namespace.sh("kubectl rollout undo deploy/app");
    operator.kill();
    operator.add_replica("");
    let namespace = &operator.namespace;
    settle(namespace);
    assert_eq!(
        [namespace.field("deploy/app", all), namespace.field("deploy/app", revision)],
        ["a-00001 b-00001 c-00001", "3"]
    );
    namespace.apply(&map("b", "3"));
    namespace.await_field("deploy/app", all, "a-00001 b-00003 c-00001");
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn converted_maps_give_the_new_configuration_in_any_order() {
    let operator = Operator::start("");
    let namespace = &operator.namespace;
    let project = Project::new(
        "services: {app: {image: app, configs: [key]}, once: {image: app, configs: [key], labels: {davit.kind: job}}}
configs: {key: {file: key.txt}}",
    );
    for (value, order) in [("1", "-r"), ("2", "-r"), ("3", "")] {
        project.write("key.txt", value);
        project.davit("convert --freeze maps").succeeds();
        namespace
            .sh(&format!("cd {}/manifests; kubectl apply $(ls {order} | sed 's/^/-f /')", project.folder.display()));
        namespace.await_field("deploy/app", "..configMap.name", &format!("key-0000{value}"));
    }
    assert_eq!(namespace.field("cm key-00001 key-00002 key-00003", ".items[*].data.key"), "1 2 3");
    let of_jobs = namespace.field("jobs", "..configMap.name");
    assert_eq!(namespace.field(&format!("cm {of_jobs} --sort-by .data.key"), ".items[*].data.key"), "1 2 3");
    namespace.sh(r#"kubectl patch mm key --type merge -p '{"spec": {"key": "by hand"}}'"#);
    settle(namespace);
    assert_eq!(namespace.field("deploy/app", "..configMap.name"), "key-00003");

    project.write("key.txt", "4");
    project.davit("convert --freeze maps").succeeds();
    let apply = |files: &str| namespace.sh(&format!("kubectl apply -f {}/manifests/{files}", project.folder.display()));
    apply("app-deployment.yaml");
    namespace.eventually("kubectl get rs -o yaml | grep 'davit.dev/offered: configmap/key=key-00004'");
    apply("");
    namespace.await_field("deploy/app", "..configMap.name", "key-00005");
    namespace.sh("kubectl rollout undo deploy/app");
    settle(namespace);
    assert_eq!(
        namespace.field("deploy/app", "..configMap.name"),
        "key-00004",
        "the revision's old note must not count"
    );
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn a_kind_that_is_added_by_configuration_is_pinned_and_keeps_its_snapshot() {
    let operator = Operator::start("--pod-template example.com/v1/runners=spec.worker");
    let namespace = &operator.namespace;
    namespace.apply(
        "---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: runners.example.com},
          spec: {group: example.com, scope: Namespaced, names: {kind: Runner, plural: runners}, versions: [{name: v1,
          served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}",
    );
    namespace.eventually("kubectl get runners");
    let runner = |name: &str| {
        let spec = format!("{{own: [1.5], worker: {{spec: {{{}}}}}}}", reading(&[name]));
        format!("---\n{{apiVersion: example.com/v1, kind: Runner, metadata: {{name: {name}}}, spec: {spec}}}\n")
    };
    namespace.apply(&(map("a", "1") + &runner("a") + &runner("b")));
    namespace.apply(&map("b", "1"));
    namespace.await_field("runners", "..configMapRef.name} {..own", "a-00001 b-00001 [1.5] [1.5]");
    assert!(namespace.sh("$DAVIT snapshots list a").ends_with("runner/a\n"));
}
