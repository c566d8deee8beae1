//! `x-davit.ordinals` and `davit preview`.

use serde_json::{Value, json};

use crate::support::{Objects, Project, Run, bad_annotations, each, lines, mounting, stateful_set, text};

fn preview(set: &Value, flags: &str) -> Run {
    Project::empty().with("set.json", set.to_string()).davit_json(&format!("preview set.json {flags}"))
}

#[test]
fn every_source_and_container_works_and_other_fields_are_ignored() {
    let mount = json!([{"name": "both", "mountPath": "/etc/$(ordinal)"}]);
    let value = json!({
        "nodeName": "ignored", "unheard": 1,
        "volumes": [
            {"name": "both", "unheard": 1, "projected": {"sources": [{"secret": {"name": "s"}}, {"configMap": {"name": "c"}}]}},
            {"name": "claim", "persistentVolumeClaim": {"claimName": "disk"}},
            {"name": "placed", "configMap": {"name": "n$(ordinal + 1)-c"}},
            {"name": "scratch", "emptyDir": {}},
        ],
        "containers": [{"name": "app", "image": "ignored"}, {"name": "first", "volumeMounts": mount}],
    });
    let mut set = stateful_set(
        1,
        &[("spoditor.io/mount-volume", format!("{value:#}").replace("  ", "\t").replace('\n', "\r\n"))],
    );
    set["spec"]["ordinals"] = json!({"start": 4});
    set["spec"]["template"]["spec"]["initContainers"] = json!([{"name": "first", "image": "i", "fromTheFuture": true}]);
    let spec = Objects::of(preview(&set, "").succeeds()).get("Pod/web-4")["spec"].clone();
    let volumes = json!([
        {"name": "data", "persistentVolumeClaim": {"claimName": "data-web-4"}},
        {"name": "both", "projected": {"sources": [{"secret": {"name": "s-4"}}, {"configMap": {"name": "c-4"}}]}},
        {"name": "claim", "persistentVolumeClaim": {"claimName": "disk-4"}},
        {"name": "placed", "configMap": {"name": "n5-c"}},
        {"name": "scratch", "emptyDir": {}},
    ]);
    assert_eq!(
        (&spec["volumes"], &spec["containers"], &spec["nodeName"]),
        (&volumes, &set["spec"]["template"]["spec"]["containers"], &Value::Null)
    );
    let first = json!([{"name": "first", "image": "i", "fromTheFuture": true, "volumeMounts": [{"name": "both", "mountPath": "/etc/4"}]}]);
    assert_eq!(spec["initContainers"], first);
}

#[test]
fn the_ordinal_fits_any_value_and_other_text_stays() {
    let block = "{priority: $(ordinal), hostAliases: [{ip: 10.0.0.$(ordinal), hostnames: [$(ordinal)]}], pod_labels: {n: $(ordinal)},
        affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [
            {key: rack, operator: In, values: ['$(ordinal + 1)']}]}]}}},
        containers_dict: {app: {args: [$(ordinal - 1), $$(ordinal), $(ordinals), $(HOME)]}}}";
    let objects = Objects::of(preview(&stateful_set(2, &[("davit.dev/pod_1", block.into())]), "").succeeds());
    let pod = objects.get("Pod/web-1");
    assert_eq!(pod["spec"]["containers"][0]["args"], json!(["0", "$(ordinal)", "$(ordinals)", "$(HOME)"]));
    assert_eq!((&pod["spec"]["priority"], &pod["metadata"]["labels"]["n"]), (&json!(1), &json!("1")));
    assert!(pod["spec"]["affinity"].to_string().contains(r#""values":["2"]"#));
}

#[test]
fn a_diff_shows_only_what_differs() {
    let set = stateful_set(
        3,
        &[(
            "spoditor.io/mount-volume_1-",
            mounting("v", "s", "/v").replace("\"secret\":", "\"shared\":true,\"secret\":"),
        )],
    );
    let diff = preview(&set, "--diff").succeeds().stdout;
    assert!(diff.contains("spec.volumes[v].secret.secretName\n  web-0: (none)\n  web-1 to web-2: \"s\"\n"), "{diff}");
    assert!(!diff.contains("image") && !diff.contains("hostname"), "{diff}");
}

#[test]
fn preview_refuses_as_the_webhook_does() {
    for (key, value, cause) in bad_annotations() {
        let message = preview(&stateful_set(1, &[(key, value)]), "").refuses("bad-ordinals");
        assert!(text(&message["message"]).starts_with(&format!("annotation `{key}`: {cause}")), "{cause}: {message}");
    }
    preview(&stateful_set(1001, &[]), "").refuses("limit-exceeded");
    preview(&json!({"kind": "Service"}), "").refuses("undefined-object");
}

#[test]
fn ordinals_in_a_compose_file_become_annotations() {
    let project = Project::new(
        r#"services:
  my_db:
    image: db
    command: [a]
    environment: {A: b}
    expose: [5432]
    deploy: {replicas: 2}
    labels: {davit.servicePerReplica: "true"}
    x-davit:
      ordinals:
        "0": [big, {containers: [{args.final: null, env_literal: {V: 1.10, TEXT: $$$$(values.a)}}]}]
        "1-": {containers_dict: {my_db: {env_values_secret: [{secret: my-db-x-env, values: {B: A}}]}}}
x-davit: {blocks: {big: {containers_dict: {my_db: {resources: {limits: {memory: $(values.memory)}}}}}}}"#,
    );
    let objects = project.convert("dev x --set memory=1Gi");
    let annotations =
        objects.get("StatefulSet/my-db-x")["spec"]["template"]["metadata"]["annotations"].as_object().unwrap();
    assert_eq!(Vec::from_iter(annotations.keys()), ["davit.dev/pod_0", "davit.dev/pod_1-max"]);
    objects.run.message("operator-needed");
    let service = &objects.get("Service/my-db-x-1")["spec"];
    assert_eq!(
        (&service["selector"]["statefulset.kubernetes.io/pod-name"], each(&service["ports"], "port")),
        (&json!("my-db-x-1"), json!([5432]))
    );

    project.write("out.yaml", &objects.run.stdout);
    let pods = Objects::of(project.davit("preview out.yaml").succeeds());
    let [first, second] = ["Pod/my-db-x-0", "Pod/my-db-x-1"].map(|name| &pods.get(name)["spec"]["containers"][0]);
    assert_eq!((&first["args"], &first["resources"]["limits"]["memory"]), (&Value::Null, &json!("1Gi")));
    assert_eq!(each(&first["env"], "value"), json!(["$(values.a)", "1.10"]));
    assert_eq!(
        second["env"][0]["valueFrom"]["secretKeyRef"]["name"],
        objects.get("Secret/my-db-x-env")["metadata"]["name"]
    );
}

#[test]
fn convert_refuses_bad_ordinals_at_their_line() {
    let service = |labels: &str, ordinals: &str| {
        Project::new(&format!(
            "services:\n  db:\n    image: db\n    labels: {{{labels}}}\n    x-davit:\n      ordinals:\n        {ordinals}"
        ))
    };
    for ordinals in ["'3-1': {}", "'0': {containers_dict: {bd: {args: [a]}}}"] {
        assert_eq!(lines(&service("", ordinals).refused("", "bad-ordinals")), [7]);
    }
    assert_eq!(lines(&service("davit.kind: deployment", "'0': {}").refused("", "bad-ordinals")), [6]);
    super::workloads::app("labels: {davit.kind: job, davit.servicePerReplica: 'true'}").refused("", "label-conflict");
}

#[test]
fn what_would_silently_do_nothing_gets_a_warning() {
    let project = |keys: &str| {
        let service = format!("{{image: a, labels: {{davit.kind: statefulset}}, {keys}}}");
        Project::new(&format!("services: {{a: {service}}}\nconfigs: {{my_conf: {{content: a}}}}"))
    };
    let volume = "{volumes_dict: {v: {configMap: {name: my-conf}}}}";
    for keys in [format!("x-davit: {{ordinals: {{'0': {volume}}}}}"), format!("x-davit: {{workload: {volume}}}")] {
        assert_eq!(project(&keys).davit_json("convert").codes("warning"), ["file-not-mounted"]);
        project(&format!("{keys}, configs: [my_conf]")).davit("convert --strict").succeeds();
    }
    let for_second_pod = |count| {
        project(&format!("scale: {count}, configs: [my_conf], x-davit: {{ordinals: {{'1': {volume}}}}}"))
            .davit_json("convert -o -")
    };
    assert_eq!(for_second_pod(1).succeeds().codes("warning"), ["ordinal-unused"]);
    assert_eq!(for_second_pod(2).succeeds().codes("warning"), [""; 0]);
    let misspelt = project("annotations: {spoditor.io/mount-volumes_0: '{}'}");
    assert_eq!(misspelt.davit_json("convert").codes("warning"), ["annotation-misspelt"]);
    misspelt.davit_json("preview manifests/a-statefulset.yaml").message("annotation-misspelt");
}
