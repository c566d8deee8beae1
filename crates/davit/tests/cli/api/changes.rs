//! The steps of the second deployment, taken as they are printed.

use davit_changes::{ChangeSet, Current, Remedy, Step, compare};
use davit_document::{Node, parse_apart};
use davit_object::Object;
use serde_json::json;

use crate::support::{Namespace, Project, each};

fn compose(keys: &str, volumes: &str) -> String {
    format!(
        "services:\n  db: {{image: 'busybox:local', command: sleep inf, stop_grace_period: 1s, {keys}}}\nvolumes: {{{volumes}}}"
    )
}

/// Shows that the stop is needed: the API server refuses the new output as it is.
fn assert_refused(namespace: &Namespace, project: &Project, cause: &str) {
    let run = namespace.dry_run(&project.convert("--no-auto").run.stdout);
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
    namespace.deploy(&project, "--no-auto");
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

fn parsed(yaml: &str) -> Vec<Object> {
    let unlist = |document: Node| {
        if document.get("items").is_null() { vec![document] } else { document.get("items").items().to_vec() }
    };
    parse_apart(yaml.into()).unwrap().into_iter().flat_map(unlist).map(Object::from).collect()
}

/// From what runs in the namespace, and its real claims, to what the project converts to.
fn changes_in(namespace: &Namespace, project: &Project) -> ChangeSet {
    let kinds = "deploy,sts,job,svc,secret,pvc,role,rolebinding,sa,pdb";
    let live = parsed(&namespace.sh(&format!("kubectl get {kinds} -l app.kubernetes.io/managed-by=davit -o json")));
    let wanted = parsed(&project.convert("--helper-image busybox:local").run.stdout);
    let claims = Some(live.iter().filter(|object| object.kind() == "PersistentVolumeClaim").collect());
    compare(&Current { objects: live.iter().collect(), kept: Vec::new(), claims }, &Vec::from_iter(&wanted))
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn objects_as_the_server_returns_them_give_no_finding() {
    let project = Project::new(
        "services:
  db: {image: db, volumes: [data:/d, files:/f], expose: [53, 53/udp], scale: 2, environment: [A=b]}
  migrate: {image: app, cpus: 0.5}
  web: {image: app, depends_on: {migrate: {condition: service_completed_successfully}}}
volumes: {data: , files: {labels: {davit.shared: 'true'}}}
x-davit:
  objects:
  - {render: job, use: {name: report, containers: [{name: a, image: a, tty: false, resources: {limits: {cpu: 0.5}}}]}}
  - {render: statefulset, use: {name: own, selector: {app: own}, containers: [{name: a, image: a}]}}",
    );
    let namespace = Namespace::without_pods();
    namespace.deploy(&project, "");
    // Not every cluster has a default class to fill in.
    namespace.try_sh(r#"kubectl patch pvc/files -p '{"spec":{"storageClassName":"usual"}}'"#, "");
    assert_ne!(namespace.field("pvc/files", ".spec.storageClassName"), "");
    let changes = changes_in(&namespace, &project);
    assert!(changes.findings.is_empty() && changes.needs_server_side.is_empty(), "{:?}", changes.findings);
    assert!(changes.leftovers.steps.is_empty() && changes.leftovers.unused_claims.is_empty());

    let compose = std::fs::read_to_string(project.folder.join("compose.yaml")).unwrap();
    project.write("compose.yaml", compose.replace("{cpu: 0.5}", "{cpu: 0.6}"));
    let findings = Vec::from_iter(changes_in(&namespace, &project).findings.into_iter().map(|finding| finding.change));
    assert_eq!(findings, ["the Job `report` changes, so it has to be created again, and runs again"]);
}

#[test]
#[ignore = "needs an API server; run tools/test"]
fn real_claims_decide_what_grows_and_what_may_be_copied_into() {
    let with = |volume: &str, size: &str, replicas: usize| {
        compose(
            &format!("scale: {replicas}, volumes: [{volume}:/d]"),
            &format!("{volume}: {{labels: {{davit.size: {size}}}}}"),
        )
    };
    let (namespace, project) = (Namespace::create(), Project::new(&with("old", "1Gi", 2)));
    namespace.deploy(&project, "--no-auto");
    namespace.eventually("kubectl get pvc/old-db-0 pvc/old-db-1");
    project.write("compose.yaml", with("old", "1Gi", 1));
    namespace.deploy(&project, "--no-auto");

    project.write("compose.yaml", with("old", "2Gi", 1));
    let grown = |step: &Step| if let Step::Grow { claim, .. } = step { Some(claim.name.to_string()) } else { None };
    assert_eq!(
        Vec::from_iter(changes_in(&namespace, &project).steps.iter().filter_map(grown)),
        ["old-db-0", "old-db-1"]
    );

    project.write("compose.yaml", with("new", "1Gi", 1));
    namespace.sh("kubectl delete statefulset/db");
    namespace.deploy(&project, "--no-auto --accept-changes");
    namespace.eventually("kubectl get pvc/new-db-0");
    project.write("compose.yaml", with("old", "1Gi", 1));
    let findings = changes_in(&namespace, &project).findings;
    let refusal = findings.iter().find(|finding| finding.remedy == Remedy::Refuse).unwrap();
    assert!(refusal.change.ends_with("`old-db-0`, which exists already and may hold older data"), "{refusal:?}");
}
