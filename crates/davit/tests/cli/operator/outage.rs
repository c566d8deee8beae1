//! The operator is killed.

use serde_json::json;

use super::{PIN, deployment, map, pinned_value, reading, workload};
use crate::support::{Operator, each};

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn an_outage_refuses_only_what_it_would_break_and_the_rest_is_made_good() {
    let mut operator = Operator::start("");
    operator.namespace.apply(&(map("foo", "1") + &deployment("pinned", "foo")));
    operator.namespace.await_field("mm/foo", ".status.observedGeneration", "1");
    operator.kill();

    let namespace = &operator.namespace;
    let marked = workload("Deployment", "marked", "davit.dev/uses-maps: 'true'", &reading(&["foo"]));
    for refused in [&deployment("pinned", "foo"), &marked] {
        namespace.refuses(refused, "failed calling webhook \"pin-marked.davit.dev\"");
    }
    for spared in ["kube-system", "davit-system"] {
        namespace.apply(&marked.replace("name: marked,", &format!("name: marked, namespace: {spared},")));
    }
    namespace.sh("kubectl label deploy/pinned a=b && kubectl scale deploy/pinned --replicas 2");
    namespace.await_field("pods -l app=pinned", "..configMapRef.name", "foo-00001 foo-00001");
    namespace
        .apply(&["Deployment", "Job", "Pod"].map(|kind| workload(kind, "unmarked", "", &reading(&["foo"]))).concat());
    // One edit loses nothing. A second would leave the first without its snapshot.
    namespace.apply(&(map("foo", "2") + &map("new", "1")));
    namespace.refuses(&map("foo", "3"), "failed calling webhook \"preserve-map.davit.dev\"");
    namespace.sh("kubectl delete cm foo-00001");

    operator.add_replica("");
    let namespace = &operator.namespace;
    namespace.await_field("deploy/unmarked", PIN, "foo-00002");
    namespace.await_field("cm foo-00001 foo-00002 new-00001", ".items[*].data.key", "1 2 1");
    assert_eq!(pinned_value(namespace, "pinned"), "1");
    for object in ["job/unmarked", "pod/unmarked"] {
        namespace.eventually(&format!("kubectl events --for {object} | grep NotPinned"));
    }
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn kills_amid_rapid_edits_skip_no_generation_and_leave_no_pin_dangling() {
    const EDITS: u32 = 9;
    let mut operator = Operator::start("");
    operator.add_replica("");
    let editor = operator.another_namespace();
    std::thread::scope(|scope| {
        let editor = &editor;
        let edit = move |name: &'static str| {
            for value in 1..=EDITS {
                let both = map(name, &value.to_string()) + &deployment(&format!("{name}{value}"), name);
                let marked = both.replace("annotations: {}", "annotations: {davit.dev/uses-maps: 'true'}");
                // As a pipeline would, it goes on only once the map is taken.
                let (map, workload) = marked.split_at(marked.rfind("---").unwrap());
                for manifest in [map, workload] {
                    editor.eventually(&format!("echo \"{manifest}\" | kubectl apply -f -"));
                }
            }
        };
        let editors = ["a", "b"].map(|name| scope.spawn(move || edit(name)));
        let mut kills = 0;
        while kills < 3 || editors.iter().any(|editor| !editor.is_finished()) {
            operator.kill_replica(0);
            operator.add_replica("");
            kills += 1;
        }
    });
    for name in ["a", "b"] {
        let snapshots = editor.get(&format!("cm -l davit.dev/snapshot-of={name}"))["items"].clone();
        assert_eq!(
            each(&each(&snapshots, "data"), "key"),
            json!(Vec::from_iter((1..=EDITS).map(|value| value.to_string())))
        );
        for value in 1..=EDITS {
            assert_eq!(editor.field(&format!("deploy/{name}{value}"), PIN), format!("{name}-{value:05}"));
        }
    }
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn a_snapshot_that_a_kill_left_half_made_is_finished_under_its_number() {
    let mut operator = Operator::install("");
    let namespace = &operator.namespace;
    namespace.apply(&map("foo", "1"));
    let marks = format!(
        "name: foo-00001, labels: {{davit.dev/snapshot-of: foo}}, annotations: {{davit.dev/source-version: {}/1}}",
        namespace.field("mm/foo", ".metadata.uid")
    );
    namespace.apply(&map("foo", "1").replace("MutableMap", "ImmutableMap").replace("name: foo", &marks));
    operator.add_replica("");
    let namespace = &operator.namespace;
    namespace.apply(&deployment("app", "foo"));
    assert_eq!([namespace.field("deploy/app", PIN), pinned_value(namespace, "app")], ["foo-00001", "1"]);
}
