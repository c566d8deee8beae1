//! What the second conversion says. The other tiers take its steps on a cluster.

use serde_json::{Value, json};

use crate::support::{Project, each, text};

const FIRST: &str = "services:
  db: {image: db, volumes: [data:/data], environment: [A=b], scale: 2}
  web: {image: web, volumes: [files:/files]}
volumes:
  data: {labels: {davit.size: 2G}}
  files: {labels: {davit.shared: 'true'}}
";

fn changed(from: &str, to: &str) -> Project {
    let project = Project::new(FIRST);
    project.davit("convert --no-auto --no-network-policies").succeeds();
    assert!(FIRST.contains(from));
    project.with("compose.yaml", FIRST.replace(from, to))
}

#[test]
fn a_change_that_kubernetes_refuses_or_that_strands_data_stops_the_run_until_accepted() {
    for (from, to, label) in [
        ("2G", "3G", "the volume grows from 2Gi to 3Gi"),
        ("2G", "1G", "the volume shrinks from 2Gi to 1Gi"),
        ("2G", "2G, davit.storageClass: ssd", "the volume's storage class changes"),
        ("2G", "2G, davit.shared: 'true'", "the data is in the PVC `data-db-0`, but this mount would now use `data`"),
        (
            "2G",
            "2G, davit.subPath: 'false'",
            "the PVC `data-db-0` has its data in its folder `data`, but the container would look for it at its root",
        ),
        ("data:", "store:", "the data is in the PVC `data-db-0`, but this mount would now use `store-db-0`"),
        ("files:", "media:", "the data is in the PVC `files`, but this mount would now use `media`"),
        ("  db:", "  postgres:", "the data is in the PVC `data-db-0`, but this mount would now use `data-postgres-0`"),
        ("davit.shared: 'true'", "", "this Deployment becomes a StatefulSet"),
        ("volumes: [data:/data], ", "", "this StatefulSet becomes a Deployment"),
        (
            "[files:/files]",
            "[/files]",
            "this no longer mounts the PVC `files`, so what it writes to `/files` is lost with the pod",
        ),
        (
            "[data:/data]",
            "[{type: volume, source: data, target: /data, volume: {subpath: in}}]",
            "`/data` showed `/data` of the PVC `data-db-0`, and now shows `/data/in`",
        ),
        ("image: web", "image: web, expose: [80]", "the Service `web` gains its IP address"),
    ] {
        let project = changed(from, to);
        let message = project.refused("--no-auto --no-network-policies", "unsafe-change");
        assert!(message["places"].as_array().unwrap().iter().any(|place| place["label"] == label), "{to}: {message}");
        assert!(
            !message["steps"]
                .as_array()
                .unwrap()
                .iter()
                .any(|step| text(step).contains(" delete ") && text(step).contains("pvc"))
        );
        let accepted = project
            .davit_json("convert --no-auto --no-network-policies --accept-changes")
            .succeeds()
            .message("unsafe-change");
        assert_eq!((&accepted["severity"], &accepted["steps"]), (&json!("note"), &message["steps"]));
        assert_eq!(project.davit_json("convert --no-auto --no-network-policies").succeeds().codes("error"), [""; 0]);
    }
}

#[test]
fn an_ordinary_change_goes_through() {
    for (from, to) in [
        ("image: db", "image: db:2"),
        ("A=b", "A=c"),
        ("scale: 2", "scale: 3"),
        ("2G", "2048Mi"),
        (":/data", ":/var/data"),
    ] {
        assert!(
            !changed(from, to)
                .davit_json("convert --no-auto --no-network-policies")
                .succeeds()
                .stderr
                .contains("unsafe-change"),
            "{to}"
        );
    }
}

#[test]
fn another_namespace_would_start_on_empty_volumes() {
    let message = changed("2G", "2G").refused("--no-auto --no-network-policies -n elsewhere", "unsafe-change");
    assert_eq!(message["places"][0]["label"], "in another namespace, this volume starts empty");
}

#[test]
fn leftovers_come_with_a_command_that_spares_the_claims() {
    let project = changed(FIRST, "services: {other: {image: a}}");
    let run = project.davit_json("convert --no-auto --no-network-policies").succeeds();
    let command = "kubectl delete deployment/web poddisruptionbudget/db secret/db-env-613f01e37f service/db service/db-pods service/web \
                   statefulset/db --ignore-not-found";
    assert_eq!(run.message("objects-left-over")["steps"], json!([command]));
    assert_eq!(run.codes("note"), ["claims-left-over", "objects-left-over"]);
    assert!(text(&run.message("claims-left-over")["message"]).ends_with("`data-db-0`, `data-db-1`, `files`"));
    assert_eq!(Vec::from_iter(project.manifests().into_keys()), ["other-deployment.yaml", "other-service.yaml"]);
}

#[test]
fn a_damaged_file_cannot_be_compared() {
    let project = changed("2G", "1G");
    project
        .write("manifests/db-statefulset.yaml", project.manifests()["db-statefulset.yaml"].clone() + "<<<<<<< HEAD\n[");
    project.refused("--no-auto --no-network-policies", "previous-output-damaged");
    project.davit("convert --no-auto --no-network-policies --accept-changes").succeeds();
}

#[test]
fn a_renamed_singleton_is_followed_although_another_ref_keeps_the_old_one() {
    let compose = |name: &str| {
        format!(
            "services: {{web: {{image: a}}, {name}: {{image: db, volumes: [data:/d], labels: {{davit.singleton: true}}}}}}
volumes: {{data: {{labels: {{davit.singleton: true}}}}}}"
        )
    };
    let project = Project::new(&compose("db"));
    project.davit("convert --no-auto --no-network-policies dev a").succeeds();
    project.davit("convert --no-auto --no-network-policies dev b").succeeds();
    project.write("compose.yaml", compose("pg"));
    assert_eq!(
        project.refused("--no-auto --no-network-policies dev a", "unsafe-change")["places"][0]["label"],
        "the data is in the PVC `data-db-0`, but this mount would now use `data-pg-0`"
    );
    assert!(
        project
            .davit_json("convert --no-auto --no-network-policies dev a --accept-changes")
            .succeeds()
            .codes("note")
            .contains(&"singletons-kept".into())
    );
    assert!(project.manifests().contains_key("db-statefulset.yaml"));
}

#[test]
fn another_service_at_the_same_path_is_no_rename() {
    let project = changed("  db: {image: db, volumes: [data:/data]", "  minio: {image: minio, volumes: [blobs:/data]");
    let compose = std::fs::read_to_string(project.folder.join("compose.yaml")).unwrap() + "  blobs:\n";
    assert_eq!(
        project
            .with("compose.yaml", compose)
            .davit_json("convert --no-auto --no-network-policies")
            .succeeds()
            .codes("error"),
        [""; 0]
    );
}

#[test]
fn scaling_down_names_the_claims_that_stay() {
    let run = changed("scale: 2", "scale: 1").davit_json("convert --no-auto --no-network-policies").succeeds();
    assert!(text(&run.message("claims-left-over")["message"]).ends_with(": `data-db-1`"));
}

#[test]
fn a_change_among_ports_of_one_number_needs_server_side_apply() {
    let project = Project::new("services: {a: {image: a, expose: [53, 53/udp]}}");
    project.davit("convert --no-auto --no-network-policies").succeeds();
    project.write("compose.yaml", "services: {a: {image: a, expose: [53]}}");
    assert_eq!(
        project.davit_json("convert --no-auto --no-network-policies").succeeds().codes("warning"),
        ["needs-server-side-apply"]
    );
}

fn steps(message: &Value) -> Vec<&str> {
    message["steps"].as_array().unwrap().iter().map(text).collect()
}

/// The ConfigMap sorts before all of the project's own objects.
fn with_foreign_object(volumes: &str) -> String {
    format!(
        "services: {{db: {{image: db, volumes: [{volumes}]}}}}\nvolumes: {{data: , wal: }}
x-davit: {{objects: [{{render: configmap, use: {{name: a, namespace: monitoring}}}}]}}"
    )
}

#[test]
fn an_object_in_a_namespace_of_its_own_hides_no_change_of_namespace() {
    let project = Project::new(&with_foreign_object("data:/d"));
    project.davit("convert --no-auto --no-network-policies -n a").succeeds();
    let message = project.refused("--no-auto --no-network-policies -n b", "unsafe-change");
    assert_eq!(message["places"][0]["label"], "in another namespace, this volume starts empty");
    let accepted = project.davit_json("convert --no-auto --no-network-policies -n b --accept-changes").succeeds();
    let command = "kubectl -n a delete service/db service/db-pods statefulset/db --ignore-not-found";
    assert_eq!(steps(&accepted.message("objects-left-over")), [command]);
}

#[test]
fn a_namespace_that_is_named_at_last_may_be_the_same_one_so_nothing_is_left_over() {
    let accepted =
        changed("2G", "2G").davit_json("convert --no-auto --no-network-policies -n a --accept-changes").succeeds();
    assert!(!accepted.codes("note").contains(&"objects-left-over".into()), "{}", accepted.stderr);
}

#[test]
fn each_step_names_the_namespace_of_its_own_object() {
    let project = Project::new(&with_foreign_object("data:/d"));
    project.davit("convert --no-auto --no-network-policies -n a").succeeds();
    project.write("compose.yaml", with_foreign_object("data:/d, wal:/w"));
    let command = "kubectl -n a delete statefulset/db --ignore-not-found --cascade=foreground";
    assert_eq!(steps(&project.refused("--no-auto --no-network-policies -n a", "unsafe-change")), [command]);

    project.write("compose.yaml", "services: {web: {image: web}}");
    let expected = [
        "kubectl -n a delete service/db service/db-pods statefulset/db --ignore-not-found",
        "kubectl -n monitoring delete configmap/a --ignore-not-found",
    ];
    assert_eq!(
        steps(
            &project.davit_json("convert --no-auto --no-network-policies -n a").succeeds().message("objects-left-over")
        ),
        expected
    );
}

#[test]
fn no_step_deletes_what_may_hold_data() {
    let raw = |(version, kind): &(&str, &str)| {
        let spec = if *kind == "CustomResourceDefinition" {
            "{group: a.b, names: {kind: A, plural: as}, scope: Cluster, versions: []}"
        } else {
            "{}"
        };
        format!("{{render: raw, use: {{apiVersion: {version}, kind: {kind}, metadata: {{name: it}}, spec: {spec}}}}}")
    };
    let kinds = [
        ("v1", "Namespace"),
        ("v1", "PersistentVolume"),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
        ("postgresql.cnpg.io/v1", "Cluster"),
        ("serving.knative.dev/v1", "Service"),
        ("v1", "ResourceQuota"),
    ];
    let services = "services: {web: {image: web}}\n";
    let objects = Vec::from_iter(kinds.iter().map(raw)).join(", ");
    let project = Project::new(&format!("{services}x-davit: {{objects: [{objects}]}}"));
    project.davit("convert --no-auto --no-network-policies").succeeds();
    let run = project.with("compose.yaml", services).davit_json("convert --no-auto --no-network-policies").succeeds();
    assert_eq!(steps(&run.message("objects-left-over")), ["kubectl delete resourcequota/it --ignore-not-found"]);
    let kept = "`cluster.postgresql.cnpg.io/it`, `customresourcedefinition/it`, `namespace/it`, `persistentvolume/it`, \
                `service.serving.knative.dev/it`";
    assert!(text(&run.message("data-left-over")["message"]).ends_with(kept), "{}", run.stderr);
}

#[test]
fn data_is_followed_when_several_things_change_at_once() {
    for (from, to, label) in [
        (
            ["data:/data", "davit.size: 2G"],
            ["data:/srv", "davit.size: 2G, davit.subPath: 'false'"],
            "the PVC `data-db-0` has its data in its folder `data`, but the container would look for it at its root",
        ),
        (
            ["data:/data", "  data:"],
            ["store:/srv", "  store:"],
            "the data is in the PVC `data-db-0`, but this mount would now use `store-db-0`",
        ),
        (
            ["db: {image: db, volumes: [data:/data", "  data:"],
            ["pg: {image: db, volumes: [store:/srv", "  store:"],
            "the data is in the PVC `data-db-0`, but this mount would now use `store-pg-0`",
        ),
    ] {
        let project = changed(from[0], to[0]);
        project.write("compose.yaml", FIRST.replace(from[0], to[0]).replace(from[1], to[1]));
        let labels = each(&project.refused("--no-auto --no-network-policies", "unsafe-change")["places"], "label");
        assert!(labels.as_array().unwrap().contains(&json!(label)), "{labels}");
    }
}

#[test]
fn every_check_comes_before_the_first_deletion() {
    let message = changed("data:", "store:").refused("--no-auto --no-network-policies", "unsafe-change");
    let sort = |step: &str| {
        ["get pvc/", "run davit-check", " delete ", "run davit-copy"].iter().position(|words| step.contains(words))
    };
    assert_eq!(Vec::from_iter(steps(&message).into_iter().filter_map(sort)), [0, 0, 1, 1, 2, 3, 3]);
}
