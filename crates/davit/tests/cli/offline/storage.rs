//! Storage decides the workload, and identity is for ever.

use serde_json::json;

use crate::support::{Project, each, lines, text};

const BOTH_SORTS: &str = r#"
services:
  db: {image: db, volumes: ["wal:/wal", "data:/data", "uploads:/uploads:ro"]}
  web: {image: web, volumes: ["uploads:/uploads"]}
  cache: {image: cache}
volumes:
  wal:
  data: {labels: {davit.size: 20Gi, k8ify.storageClass: ssd}}
  uploads: {labels: {davit.shared: "true"}}
"#;

#[test]
fn an_unshared_volume_makes_a_stateful_set_and_a_shared_one_a_single_claim() {
    let objects = Project::new(BOTH_SORTS).convert("--no-auto --compat none");
    let expected = "Deployment/cache Deployment/web PersistentVolumeClaim/uploads \
                    Service/cache Service/db Service/db-pods Service/web StatefulSet/db";
    assert_eq!(objects.names().join(" "), expected);
    let shared = objects.get("PersistentVolumeClaim/uploads");
    assert_eq!(
        shared["spec"],
        json!({"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}})
    );
    for workload in ["StatefulSet/db", "Deployment/web"] {
        assert_eq!(
            objects.pod(workload)["volumes"],
            json!([{"name": "uploads", "persistentVolumeClaim": {"claimName": "uploads"}}])
        );
    }
    assert_eq!(objects.warnings(), [""; 0]);
}

#[test]
fn names_selectors_and_layout_are_these_for_ever() {
    let objects = Project::new(BOTH_SORTS).convert("--no-auto dev pr-7");
    let spec = &objects.get("StatefulSet/db-pr-7")["spec"];
    let selector = json!({"app.kubernetes.io/name": "db", "app.kubernetes.io/instance": "db-pr-7"});
    assert_eq!(spec["selector"], json!({"matchLabels": selector}));
    assert_eq!((text(&spec["serviceName"]), text(&spec["podManagementPolicy"])), ("db-pr-7-pods", "Parallel"));
    let labels = json!({"app.kubernetes.io/managed-by": "davit", "davit.dev/ref": "pr-7"});
    let keep = json!({
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
        "helm.sh/resource-policy": "keep",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
    });
    let mut templates = json!([
        {"metadata": {"name": "data", "labels": labels, "annotations": keep},
         "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "20Gi"}}, "storageClassName": "ssd"}},
        {"metadata": {"name": "wal", "labels": labels, "annotations": keep},
         "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}},
    ]);
    // The rest is what the API server fills in anyway.

    for template in templates.as_array_mut().unwrap() {
        (template["apiVersion"], template["kind"]) = (json!("v1"), json!("PersistentVolumeClaim"));
        (template["spec"]["volumeMode"], template["status"]) = (json!("Filesystem"), json!({"phase": "Pending"}));
    }
    assert_eq!(spec["volumeClaimTemplates"], templates);
    let shared = json!({"name": "uploads-pr-7", "labels": labels, "annotations": keep});
    assert_eq!(objects.get("PersistentVolumeClaim/uploads-pr-7")["metadata"], shared);
    let mounts = json!([
        {"name": "wal", "mountPath": "/wal", "subPath": "data"},
        {"name": "data", "mountPath": "/data", "subPath": "data"},
        {"name": "uploads", "mountPath": "/uploads", "subPath": "data", "readOnly": true},
    ]);
    assert_eq!(objects.container("StatefulSet/db-pr-7")["volumeMounts"], mounts);
    assert_eq!(objects.get("Service/db-pr-7")["spec"], json!({"clusterIP": "None", "selector": selector}));
    let all_pods = json!({"clusterIP": "None", "selector": selector, "publishNotReadyAddresses": true});
    assert_eq!(objects.get("Service/db-pr-7-pods")["spec"], all_pods);
}

fn with_volume(definition: &str) -> Project {
    Project::new(&format!("services:\n  db: {{image: db, volumes: [data:/data]}}\nvolumes:\n  data: {definition}\n"))
}

#[test]
fn sizes_are_binary_in_every_spelling() {
    for (size, expected) in
        [("10G", "10Gi"), ("10Gi", "10Gi"), ("10GiB", "10Gi"), ("10 gb", "10Gi"), ("1.5G", "1536Mi"), ("2T", "2Ti")]
    {
        let objects = with_volume(&format!("{{labels: {{k8ify.size: {size}}}}}")).convert("--no-auto");
        assert_eq!(
            objects.get("StatefulSet/db")["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"],
            expected
        );
    }
}

#[test]
fn a_bad_label_is_an_error_at_its_line() {
    for label in
        ["davit.size: ten", "davit.size: 10", "davit.size: -1G", "k8ify.shared: truest", "davit.storageClass: Fast_SSD"]
    {
        assert_eq!(
            lines(&with_volume(&format!("{{labels: {{{label}}}}}")).refused("--no-auto", "bad-label")),
            [4],
            "{label}"
        );
    }
    with_volume("{labels: {davit.size: 1G, k8ify.size: 2G}}").refused("--no-auto", "label-conflict");
    with_volume("{labels: {davit.size: 1G, k8ify.size: 1024Mi}}").convert("--no-auto");
}

#[test]
fn a_mistyped_label_gets_a_hint() {
    for (label, hint) in [
        ("davit.shraed", "did you mean `davit.shared`?"),
        ("k8ify.storageclass", "did you mean `k8ify.storageClass`?"),
        ("davit-shared", "did you mean `davit.shared`?"),
        ("davit.partOf", "this label belongs on a service"),
    ] {
        let objects = with_volume(&format!("{{labels: {{{label}: x}}}}")).convert("--no-auto");
        assert_eq!(objects.run.message("unknown-label")["help"], json!([hint]));
    }
}

#[test]
fn a_singleton_is_the_same_under_every_ref() {
    let project = Project::new(
        r#"
services:
  db: {image: db, labels: {davit.singleton: "true"}, volumes: ["data:/data", "files:/files"], environment: {A: b}}
  web: {image: web}
volumes:
  data: {labels: {k8ify.singleton: "true"}}
  files: {labels: {davit.singleton: "true", davit.shared: "true"}}
"#,
    );
    let (plain, preview) = (project.convert("--no-auto"), project.convert("--no-auto dev one"));
    for name in ["StatefulSet/db", "Service/db", "Secret/db-env", "PersistentVolumeClaim/files"] {
        assert_eq!(plain.get(name), preview.get(name));
    }
    assert_ne!(plain.get("Service/web")["spec"]["selector"], preview.get("Service/web-one")["spec"]["selector"]);
}

#[test]
fn refs_that_look_alike_get_different_names() {
    let project = Project::new("services: {web: {image: web}}");
    let refs = ["12-fix", "34-fix", "fix/a", "fix_a", "fix-a", "Fix-a", "ü", "ö", &"x".repeat(80), &"x".repeat(81)];
    let mut names: Vec<String> =
        refs.iter().map(|name| project.convert(&format!("--no-auto dev {name}")).names()[0].to_owned()).collect();
    names.sort();
    names.dedup();
    assert_eq!(names.len(), refs.len());
}

#[test]
fn a_ref_cannot_take_a_name_of_the_deployment_without_one() {
    let project = Project::new("services:\n  web: {image: a}\n  web-api: {image: b}\n");
    assert_eq!(lines(&project.refused("--no-auto dev api", "name-collision")), [2, 3]);
    with_volume("{}").refused("--no-auto dev pods", "name-collision");
}

#[test]
fn the_three_storage_errors_show_every_place_and_a_fix_in_one_run() {
    let project = Project::new(
        r#"services:
  web:
    image: web
    volumes:
      - uploads:/uploads
      - cahce:/cache
  worker:
    image: worker
    volumes:
      - uploads:/data
      - cahce:/cache
  db:
    image: db
    labels: {davit.singleton: "true"}
    volumes:
      - data:/data
volumes:
  uploads:
  cache:
  data:
"#,
    );
    let run = project.davit_json("convert --no-auto");
    assert_eq!(run.codes("error"), ["singleton-mismatch", "undefined-volume", "volume-not-shared"]);
    for (code, places, fix) in [
        ("undefined-volume", &[6, 11][..], "did you mean `cache`?"),
        ("volume-not-shared", &[5, 10], "davit.shared"),
        ("singleton-mismatch", &[14, 16, 20], "davit.singleton"),
    ] {
        assert_eq!(lines(&run.message(code)), places);
        assert!(text(&run.message(code)["help"][0]).contains(fix), "{code}");
    }
    assert_eq!((run.status, project.folder.join("manifests").exists()), (Some(1), false));
}

#[test]
fn a_singleton_volume_needs_a_singleton_service() {
    with_volume("{labels: {davit.singleton: yes}}").refused("--no-auto", "singleton-mismatch");
}

#[test]
fn an_external_volume_is_an_existing_claim_at_its_root() {
    let project = with_volume("{external: true, name: old_data}");
    let objects = project.convert("--no-auto");
    assert_eq!(objects.names(), ["Deployment/db", "Service/db"]);
    assert_eq!(objects.pod("Deployment/db")["volumes"][0]["persistentVolumeClaim"]["claimName"], "old-data");
    assert_eq!(objects.container("Deployment/db")["volumeMounts"], json!([{"name": "data", "mountPath": "/data"}]));
    assert_eq!(objects.get("Deployment/db")["spec"]["strategy"]["type"], "Recreate");
    project.refused("--no-auto dev one", "claim-shared-by-refs");
}

#[test]
fn scratch_space_is_an_empty_dir() {
    let objects = Project::new(
        "services:
  a:
    image: a
    shm_size: 128m
    tmpfs: /run:size=64m
    volumes: [/cache, {type: tmpfs, target: /tmp}]",
    )
    .convert("--no-auto");
    assert_eq!(
        each(&objects.container("Deployment/a")["volumeMounts"], "mountPath"),
        json!(["/cache", "/tmp", "/run", "/dev/shm"])
    );
    let expected = json!([{}, {"medium": "Memory"}, {"medium": "Memory", "sizeLimit": "64Mi"}, {"medium": "Memory", "sizeLimit": "128Mi"}]);
    assert_eq!(each(&objects.pod("Deployment/a")["volumes"], "emptyDir"), expected);
    assert_eq!(objects.warnings(), ["anonymous-volume", "tmpfs-kept"]);
}

#[test]
fn a_subpath_lies_under_the_data_folder_unless_that_is_off() {
    let compose = |subpath: &str| {
        Project::new(&format!(
            "services:
  a:
    image: a
    volumes:
      - {{type: volume, source: one, target: /1, volume: {{subpath: {subpath}}}}}
      - {{type: volume, source: two, target: /2, volume: {{subpath: in}}}}
      - two:/3
volumes: {{one: , two: {{labels: {{davit.subPath: 'false'}}}}}}"
        ))
    };
    assert_eq!(
        each(&compose("in").convert("--no-auto").container("StatefulSet/a")["volumeMounts"], "subPath"),
        json!(["data/in", "in", null])
    );
    assert_eq!(lines(&compose("../up").refused("--no-auto", "bad-value")), [5]);
}

#[test]
fn names_that_would_collide_are_an_error() {
    for compose in [
        "services:\n  my_db: {image: a}\n  my-db: {image: b, volumes: [vol:/v]}\nvolumes: {vol: }",
        "services: {a: {image: a, volumes: [x_y:/1, x.y:/2]}}\nvolumes:\n  x_y:\n  x.y:",
        "services: {b-c: {image: a, volumes: [aa:/v]}, c: {image: a, volumes: [aa-b:/v]}}\nvolumes:\n  aa:\n  aa-b:",
        "services:\n  db: {image: a, volumes: [vol:/v]}\n  db-pods: {image: a}\nvolumes: {vol: }",
        "services: {a: {image: a, environment: [A=b], secrets: [a_env]}}\nsecrets:\n  a_env: {file: compose.yaml}",
    ] {
        assert_eq!(lines(&Project::new(compose).refused("--no-auto", "name-collision")).len(), 2, "{compose}");
    }
}

#[test]
fn a_job_gets_a_claim_of_its_own_and_a_daemon_set_an_error() {
    let compose = |keys: &str| {
        Project::new(&format!("services:\n  a: {{image: a, volumes: [vol:/v], {keys}}}\nvolumes: {{vol: }}"))
    };
    for keys in ["labels: {davit.kind: job}", "labels: {davit.schedule: '@daily'}"] {
        assert_eq!(
            compose(keys).convert("--no-auto").get("PersistentVolumeClaim/vol")["spec"]["accessModes"],
            json!(["ReadWriteOnce"])
        );
    }
    compose("deploy: {mode: global}").refused("--no-auto", "volume-on-daemonset");
}

#[test]
fn driver_options_are_not_dropped_in_silence() {
    let objects = with_volume("{driver: local, driver_opts: {type: nfs}}").convert("--no-auto");
    assert_eq!(objects.run.message("key-not-carried")["message"], "`driver_opts` is not carried over");
}

#[test]
fn a_volume_name_of_one_letter_is_a_drive_to_compose() {
    let objects = Project::new("services: {a: {image: a, volumes: [d:/data]}}\nvolumes: {d: }").convert("--no-auto");
    assert!(text(&objects.run.message("anonymous-volume")["places"][0]["label"]).contains("Windows drive"));
}
