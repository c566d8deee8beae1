//! The same block gives the same object through the library chart and through `davit render`.

use serde_json::{Value, json};

use super::library::{Chart, assert_tidy, data, inherited, render};
use crate::support::{Project, block_cases, documents, repository_file, text};

/// The blocks of a block file as they were typed, each by its name.
fn typed_blocks(file: &str) -> Vec<(&str, String)> {
    let mut blocks: Vec<(&str, String)> = Vec::new();
    let lines = file.lines().skip_while(|line| *line != "blocks:").skip(1);
    for line in lines.take_while(|line| line.is_empty() || line.starts_with(' ')) {
        match line.strip_prefix("  ").filter(|rest| !rest.starts_with(' ')).and_then(|rest| rest.split_once(':')) {
            Some((name, rest)) => blocks.push((name, format!("{rest}\n"))),
            None => blocks.last_mut().unwrap().1 += &format!("{line}\n"),
        }
    }
    blocks
}

/// The objects that the chart makes of each block file. A file's position keeps its names apart from the others'.
fn through_the_chart(files: &[String]) -> Vec<Vec<Value>> {
    let mut chart = Chart::new();
    for (position, file) in files.iter().enumerate() {
        let mut template = String::new();
        for (name, block) in typed_blocks(file) {
            template += &format!("{{{{ define \"{position}/{name}\" }}}}{{{{ {} }}}}{{{{ end }}}}", json!(block));
        }
        for entry in data(file)["objects"].as_array().unwrap() {
            let kind = text(&entry["render"]);
            template += "\n---\n";
            template += &match entry["use"].as_str().map(|name| format!("{position}/{name}")) {
                Some(name) if name.contains('.') => inherited(kind, &name),
                Some(name) => format!("{{{{ include \"ph.{kind}.render\" (include {name:?} . | fromYaml) }}}}"),
                None => render(kind, &entry["use"].to_string()),
            };
        }
        chart = chart.with(&format!("templates/{position:02}.yaml"), &template);
    }
    let objects = Vec::from_iter(chart.objects().into_values().map(sorted));
    assert_eq!(objects.len(), files.len());
    objects
}

fn sorted(mut objects: Vec<Value>) -> Vec<Value> {
    objects.sort_by_key(|object| format!("{}/{}", object["kind"], object["metadata"]["name"]));
    objects
}

#[track_caller]
fn assert_same(file: &str) -> Vec<Value> {
    let own = sorted(documents(&Project::blocks(file).render("").run.stdout));
    let charted = through_the_chart(&[file.into()]).remove(0);
    assert_eq!(charted.len(), own.len());
    charted.iter().zip(&own).for_each(|(charted, own)| assert_eq!(charted, own));
    charted
}

/// Whether `object` is `expected`, but for entries with nothing in them.
fn is_as_expected(object: &Value, expected: &Value) -> bool {
    match (object, expected) {
        (Value::Object(map), Value::Object(wanted)) => {
            map.keys().chain(wanted.keys()).all(|key| is_as_expected(&object[key], &expected[key]))
        }
        (Value::Array(items), Value::Array(wanted)) => {
            items.len() == wanted.len() && items.iter().zip(wanted).all(|(item, wanted)| is_as_expected(item, wanted))
        }
        _ => object == expected || (expected.is_null() && [json!({}), json!([])].contains(object)),
    }
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn every_case_gives_its_object() {
    let cases = block_cases();
    let read = |project: &Project| std::fs::read_to_string(project.folder.join("blocks.yaml")).unwrap();
    let files = Vec::from_iter(cases.iter().map(|case| read(&case.project)));
    for (case, objects) in cases.iter().zip(through_the_chart(&files)) {
        assert!(is_as_expected(&objects[0], &case.expected), "{}: {}", case.name, objects[0]);
        assert_eq!(objects, documents(&case.project.render("").run.stdout), "{}", case.name);
    }
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn no_case_has_a_blank_line_or_a_null() {
    let piece = |project: Project| {
        let file = data(&std::fs::read_to_string(project.folder.join("blocks.yaml")).unwrap());
        let entry = &file["objects"][0];
        let root = text(&entry["use"]).split(".@").next().unwrap();
        let mut block = file["blocks"][root].clone();
        for unset in ["namespace", "finalizers", "tolerations"] {
            block[unset] = Value::Null;
        }
        render(text(&entry["render"]), &block.to_string())
    };
    Chart::new()
        .printed(block_cases().into_iter().map(|case| piece(case.project)))
        .iter()
        .for_each(|printed| assert_tidy(printed));
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn the_further_renders_agree_once_numbers_are_quoted() {
    let file = repository_file("crates/davit/tests/projects/every-render/blocks.yaml");
    assert_eq!(assert_same(&file.replace("1.10", "'1.10'").replace("0440", "'0440'")).len(), 6);
    let daemons = through_the_chart(&[file]).remove(0).remove(1);
    let env = &daemons["spec"]["template"]["spec"]["containers"][0]["env"];
    assert_eq!([&env[0]["value"], &env[1]["value"]], ["288", "1.1"]);
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn real_fields_find_the_same_places() {
    assert_same(
        "blocks:
  batch:
    name: batch
    namespace: there
    finalizers: [example.com/keep]
    metadata: {labels: {by: holder}}
    labels: {by: key, count: 2}
    schedule: \"'@daily'\"
    suspend: true
    activeDeadlineSeconds: 60
    completions: 2
    priorityClassName: low
    pod_annotations: {size: 1000000}
    template: {metadata: {labels: {a: b}}, spec: {activeDeadlineSeconds: 30}}
    jobTemplate: {metadata: {labels: {c: d}}, spec: {suspend: false}}
    initContainers: [{name: first, image: i, ports: [{pod: 7000, hostPort: 80, range: 2, name: x}]}]
    containers: [{image: i, resources: {limits: {cpu: 0.5, memory: 1000000000}}, envFrom: [{secretRef: {name: s}}]}]
    imagePullSecrets: [a, {name: b}]
    nodeSelector: {gpu: true}
    curl_options: {url: 'http://web', headers: ['A: b']}
  batch.@curl: {name: curl, template.final: null, containers: [{name: test, image: 'curl:8', tty: true}]}
  batch.@test: {name: test, annotations: {helm.sh/hook: other}, restartPolicy: Always}
  edge:
    name: edge
    ports_dict: {'80': {}, '53': {protocol: UDP}, web: 8080, media: {service: 9000, pod: 19000, range: 2}}
    selector: {matchExpressions: [{key: a, operator: Exists}]}
    hosts: [{host: a.example.com, rules_path: [{path: /, service: s, port: http}]}, {rules_path: [{path: /b, service: s, port: '81'}]}]
    rules: [{host: own.example.com}]
    tls: [{hosts: [a.example.com], secretName: tls}]
    ingressController: example.com/c
    parameters: {apiGroup: example.com, kind: Own}
    namespace: there
    maxUnavailable: 1
  edge.@service: {selector.final: {app: 1}, type: NodePort, sessionAffinity: ClientIP}
  edge.@old: {name: old, version: v1.19.2-gke.1}
objects:
  - {render: cronjob, use: batch}
  - {render: job, use: batch}
  - {render: curl_test, use: batch.@curl}
  - {render: test, use: batch.@test}
  - {render: service, use: edge.@service}
  - {render: ingress, use: edge}
  - {render: ingress, use: edge.@old}
  - {render: ingress_class, use: edge}
  - {render: ingress_class, use: edge.@old}
  - {render: pdb, use: edge}
  - {render: network_policy, use: edge}
  - {render: network_policy, use: {name: all}}
  - {render: secret, use: {name: s, immutable: true, stringData: {a: b}, data: {b: 1.5}}}
  - {render: raw, use: {apiVersion: example.com/v1, kind: Own, metadata: {name: r}, spec: {a: null, b: [null, {c: null}]}}}",
    );
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn spec_and_template_merge_in_the_same_way() {
    assert_same(
        "blocks:
  db:
    name: db
    selector: {app: db}
    replicas: '2'
    strategy: {type: Recreate}
    updateStrategy: {rollingUpdate: {partition: 1}}
    volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
    volumes_dict: {a: {emptyDir: true}, gone: null}
    tolerations: [{operator: Exists}]
    containers_dict:
      db:
        image: i
        args: [a]
        env_literal: {A: a, B: b, UNSET: null}
        env_dict: {C: 3, D: {value: d}}
        envFrom: {secrets: [s]}
        ports: [{pod: 53, service: 1}, {pod: 53, protocol: UDP}]
        volumeMounts_dict: {/a: {name: a, subPath: x}, a: {mountPath: /b}}
        livenessProbe: {exec: {command: [c]}, periodSeconds: 5}
        securityContext: {seccompProfile: {type: Localhost, localhostProfile: p}}
    template:
      spec:
        tolerations: [{key: k, operator: Exists}]
        volumes: [{name: a, configMap: {name: c}}]
        containers:
          - {name: side, image: i}
          - name: db
            args: [b]
            env: [{name: B, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}, {name: E, value: e}]
            envFrom: [{secretRef: {name: s}, prefix: S_}, {configMapRef: {name: s}}]
            ports: [{containerPort: 53, name: dns}]
            volumeMounts: [{mountPath: /a, subPathExpr: z}]
            livenessProbe: {tcpSocket: {port: 53}}
            securityContext: {seccompProfile: {type: RuntimeDefault}}
  db.@set:
    spec: {updateStrategy: {type: OnDelete}, volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: ssd}}]}
  db.@deployment: {replicas: -1, spec: {strategy: {rollingUpdate: {maxSurge: 1}}}}
objects:
  - {render: statefulset, use: db.@set}
  - {render: deployment, use: db.@deployment}
  - {render: service, use: {name: s, clusterIP: None, ports: [{service: 80}], spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}}}
  - {render: pdb, use: {name: p, minAvailable: 1, spec: {maxUnavailable: 1}}}",
    );
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn text_stays_text() {
    let samples = [
        "{{ .Values.a }}",
        "it's \"so\"",
        "a\nb",
        "a\n",
        "a\n\n\n",
        "\n a",
        "a\n\n---\nb\n",
        "yes",
        "on",
        "N",
        "~",
        "null",
        "1e3",
        "0123",
        "0x1f",
        "1_000",
        "1:30",
        "2001-01-01",
        "12345678901234567890",
        "señor 日本 🚢",
        "a: b # c",
        " a ",
        "",
        "*",
        "<<",
        "=",
        "%d\\n",
        "a\tb\r\n",
        "\u{1b}[0m",
        "a\u{a0}",
        "a\":null",
        "a.final\":",
    ];
    // YAML allows these only as escapes.
    let escaped = ["\"a\\u007fb\"", "\"a\\u0085b\"", "\"\\ufeffa\"", "\"a\\u2028b\""].map(String::from);
    let written = Vec::from_iter(samples.iter().map(|sample| json!(sample).to_string()).chain(escaped));
    let (mut blocks, mut objects) = (String::new(), String::new());
    for (position, text) in written.iter().enumerate() {
        // As `workingDir` it is the last thing in the Pod, where Helm trims.
        let name = format!("t{position:02}");
        blocks += &format!("  {name}: {{name: {name}, data: {{key: {text}}}, annotations: {{key: {text}}}}}\n");
        blocks += &format!("  {name}.@x: {{labels: {{a: b}}}}\n");
        blocks += &format!("  {name}.@x.@pod: {{containers: [{{image: i, args: [{text}], workingDir: {text}}}]}}\n");
        objects += &format!("  - {{render: secret, use: {name}.@x}}\n  - {{render: pod, use: {name}.@x.@pod}}\n");
    }
    let pods = assert_same(&format!("blocks:\n{blocks}objects:\n{objects}"));
    for (pod, text) in pods.iter().zip(&written) {
        assert_eq!(pod["spec"]["containers"][0]["workingDir"], data(text));
    }
    // Helm's reader, as Kubernetes' own, takes more bare words for something else than davit's does.
    let reread =
        |text| format!("{{{{ (include \"ph.merger\" (list {}) | fromYaml).a | quote }}}}", json!(format!("a: {text}")));
    for (printed, text) in Chart::new().printed(written.iter().map(reread)).iter().zip(&written) {
        assert_eq!(data(printed), data(text));
    }
}
