//! The steps of the second deployment, taken as they are printed.

use serde_json::json;

use crate::support::{Namespace, Project, each};

fn compose(keys: &str, volumes: &str) -> String {
    format!(
        "services:\n  db: {{image: 'busybox:local', command: sleep inf, stop_grace_period: 1s, {keys}}}\nvolumes: {{{volumes}}}"
    )
}

/// Shows that the stop is needed: the API server refuses the new output as it is.
fn assert_refused(namespace: &Namespace, project: &Project, cause: &str) {
    let run = namespace.dry_run(&project.convert("").run.stdout);
    assert!(run.status != Some(0) && run.stderr.contains(cause), "{run:?}");
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_volume_grows_while_its_pods_stay() {
    let namespace = Namespace::create();
    let class = &namespace.name;
    let mut storage =
        vec![json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": class},
                                  "provisioner": "example.com/none", "allowVolumeExpansion": true})];
    storage.extend([(0, "ReadWriteOnce"), (1, "ReadWriteOnce"), (2, "ReadWriteMany")].map(|(number, mode)| {
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": format!("{class}-{number}")},
               "spec": {"storageClassName": class, "capacity": {"storage": "1Gi"}, "accessModes": [mode],
                        "csi": {"driver": "none.example.com", "volumeHandle": number.to_string()}}})
    }));
    namespace
        .try_sh("kubectl create -f -", &json!({"apiVersion": "v1", "kind": "List", "items": storage}).to_string())
        .succeeds();
    let sized = |size: &str| {
        let labels = format!("davit.size: {size}, davit.storageClass: {class}");
        compose(
            "scale: 2, volumes: [data:/d, files:/f]",
            &format!("data: {{labels: {{{labels}}}}}, files: {{labels: {{{labels}, davit.shared: 'true'}}}}"),
        )
    };
    let project = Project::new(&sized("1Gi"));
    namespace.deploy(&project, "");
    namespace.eventually("kubectl wait --for jsonpath={.status.phase}=Bound pvc/data-db-0 pvc/data-db-1 pvc/files && kubectl get pod/db-1");
    let identities = || each(&each(&namespace.get("pods,pvc")["items"], "metadata"), "uid");
    let before = identities();

    project.write("compose.yaml", sized("5Gi"));
    assert_refused(&namespace, &project, "updates to statefulset spec for fields other than");
    namespace.migrate(&project);
    assert_eq!(namespace.sh("kubectl get pvc -o jsonpath={..spec.resources.requests.storage}"), "5Gi 5Gi 5Gi");
    namespace.eventually("kubectl get pod/db-1 -o jsonpath={.metadata.ownerReferences} | grep StatefulSet");
    assert_eq!(identities(), before);
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_deployment_becomes_a_stateful_set_and_gains_a_volume() {
    let namespace = Namespace::create();
    let project = Project::new(&compose("", ""));
    namespace.deploy(&project, "");
    project.write("compose.yaml", compose("volumes: [data:/d]", "data: "));
    namespace.migrate(&project);
    assert_eq!(namespace.sh("kubectl get deployments,statefulsets -o name"), "statefulset.apps/db\n");
    let claim = namespace.eventually(
        "kubectl get pvc/data-db-0 -o jsonpath='{.metadata.uid} {.metadata.annotations.helm\\.sh/resource-policy}'",
    );
    assert!(claim.ends_with(" keep"));

    project.write("compose.yaml", compose("volumes: [data:/d, wal:/w]", "data: , wal: "));
    assert_refused(&namespace, &project, "updates to statefulset spec for fields other than");
    namespace.migrate(&project);
    namespace.eventually("kubectl get pod/db-0 -o jsonpath={.spec.volumes} | grep wal-db-0");
    assert!(claim.starts_with(namespace.get("pvc/data-db-0")["metadata"]["uid"].as_str().unwrap()));
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn a_service_gains_and_loses_its_address() {
    let namespace = Namespace::create();
    let project = Project::new(&compose("scale: 0", ""));
    namespace.deploy(&project, "");
    for (keys, is_headless) in [("scale: 0, expose: [80]", false), ("scale: 0", true)] {
        project.write("compose.yaml", compose(keys, ""));
        namespace.migrate(&project);
        assert_eq!(namespace.get("service/db")["spec"]["clusterIP"] == "None", is_headless);
    }
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn removing_a_service_or_a_ref_leaves_the_claims() {
    let namespace = Namespace::create();
    let project = Project::new(&compose(
        "environment: [A=b], volumes: [data:/d, files:/f]",
        "data: , files: {labels: {davit.shared: 'true'}}",
    ));
    namespace.deploy(&project, "");
    namespace.deploy(&project, "dev pr-1");
    namespace.eventually("kubectl get pvc/data-db-0 pvc/data-db-pr-1-0");
    project.write("compose.yaml", "services: {other: {image: a}}");
    namespace.take_steps(&project.davit_json("convert").succeeds().message("objects-left-over"));
    let page = std::fs::read_to_string(crate::support::repository().join("docs/storage.md")).unwrap();
    namespace.sh(page
        .lines()
        .find(|line| line.starts_with("kubectl delete") && line.contains("davit.dev/ref=pr-1"))
        .unwrap());
    let left = namespace.sh("kubectl get statefulsets,services,secrets,pvc -o jsonpath={.items[*].metadata.name}");
    assert_eq!(left, "data-db-0 data-db-pr-1-0 files files-pr-1");
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn the_steps_spare_claims_that_an_override_has_tied_to_their_stateful_set() {
    let tied = "x-davit: {workload: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}}";
    let namespace = Namespace::create();
    let project = Project::new(&compose(&format!("volumes: [data:/d], {tied}"), "data: "));
    namespace.deploy(&project, "");
    namespace.eventually("kubectl get pvc/data-db-0 -o jsonpath={.metadata.ownerReferences} | grep StatefulSet");
    project.write("compose.yaml", compose(&format!("volumes: [data:/d, wal:/w], {tied}"), "data: , wal: "));
    namespace.take_steps(&project.refused("", "unsafe-change"));
    let metadata = &namespace.get("pvc/data-db-0")["metadata"];
    assert_eq!([&metadata["ownerReferences"], &metadata["deletionTimestamp"]], [&json!(null); 2]);
    assert_eq!(namespace.sh("kubectl get statefulsets,pods -o name"), "");
}
