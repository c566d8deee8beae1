//! Cleanup, by the operator and by `davit snapshots`.

use super::{deployment, edit_in_a_burst, map, reading, workload};
use crate::support::{Operator, Project, text};

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn the_newest_ten_stay_and_each_that_something_refers_to() {
    let operator = Operator::start("");
    let namespace = &operator.namespace;
    let user = |kind: &str| workload(kind, &kind.to_lowercase(), "", &reading(&["foo"]));
    // Of the first two, only a ReplicaSet and a ControllerRevision will still know.
    for (value, kind) in ["Deployment", "DaemonSet", "CronJob", "Pod"].into_iter().enumerate() {
        namespace.apply(
            &(map("foo", &value.to_string()) + &user(kind)).replace("selector:", "replicas: 0, selector:").replace(
                "kind: DaemonSet, metadata: {name: daemonset, annotations: {}}, spec: {replicas: 0,",
                "kind: DaemonSet, metadata: {name: daemonset}, spec: {",
            ),
        );
    }
    namespace.sh("kubectl delete mm foo");
    edit_in_a_burst(namespace, "foo", 5..=16);
    namespace.apply(&(deployment("deployment", "foo") + &user("DaemonSet")));
    let names = |numbers: &[u32]| {
        numbers.iter().copied().chain(7..=16).map(|n| format!("foo-{n:05}")).collect::<Vec<_>>().join(" ")
    };
    for kind in ["cm", "im"] {
        namespace.await_field(
            &format!("{kind} -l davit.dev/snapshot-of"),
            ".items[*].metadata.name",
            &names(&[1, 2, 3, 4]),
        );
    }
    let users = namespace.sh("$DAVIT snapshots list | awk 'NR <= 6 {split($3, user, \"/\"); print user[1]}'");
    assert_eq!(users, "USED\nreplicaset\ncontrollerrevision\ncronjob\npod\n-\n");
    namespace.sh("kubectl delete cronjob/cronjob im/foo-00004");
    namespace.await_field("cm -l davit.dev/snapshot-of", ".items[*].metadata.name", &names(&[1, 2, 4]));

    assert_eq!(
        namespace.sh("$DAVIT snapshots diff foo-00007 foo-00008"),
        "--- foo-00007/key\n+++ foo-00008/key\n@@ -1 +1 @@\n-7\n+8\n"
    );
    namespace.sh("kubectl delete deploy,ds --all --cascade=foreground; $DAVIT snapshots prune --keep 0");
    assert_eq!(namespace.field("cm -l davit.dev/snapshot-of", ".items[*].metadata.name"), "foo-00004 foo-00016");
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn prune_cleans_up_hash_named_snapshots_without_an_operator() {
    let operator = Operator::install("");
    let namespace = &operator.namespace;
    namespace.sh("kubectl delete mutatingwebhookconfiguration,crd --all; kubectl create secret generic own");
    let project = Project::new(
        "services: {app: {image: app, environment: [A], deploy: {replicas: 0}, x-davit: {workload: {revisionHistoryLimit: 1}}}}",
    );
    let mut secrets = Vec::new();
    for value in ["1", "2", "3", "4"] {
        project.write(".env", format!("A={value}"));
        namespace.deploy(&project, "");
        secrets.push(namespace.field("deploy/app", "..secretRef.name"));
        // Their order is known only to the second.
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    namespace.await_field("rs", ".items[*].spec.replicas", "0 0");
    assert_eq!(namespace.sh("$DAVIT snapshots prune"), "");
    assert_eq!(
        namespace.sh("$DAVIT snapshots prune --keep 3 --dry-run"),
        format!("secret/{} would be deleted\n", secrets[0])
    );
    assert_eq!(namespace.sh("$DAVIT snapshots prune --keep 0 -n default"), "");
    let deleted = namespace.sh("$DAVIT snapshots prune --keep 0 --context test -A");
    assert_eq!(
        deleted,
        secrets[..2].iter().map(|name| format!("secret/{name} in {} deleted\n", namespace.name)).collect::<String>()
    );
    assert_eq!(namespace.sh("kubectl get secrets -o name").lines().count(), 3);

    let missing = namespace.try_sh("$DAVIT snapshots diff a b --message-format json", "").refuses("undefined-object");
    assert!(text(&missing["message"]).contains("has no snapshot `a`"));
    let nowhere =
        namespace.try_sh("$DAVIT snapshots list --context other --message-format json", "").refuses("cluster-failed");
    assert!(text(&nowhere["message"]).contains("other"));
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn only_a_terminal_shows_progress_and_it_gives_way_to_the_result() {
    let operator = Operator::install("");
    let result = format!("there are no snapshots in the namespace `{}`", operator.namespace.name);
    let shown = operator.namespace.sh("script -qec '$DAVIT snapshots list' /dev/null");
    let (progress, last) = shown.rsplit_once("\r\x1b[K").unwrap();
    assert!(progress.contains("asking the cluster for snapshots …"), "{shown:?}");
    assert_eq!(last.trim_end(), result);
    assert_eq!(operator.namespace.sh("$DAVIT snapshots list 2>&1").trim_end(), result);
}
