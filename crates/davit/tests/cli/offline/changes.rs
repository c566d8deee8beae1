//! What the second conversion says. The other tiers take its steps on a cluster.

use serde_json::json;

use crate::support::{Project, text};

const FIRST: &str = "services:
  db: {image: db, volumes: [data:/data], environment: [A=b], scale: 2}
  web: {image: web, volumes: [files:/files]}
volumes:
  data: {labels: {davit.size: 2G}}
  files: {labels: {davit.shared: 'true'}}
";

fn changed(from: &str, to: &str) -> Project {
    let project = Project::new(FIRST);
    project.davit("convert").succeeds();
    assert!(FIRST.contains(from));
    project.with("compose.yaml", FIRST.replace(from, to))
}

#[test]
fn a_change_that_kubernetes_refuses_or_that_strands_data_stops_the_run_until_accepted() {
    for (from, to, label) in [
        ("2G", "3G", "the volume grows from 2Gi to 3Gi"),
        ("2G", "1G", "the volume shrinks from 2Gi to 1Gi"),
        ("2G", "2G, davit.storageClass: ssd", "the volume's storage class changes"),
        ("2G", "2G, davit.shared: 'true'", "this was the claim `data-db-0`, and is now `data`"),
        (
            "2G",
            "2G, davit.subPath: 'false'",
            "the data of `data-db-0` is in the folder `data`, but would be looked for at the root",
        ),
        ("data:", "store:", "this was the claim `data-db-0`, and is now `store-db-0`"),
        ("files:", "media:", "this was the claim `files`, and is now `media`"),
        ("  db:", "  postgres:", "this was the claim `data-db-0`, and is now `data-postgres-0`"),
        ("davit.shared: 'true'", "", "this Deployment becomes a StatefulSet"),
        ("volumes: [data:/data], ", "", "this StatefulSet becomes a Deployment"),
        (
            "[files:/files]",
            "[/files]",
            "this no longer mounts the claim `files`: what it writes to `/files` is lost with the pod",
        ),
        (
            "[data:/data]",
            "[{type: volume, source: data, target: /data, volume: {subpath: in}}]",
            "this showed `/data` of the claim `data-db-0`, and now shows `/data/in`",
        ),
        ("image: web", "image: web, expose: [80]", "the Service `web` gains its address"),
    ] {
        let project = changed(from, to);
        let message = project.refused("", "unsafe-change");
        assert!(message["places"].as_array().unwrap().iter().any(|place| place["label"] == label), "{to}: {message}");
        assert!(
            !message["steps"]
                .as_array()
                .unwrap()
                .iter()
                .any(|step| text(step).contains(" delete ") && text(step).contains("pvc"))
        );
        let accepted = project.davit_json("convert --accept-changes").succeeds().message("unsafe-change");
        assert_eq!((&accepted["severity"], &accepted["steps"]), (&json!("note"), &message["steps"]));
        assert_eq!(project.davit_json("convert").succeeds().codes("error"), [""; 0]);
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
        assert!(!changed(from, to).davit_json("convert").succeeds().stderr.contains("unsafe-change"), "{to}");
    }
}

#[test]
fn another_namespace_would_start_on_empty_volumes() {
    let message = changed("2G", "2G").refused("-n elsewhere", "unsafe-change");
    assert_eq!(message["places"][0]["label"], "in another namespace, every volume starts empty");
}

#[test]
fn leftovers_come_with_a_command_that_spares_the_claims() {
    let project = changed(FIRST, "services: {other: {image: a}}");
    let run = project.davit_json("convert").succeeds();
    let command = "kubectl delete deployment/web poddisruptionbudget/db secret/db-env-613f01e37f service/db service/db-pods service/web \
                   statefulset/db --ignore-not-found";
    assert_eq!(run.message("objects-left-over")["steps"], json!([command]));
    assert_eq!(run.codes("note"), ["claims-left-over", "objects-left-over"]);
    assert!(text(&run.message("claims-left-over")["message"]).ends_with("`data-db-0` to `data-db-1`, `files`"));
    assert_eq!(Vec::from_iter(project.manifests().into_keys()), ["other-deployment.yaml", "other-service.yaml"]);
}

#[test]
fn a_damaged_file_cannot_be_compared() {
    let project = changed("2G", "1G");
    project
        .write("manifests/db-statefulset.yaml", project.manifests()["db-statefulset.yaml"].clone() + "<<<<<<< HEAD\n[");
    project.refused("", "previous-output-damaged");
    project.davit("convert --accept-changes").succeeds();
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
    project.davit("convert dev a").succeeds();
    project.davit("convert dev b").succeeds();
    project.write("compose.yaml", compose("pg"));
    assert_eq!(
        project.refused("dev a", "unsafe-change")["places"][0]["label"],
        "this was the claim `data-db-0`, and is now `data-pg-0`"
    );
    assert!(
        project
            .davit_json("convert dev a --accept-changes")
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
    assert_eq!(project.with("compose.yaml", compose).davit_json("convert").succeeds().codes("error"), [""; 0]);
}

#[test]
fn scaling_down_names_the_claims_that_stay() {
    let run = changed("scale: 2", "scale: 1").davit_json("convert").succeeds();
    assert!(text(&run.message("claims-left-over")["message"]).ends_with(": `data-db-1`"));
}

#[test]
fn a_change_among_ports_of_one_number_needs_server_side_apply() {
    let project = Project::new("services: {a: {image: a, expose: [53, 53/udp]}}");
    project.davit("convert").succeeds();
    project.write("compose.yaml", "services: {a: {image: a, expose: [53]}}");
    assert_eq!(project.davit_json("convert").succeeds().codes("warning"), ["needs-server-side-apply"]);
}
