//! `x-davit` on a converted service.

use serde_json::json;

use crate::support::{Objects, Project, each, lines};

const BASE: &str = "services:
  my_web:
    image: web
    ports: ['53:53', '53:53/udp']
    environment: {A: b, R: '$_fieldRef_:status.podIP', S: '$_fieldRef_:spec.nodeName'}
    volumes: [my_data:/data, /scratch]
    healthcheck: {test: ok, retries: 7}
    pull_policy: always
    labels: {davit.expose: a.example.com, davit.allow: 'anonymous-volume,host-shared-by-refs'}
    x-davit: {@}
volumes: {my_data: }
";

fn overridden(targets: &str) -> Project {
    Project::new(&BASE.replace('@', targets))
}

fn convert(targets: &str) -> Objects {
    overridden(targets).convert("dev x")
}

#[test]
fn an_override_adds_only_what_it_states() {
    let mut expected = convert("").all;
    let objects = convert(
        "workload: {containers_dict: {my_web: {tty: true}}, priorityClassName: high, revisionHistoryLimit: 2}, service: {labels: {a: 1}}, ingress: {ingressClassName: nginx}",
    );
    let spec = &mut expected.get_mut("StatefulSet/my-web-x").unwrap()["spec"];
    spec["revisionHistoryLimit"] = json!(2);
    spec["template"]["spec"]["priorityClassName"] = json!("high");
    spec["template"]["spec"]["containers"][0]["tty"] = json!(true);
    expected.get_mut("Service/my-web-x").unwrap()["metadata"]["labels"]["a"] = json!("1");
    expected.get_mut("Ingress/my-web-x").unwrap()["spec"]["ingressClassName"] = json!("nginx");
    assert_eq!(objects.all, expected);
    assert_eq!(convert("workload: {}, service: []").all, convert("").all);
}

#[test]
fn lists_merge_by_kubernetes_own_keys_and_keep_their_order() {
    let container = "{env_literal: {R: plain, B: 1}, envFrom: {configmaps: [more]}, ports: [{pod: 53, protocol: UDP, name: dns}, {pod: 9}], \
                     volumeMounts: [{mountPath: /data, readOnly: true}, {name: my_data, mountPath: /again}], readinessProbe: {tcpSocket: {port: 53}}}";
    let rest = "volumes_dict: {scratch-my-web-scratch: {hostPath: {path: /x}}}, volumeClaimTemplates: [{metadata: {name: my-data}, spec: {volumeMode: Filesystem}}]";
    let objects =
        convert(&format!("workload: {{containers_dict: {{a-side: {{image: side}}, my_web: {container}}}, {rest}}}"));
    let pod = objects.pod("StatefulSet/my-web-x");
    assert_eq!(pod["containers"][1], json!({"name": "a-side", "image": "side"}));
    let web = &pod["containers"][0];
    assert_eq!(
        (each(&web["env"], "name"), &web["env"][0]),
        (json!(["R", "S", "B"]), &json!({"name": "R", "value": "plain"}))
    );
    assert_eq!(
        web["envFrom"],
        json!([{"secretRef": {"name": "my-web-x-env-613f01e37f"}}, {"configMapRef": {"name": "more"}}])
    );
    let ports = json!([{"containerPort": 53, "protocol": "TCP"}, {"containerPort": 53, "protocol": "UDP", "name": "dns"}, {"containerPort": 9}]);
    assert_eq!(web["ports"], ports);
    assert_eq!(
        web["volumeMounts"][0],
        json!({"name": "my-data", "mountPath": "/data", "subPath": "data", "readOnly": true})
    );
    assert_eq!(web["volumeMounts"][2], json!({"name": "my-data", "mountPath": "/again"}));
    assert_eq!(
        web["readinessProbe"],
        json!({"tcpSocket": {"port": 53}, "periodSeconds": 30, "timeoutSeconds": 30, "failureThreshold": 7})
    );
    assert_eq!(pod["volumes"][1], json!({"name": "scratch-my-web-scratch", "hostPath": {"path": "/x"}}));
    let claim = &objects.get("StatefulSet/my-web-x")["spec"]["volumeClaimTemplates"][0]["spec"];
    assert_eq!((&claim["volumeMode"], &claim["accessModes"]), (&json!("Filesystem"), &json!(["ReadWriteOnce"])));
}

#[test]
fn final_replaces_and_deletes() {
    let container = "{readinessProbe.final: null, ports.final: [{pod: 1}], env_dict: {S.final: null}, volumeMounts_dict: {/scratch.final: null}}";
    let objects = convert(&format!("workload: {{containers: [{container}], enableServiceLinks.final: null}}"));
    let web = objects.container("StatefulSet/my-web-x");
    assert_eq!([&web["readinessProbe"], &objects.pod("StatefulSet/my-web-x")["enableServiceLinks"]], [&json!(null); 2]);
    assert_eq!(
        [web["ports"].clone(), each(&web["env"], "name"), each(&web["volumeMounts"], "mountPath")],
        [json!([{"containerPort": 1}]), json!(["R"]), json!(["/data"])]
    );
}

#[test]
fn what_cannot_stand_beside_an_override_gives_way() {
    assert_eq!(convert("service: {type: NodePort}").get("Service/my-web-x")["spec"]["clusterIP"], json!(null));
    let project =
        Project::new("services: {a: {image: a, scale: 2, x-davit: {workload: {strategy: {type: Recreate}}}}}");
    assert_eq!(project.convert("").get("Deployment/a")["spec"]["strategy"], json!({"type": "Recreate"}));
    let project =
        Project::new("services: {a: {image: a, x-davit: {workload: {strategy: {rollingUpdate: {maxSurge: 1}}}}}}");
    assert_eq!(project.convert("").get("Deployment/a")["spec"]["strategy"], json!({"rollingUpdate": {"maxSurge": 1}}));
}

#[test]
fn an_override_that_hits_nothing_or_alters_identity_is_an_error() {
    for (targets, code, words) in [
        ("workload: {containers_dict: {my_wbe: {tty: true}}}", "override-misses", "did you mean `my-web`?"),
        ("workload: {replicaz: 2}", "override-misses", "did you mean `replicas`?"),
        ("workload: {strategy: {type: Recreate}}", "override-misses", "is not a field of a StatefulSet"),
        ("workload: {nodeSelector.final: null}", "override-misses", "does not have"),
        ("workload: {containers: [{env_literal: {A.final: null}}]}", "override-misses", "does not have"),
        ("workload: {selector: {tier: a}}", "override-alters-identity", "the selector"),
        ("service: {selector.final: null}", "override-alters-identity", "the selector"),
        ("workload: {name: other}", "override-alters-identity", "the name"),
        (
            "workload: {pod_labels: {app.kubernetes.io/name: other}}",
            "conflicting-keys",
            "same value as in the selector",
        ),
        ("workload: {containers: [{resources: {limits: {cpu: lots}}}]}", "bad-value", "a quantity"),
        (
            "workload: {containers: [{volumeMounts: [{name: none, mountPath: /x}]}]}",
            "undefined-volume",
            "no volume `none`",
        ),
        ("ingress: {host: b.example.com}", "override-misses", "no rule for this host"),
        ("workload: {volumes_dict: {my_data: {emptyDir: true}}}", "override-misses", "has a `volumeClaimTemplate`"),
        ("workload: absent", "undefined-block", "`absent`"),
        ("worklaod: {}", "unknown-key", "did you mean `workload`?"),
    ] {
        let message = overridden(targets).refused("", code);
        assert!(lines(&message).contains(&10) && message.to_string().contains(words), "{targets}: {message}");
    }
    Project::new("services: {a: {image: a, x-davit: {ingress: {}}}}").refused("", "override-misses");
}

#[test]
fn blocks_values_and_the_environments_file_feed_an_override() {
    let project = Project::new(
        "services:
  web: {image: a, x-davit: {workload: [hardened, {replicas: $(values.web.replicas)}]}}
x-davit:
  blocks:
    hardened: {securityContext: {runAsNonRoot: true}}
    hardened.@prod: {securityContext: {runAsUser: 7}}",
    );
    let project = project.with("compose.prod.yaml", "services: {web: {x-davit: {workload: [hardened.@prod]}}}");
    assert_eq!(project.convert("--set web.replicas=3").get("Deployment/web")["spec"]["replicas"], 3);
    let objects = project.convert("prod --set web.replicas=3");
    let security = &objects.pod("Deployment/web")["securityContext"];
    assert_eq!((&security["runAsNonRoot"], &security["runAsUser"]), (&json!(true), &json!(7)));
    let text = project.davit("explain prod --set web.replicas=3 --object deployment/web").succeeds().stdout;
    let origin = |path: &str| text.lines().find_map(|line| line.strip_prefix(path)).unwrap().trim();
    assert_eq!(origin("spec.replicas "), "--set:1");
    assert_eq!(origin("spec.template.spec.securityContext.runAsUser "), "compose.yaml:6");
    assert_eq!(origin("spec.template.spec.containers[web].image "), "compose.yaml:2");
    assert_eq!(origin("spec.strategy.type "), "davit, for compose.yaml:2");
    assert_eq!(
        project.davit_json("explain --set web.replicas=3 --object deployment/wbe").refuses("undefined-object")["help"]
            [0],
        "did you mean `deployment/web`?"
    );
}

#[test]
fn waiting_follows_the_overrides() {
    let with = |job: &str| {
        Project::new(&format!(
            "services:
  job: {{image: a, x-davit: {{workload: {{{job}}}}}}}
  off: {{image: a, x-davit: {{workload: {{replicas: 0}}}}}}
  side: {{image: a, labels: {{davit.partOf: web}}, x-davit: {{workload: {{containers: [{{tty: true}}]}}}}}}
  web:
    image: a
    depends_on: {{job: {{condition: service_completed_successfully}}, off: {{condition: service_started}}, side: {{condition: service_started}}}}
    x-davit: {{workload: {{serviceAccountName: own}}}}"
        ))
        .convert("")
    };
    let (before, objects) = (with(""), with("backoffLimit: 3"));
    assert_ne!(before.job("job"), objects.job("job"));
    assert_eq!(
        objects.pod("Deployment/web")["initContainers"][0]["args"][0],
        format!("{}:completed", &objects.job("job")["Job/".len()..])
    );
    assert_eq!(objects.get("RoleBinding/web-wait")["subjects"][0]["name"], "own");
    let pod = objects.pod("Deployment/web");
    assert_eq!(
        (each(&pod["initContainers"], "name"), each(&pod["initContainers"], "tty")),
        (json!(["davit-wait-for-jobs", "side"]), json!([null, true]))
    );
    assert_eq!(pod["automountServiceAccountToken"], json!(null));
}

#[test]
fn further_objects_follow_the_ref_or_are_shared_by_all() {
    let project = Project::new(
        "services: {web: {image: a}}
x-davit:
  blocks:
    nightly: {name: nightly, schedule: '0 3 * * *', containers_dict: {run: {image: 'report:1'}}}
    nightly.@eu: {timeZone: Europe/Zurich}
  objects:
    - {render: cronjob, use: nightly.@eu}
    - {render: sa, use: {name: robot$(stash.davit.suffix)}}",
    );
    assert_eq!(project.convert("--strict -n there").get("CronJob/nightly")["metadata"]["namespace"], "there");
    let objects = project.convert("dev x");
    assert_eq!(objects.get("ServiceAccount/robot-x")["metadata"]["labels"]["davit.dev/ref"], "x");
    assert_eq!(objects.get("CronJob/nightly"), project.convert("").get("CronJob/nightly"));
    assert_eq!(lines(&objects.run.message("object-shared-by-refs")), [7]);
    project.davit("convert").succeeds();
    project.davit("convert dev x").succeeds();
    Project::new("services: {a: {image: a}}\nx-davit: {objects: [{render: service, use: {name: a, clusterIP: None}}]}")
        .refused("", "name-collision");
}

#[test]
fn each_block_of_a_list_merges_by_name() {
    let blocks = "[{containers_dict: {my_web: {tty: true}}}, {containers: [{stdin: true}]}, {containers: [{workingDir: /a}, {name: side}]}, \
                  {containers: [{name: side, image: b}], replicas: -1, volumeClaimTemplates: [{metadata: {name: my_data}, spec: {storageClassName: ssd}}]}]";
    let objects = convert(&format!("workload: {blocks}"));
    let web = objects.container("StatefulSet/my-web-x");
    assert_eq!([&web["tty"], &web["stdin"], &web["workingDir"]], [&json!(true), &json!(true), &json!("/a")]);
    assert_eq!(objects.pod("StatefulSet/my-web-x")["containers"][1], json!({"name": "side", "image": "b"}));
    assert_eq!(
        objects.get("StatefulSet/my-web-x")["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"],
        "ssd"
    );

    let twice = BASE.replace('@', "workload: [lean, lean.@more]")
        + "x-davit: {blocks: {lean: {enableServiceLinks.final: null}, lean.@more: {}}}";
    assert_eq!(Project::new(&twice).convert("").pod("StatefulSet/my-web")["enableServiceLinks"], json!(null));
}

#[test]
fn a_path_joins_the_ingresss_routes() {
    let objects = convert("ingress: {rules_path: [{path: /api, service: api, port: 80}]}");
    let rules = &objects.get("Ingress/my-web-x")["spec"]["rules"];
    assert_eq!(
        (each(rules, "host"), each(&rules[0]["http"]["paths"], "path")),
        (json!(["a.example.com"]), json!(["/", "/api"]))
    );
}
