//! `--compat k8ify`, where its golden cases say nothing.

use serde_json::json;

use crate::support::{Objects, Project, each, lines, text};

fn project(compose: &str) -> Project {
    Project::empty().with("compose.yml", compose)
}

fn compat(compose: &str, arguments: &str) -> Objects {
    project(compose).convert(&format!("{arguments} --compat k8ify"))
}

const STORAGE: &str = "services:
  db: {image: a, volumes: [wal:/wal, my_data:/data, my_files:/files]}
volumes:
  wal: {labels: {k8ify.size: 0.7G}}
  my_data: {labels: {k8ify.size: 1.5 gib, k8ify.storageClass: ''}}
  my_files: {labels: {k8ify.shared: true}}
";

#[test]
fn refs_sizes_and_claims_are_k8ifys() {
    let objects = compat(STORAGE, "prod feat/foo");
    assert_eq!(objects.names(), ["PersistentVolumeClaim/my-files-feat-foo", "StatefulSet/db-feat-foo"]);
    let labels = json!({"k8ify.ref-slug": "feat-foo", "k8ify.service": "db"});
    let spec = &objects.get("StatefulSet/db-feat-foo")["spec"];
    assert_eq!(
        (&spec["selector"]["matchLabels"], &spec["serviceName"], &spec["podManagementPolicy"]),
        (&labels, &json!("db-feat-foo"), &json!(null))
    );
    let first = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "my-data", "labels": labels}, "status": {},
                       "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1536Mi"}}, "storageClassName": ""}});
    assert_eq!(spec["volumeClaimTemplates"][0], first);
    assert_eq!(spec["volumeClaimTemplates"][1]["spec"]["resources"]["requests"]["storage"], "751619276");
    assert_eq!(
        spec["template"]["spec"]["volumes"],
        json!([{"name": "my-files", "persistentVolumeClaim": {"claimName": "my-files-feat-foo"}}])
    );
    assert_eq!(
        each(&objects.container("StatefulSet/db-feat-foo")["volumeMounts"], "subPath"),
        json!([null, null, null])
    );
    compat(STORAGE, "prod qa").get("StatefulSet/db-znoj");
    assert!(compat(STORAGE, "prod 12-fix-login").warnings().contains(&"k8ify-defect".into()));
}

#[test]
fn the_order_that_k8ify_drew_can_be_fixed() {
    let question = compat(STORAGE, "").run.message("order-unknown");
    assert_eq!(
        question["steps"],
        json!(["kubectl get statefulset/db-oasp -o jsonpath='{.spec.volumeClaimTemplates[*].metadata.name}'"])
    );
    let ordered =
        |order: &str| STORAGE.replace("image: a,", &format!("image: a, labels: {{davit.claimOrder: '{order}'}},"));
    for order in ["wal my-data", "wal,my_data"] {
        let objects = compat(&ordered(order), "--strict");
        assert_eq!(
            each(&each(&objects.get("StatefulSet/db-oasp")["spec"]["volumeClaimTemplates"], "metadata"), "name"),
            json!(["wal", "my-data"])
        );
    }
    project(&ordered("wall")).refused("--compat k8ify", "bad-label");

    let deployed = project(&ordered("wal"));
    deployed.davit("convert --compat k8ify").succeeds();
    let message = deployed.with("compose.yml", STORAGE).refused("--compat k8ify", "unsafe-change");
    assert_eq!(message["help"][0], "to keep the order, label the service `davit.claimOrder: wal,my-data`");
}

#[test]
fn parts_follow_their_order_in_containers_ports_and_the_hash() {
    let objects = compat(
        "services:
  app: {image: a, ports: [1], labels: {davit.partOrder: 'z-oasp, b'}}
  b: {image: b, ports: [2], labels: {k8ify.partOf: app}, environment: {b: 2}}
  z: {image: z, ports: [3], labels: {k8ify.partOf: app}, environment: {a: 1}}",
        "--strict",
    );
    assert_eq!(
        each(&objects.pod("Deployment/app-oasp")["containers"], "name"),
        json!(["app-oasp", "z-oasp", "b-oasp"])
    );
    assert_eq!(each(&objects.get("Service/app-oasp")["spec"]["ports"], "port"), json!([1, 3, 2]));
    // printf a1b2 | sha256sum
    let annotations =
        json!({"k8ify.restart-trigger-config": "85337816d263d362acb23a4255a636191075c2a90c47f2ee6db3362f7df11203"});
    assert_eq!(objects.get("Deployment/app-oasp")["spec"]["template"]["metadata"]["annotations"], annotations);
}

#[test]
fn the_hash_covers_a_generated_secret_that_is_referred_to() {
    let objects = compat(
        "services: {a: {image: a, environment: ['X=$_ref_:z-oasp-env:a']}, z: {image: z, environment: {b: 2, a: 1}}}",
        "",
    );
    let hash = |name: &str| {
        text(&objects.get(name)["spec"]["template"]["metadata"]["annotations"]["k8ify.restart-trigger-config"])
            .to_owned()
    };
    assert_eq!(hash("Deployment/a-oasp"), hash("Deployment/z-oasp"));
}

#[test]
fn udp_reaches_the_service_and_leaves_the_pod_as_it_was() {
    let compose = "services: {dns: {image: a, ports: ['53:53/tcp', '53:53/udp']}}";
    let objects = compat(compose, "--strict");
    let ports = json!([{"name": "53", "port": 53, "targetPort": 53}, {"name": "53-udp", "port": 53, "targetPort": 53, "protocol": "UDP"}]);
    assert_eq!(objects.get("Service/dns-oasp")["spec"]["ports"], ports);
    assert_eq!(
        objects.container("Deployment/dns-oasp")["ports"],
        json!([{"containerPort": 53}, {"containerPort": 53}])
    );
    assert_eq!(
        each(&compat(compose, "--carry ports").container("Deployment/dns-oasp")["ports"], "protocol"),
        json!(["TCP", "UDP"])
    );
    assert_eq!(compat("services: {dns: {image: a, ports: [53/udp]}}", "").warnings(), ["k8ify-defect"]);
}

#[test]
fn limits_follow_reservations_unless_any_is_stated() {
    let resources = |limits: &str| {
        let compose = format!(
            "services: {{a: {{image: a, cpus: 3, deploy: {{resources: {{reservations: {{cpus: '0.3', memory: 1500k}}, {limits}}}}}}}}}"
        );
        compat(&compose.replace("cpus: 3, ", if limits.is_empty() { "cpus: 7, " } else { "" }), "")
            .container("Deployment/a-oasp")["resources"]
            .clone()
    };
    assert_eq!(
        resources(""),
        json!({"requests": {"cpu": "300m", "memory": "1Mi"}, "limits": {"cpu": "3", "memory": "1Mi"}})
    );
    assert_eq!(resources("limits: {memory: 1G}")["limits"], json!({"memory": "1Gi"}));
}

#[test]
fn what_k8ify_ignores_gets_one_note_and_can_be_carried_key_by_key() {
    let compose = |keys: &str| {
        format!("services:\n  a: {{image: a, ports: [80], volumes: ['data:/d{keys}}}\nvolumes: {{data: }}")
    };
    let bare = compat(&compose("']"), "");
    let keys = ":ro', './x:/x'], user: '5', scale: 3, healthcheck: {test: ok}, labels: {team: x}, restart: 'no', deploy: {mode: global}";
    let full = compose(keys).replace("scale: 3, ", "");
    let objects = compat(&full, "");
    assert_eq!(objects.all, bare.all);
    assert_eq!(objects.run.messages().len(), 1);
    let ignored = "`bind mounts`, `deploy.mode`, `healthcheck`, `labels`, `restart`, `user`, `volumes.read_only`";
    assert!(text(&objects.run.message("compat-ignored")["message"]).contains(ignored));

    let mut expected = bare.container("StatefulSet/a-oasp").clone();
    expected["readinessProbe"] = json!({"exec": {"command": ["/bin/sh", "-c", "ok"]}, "periodSeconds": 30, "timeoutSeconds": 30, "failureThreshold": 3});
    assert_eq!(compat(&full, "--carry healthcheck").container("StatefulSet/a-oasp"), &expected);
    expected["volumeMounts"][0]["readOnly"] = json!(true);
    assert_eq!(
        compat(&format!("{full}\nx-davit: {{carry: [volumes.read_only]}}"), "--carry healthcheck")
            .container("StatefulSet/a-oasp"),
        &expected
    );
    assert_eq!(
        project(&full).refused("--compat k8ify --carry healthchek", "bad-value")["help"][0],
        "did you mean `healthcheck`?"
    );
    assert_eq!(
        compat("services: {a: {image: a, scale: 3}}", "").get("Deployment/a-oasp")["spec"]["replicas"],
        json!(null)
    );
}

#[test]
fn a_defect_that_would_change_the_pod_is_kept_and_named() {
    let compose = "services: {a: {image: a, ports: [80], tmpfs: ['/run:size=1m'], command: ['$$(A)'], labels: {k8ify.liveness.port: 81}}}";
    let objects = compat(compose, "");
    let container = objects.container("Deployment/a-oasp");
    assert_eq!(container["volumeMounts"], json!([{"name": "a-tmpfs-run-size-1m", "mountPath": "/run:size=1m"}]));
    assert_eq!((&container["livenessProbe"]["tcpSocket"]["port"], &container["args"]), (&json!(80), &json!(["$(A)"])));
    assert_eq!(objects.run.messages().iter().filter(|message| message["code"] == "k8ify-defect").count(), 2);
    assert_eq!(compat(compose, "--carry tmpfs").container("Deployment/a-oasp")["volumeMounts"][0]["mountPath"], "/run");
    project("services: {a: {image: a, ports: [22], labels: {k8ify.exposePlain.22: false}}}")
        .refused("--compat k8ify", "bad-label");
}

#[test]
fn the_files_are_those_that_k8ify_finds() {
    let service = |name: &str| format!("services: {{{name}: {{image: '${{COMPOSE_PROJECT_NAME}}${{DOT:-}}'}}}}");
    let mut project = Project::empty().with(".env", "DOT=dot").with_variable("COMPOSE_PROFILES", "p");
    for (file, name) in [
        ("compose.yml", "a"),
        ("compose-dev.yml", "b"),
        ("docker-compose-dev.yml", "c"),
        ("compose.override.yml", "d"),
        ("compose.yaml", "e"),
    ] {
        project = project.with(file, service(name));
    }
    let project = project
        .with("sub/x.yml", "services: {f: {image: f, env_file: here.env}, g: {image: g, profiles: [p]}}")
        .with("here.env", "A=b");
    let objects = project.convert("--compat k8ify");
    assert_eq!(objects.names(), ["Deployment/a-oasp", "Deployment/b-oasp", "Deployment/c-oasp"]);
    assert_eq!(objects.container("Deployment/a-oasp")["image"], "k8ify");
    assert_eq!(project.convert("--compat k8ify -f sub/x.yml").names(), ["Deployment/f-oasp", "Secret/f-oasp-env"]);
    assert_eq!(project.convert("prod --compat k8ify").warnings(), ["environment-unknown"]);
    project.refused("--compat k8ify -f absent.yml", "file-unreadable");
    Project::empty().refused("--compat k8ify", "no-compose-file");
}

#[test]
fn the_project_can_ask_for_it_and_the_flag_overrules() {
    let project = project("services: {a: {image: a}}\nx-davit: {compat: k8ify}")
        .with("compose-dev.yml", "services: {b: {image: b}}");
    assert_eq!(project.convert("").names(), ["Deployment/a-oasp", "Deployment/b-oasp"]);
    assert_eq!(project.convert("--compat none").names(), ["Deployment/a", "Service/a"]);
}

#[test]
fn k8ifys_spelling_beside_volumes_asks_for_a_choice() {
    assert_eq!(lines(&project(STORAGE).convert("").run.message("compat-unset")), [5]);
    assert_eq!(project(STORAGE).convert("--compat none").warnings(), [""; 0]);
    assert_eq!(project("services: {a: {image: a, labels: {k8ify.singleton: true}}}").convert("").warnings(), [""; 0]);
}

#[test]
fn k8ifys_output_is_taken_over_only_with_the_switch() {
    let project = project(&STORAGE.replace("services:", "services:\n  gone: {image: a}"));
    project.davit("convert --compat k8ify").succeeds();
    project.write("compose.yml", STORAGE);
    project.refused("", "k8ify-manifests");
    // Without its first line, a file is as k8ify would have left it.
    for (name, text) in project.manifests() {
        project.write(&format!("manifests/{name}"), text.split_once('\n').unwrap().1);
    }
    project.refused("--accept-changes", "k8ify-manifests");
    let moving = project.davit_json("convert --compat none");
    assert_eq!(moving.codes("error"), ["k8ify-manifests", "unsafe-change"]);
    assert!(moving.stderr.contains("the data is in the PVC `wal-db-oasp-0`, but this mount would now use `wal-db-0`"));
    project.davit("convert --compat k8ify").succeeds();
    assert_eq!(
        Vec::from_iter(project.manifests().into_keys()),
        ["db-oasp-statefulset.yaml", "my-files-oasp-persistentvolumeclaim.yaml"]
    );
    project.davit("convert --compat none --accept-changes").succeeds();
    assert!(project.manifests().keys().all(|name| !name.contains("oasp")));
    project.refused("--compat k8ify", "unsafe-change");
}

#[test]
fn k8ifys_failures_are_failures_here_too() {
    for (services, code) in [
        ("a: {image: a, labels: {k8ify.partOf: nobody}}", "undefined-service"),
        (
            "a: {image: a, labels: {k8ify.partOf: b}}, b: {image: b, labels: {k8ify.partOf: c}}, c: {image: c}",
            "pod-conflict",
        ),
        ("a: {image: a, labels: {k8ify.partOf: b, k8ify.singleton: true}}, b: {image: b}", "singleton-mismatch"),
        ("a: {image: a, ports: ['80:1'], labels: {k8ify.partOf: b}}, b: {image: b, ports: ['80:2']}", "pod-conflict"),
        ("a: {image: a, volumes: [other:/v]}", "undefined-volume"),
        ("a: {image: a, volumes: [data:/v], labels: {k8ify.singleton: true}}", "singleton-mismatch"),
        ("a: {image: a, volumes: [data:/v]}, b: {image: b, volumes: [data:/v]}", "volume-not-shared"),
        ("a_b: {image: a}, a-b: {image: b}", "name-collision"),
    ] {
        project(&format!("services: {{{services}}}\nvolumes: {{data: }}")).refused("--compat k8ify", code);
    }
}

#[test]
fn a_label_that_k8ify_does_not_read_has_only_the_effect_that_it_has_there() {
    let compose = |labels: &str, volume: &str| {
        format!(
            "services: {{a: {{image: a, ports: [80, 90], volumes: [data:/d], labels: {{{labels}}}}}}}\nvolumes: {{data: {{labels: {{{volume}}}}}}}"
        )
    };
    for (written, as_if) in [
        ("k8ify.kind: deployment, k8ify.exposePlain: true, k8ify.volumes.size: 9G, k8ify.imagePullPolicy: Never", ""),
        ("k8ify.exposePlain.90.enabled: 'true'", "k8ify.exposePlain.90: true"),
        ("k8ify.exposePlain.90.nodePort: 30001", "k8ify.exposePlain.90: true"),
        ("k8ify.readiness.port: 90", "k8ify.readiness.enabled: true"),
    ] {
        let objects = compat(&compose(written, "kompose.volume.size: 7Gi, k8ify.subPath: true"), "");
        assert_eq!(objects.all, compat(&compose(as_if, ""), "").all, "{written}");
    }
}

#[test]
fn a_ref_too_long_for_a_stateful_set_is_refused() {
    project(STORAGE).refused(&format!("prod {} --compat k8ify", "x".repeat(50)), "limit-exceeded");
}

#[test]
fn moving_to_davits_names_spares_what_is_still_read_and_asks_for_the_new_key() {
    let project = project(
        "services:
  db: {image: a, volumes: [data:/d], environment: {PW: x}}
  web: {image: a, environment: {PW: '$_secretRef_:db-oasp-env:PW'}}
volumes: {data: {labels: {k8ify.storageClass: ssd-encrypted}}}
x-targetCfg: {encryptedVolumeScheme: appuio-cloudscale}",
    );
    let project =
        project.with_variable("data_db_oasp_0_luks_key_prod", "a").with_variable("data_db_0_luks_key_prod", "b");
    project.davit("convert prod --compat k8ify").succeeds();
    let run = project.davit_json("convert prod --compat none --accept-changes").succeeds();
    assert_eq!(run.message("unsafe-change")["steps"][0], "kubectl get secret/data-db-0-luks-key");
    assert_eq!(lines(&run.message("reference-left-over")), [3]);
    assert!(!text(&run.message("objects-left-over")["steps"][0]).contains("secret/"));
}
