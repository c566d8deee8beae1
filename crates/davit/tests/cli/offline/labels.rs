//! The other labels, references, converters, and kompose's spelling.

use serde_json::json;

use super::workloads::app;
use crate::support::{Project, each, lines, text};

#[test]
fn annotations_go_where_their_labels_say() {
    let labels = "k8ify.annotations.a.io/b: all, davit.Pod.annotations.a.io/b: pod, davit.Ingress.annotations.c: ' d ', davit.expose: a.example.com";
    let objects =
        app(&format!("scale: 2, ports: [80], environment: [A=b], labels: {{{labels}}}")).convert("--freeze off");
    for name in ["Deployment/app", "Service/app", "Secret/app-env", "PodDisruptionBudget/app"] {
        assert_eq!(objects.get(name)["metadata"]["annotations"], json!({"a.io/b": "all"}));
    }
    assert_eq!(objects.get("Ingress/app")["metadata"]["annotations"], json!({"a.io/b": "all", "c": " d "}));
    assert_eq!(objects.get("Deployment/app")["spec"]["template"]["metadata"]["annotations"]["a.io/b"], "pod");
}

#[test]
fn a_pod_takes_its_account_links_and_logins_from_labels() {
    let objects = Project::new(
        r#"services:
  app: {image: a, labels: {davit.serviceAccountName: own, k8ify.enableServiceLinks: "yes", k8ify.imagePullSecret: '{"auths": {}}'}}
  part: {image: b, labels: {k8ify.partOf: app, davit.imagePullSecretName: there, k8ify.serviceAccountName: other}}"#,
    )
    .convert("");
    let pod = objects.pod("Deployment/app");
    assert_eq!(
        [&pod["serviceAccountName"], &pod["automountServiceAccountToken"], &pod["enableServiceLinks"]],
        [&json!("own"), &json!(null), &json!(true)]
    );
    assert_eq!(each(&pod["imagePullSecrets"], "name"), json!(["app-image-pull-secret", "there"]));
    assert_eq!(objects.get("Secret/app-image-pull-secret")["type"], "kubernetes.io/dockerconfigjson");
    assert_eq!(objects.secret("app-image-pull-secret", ".dockerconfigjson"), r#"{"auths": {}}"#);
    assert_eq!(lines(&objects.run.message("label-ignored")), [3]);
}

#[test]
fn references_become_value_from() {
    let variables = "A: '$_secretRef_:db:pass', B: '${_ref_}:db:user', C: '$_fieldRef_:status.podIP', D: '$$_ref_:a:b'";
    let objects = app(&format!("environment: {{{variables}}}")).convert("dev x");
    let env = json!([
        {"name": "A", "valueFrom": {"secretKeyRef": {"name": "db", "key": "pass"}}},
        {"name": "B", "valueFrom": {"secretKeyRef": {"name": "db", "key": "user"}}},
        {"name": "C", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
    ]);
    assert_eq!(objects.container("Deployment/app-x")["env"], env);
    assert_eq!(objects.get("Secret/app-x-env")["data"].as_object().unwrap().len(), 1);
    assert_eq!(objects.secret("app-x-env", "D"), "$_ref_:a:b");
}

#[test]
fn a_reference_that_cannot_work_never_reaches_the_output() {
    for (keys, code) in [
        ("environment: ['A=x$_ref_:a:b']", "reference-misplaced"),
        ("command: ['$_secretRef_:a:b']", "reference-misplaced"),
        ("environment: ['A=$_fieldRef_:status.podIp']", "bad-value"),
        ("environment: ['A=$_ref_:Upper:b']", "bad-value"),
    ] {
        assert_eq!(lines(&app(keys).refused("", code)), [2], "{keys}");
    }
    let objects = app("environment: ['A=$_ref_:no-key', 'B=$_fieldRef_:a:b']").convert("");
    assert_eq!(
        (objects.names(), objects.warnings()),
        (vec!["Deployment/app", "Service/app"], vec!["reference-malformed".into()])
    );
    app("").with_variable("_ref_", "").refused("", "variable-reserved");
}

#[test]
fn a_modified_image_marks_the_pods_that_run_it() {
    let project = Project::new("services: {a: {image: 'example.com/team/a:1'}, b: {image: 'example.com/xa:1'}}");
    let objects = project.convert("--modified-image a:1");
    let mark =
        |name: &str| objects.get(name)["spec"]["template"]["metadata"]["annotations"]["k8ify.restart-trigger"].clone();
    assert!(text(&mark("Deployment/a")).parse::<u64>().unwrap() > 1_700_000_000);
    assert_eq!(mark("Deployment/b"), json!(null));
}

#[test]
fn the_environment_and_then_the_earliest_shell_env_file_wins() {
    let project = app("environment: [A, B, C, D]")
        .with("1.env", "A=1\nB=1\n")
        .with("2.env", "B=2\nC=2\n")
        .with(".env", "C=dot\nD=dot\n");
    let project = project.with_variable("A", "shell");
    let objects = project.convert("--shell-env-file 1.env --shell-env-file 2.env");
    assert_eq!(["A", "B", "C", "D"].map(|name| objects.secret("app-env", name)), ["shell", "1", "2", "dot"]);
    project.refused("--shell-env-file 3.env", "file-unreadable");
}

#[test]
fn an_encrypted_claim_has_a_key_that_is_kept_as_it_is() {
    let compose = "services: {db: {image: a, scale: 2, volumes: [data:/d]}}
volumes: {data: {labels: {davit.storageClass: ssd-encrypted}}}
x-targetCfg: {encryptedVolumeScheme: appuio-cloudscale}";
    Project::new(compose).refused("--no-auto dev", "variable-required");
    let project = Project::new(compose).with(".env", "DATA_DB_0_LUKS_KEY_DEV=zero\ndata_db_1_luks_key_dev=one\n");
    let objects = project.convert("--no-auto dev");
    assert_eq!([0, 1].map(|n| objects.secret(&format!("data-db-{n}-luks-key"), "luksKey")), ["zero", "one"]);
    assert_eq!(objects.get("Secret/data-db-0-luks-key")["metadata"]["annotations"]["helm.sh/resource-policy"], "keep");
    project.davit("convert --no-auto dev").succeeds();
    project.write(".env", "DATA_DB_0_LUKS_KEY_DEV=other\ndata_db_1_luks_key_dev=one\n");
    project.refused("--no-auto dev", "unsafe-change");
    project.write("compose.yaml", "services: {other: {image: a}}");
    let run = project.davit_json("convert --no-auto dev").succeeds();
    assert!(!text(&run.message("objects-left-over")["steps"][0]).contains("luks"));
    assert!(project.manifests().contains_key("data-db-0-luks-key-secret.yaml"));
}

fn converted(script: &str) -> Project {
    let labels = "k8ify.converter: ./convert, k8ify.converter.z: '$$(touch x); *', k8ify.converter.password: hunter2, k8ify.annotations.a: b";
    app(&format!("labels: {{{labels}}}")).with_program("convert", &format!("touch ran\n{script}"))
}

#[test]
fn a_converter_runs_only_when_the_command_line_says_so() {
    let project = converted("echo '{apiVersion: v1, kind: A, metadata: {name: a}}'").with("compose.override.yaml", "");
    project.refused("", "exec-not-allowed");
    project.write(
        "compose.yaml",
        std::fs::read_to_string(project.folder.join("compose.yaml")).unwrap() + "x-davit: {compat: k8ify}",
    );
    project.refused("", "exec-not-allowed");
    project.davit("explain --compat k8ify").succeeds();
    assert!(!project.folder.join("ran").exists());
    for arguments in ["--allow-exec", "--compat k8ify"] {
        assert_eq!(project.convert(arguments).names(), ["A/a"]);
    }
}

#[test]
fn a_converter_gets_its_arguments_without_a_shell_and_may_print_several_objects() {
    let script = r#"for n in 1 2; do echo "---"; echo "{apiVersion: v1, kind: A, metadata: {name: $1-$n, annotations: {own: '$*'}}}"; done"#;
    let objects = converted(script).convert("dev x --allow-exec -n there");
    assert_eq!(objects.names(), ["A/app-x-1", "A/app-x-2"]);
    let metadata = &objects.get("A/app-x-1")["metadata"];
    assert_eq!(metadata["annotations"], json!({"a": "b", "own": "app-x --password hunter2 --z $(touch x); *"}));
    assert_eq!((&metadata["labels"]["davit.dev/ref"], &metadata["namespace"]), (&json!("x"), &json!("there")));
}

#[test]
fn a_converters_failure_is_reported_with_its_output() {
    for (script, cause, printed) in [
        ("echo \"no plan for $3\" >&2; exit 3", "failed (exit status: 3)", "no plan for ***"),
        ("echo plain text", "did not print Kubernetes objects", "plain text"),
        ("echo '{apiVersion: v1, kind: A, metadata: {name: ../a}}'", "did not print Kubernetes objects", "../a"),
        ("echo started >&2; exec sleep 60", "did not end within the limit of 1 s", "started"),
    ] {
        let message = converted(script).refused("--allow-exec --exec-timeout 1", "converter-failed");
        assert!(text(&message["message"]).contains(cause) && text(&message["help"][0]).contains(printed), "{message}");
    }
    let missing = app("labels: {davit.converter: ./absent}").refused("--allow-exec", "converter-failed");
    assert!(text(&missing["message"]).contains("cannot be run"));
}

#[test]
fn komposes_first_rank_labels_are_read() {
    let objects = Project::new(
        "services:
  app:
    image: a
    ports: ['8080:80']
    volumes: [data:/data, logs:/logs, './c.yaml:/c.yaml:ro']
    labels:
      kompose.service.type: nodeport
      kompose.service.nodeport.port: 30080
      kompose.service.expose: a.example.com/api
      kompose.service.expose.ingress-class-name: nginx
      kompose.volume.size: 5Gi
      kompose.volume.storage-class-name: ssd
      kompose.volume.type: configMap
      kompose.controller.type: deployment
      kompose.image-pull-secret: login
      kompose.image-pull-policy: Never
volumes: {data: , logs: {labels: {kompose.volume.size: 100Mi}}}",
    )
    .with("c.yaml", "a: b")
    .convert("");
    let service = &objects.get("Service/app-nodeport")["spec"];
    assert_eq!(
        (&service["ports"][0]["nodePort"], &service["externalTrafficPolicy"]),
        (&json!(30080), &json!("Cluster"))
    );
    let ingress = &objects.get("Ingress/app")["spec"];
    assert_eq!(
        (&ingress["ingressClassName"], &ingress["rules"][0]["http"]["paths"][0]["path"], &ingress["tls"]),
        (&json!("nginx"), &json!("/api"), &json!(null))
    );
    for (claim, size) in [("data", "5Gi"), ("logs", "100Mi")] {
        let spec = &objects.get(&format!("PersistentVolumeClaim/{claim}"))["spec"];
        assert_eq!((text(&spec["resources"]["requests"]["storage"]), text(&spec["storageClassName"])), (size, "ssd"));
    }
    objects.get("ConfigMap/app-c-yaml");
    assert_eq!(objects.pod("Deployment/app")["imagePullSecrets"], json!([{"name": "login"}]));
    assert_eq!(objects.container("Deployment/app")["imagePullPolicy"], "Never");
    assert_eq!(objects.run.stderr, "");

    let objects = app("ports: [80], volumes: ['./d:/d'], labels: {kompose.service.expose: 'true', kompose.service.expose.tls-secret: cert, kompose.volume.type: emptyDir}").convert("");
    assert_eq!(
        (&objects.get("Ingress/app")["spec"]["rules"][0]["host"], &objects.get("Ingress/app")["spec"]["tls"]),
        (&json!(null), &json!([{"secretName": "cert"}]))
    );
    assert_eq!(objects.pod("Deployment/app")["volumes"][0]["emptyDir"], json!({}));
}

#[test]
fn any_other_label_of_komposes_gets_davits_way_of_saying_it() {
    let objects = app("labels: {kompose.cronjob.schedule: '@daily'}").convert("");
    assert_eq!(objects.run.message("unknown-label")["help"], json!(["use the label `davit.schedule`"]));
    app("labels: {kompose.service.type: ingress}").refused("", "bad-label");
}

#[test]
fn a_value_that_slipped_into_a_labels_name_is_not_printed() {
    let project = app(
        r#"labels: ["k8ify.prometheus.serviceMonitor.endpoint.basicAuth.password: hunter2", 'k8ify.imagePullSecret: {"a": "hunter2=="}']"#,
    );
    let run = project.davit("convert -o -").succeeds();
    assert!(run.stderr.contains("write `NAME=VALUE`") && !run.stderr.contains("hunter2"), "{}", run.stderr);
}
