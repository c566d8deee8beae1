//! Bind mounts.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::workloads::app;
use crate::support::{Project, each, lines, text};

fn with_files(keys: &str) -> Project {
    app(keys)
        .with("app.conf", "a\n")
        .with("site/index.html", "b")
        .with("site/css/main.css", [0xff, 0])
        .with("empty/.gitkeep", "")
}

#[test]
fn by_default_each_is_left_out_and_a_loss_of_data_is_named() {
    for (bind, code) in [
        ("./app.conf:/app.conf", "bind-ignored"),
        ("./site:/site:ro", "bind-ignored"),
        ("/var/run/docker.sock:/var/run/docker.sock", "bind-ignored"),
        ("./data:/var/lib/data", "bind-data-lost"),
        ("/etc/pihole:/data", "bind-data-lost"),
    ] {
        let objects = with_files(&format!("volumes: ['{bind}']")).convert("--no-auto");
        assert_eq!((objects.warnings(), lines(&objects.run.message(code))), (vec![code.to_owned()], vec![2]), "{bind}");
        assert_eq!(objects.pod("Deployment/app")["volumes"], json!(null));
    }
}

#[test]
fn a_file_or_read_only_folder_is_carried_as_a_config_map() {
    let objects =
        with_files("volumes: ['./app.conf:/etc/app.conf:ro', './site:/www:ro']").convert("--no-auto --binds carry");
    assert_eq!(objects.get("ConfigMap/app-etc-app-conf")["data"], json!({"app.conf": "a\n"}));
    let site = objects.get("ConfigMap/app-www");
    assert_eq!(
        (&site["data"], site["binaryData"].as_object().unwrap().values().next()),
        (&json!({"index.html": "b"}), Some(&json!("/wA=")))
    );
    assert_eq!(
        each(&objects.pod("Deployment/app")["volumes"][1]["configMap"]["items"], "path"),
        json!(["css/main.css", "index.html"])
    );
    assert_eq!(each(&objects.container("Deployment/app")["volumeMounts"], "subPath"), json!(["app.conf", null]));
    assert_eq!(objects.run.stderr, "");
}

#[test]
fn an_absent_or_empty_folder_is_a_volume_under_the_storage_rules() {
    let keys = "volumes: ['./db/data:/data', './db/data/wal:/wal', './empty:/e'], labels: {davit.bind./data.size: 3G}";
    let objects = with_files(keys).convert("--no-auto --binds carry");
    let templates = &objects.get("StatefulSet/app")["spec"]["volumeClaimTemplates"];
    assert_eq!(each(&each(templates, "metadata"), "name"), json!(["db-data", "empty"]));
    assert_eq!(templates[0]["spec"]["resources"]["requests"]["storage"], "3Gi");
    assert_eq!(
        each(&objects.container("StatefulSet/app")["volumeMounts"], "subPath"),
        json!(["data", "data/wal", "data"])
    );

    let two = |labels: &str| {
        Project::new(&format!(
            "services:\n  a: {{image: a, volumes: ['./up:/up'], labels: {{{labels}}}}}\n  b: {{image: b, volumes: ['./up:/in:ro']}}"
        ))
    };
    assert!(
        text(&two("").refused("--no-auto --binds carry", "volume-not-shared")["help"][0])
            .contains("davit.bind./up.shared")
    );
    two("davit.bind./up.shared: 'true'").convert("--no-auto --binds carry").get("PersistentVolumeClaim/up");
}

#[test]
fn an_ambiguous_bind_names_choices_that_all_work() {
    for (bind, choices) in [
        ("./site:/t", "config copy claim ignore"),
        ("./missing.conf:/t.conf", "claim ignore"),
        ("./big:/t:ro", "claim ignore"),
        ("/var/run/docker.sock:/t", "host ignore"),
        ("../elsewhere:/t", "claim host ignore"),
    ] {
        let project = |labels: &str| {
            with_files(&format!("volumes: ['{bind}'], labels: {{{labels}}}"))
                .with("big/file", vec![b'x'; (1 << 20) + 1])
        };
        let message = project("").refused("--no-auto --binds carry", "bind-ambiguous");
        let offered: Vec<&str> =
            text(&message["help"][0]).lines().skip(1).map(|line| line.split_whitespace().next().unwrap()).collect();
        assert_eq!(offered.join(" "), choices, "{bind}");
        for choice in offered {
            project(&format!("davit.bind.{}: {choice}", bind.split(':').nth(1).unwrap()))
                .convert("--no-auto --binds carry");
        }
    }
}

#[test]
fn a_label_decides_for_one_mount_whatever_the_flag() {
    let keys = "volumes: ['./app.conf:/a', '/dev/dri:/dri', './site:/s'], labels: {davit.bind./a: secret, davit.bind./dri: host, davit.bind./s: ignore}";
    let objects = with_files(keys).convert("--no-auto");
    assert_eq!(objects.secret("app-a", "app.conf"), "a\n");
    assert_eq!(each(&objects.pod("Deployment/app")["volumes"], "hostPath"), json!([null, {"path": "/dev/dri"}]));
    assert_eq!(objects.warnings(), [""; 0]);
    let mistyped = with_files("volumes: ['./site:/site'], labels: {davit.bind./stie: config}").convert("--no-auto");
    assert_eq!(mistyped.run.message("unknown-label")["help"], json!(["did you mean `/site`?"]));
}

#[test]
fn no_bind_reads_from_outside_the_project_unless_its_own_label_says_so() {
    for bind in ["../private.txt:/t:ro", "./link:/t:ro", "./site:/t:ro", "./up/private.txt:/t:ro"] {
        let own = ["davit.bind./t: config", "davit.bind./t: secret"].into_iter().filter(|_| !bind.starts_with(".."));
        for labels in ["", "davit.bind: config"].into_iter().chain(own) {
            let project =
                with_files(&format!("volumes: ['{bind}'], labels: {{{labels}}}")).with("../private.txt", "private");
            for (target, link) in [("../private.txt", "link"), ("../../private.txt", "site/link"), ("..", "up")] {
                symlink(target, project.folder.join(link)).unwrap();
            }
            project.refused("--no-auto --binds carry", "bind-ambiguous");
        }
    }
}

#[test]
fn a_loop_of_links_ends_in_an_error() {
    let project = with_files("volumes: ['./site:/t:ro']");
    symlink(".", project.folder.join("site/again")).unwrap();
    project.refused("--no-auto --binds carry", "bind-ambiguous");
}

#[test]
fn a_bind_of_the_project_leaves_out_davits_output_and_git() {
    let project = app("volumes: ['.:/app:ro'], environment: [A=b]").with(".git/config", "x");
    project.davit("convert --no-auto --binds carry --freeze off").succeeds();
    let first = project.manifests();
    project.davit("convert --no-auto --binds carry --freeze off").succeeds();
    assert_eq!((&project.manifests(), first["app-app-configmap.yaml"].contains("git")), (&first, false));
}

#[test]
fn a_writable_file_gets_a_warning() {
    assert_eq!(
        with_files("volumes: ['./app.conf:/a.conf']").convert("--no-auto --binds carry").warnings(),
        ["bind-read-only"]
    );
    assert_eq!(app("volumes: ['./app.db:/app.db']").convert("--no-auto").warnings(), ["bind-data-lost"]);
}

#[test]
fn a_link_to_a_manifest_outside_the_project_is_refused_unread() {
    let project = Project::new("services: {web: {image: a, volumes: ['./conf:/conf:ro']}}")
        .with("conf/a.txt", "a")
        .with("../other.yaml", davit_object::OwnMark::Yaml.line("no ref"));
    std::os::unix::fs::symlink("../../other.yaml", project.folder.join("conf/link.yaml")).unwrap();
    assert!(
        project.refused("--no-auto --binds carry", "bind-ambiguous").to_string().contains("leads out of the project")
    );
}
