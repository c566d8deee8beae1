//! Unsafe changes are found against the cluster, and only `down -v` deletes data.

use serde_json::json;

use super::{project, with_volume};
use crate::support::{Namespace, Project};

fn versions(namespace: &Namespace) -> String {
    namespace.field("statefulsets,services,secrets,pvc", ".items[*].metadata.resourceVersion")
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn data_follows_each_accepted_change() {
    let namespace = Namespace::create();
    let editor = namespace.user("editor", "--clusterrole=edit");
    namespace.up(&Project::new(&with_volume("db", "data", "")), &editor);
    namespace.sh("kubectl exec db-0 -- sh -c 'echo kept >/d/row; chown 70:71 /d/row'");
    for (service, volume, labels, is_down) in [
        ("store", "data", "", false),
        ("store", "data", "davit.subPath: 'false'", false),
        ("store", "files", "davit.subPath: 'false'", true),
    ] {
        // Each is a fresh checkout.
        let project = Project::new(&with_volume(service, volume, labels));
        if is_down {
            namespace.davit(&project, &format!("down {editor}")).succeeds();
        }
        let before = versions(&namespace);
        namespace.davit(&project, &format!("up -d {editor}")).refuses("unsafe-change");
        let diff = namespace.davit(&project, &format!("diff {editor}")).succeeds();
        assert!(diff.stdout.contains("! unsafe") && diff.codes("warning") == ["unsafe-change"], "{diff:?}");
        assert_eq!(versions(&namespace), before);
        namespace.up(&project, &format!("--accept-changes {editor}"));
        assert_eq!(
            namespace.sh(&format!("kubectl exec {service}-0 -- sh -c 'cat /d/row; stat -c %u:%g /d/row'")),
            "kept\n70:71\n"
        );
        assert_eq!(namespace.names("pods"), [format!("pod/{service}-0")]);
    }
    assert_eq!(namespace.names("pvc").len(), 3);
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_rollback_is_checked_too_and_keeps_a_grown_size() {
    let namespace = Namespace::create();
    namespace.up(&Project::new(&with_volume("db", "data", "")), "");
    let pod = namespace.field("pod/db-0", ".metadata.uid");
    let grown = Project::new(&with_volume("db", "data", "davit.size: 2Gi"));
    namespace.up(&grown, "");
    namespace.davit(&grown, "rollback").succeeds();
    assert_eq!(namespace.field("pvc/data-db-0", ".spec.resources.requests.storage"), "2Gi");
    assert_eq!(namespace.field("pod/db-0", ".metadata.uid"), pod);

    let renamed = Project::new(&with_volume("db", "files", "davit.size: 2Gi"));
    namespace.up(&renamed, "--accept-changes");
    // The old claim has the data of before the copy.
    let refusal = namespace.davit(&renamed, "rollback --accept-changes").refuses("unsafe-change");
    assert!(refusal["places"] == json!([]) && refusal["help"].to_string().contains("may hold older data"), "{refusal}");
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn nothing_is_stopped_for_a_copy_that_cannot_be_made() {
    let namespace = Namespace::create();
    namespace.up(&Project::new(&with_volume("db", "data", "")), "");
    let pod = namespace.field("pod/db-0", ".metadata.uid");
    let unserved = Project::new(&with_volume("db", "files", "davit.storageClass: none"));
    let error = namespace.davit(&unserved, "up -d --accept-changes").refuses("transfer-failed");
    assert!(error["output"].to_string().contains("gets no storage for the PVC `files-db-0`"), "{error}");

    namespace.apply(
        "{apiVersion: v1, kind: Pod, metadata: {name: backup}, spec: {terminationGracePeriodSeconds: 0,
         containers: [{name: c, image: 'busybox:local', command: [sleep, inf]}], volumes: [{name: d, persistentVolumeClaim: {claimName: data-db-0}}]}}"
            .replace("{apiVersion", "---\n{apiVersion")
            .as_str(),
    );
    let renamed = Project::new(&with_volume("db", "other", ""));
    namespace.davit(&renamed, "up -d --accept-changes").refuses("claim-in-use");
    assert_eq!(namespace.field("pod/db-0", ".metadata.uid"), pod);
    namespace.davit(&renamed, "down -v --yes").succeeds();
    assert_eq!(namespace.names("pvc"), ["persistentvolumeclaim/data-db-0"]);
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn refs_share_a_singleton_and_never_change_it() {
    let shop = |word: &str, singleton: &str| {
        project(&format!(
            "services:
  {singleton}: {{<<: *box, labels: {{davit.singleton: 'true'}}, environment: {{WORD: {word}}}, volumes: ['data:/d']}}
  web: {{<<: *box, volumes: ['files:/d'], depends_on: [{singleton}]}}
volumes: {{data: {{labels: {{davit.singleton: 'true'}}}}, files: }}"
        ))
    };
    let namespace = Namespace::create();
    let word = || namespace.sh("kubectl exec db-0 -- sh -c 'echo $WORD'");
    namespace.up(&shop("one", "db"), "--ref a");
    assert_eq!(namespace.up(&shop("two", "db"), "--ref b").codes("warning"), ["singleton-differs"]);
    assert_eq!(namespace.davit(&shop("two", "db"), "diff --ref b").succeeds().stdout, "");
    namespace.davit(&shop("one", "store"), "up -d --ref b --accept-changes").refuses("singleton-differs");
    assert_eq!(word(), "one\n");

    namespace.up(&shop("three", "db"), "db");
    assert_eq!(word(), "three\n");
    for git_ref in ["''", "a"] {
        namespace.davit(&shop("one", "db"), &format!("down -v --yes --ref {git_ref}")).succeeds();
    }
    let left = [
        "persistentvolumeclaim/data-db-0",
        "persistentvolumeclaim/files-web-b-0",
        "statefulset/db",
        "statefulset/web-b",
    ];
    assert_eq!(namespace.names("statefulsets,pvc"), left);
    namespace.davit(&shop("one", "db"), "down -v --yes --ref b").succeeds();
    // The deployment without a ref has used it, and only that can delete it.
    assert_eq!(namespace.names("all,pvc,secrets"), left[..1]);
    namespace.davit(&shop("one", "db"), "down -v --yes").succeeds();
    assert_eq!(namespace.names("all,pvc,secrets"), [""; 0]);
}

#[test]
#[ignore = "needs a node; run tools/test"]
fn a_class_that_gave_no_storage_can_be_corrected() {
    let (namespace, typo) = (Namespace::create(), "davit.storageClass: typo");
    namespace.davit(&Project::new(&with_volume("db", "data", typo)), "up -d").refuses("claim-not-bound");
    namespace.up(&Project::new(&with_volume("db", "data", "")), "");
    namespace.sh("kubectl exec db-0 -- sh -c 'echo kept >/d/row'");
    namespace.davit(&Project::new(&with_volume("db", "data", typo)), "up -d --accept-changes").refuses("unsafe-change");

    namespace
        .davit(&Project::new(&with_volume("db", "files", typo)), "up -d --accept-changes")
        .refuses("transfer-failed");
    namespace.up(&Project::new(&with_volume("db", "files", "davit.storageClass: cloud")), "--accept-changes");
    assert_eq!(namespace.sh("kubectl exec db-0 -- cat /d/row"), "kept\n");

    // A service that has been away comes back neither on the older copy, nor on another folder.
    namespace.up(&project("services: {web: *box}"), "--yes");
    namespace.davit(&Project::new(&with_volume("db", "data", "")), "up -d --yes").refuses("unsafe-change");
    let at_root = Project::new(&with_volume("db", "files", "davit.storageClass: cloud, davit.subPath: 'false'"));
    namespace.davit(&at_root, "up -d --yes").refuses("unsafe-change");
    namespace.up(&at_root, "--yes --accept-changes");
    assert_eq!(namespace.sh("kubectl exec db-0 -- cat /d/row"), "kept\n");
}
