//! Where the library chart departs from prefapp-helm, how to get the old result, and what it refuses.

use super::library::{Chart, inherited, manual, render, workload};

const POD: &str = "/spec/template/spec";
const HPA: &str = "name: h, scaleTargetRef: {kind: Deployment, name: w}, maxReplicas: 2";
const CLAIM: &str = "name: c, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}";

fn pod(keys: &str) -> String {
    render("pod", &workload(keys))
}

fn container(keys: &str) -> String {
    render("pod", &format!("{{name: p, containers: [{{image: i, {keys}}}]}}"))
}

fn named(kind: &str, keys: &str) -> String {
    render(kind, &format!("{{name: o, {keys}}}"))
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn inheritance_has_none_of_the_old_defects() {
    let chart =
        Chart::new().with("values.yaml", "{first: {m: {a: 0}}, slots: {a: {hide: false}}, hide: true}").defining(&[
            ("a", "{name: a, immutable: true, data.final: {x: a, z: a, app.final.conf: a}}"),
            ("a.@b", "data: {x: b, z: b}"),
            ("a.@b.@c", "{immutable: false, data: {x: c, z: '', job.finalizer: c}}"),
            ("a.@own", "data.final: {own: 1}"),
            ("p", "{name: p, containers_dict: {a: {image: i}, b: {image: i}}, volumes_dict: {v: {emptyDir: true}}}"),
            ("p.@less", "{containers_dict: {a.final: null}, volumes_dict.final: null}"),
            ("full", "{a: true, b: 1, c: x, d: [1]}"),
            ("blank", "{a: false, b: 0, c: '', d: []}"),
            ("slot", "{name: {{ .Values.Slot.Name }}, SKIP: {{ .Values.Slot.hide }}}"),
        ]);
    let merger =
        r#"{{ include "ph.merger" (list .Values.first (dict "m" (dict "a" 1 "b" 1)) (dict "m" (dict "b" 2 "c" 2))) }}"#;
    chart.gives(&[
        (inherited("configmap", "a.@b.@c"), "/data", "{x: c, z: '', app.final.conf: a, job.finalizer: c}"),
        (inherited("configmap", "a.@b.@c"), "/immutable", "false"),
        (inherited("configmap", "a.@own"), "/data", "own: '1'"),
        (inherited("pod", "p.@less"), "/spec", "containers: [{name: b, image: i, imagePullPolicy: IfNotPresent}]"),
        (r#"{{ include "ph.overload" (list . "blank" "full") }}"#.into(), "", "{a: false, b: 0, c: '', d: []}"),
        (merger.into(), "", "m: {a: 0, b: 1, c: 2}"),
        ("{{ toJson .Values.first }}".into(), "", "m: {a: 0}"),
        (r#"{{ include "ph.multi_slot.render" (list "slot" . "ph.role.render") }}"#.into(), "/metadata", "name: a"),
        (r#"{{ include "ph.role.render" (include "ph.override" (list "a.@b" .)) }}"#.into(), "/metadata", "name: a"),
    ]);
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn pods_have_none_of_the_old_defects() {
    let volumes =
        "volumes: [{name: a, emptyDir: true}, {name: b, emptyDir: {medium: Memory}}, {name: c, emptyDir: {}}]";
    let set = render("statefulset", &workload("pod_labels: {a: 1}, pod_annotations: {b: 2}, replicas: '3'"));
    let cron = |keys: &str| render("cronjob", &workload(keys).replace("selector: {app: w},", ""));
    Chart::new().gives(&[
        (pod(""), "/kind", "Pod"),
        (set.clone(), "/spec/template/metadata", "{labels: {app: w, a: '1'}, annotations: {b: '2'}}"),
        (set, "/spec/replicas", "3"),
        (pod("hostNetwork: true"), "/spec/hostNetwork", "true"),
        (container("resources: {claims: [{name: gpu}]}"), "/spec/containers/0/resources", "claims: [{name: gpu}]"),
        (
            pod("init_containers: [{name: list, image: i}], init_containers_dict: {key: {image: i}}"),
            "/spec/initContainers/0/name",
            "key",
        ),
        (pod("volumes_dict: {v: {emptyDir: true}, gone: null}"), "/spec/volumes", "[{name: v, emptyDir: {}}]"),
        (
            container("volumeMounts_dict: {v: {mountPath: /v}, gone: null}"),
            "/spec/containers/0/volumeMounts",
            "[{name: v, mountPath: /v}]",
        ),
        (
            pod(volumes),
            "/spec/volumes",
            "[{name: a, emptyDir: {}}, {name: b, emptyDir: {medium: Memory}}, {name: c, emptyDir: {}}]",
        ),
        (
            container("args: [10485760, 9007199254740991, -0.5]"),
            "/spec/containers/0/args",
            "['10485760', '9007199254740991', '-0.5']",
        ),
        (pod("imagePullSecrets: [a, {name: b}]"), "/spec/imagePullSecrets", "[{name: a}, {name: b}]"),
        (
            named("job", "selector: {matchLabels: {a: 1}}, containers: [{image: i}]"),
            "/spec/selector/matchLabels",
            "a: '1'",
        ),
        (container("env_literal: {'ON': 1}"), "/spec/containers/0/env", "[{name: 'ON', value: '1'}]"),
        (cron("schedule: '*/5 * * * *'"), "/spec/schedule", "'*/5 * * * *'"),
        (cron("schedule: '\"@daily\"'"), "/spec/schedule", "'@daily'"),
        (cron("schedule: '@daily', version: 1.30"), "/apiVersion", "batch/v1"),
        (cron("schedule: '@daily', version: 1.20"), "/apiVersion", "batch/v1beta1"),
        (render("job", &workload("restartPolicy: OnFailure")), "/spec/template/spec/restartPolicy", "OnFailure"),
    ]);
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn other_objects_have_none_of_the_old_defects() {
    let hpa = |keys| render("hpa", &format!("{{{HPA}, {keys}}}"));
    let ranges =
        "ports: [{service: 1, pod: 7, range: 2, name: a}, {service: 3, pod: 9, range_service: 2, protocol: UDP}]";
    let ports = "[{name: a-1, port: 1, targetPort: 7, protocol: TCP}, {name: a-2, port: 2, targetPort: 8, protocol: TCP},
                  {name: udp-3, port: 3, targetPort: 9, protocol: UDP}, {name: udp-4, port: 4, targetPort: 9, protocol: UDP}]";
    let rules = "[{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: s, port: {name: http}}}}]}}, {host: own}]";
    let fallback = "version: 1.19.0, defaultBackend: {service: {name: s, port: {name: http}}}";
    Chart::new().gives(&[
        (hpa("version: null"), "/apiVersion", "autoscaling/v2"),
        (hpa("version: 1.30.4-gke.100"), "/apiVersion", "autoscaling/v2"),
        (hpa("version: v1.25.4-eks-a737599"), "/apiVersion", "autoscaling/v2beta2"),
        (hpa("minReplicas: 0"), "/spec/minReplicas", "0"),
        (named("ingress_class", "ingressController: c, namespace: edge"), "/spec/parameters/namespace", "edge"),
        (named("service", ranges), "/spec/ports", ports),
        (named("service", "type: ExternalName, externalName: e"), "/spec", "{type: ExternalName, externalName: e}"),
        (named("secret", "data: {a: 1234, b: ''}"), "/data", "{a: MTIzNA==, b: ''}"),
        (named("configmap", "data: {a: ''}"), "/data", "a: ''"),
        (named("sa", "secrets: [s]"), "/secrets", "[{name: s}]"),
        (
            named("ingress", "hosts: [{rules_path: [{path: /, service: s, port: http}]}], rules: [{host: own}]"),
            "/spec/rules",
            rules,
        ),
        (named("ingress", fallback), "/spec", "backend: {serviceName: s, servicePort: http}"),
        (render("pvc", &format!("{{{CLAIM}, storageClassName: ''}}")), "/spec/storageClassName", "''"),
        (
            named("clusterrole", "aggregationRule: {clusterRoleSelectors: []}"),
            "/aggregationRule",
            "clusterRoleSelectors: []",
        ),
    ]);
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn what_old_charts_rely_on_is_taken() {
    let loose = "{name: w, selector: {a: b}, nodeSelector: {}, tolerations: {}, affinity: {}, serviceAccountName: '', volumes: {},
                  SKIP: true, ports: [{service: 80}], containers: [{image: i, imagePullPolicy: '', note: x, resources: {size: s}}]}";
    let chart = Chart::new();
    chart.gives(&[
        (
            render("deployment", loose),
            POD,
            "containers: [{name: container, image: i, imagePullPolicy: IfNotPresent, resources: {}}]",
        ),
        (
            named("service", "type: '', ports: [{service: '80', pod: '81'}]"),
            "/spec",
            "{type: ClusterIP, ports: [{port: 80, targetPort: 81, protocol: TCP}]}",
        ),
        (pod("automountServiceAccountToken: 'false'"), "/spec/automountServiceAccountToken", "false"),
        (render("pvc", &format!("{{{CLAIM}, selector: {{app: w}}}}")), "/spec/selector", ""),
        (
            named("configmap", "data: {a.final: $(values.a), b: 1e3, c: yes}"),
            "/data",
            "{a.final: $(values.a), b: '1000', c: 'true'}",
        ),
    ]);
    let printed = chart.printed([render("deployment", loose)]).remove(0);
    assert!(
        printed.starts_with("\n# Not used by this Deployment: containers.note, ports, resources.size\napiVersion"),
        "{printed}"
    );
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn an_unset_value_is_null_or_empty_text() {
    let block = "name: w{{ .Values.unset }}
selector: {app: w}
version: {{ .Values.unset }}
replicas: {{ .Values.unset }}
priorityClassName: {{ .Values.unset }}
affinity: {{ .Values.unset }}
data: {key: {{ .Values.unset }}}
containers:
  - image: i
    imagePullPolicy: {{ .Values.unset }}
    args: [a, {{ .Values.unset }}]
    env_literal: {A: {{ .Values.unset }}}";
    let chart = Chart::new().defining(&[("w", block), ("w.@x", "data.final: {{ .Values.unset }}")]);
    let direct = |kind| format!("{{{{ include \"ph.{kind}.render\" (include \"w\" . | fromYaml) }}}}");
    let pod = "containers: [{name: container, image: i, imagePullPolicy: IfNotPresent, args: [a, ''], env: [{name: A, value: ''}]}]";
    chart.gives(&[
        (direct("deployment"), POD, pod),
        (inherited("deployment", "w.@x"), POD, pod),
        (direct("deployment"), "/spec/replicas", ""),
        (direct("configmap"), "/data", "key: ''"),
        (inherited("secret", "w.@x"), "/metadata", "name: w"),
    ]);
    chart.refuses(&[(direct("secret"), "`key` in `data` has no value")]);
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn each_way_to_keep_an_old_result_works() {
    let chart = Chart::new().with("values.yaml", "{replicas: 0, slots: {a: {}}}").defining(&[
        ("a", "{x: a, z: a}"),
        ("a.@b", "x: b"),
        ("a.@b.@c", "{x: c, z: c, added: c}"),
        ("c", "{name: c, data.final: {app.conf: 1}}"),
        ("c.@null", "data: null"),
        ("c.@plain", "data: {b: 2}"),
        ("w", &workload("replicas: 3, namespace: there, pod_labels: {a: b}, init_containers: [{name: list, image: i}], init_containers_dict: {key: {image: i}}")),
        ("w.@old", "replicas: {{ .Values.replicas | default \"null\" }}\npod_labels.final: null\nnamespace.final: null\ninit_containers_dict.final: null"),
        ("slot", "name: {{ .Values.Slot.Name }}\nSKIP: {{ ne .Values.Slot.Name \"default\" }}"),
    ]);
    let (old, slots) = (
        inherited("statefulset", "w.@old"),
        r#"{{ include "ph.multi_slot.render" (list "slot" . "ph.role.render") }}"#,
    );
    // In the order of the manual's table, each with the words that it has there.
    let (advice, rows): (Vec<&str>, Vec<_>) = [
        ("`ph.pod.spec.render`", (render("pod.spec", &workload("")), "/containers/0/image", "i")),
        (
            r#"`list . "a.@b" "a" "a.@b.@c"`"#,
            (r#"{{ include "ph.overload" (list . "a.@b" "a" "a.@b.@c") }}"#.into(), "", "{x: b, z: a, added: c}"),
        ),
        (r#"`replicas: {{ .Values.replicas \| default "null" }}`"#, (old.clone(), "/spec/replicas", "3")),
        ("`app.conf`", (inherited("configmap", "c.@plain"), "/data/app.conf", "'1'")),
        ("`data: null`", (inherited("configmap", "c.@null"), "/data", "app.conf: '1'")),
        ("a plain `data`", (inherited("configmap", "c.@plain"), "/data", "{app.conf: '1', b: '2'}")),
        (
            "`version: 1.16.0`",
            (named("ingress", "host: h, version: 1.16.0"), "/apiVersion", "networking.k8s.io/v1beta1"),
        ),
        ("`pod_labels.final: null`", (old.clone(), "/spec/template/metadata", "labels: {app: w}")),
        ("`namespace.final: null`", (old.clone(), "/metadata", "name: w")),
        (
            "`name: container`",
            (pod("init_containers_dict: {a: {name: container, image: i}}"), "/spec/initContainers/0/name", "container"),
        ),
        ("`init_containers_dict.final: null`", (old, "/spec/template/spec/initContainers/0/name", "list")),
        ("`emptyDir: {}`", (pod("volumes: [{name: v, emptyDir: {}}]"), "/spec/volumes", "[{name: v, emptyDir: {}}]")),
        ("`\"1e+06\"`", (named("configmap", "data: {a: \"1e+06\"}"), "/data/a", "'1e+06'")),
        ("`replicas: null`", (render("deployment", &workload("replicas: null")), "/spec/replicas", "")),
        ("`name: \"2048\"`", (render("sa", "name: \"2048\""), "/metadata/name", "'2048'")),
        (
            "`restartPolicy: Never`",
            (render("job", &workload("restartPolicy: Never")), "/spec/template/spec/restartPolicy", "Never"),
        ),
        ("Remove `range`", (named("service", "ports: [{name: web, service: 80}]"), "/spec/ports/0/name", "web")),
        ("`minReplicas: 1`", (render("hpa", &format!("{{{HPA}, minReplicas: 1}}")), "/spec/minReplicas", "1")),
        (r#"`SKIP: {{ ne .Values.Slot.Name "default" }}`"#, (slots.into(), "/kind", "Role")),
        ("`.Values.Slot.Name`", (slots.into(), "/metadata/name", "default")),
    ]
    .into_iter()
    .unzip();
    chart.gives(&rows);
    let manual = manual();
    let table = manual.lines().skip_while(|line| !line.ends_with("To keep the old result |")).skip(2);
    let ways = Vec::from_iter(table.map_while(|line| Some(line.rsplit_once(" | ")?.1)));
    assert_eq!(ways.len(), advice.len());
    ways.iter().zip(advice).for_each(|(way, words)| assert!(way.contains(words), "{way} lacks {words}"));
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn a_broken_block_is_refused_by_its_name() {
    let chart =
        Chart::new().defining(&[("good", "name: a"), ("good.@bad", "a: [1"), ("list", "[1]"), ("orphan.@a", "")]);
    let unreadable = "the block is not a valid YAML map: error converting YAML to JSON: yaml: line";
    chart.refuses(&[
        (render("job", "a: [1"), &format!("ph.job.render: {unreadable}")),
        (inherited("sa", "good.@bad"), &format!("ph.override of \"good.@bad\": {unreadable}")),
        (
            r#"{{ include "ph.overload" (list . "good" "list") }}"#.into(),
            "ph.overload of \"list\": the block is not a valid YAML map",
        ),
        (r#"{{ include "ph.sa.render" (list 1) }}"#.into(), "a block must be a map or YAML text"),
        (inherited("sa", "orphan.@a"), "no template \"orphan\""),
        (inherited("sa", "good"), "the block \"good\" has no parent"),
        (
            r#"{{ include "ph.service_multi_slot.render" (list "good" .) }}"#.into(),
            "the slots of \"good\": needs `.Values.slots`",
        ),
    ]);
    let slots = r#"{{ include "ph.service_multi_slot.render" (list "good.@bad" .) }}"#;
    chart
        .with("values.yaml", "slots: {}")
        .refuses(&[(slots.into(), &format!("\"good.@bad\" in the slot \"default\": {unreadable}"))]);
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn what_kubernetes_requires_is_required() {
    Chart::new().refuses(&[
        (render("pod", "containers: [{image: i}]"), "ph.pod.render: needs `name`"),
        (named("pod", ""), "ph.pod.render of \"o\": needs a container"),
        (named("pod", "containers_dict: {app: {}}"), "needs an `image` in the container `app`"),
        (container("volumeMounts: [{name: v}]"), "needs `spec.containers[0].volumeMounts[0].mountPath`"),
        (named("deployment", "containers: [{image: i}]"), "needs a `selector`"),
        (render("deployment", &workload("pod_labels: {app: other}")), "the pods' label `app` must be the selector's"),
        (render("cronjob", &workload("schedule: ''")), "needs `schedule`"),
        (named("service", ""), "needs `ports`"),
        (named("ingress", ""), "needs `rules_path`, `hosts` or `defaultBackend`"),
        (named("ingress_class", ""), "needs `ingressController`"),
        (named("hpa", "maxReplicas: 1"), "needs `spec.scaleTargetRef`"),
        (named("pvc", ""), "needs `accessModes`"),
        (named("role_binding", ""), "needs `roleRef`"),
        (named("curl_test", ""), "needs `curl_options.url`"),
        (render("raw", "metadata: {name: a}"), "needs `apiVersion` and `kind`"),
    ]);
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn a_value_of_the_wrong_form_is_refused() {
    Chart::new().refuses(&[
        (named("secret", "data: {token: null}"), "`token` in `data` has no value"),
        (
            named("secret_tls", "data: {tls.crt: '-----BEGIN CERTIFICATE-----'}"),
            "`tls.crt` must be base64, but is PEM text",
        ),
        (container("env_literal: {A: {x: 1}}"), "`A` takes text, not a map"),
        (container("env_literal: {ID: 9007199254740993}"), "Helm rounds a number as large as `ID`"),
        (container("command: run it"), "`command` must be a list"),
        (container("ports: [80]"), "each item of `ports` must be a map"),
        (container("ports: [{pod: 1, containerPort: 2}]"), "`pod` and `containerPort` are one thing, but differ"),
        (container("ports: [{pod: 1, range: 2001}]"), "`range` must be a whole number from 1 to the limit of 2000"),
        (render("deployment", &workload("replicas: many")), "`replicas` must be a whole number"),
        (render("deployment", &workload("template: {metadata: 3}")), "`metadata` must be a map"),
        (render("deployment", &workload("spec: {selector: all}")), "`selector` must be a map"),
        (named("ingress", "host: h, version: latest"), "`version` must be one of Kubernetes"),
    ]);
}
