//! `davit render`: what blocks give.

use serde_json::{Value, json};

use crate::support::{Project, block_cases, each, lines, repository};

fn without_empties(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_empties).collect(),
        Value::Object(map) => (map.iter().map(|(key, value)| (key.clone(), without_empties(value))))
            .filter(|(key, value)| key == "emptyDir" || ![json!(null), json!({}), json!([])].contains(value))
            .collect(),
        _ => value.clone(),
    }
}

#[test]
fn every_case_gives_its_object() {
    for case in block_cases() {
        println!("{}", case.name);
        let objects = case.project.render("--strict");
        assert_eq!(Vec::from_iter(objects.all.values().map(without_empties)), [case.expected]);
    }
}

#[test]
fn the_examples_of_prefapp_helm_give_what_they_promise() {
    let project = Project::blocks(
        "blocks:
  my.pod.data: {name: hello, containers: [{name: app, image: 'ubuntu:20.04'}]}
  pod.data: {name: my-pod, containers_dict: {app: {name: app, image: 'my-image:r-0', ports: [{pod: 8080}]}}}
  pod.data.override: {containers_dict: {app: {command: [tail, -f, /dev/null]}}}
  pod.data.@lists: {name: lists, containers_dict.final: null, containers: [{name: foo, image: 'my-image:foo'}]}
  pod.data.@lists.@again: {containers: [{name: foo, image: 'my-image:foo2'}]}
  foo: {name: final, data: {a: 1, b: 2}}
  foo.@own: {data.final: {c: 3}}
  foo.statefulset.render:
    name: recipe
    selector: $(values.selector)
    labels: $(values.labels)
    serviceName: $(values.serviceName)
    replicas: $(values.replicas)
    containers_dict: {app: {image: $(values.image)}}
    volumeClaimTemplates: $(values.volumeClaimTemplates)
objects:
  - {render: pod, use: my.pod.data}
  - {render: pod, use: pod.data.override}
  - {render: pod, use: pod.data.@lists.@again}
  - {render: configmap, use: foo.@own}
  - {render: statefulset, use: foo.statefulset.render}",
    );
    let claims = json!([{"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}]);
    let values = json!({"selector": {"app": "db"}, "labels": {"tier": "data"}, "serviceName": "db", "replicas": 3, "image": "db:1", "volumeClaimTemplates": claims});
    let objects = project.with("values.yaml", values.to_string()).render("--values values.yaml --strict");
    let app = |image: &str| json!({"name": "app", "image": image, "imagePullPolicy": "IfNotPresent"});
    let hello = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "hello"}, "spec": {"containers": [app("ubuntu:20.04")]}});
    assert_eq!(objects.get("Pod/hello"), &hello);
    let mut overridden = app("my-image:r-0");
    overridden["command"] = json!(["tail", "-f", "/dev/null"]);
    overridden["ports"] = json!([{"containerPort": 8080, "protocol": "TCP"}]);
    assert_eq!(objects.get("Pod/my-pod")["spec"]["containers"], json!([overridden]));
    assert_eq!(each(&objects.get("Pod/lists")["spec"]["containers"], "image"), json!(["my-image:foo2"]));
    assert_eq!(objects.get("ConfigMap/final")["data"], json!({"c": "3"}));
    let template = json!({"metadata": {"labels": {"app": "db"}}, "spec": {"containers": [app("db:1")]}});
    let spec = json!({"selector": {"matchLabels": {"app": "db"}}, "serviceName": "db", "replicas": 3, "template": template, "volumeClaimTemplates": claims});
    assert_eq!(objects.get("StatefulSet/recipe")["spec"], spec);
}

#[test]
fn the_further_renders_and_real_fields_find_their_places() {
    let objects =
        Project::copy_of(&repository().join("crates/davit/tests/projects/every-render")).render("--strict -n there");
    let selector = json!({"matchLabels": {"app": "agent"}});
    let daemons = &objects.get("DaemonSet/agent")["spec"];
    assert_eq!(
        [&daemons["selector"], &daemons["minReadySeconds"], &daemons["template"]["spec"]["hostPID"]],
        [&selector, &json!(5), &json!(true)]
    );
    assert_eq!(daemons["template"]["spec"]["containers"][0]["tty"], true);
    assert_eq!(objects.get("PodDisruptionBudget/agent")["spec"], json!({"selector": selector, "minAvailable": "50%"}));
    assert_eq!(
        objects.get("NetworkPolicy/agent")["spec"],
        json!({"podSelector": selector, "policyTypes": ["Ingress"], "ingress": [{}]})
    );
    assert_eq!(objects.get("LimitRange/small")["metadata"], json!({"name": "small", "namespace": "there"}));
    assert_eq!(objects.get("ClusterRole/system:reader")["metadata"]["namespace"], json!(null));
    let container = objects.container("DaemonSet/agent");
    assert_eq!(
        container["env"],
        json!([{"name": "A", "value": "0440"}, {"name": "B", "value": "1.10"}, {"name": "C", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}])
    );
    let ports =
        json!([{"containerPort": 53, "protocol": "UDP"}, {"containerPort": 8080, "name": "http", "protocol": "TCP"}]);
    assert_eq!(container["ports"], ports);
    assert_eq!(
        objects.get("Service/agent")["spec"]["ports"],
        json!([{"name": "web", "port": 80, "targetPort": "http", "protocol": "TCP"}])
    );
}

fn data(project: &Project, arguments: &str) -> Value {
    project.render(arguments).get("ConfigMap/c")["data"].clone()
}

const CONFIG_MAP: &str = "objects: [{render: configmap, use: c}]\n";

#[test]
fn later_files_and_later_blocks_win() {
    let project = Project::blocks(&format!(
        "{CONFIG_MAP}blocks: {{c: {{name: c, data: {{a: 1, b: 1, c: $(stash.s.x)$(stash.s.y)}}}}}}\nstash: {{s: {{x: 1, y: 1}}}}"
    ));
    let project = project
        .with(
            "more.yaml",
            format!("{CONFIG_MAP}blocks: {{c: {{data: {{a: 2, b.final: null}}}}}}\nstash: {{s: {{y: 2}}}}"),
        )
        .with("empty.yaml", "# nothing\n");
    assert_eq!(data(&project, "empty.yaml more.yaml"), json!({"a": "2", "c": "12"}));
    let listed = Project::blocks(
        "blocks: {a: {name: c, data: {x: a, y: a}}, b: {data: {x: b, z: b}}}\nobjects: [{render: configmap, use: [a, b, {data: {z: inline}}]}]",
    );
    assert_eq!(data(&listed, ""), json!({"x": "b", "y": "a", "z": "inline"}));
}

#[test]
fn a_whole_reference_keeps_its_type_and_other_text_stays() {
    let project = Project::blocks(
        "blocks:
  c: {name: c, immutable: $(values.fixed), data: {kept: parent, merged: parent}}
  c.@child: {data: $(stash.data)}
  c.@child.@more:
    data:
      kept: $(values.nothing)
      key-$(values.n): $(values.list.1)-$(values.version) $(VAR) $(date +%s) $$(values.n) {{ x }} $(ordinal)
      inner: $(values.text)
stash: {data: {fromStash: $(values.n)}}
objects: [{render: configmap, use: c.@child.@more}]",
    );
    let project = project
        .with("1.yaml", "{n: 1, fixed: false, list: [a, b], nothing: , text: '$(values.n)'}")
        .with("2.yaml", "n: 2");
    let objects = project.render("--values 1.yaml --values 2.yaml --set fixed=true --set version=1.10");
    let data = json!({"kept": "parent", "merged": "parent", "fromStash": "2", "inner": "$(values.n)",
                      "key-2": "b-1.10 $(VAR) $(date +%s) $(values.n) {{ x }} $(ordinal)"});
    assert_eq!((&objects.get("ConfigMap/c")["data"], &objects.get("ConfigMap/c")["immutable"]), (&data, &json!(true)));
}

#[test]
fn slots_render_a_block_once_each() {
    let file = |slots: &str| {
        let blocks = "blocks: {c: {data: {size: small}}, c.@slot: {name: c-$(slot.name), SKIP: $(slot.off), data: {size: $(slot.size)}}}";
        Project::blocks(&format!("{blocks}\nobjects: [{{render: configmap, use: c.@slot, slots: {slots}}}]"))
    };
    let slots = "{b: {size: large, off: false}, a: , c: {off: true}, d: {SKIP: true}}";
    let objects = file(slots).render("--strict");
    assert_eq!(objects.names(), ["ConfigMap/c-a", "ConfigMap/c-b"]);
    assert_eq!(Vec::from_iter(objects.all.values().map(|object| &object["data"]["size"])), ["small", "large"]);
    let like_a_chart = file("true").with("values.yaml", format!("{{size: medium, slots: {slots}}}"));
    let objects = like_a_chart.render("--values values.yaml");
    assert_eq!((objects.names().len(), &objects.get("ConfigMap/c-default")["data"]["size"]), (3, &json!("medium")));
    assert_eq!(like_a_chart.render("--values values.yaml --set off=true").names(), ["ConfigMap/c-a", "ConfigMap/c-b"]);
}

#[test]
fn a_key_is_reported_only_if_no_render_of_its_block_uses_it() {
    let objects = Project::blocks(
        "blocks:
  web:
    name: web
    selector: {app: web}
    containers: [{image: a}]
    ports: [{service: 80}]
    replicaz: 2
    image: b
objects: [{render: deployment, use: web}, {render: service, use: web}]",
    )
    .render("");
    let messages = objects.run.messages();
    assert_eq!(
        Vec::from_iter(messages.iter().map(|message| (message["code"].clone(), lines(message)))),
        [7, 8].map(|line| (json!("unused-key"), vec![line]))
    );
    assert_eq!(messages[0]["help"][0], "did you mean `replicas`?");
    assert_eq!(messages[1]["help"][0], "it is a key of a container; put it under `containers_dict.NAME`");
}

#[test]
fn a_folder_holds_rendered_and_converted_files_apart() {
    let project = Project::new("services: {a: {image: a}}")
        .with("blocks.yaml", format!("{CONFIG_MAP}blocks: {{c: {{name: c}}}}"));
    for arguments in ["convert", "render blocks.yaml -o manifests", "convert"] {
        assert_eq!(project.davit(arguments).succeeds().stdout, "");
    }
    assert_eq!(
        Vec::from_iter(project.manifests().into_keys()),
        ["a-deployment.yaml", "a-service.yaml", "a.default-networkpolicy.yaml", "c-configmap.yaml"]
    );
}

#[test]
fn each_field_can_be_traced_to_its_line() {
    let project = Project::blocks(
        "blocks:\n  c: {name: c, data: {a: 1, b: 1}}\n  c.@x: {data: {b: $(values.b), p: hunter2}}\nobjects: [{render: secret, use: c.@x}]",
    );
    let text = project
        .with("values.yaml", "\nb: 2")
        .davit("render blocks.yaml --values values.yaml --explain secret/c")
        .succeeds()
        .stdout;
    let rows: Vec<String> = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(
        rows[2..],
        [
            "metadata.name blocks.yaml:2",
            "data.a blocks.yaml:2",
            "data.b values.yaml:2",
            "data.p blocks.yaml:3",
            "type davit, for blocks.yaml:4"
        ]
    );
}

#[test]
fn nothing_is_lost_between_keys_that_overlap() {
    let objects = Project::blocks(
        "objects:
  - render: deployment
    use: {name: a, selector: {a: b}, containers: [{image: old}], containers_dict: {a: {image: a, args: $(values.list)}},
          template: {spec: {hostname: h}}, spec: {paused: true}}
  - {render: service, use: {name: a, ports_dict: {80: {}, 443: {}}}}",
    )
    .with("values.yaml", "list: [a, b]")
    .render("--values values.yaml --set list.1=c");
    assert_eq!(
        (&objects.pod("Deployment/a")["hostname"], &objects.get("Deployment/a")["spec"]["paused"]),
        (&json!("h"), &json!(true))
    );
    assert_eq!(objects.container("Deployment/a")["args"], json!(["a", "c"]));
    assert_eq!(lines(&objects.run.message("key-overruled")), [3]);
    assert_eq!(each(&objects.get("Service/a")["spec"]["ports"], "name"), json!(["tcp-443", "tcp-80"]));
}

#[test]
fn empty_pod_keys_are_left_out_and_a_beta_ingress_has_its_own_fields() {
    let objects = Project::blocks(
        "objects:
  - {render: job, use: {name: a, containers: [{image: a}], restartPolicy: '', affinity: {}, tolerations: []}}
  - render: ingress
    use: {name: a, version: 1.18.0, annotations: {pathType: mine}, defaultBackend: {service: {name: a, port: {number: 80}}}}",
    )
    .render("");
    assert_eq!(Vec::from_iter(objects.pod("Job/a").as_object().unwrap().keys()), ["containers", "restartPolicy"]);
    assert_eq!(objects.pod("Job/a")["restartPolicy"], "Never");
    let ingress = objects.get("Ingress/a");
    assert_eq!(ingress["spec"], json!({"backend": {"serviceName": "a", "servicePort": 80}}));
    assert_eq!(ingress["metadata"]["annotations"]["pathType"], "mine");
}
