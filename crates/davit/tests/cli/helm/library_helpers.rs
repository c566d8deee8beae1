//! Each helper of the library chart, by its name.

use super::library::{Chart, call, data, render, workload};

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn each_render_gives_its_kind() {
    let block = workload(
        "schedule: '@daily', ports: [{service: 80}], rules_path: [{path: /, service: s, port: 80}], ingressController: c,
         scaleTargetRef: {kind: Deployment, name: w}, maxReplicas: 2, accessModes: [ReadWriteOnce],
         resources: {requests: {storage: 1Gi}}, roleRef: {kind: Role, name: r}, curl_options: {url: u}",
    );
    let kinds = "pod Pod, deployment Deployment, statefulset StatefulSet, daemonset DaemonSet, job Job, cronjob CronJob, \
        test Pod, curl_test Pod, service Service, ingress Ingress, ingress_class IngressClass, network_policy NetworkPolicy, \
        hpa HorizontalPodAutoscaler, pdb PodDisruptionBudget, configmap ConfigMap, configmap_literal ConfigMap, \
        secret Secret, secret_tls Secret, pvc PersistentVolumeClaim, sa ServiceAccount, role Role, \
        role_binding RoleBinding, clusterrole ClusterRole, clusterrole_binding ClusterRoleBinding";
    let row = |(name, kind)| (render(name, &block), "/kind", kind);
    let mut rows = Vec::from_iter(kinds.split(", ").map(|pair| row(pair.split_once(' ').unwrap())));
    let hooks = "{helm.sh/hook: test, helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}";
    rows.extend([
        (call("ph.pod.artifact", &block), "/kind", "Pod"),
        (call("ph.curl_test.template", &block), "/metadata/annotations", hooks),
        (call("ph.deployment.artifact", &block), "", ""),
        (call("ph.hpa.artifact", &block), "", ""),
        (
            call("ph.curl.template_structure", &block),
            "/containers/0",
            "{name: test, image: curlimages/curl, args: [-X, GET, u]}",
        ),
        (call("ph.cronjob.version", "version: 1.20.9"), "", "apiVersion: batch/v1beta1"),
        (call("ph.cronjob.version", "version: v1.21.0"), "", "apiVersion: batch/v1"),
        (call("ph.ingress.version", "version: 1.19.0"), "", "apiVersion: networking.k8s.io/v1beta1"),
        (call("ph.ingress.version", "{}"), "", "apiVersion: networking.k8s.io/v1"),
    ]);
    Chart::new().gives(&rows);
    let chart = Chart::new().with("templates/v.yaml", r#"version: {{ include "ph.k8s.version" . }}"#);
    assert_eq!(data(&chart.helm("template . --kube-version v1.31.2").succeeds().stdout)["version"], "v1.31.2");
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn fragments_of_a_block() {
    let block =
        "{labels: {a: 1}, selector: {app: 2}, replicas: 0, serviceName: s, volumes: [{name: v, emptyDir: true}],
                  init_containers_dict: {first: {image: f}}, containers: [{image: i}]}";
    let first = "initContainers: [{name: first, image: f, imagePullPolicy: IfNotPresent}]";
    let (containers, volumes) =
        ("[{name: container, image: i, imagePullPolicy: IfNotPresent}]", "[{name: v, emptyDir: {}}]");
    let pod = format!("{{{first}, containers: {containers}, volumes: {volumes}}}");
    let template = format!("{{metadata: {{labels: {{app: '2'}}}}, spec: {pod}}}");
    let spec =
        |more| format!("spec: {{replicas: 0, selector: {{matchLabels: {{app: '2'}}}}, template: {template}, {more}}}");
    let job =
        format!("spec: {{backoffLimit: 0, template: {{spec: {{restartPolicy: Never, containers: {containers}}}}}}}");
    let claim = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    let paths = |version| format!("{{version: {version}, rules_path: [{{path: /, service: s, port: 80}}]}}");
    let current = "paths: [{path: /, pathType: Prefix, backend: {service: {name: s, port: {number: 80}}}}]";
    let beta = "paths: [{path: /, backend: {serviceName: s, servicePort: 80}}]";
    let row = |name, block: &str, expected| (render(name, block), "", expected);
    Chart::new().gives(&[
        row(
            "meta",
            "{name: 1, labels: {a: 1}, namespace: b, rules: 3}",
            "metadata: {name: '1', labels: {a: '1'}, namespace: b}",
        ),
        row("deployment.spec", block, &spec("")),
        row("statefulset.spec", block, &spec("serviceName: s")),
        row("job_spec", "{backoffLimit: 0, containers: [{image: i}]}", &job),
        row("pvc.specs", claim, &format!("spec: {claim}")),
        row("ingress_spec", &paths("null"), &format!("spec: {{rules: [{{http: {{{current}}}}}]}}")),
        row("deployment.template", block, &template),
        row("deployment.selector", block, "app: '2'"),
        row("service.selector", block, "app: '2'"),
        row("ingress_rules.single", &paths("1.19.0"), beta),
        row("ingress_rules.single", &paths("1.20.0"), current),
        row("ingress_rules.single.v16+", &paths("1.30.0"), beta),
        row("ingress_rules.single.v20+", &paths("1.16.0"), current),
        row("pod.spec", block, &pod),
        row("pod.spec", "hostPID: true", "hostPID: true"),
        row("pod.containers", block, containers),
        row("pod_volumes", block, volumes),
        row("pod_volume", "{name: v, emptyDir: true}", volumes),
        row("init_containers", block, first),
        row("init_containers", "{}", ""),
        row("container", "image: i", containers),
    ]);
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn fragments_of_a_container() {
    let container = "{command: [run, 1], args: [true], livenessProbe: {grpc: {port: 1}}, readinessProbe: {grpc: {port: 2}},
        startupProbe: {grpc: {port: 3}}, env_literal: {Z: 1}, env_values_configmap: [{configmap: c, values: {C: k}}],
        env_values_secret: [{secret: s, values: {S: k}}], env_from_field_ref: {F: spec.nodeName},
        env_from_resource_ref: [{container: app, values: {R: limits.cpu}}], envFrom: {secrets: [s], configmaps: [c]},
        ports: [{pod: 80}], volumeMounts_dict: {v: {mountPath: /v}}, resources: {limits: {cpu: 1}, requests: {cpu: 1m}}}";
    let sources = [
        "- {name: C, valueFrom: {configMapKeyRef: {name: c, key: k}}}",
        "- {name: S, valueFrom: {secretKeyRef: {name: s, key: k}}}",
        "- {name: F, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}",
        "- {name: R, valueFrom: {resourceFieldRef: {containerName: app, resource: limits.cpu}}}",
    ];
    let all = format!("- {{name: Z, value: '1'}}\n{}", sources.join("\n"));
    let fragments = [
        ("command", "command: [run, '1']"),
        ("args", "args: ['true']"),
        ("container_liveness_probe", "livenessProbe: {grpc: {port: 1}}"),
        ("container_readiness_probe", "readinessProbe: {grpc: {port: 2}}"),
        ("container_startup_probe", "startupProbe: {grpc: {port: 3}}"),
        ("env", &all),
        ("env_values_configmap", sources[0]),
        ("env_values_secret", sources[1]),
        ("env_values_from_field_ref", sources[2]),
        ("env_values_from_resource_ref", sources[3]),
        ("env_from", "[{configMapRef: {name: c}}, {secretRef: {name: s}}]"),
        ("container.ports", "[{containerPort: 80, protocol: TCP}]"),
        ("container.volume_mounts", "[{name: v, mountPath: /v}]"),
        ("container.resources", "{limits: {cpu: 1}, requests: {cpu: 1m}}"),
    ];
    let rows = |(name, expected)| [(render(name, container), "", expected), (render(name, "image: i"), "", "")];
    Chart::new().gives(&Vec::from_iter(fragments.into_iter().flat_map(rows)));
}

fn row<'a>(piece: &str, expected: &'a str) -> (String, &'a str, &'a str) {
    (piece.into(), "", expected)
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn blocks_merge() {
    let chart =
        Chart::new().with("values.yaml", "{who: me, block: {name: v, data: {a: 1}, labels: {b: 2}}}").defining(&[
            ("a", "{from: a, map: {x: 1, z: {{ .Values.who }}}, list: [1]}"),
            ("a.b", "{map: {x: 2}, list: [2]}"),
            ("a.b.c", "own: c"),
            ("a.@empty", ""),
            ("a.@unset", "from: {{ .Values.unset }}\nmap: {}"),
            ("a.@final", "{map: {w: 0}, map.final: {v.final: 1}, from.final: null, list.final: [{k.final: 1}]}"),
            ("a.@final.@later", "map: {u: 2}"),
            ("outer", "before: 1\n{{- include \"ph.override\" (list \"a.b\" .) -}}\nafter: 2"),
        ]);
    let over = |name: &str| format!("{{{{ include \"ph.override\" (list {name:?} .) }}}}");
    let parent = "{from: a, map: {x: 1, z: me}, list: [1]}";
    chart.gives(&[
        row(&over("a.b"), "{from: a, map: {x: 2, z: me}, list: [2]}"),
        row(&over("a.b.c"), "{own: c, map: {x: 2}, list: [2]}"),
        row(&over("a.@empty"), parent),
        row(&over("a.@unset"), parent),
        row(&over("a.@final.@later"), "{map: {v: 1, u: 2}, list: [{k.final: 1}]}"),
        row(r#"{{ include "outer" . | trim }}"#, "{before: 1, from: a, map: {x: 2, z: me}, list: [2], after: 2}"),
        row(r#"{{ include "ph.overload" (list . "a.b.c" "a.b" "a") }}"#, "{own: c, from: a, map: {x: 2, z: me}, list: [2]}"),
        row(r#"{{ include "ph.overload" (list . "a.@final" "a") | fromYaml | keys | sortAlpha | join " " }}"#, "from from.final list list.final map map.final"),
        row(r#"{{ include "ph.overload" (list .) }}"#, "{}"),
        row(r#"{{ include "ph.override.get_super" "a.b.@c" }}"#, "a.b"),
        row(r#"{{ $m := fromYaml "{a: 1, a.final: 2, b: {c.final: 3}}" }}{{ include "ph.augmenters.final" $m }}{{ toJson $m }}"#, "{a: 2, b: {c: 3}}"),
        row(r#"{{ $_ := include "ph.secret.render" .Values.block }}{{ toJson .Values.block }}"#, "{name: v, data: {a: 1}, labels: {b: 2}}"),
    ]);
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn slots_render_a_block_once_each() {
    let values =
        "{Name: mine, size: 1, slots: {b: {size: 3}, a: {}, c: {hide: true}, d: {SKIP: true}, default: {size: 4}}}";
    let keys = "ports: [{service: 80}], host: h, SKIP: {{ .Values.Slot.hide | default false }}, labels: {size: '{{ .Values.Slot.size | default 0 }}'}";
    let chart = Chart::new().with("values.yaml", values).defining(&[
        ("w", &workload(keys).replace("name: w", "name: 'w-{{ .Values.Slot.Name }}'")),
        ("w.@x", "name: x-{{ .Values.Slot.Name }}"),
    ]);
    let mut calls = vec![
        ("ServiceAccount", "w", r#"{{ include "ph.multi_slot.render" (list "w" . "ph.sa.render") }}"#.to_owned()),
        ("Role", "x", r#"{{ include "ph.multi_slot.render" (list "w.@x" . false "ph.role.render") }}"#.to_owned()),
    ];
    for kind in ["Deployment", "Service", "Ingress"] {
        let helper = format!("ph.{}_multi_slot", kind.to_lowercase());
        calls.push((kind, "w", format!("{{{{ include \"{helper}.render\" (list \"w\" .) }}}}")));
        calls.push((kind, "x", format!("{{{{ include \"{helper}_override.render\" (list \"w.@x\" .) }}}}")));
    }
    let mut printed =
        chart.printed(calls.iter().map(|call| call.2.as_str()).chain(["{{ toJson (omit .Values \"davit\") }}"]));
    assert_eq!(data(&printed.pop().unwrap()), data(values));
    for ((kind, start, _), printed) in calls.iter().zip(printed) {
        let summary = |object: &serde_json::Value| [&object["kind"], &object["metadata"]].map(Clone::clone);
        let expected =
            |(slot, size)| [data(kind), data(&format!("{{name: {start}-{slot}, labels: {{size: '{size}'}}}}"))];
        let objects = Vec::from_iter(data(&printed).as_array().unwrap().iter().map(summary));
        assert_eq!(objects, [("default", 1), ("a", 0), ("b", 3), ("default", 4)].map(expected));
    }
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn the_stash_keeps_copies_for_later_blocks() {
    let get = |key: &str| format!("{{{{ include \"ph.stash.get\" (list . {key:?}) }}}}");
    let set = |key: &str, value: &str| format!("{{{{ include \"ph.stash.set\" (list . {key:?} {value}) }}}}");
    let init = r#"{{ include "ph.stash.init" . }}"#;
    let chart = Chart::new().with("values.yaml", "{map: {count: 10000000, word: 'yes'}}");
    let (pieces, expected): (Vec<String>, Vec<&str>) = [
        (format!("{init}{{{{ toJson ._stash_ }}}}"), "{}"),
        (
            set("m", ".Values.map")
                + &set("a.b", "\"one\\ntwo\"")
                + &set("no", "false")
                + &set("unset", ".Values.unset"),
            "",
        ),
        (
            format!("{{{{ $_ := set .Values.map \"count\" 0 }}}}{init}{}", get("m")),
            r#"{"count":10000000,"word":"yes"}"#,
        ),
        (get("m.count"), "10000000"),
        (get("a.b"), "one\ntwo"),
        (get("no") + &get("unset"), "falsenull"),
        (set("m", "(list 1)") + &get("m"), "[1]"),
    ]
    .into_iter()
    .unzip();
    assert_eq!(chart.printed(pieces), expected);
    chart.refuses(&[
        (set("m", "1") + &get("m.x"), "the stash has no \"m.x\""),
        (set("m", ""), "ph.stash.set takes a list of the context, a key and a value"),
        (r#"{{ include "ph.stash.get" (list "m" .) }}"#.into(), "the stash needs the context"),
    ]);
}
