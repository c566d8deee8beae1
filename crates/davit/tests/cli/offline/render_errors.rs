//! `davit render`: what it refuses.

use crate::support::{Project, lines, text};

/// A Deployment whose line 5 is `keys`, over a block that is in order.
fn deployment(keys: &str) -> Project {
    Project::blocks(&format!(
        "objects: [{{render: deployment, use: web.@x}}]
blocks:
  web: {{name: web, selector: {{app: web}}, containers_dict: {{web: {{image: a}}}}}}
  web.@x:
    {keys}"
    ))
}

#[test]
fn what_the_api_server_would_refuse_is_an_error_at_the_users_line() {
    for (keys, code, words) in [
        ("containers_dict: {web: {imagee: b}}", "unknown-field", "did you mean `image`?"),
        ("containers_dict: {web: {env_literl: {}}}", "unknown-field", "did you mean `env_literal`?"),
        ("securityContext: {runAsNonroot: true}", "unknown-field", "did you mean `runAsNonRoot`?"),
        ("hostNetwork: 'yes'", "wrong-type", "`true` or `false`"),
        ("replicas: many", "wrong-type", "a whole number"),
        ("priorityClassName: 5", "wrong-type", "put it in quotes"),
        ("labels: {a: [b]}", "wrong-type", "must be text"),
        ("containers_dict: {web: {command: run it}}", "wrong-type", "must be a list"),
        ("containers_dict: {web: {resources: {limits: {memory: 1GB}}}}", "bad-value", "a quantity"),
        ("containers_dict: {web: {imagePullPolicy: always}}", "bad-value", "one of `Always`"),
        ("containers_dict: {web: {ports: [{pod: 70000}]}}", "bad-value", "1 to 65535"),
        ("containers_dict: {web: {ports: [{pod: 1, range: 99999}]}}", "bad-value", "limit of 2000"),
        ("containers_dict: {web: {livenessProbe: {periodSeconds: 1}}}", "bad-value", "exactly one of"),
        ("containers_dict: {web: {env_values_secret: [{secrets: a}]}}", "unknown-key", "did you mean `secret`?"),
        (
            "containers_dict: {web: {ports: [{pod: 1, containerPort: 2}]}}",
            "conflicting-keys",
            "two names for the same field",
        ),
        ("containers_dict: {web: {livenessProbe: {tcpSocket: {port: '80'}}}}", "wrong-type", "without quotes"),
        ("containers_dict: {web: {resources: {limits: {mem: 1}}}}", "bad-value", "no resource `mem`"),
        ("containers_dict: {web: {resources: {limits: {cpu: -1}}}}", "bad-value", "negative"),
        ("containers_dict: {web: {env_from_field_ref: {A: spec.nodename}}}", "bad-value", "this field of the pod"),
        ("containers_dict: {web: {env_values_secret: [{secret: My_S, values: {A: a}}]}}", "bad-value", "in lower case"),
        (
            "containers_dict: {web: {securityContext: {privileged: true, allowPrivilegeEscalation: false}}}",
            "conflicting-keys",
            "privileged",
        ),
        ("init_containers: [{name: a, image: a, startupProbe: {exec: {}}}]", "bad-value", "an init container"),
        ("volumes: [{name: a, configMap: {name: a, defaultMode: 644}}]", "bad-value", "leading zero"),
        ("volumes: [{name: a, configMap: {}}]", "missing-key", "needs `name`"),
        ("volumes: [{name: a, emptyDir: true, hostPath: {path: /a}}]", "bad-value", "one source"),
        ("activeDeadlineSeconds: 5", "bad-value", "`activeDeadlineSeconds`"),
        ("name: My_Web", "bad-value", "the name of a Deployment"),
        ("restartPolicy: Never", "bad-value", "must be Always"),
        ("version: latest", "bad-value", "`version`"),
        ("containers_dict: {side: {tty: true}}", "missing-key", "`side` needs an `image`"),
        ("containers_dict: {web: {volumeMounts: [{name: a}]}}", "missing-key", "needs `mountPath`"),
        (
            "containers_dict: {web: {volumeMounts_dict: {cache: {mountPath: /c}}}}",
            "undefined-volume",
            "no volume `cache`",
        ),
        ("pod_labels: {app: other}", "conflicting-keys", "same value as in the selector"),
        ("containers_dict: {side: {name: web, image: b}}", "conflicting-keys", "two containers"),
        (
            "containers_dict: {web: {resources: {requests: {cpu: 1}, limits: {cpu: 500m}}}}",
            "conflicting-keys",
            "larger than the limit",
        ),
        ("replicas: $(values.web.replicas)", "undefined-reference", "--set web.replicas="),
        ("name: $(slot.name)", "undefined-reference", "with `slots`"),
    ] {
        let message = deployment(keys).render_refused("", code);
        assert!(lines(&message).contains(&5) && message.to_string().contains(words), "{keys}: {message}");
    }
    for keys in ["name.final: null", "selector.final: null", "containers_dict.final: null"] {
        deployment(keys).render_refused("", "missing-key");
    }
}

#[test]
fn an_unknown_field_can_be_let_through_for_a_newer_cluster() {
    let objects = deployment("securityContext: {future: 1}").render("--allow-unknown-fields --strict");
    assert_eq!(objects.pod("Deployment/web")["securityContext"]["future"], 1);
}

#[test]
fn other_kinds_and_the_files_own_keys_are_checked() {
    for (entry, code, words) in [
        ("{render: deploymnt, use: {}}", "bad-value", "did you mean `deployment`?"),
        ("{render: Deployment, use: {}}", "bad-value", "did you mean `deployment`?"),
        ("{render: pod}", "missing-key", "{render: KIND, use: BLOCK}"),
        ("{render: pod, uses: a}", "unknown-key", "did you mean `use`?"),
        ("{render: pod, use: 5}", "wrong-type", "a block must be a map"),
        ("{render: raw, use: {metadata: {name: a}}}", "missing-key", "`apiVersion`"),
        (
            "{render: raw, use: {apiVersion: v1, kind: Deployment, metadata: {name: a}}}",
            "unknown-field",
            "it is in `apps/v1`",
        ),
        ("{render: raw, use: {apiVersion: a.io/v1, kind: A, metadata: {name: ../a}}}", "bad-value", "the name of a A"),
        ("{render: configmap, use: {name: a, data: {k: }}}", "wrong-type", "this key has no value"),
        ("{render: configmap_literal, use: {name: a, data: {k: 1}}}", "wrong-type", "put it in quotes"),
        (
            "{render: secret_tls, use: {name: a, data: {tls.crt: '-----BEGIN', tls.key: aGk=}}}",
            "bad-value",
            "is PEM text",
        ),
        ("{render: service, use: {name: a, ports: [{service: 1}, {service: 2}]}}", "missing-key", "needs a `name`"),
        (
            "{render: cronjob, use: {name: a, schedule: often, containers: [{image: a}]}}",
            "bad-value",
            "not a cron schedule",
        ),
        ("{render: service, use: {name: a, ports: [{service: 1, nodePort: 30001}]}}", "bad-value", "needs the type"),
        ("{render: service, use: {name: a, ports_dict: {a: 1, b: 1}}}", "conflicting-keys", "same number"),
        ("{render: service, use: {name: a, type: ExternalName}}", "missing-key", "`externalName`"),
        ("{render: ingress, use: {name: a, rules_path: [{path: /, service: a}]}}", "bad-value", "of a port"),
        (
            "{render: ingress, use: {name: a, rules_path: [{path: api, service: a, port: 1}]}}",
            "bad-value",
            "start with `/`",
        ),
        ("{render: role, use: {name: a, rules: [{resources: [pods], verbs: [get]}]}}", "missing-key", "`apiGroups`"),
        ("{render: pdb, use: {name: a, minAvailable: 1, maxUnavailable: 1}}", "conflicting-keys", "only one"),
        (
            "{render: hpa, use: {name: a, scaleTargetRef: {kind: A, name: a}, minReplicas: 3, maxReplicas: 2}}",
            "conflicting-keys",
            "larger than",
        ),
        ("{render: secret, use: {name: a, type: kubernetes.io/dockerconfigjson}}", "missing-key", ".dockerconfigjson"),
        ("{render: pvc, use: {name: a}}", "missing-key", "`accessModes`"),
        ("{render: curl_test, use: {name: a}}", "missing-key", "curl_options.url"),
        ("{render: sa, use: {name: a}}, {render: sa, use: {name: a}}", "name-collision", "rename one"),
        ("{render: sa, use: {name: a}, slots: {x: , y: }}", "name-collision", "$(slot.name)"),
        ("{render: sa, use: {name: $(slot.nmae)}, slots: {x: }}", "undefined-reference", "did you mean `name`?"),
    ] {
        let message = Project::blocks(&format!("objects: [{entry}]")).render_refused("", code);
        assert!(lines(&message).contains(&1) && message.to_string().contains(words), "{entry}: {message}");
    }
    assert_eq!(Project::blocks("block: {}").render_refused("", "unknown-key")["help"][0], "did you mean `blocks`?");
    assert_eq!(Project::blocks("blocks: {}").render("").warnings(), ["no-objects"]);
}

#[test]
fn a_missing_parent_an_undefined_reference_and_a_cycle_show_their_chains() {
    let parent = Project::blocks("blocks:\n  a: {}\n  a.@b.@c: {}\nobjects: [{render: sa, use: a.@b.@c}]")
        .render_refused("", "undefined-block");
    assert_eq!(
        (text(&parent["message"]), lines(&parent)),
        ("the parent `a.@b` is not defined: a.@b.@c → a.@b", vec![3, 4])
    );
    let with_stash = |last: &str| {
        Project::blocks(&format!(
            "objects: [{{render: sa, use: {{name: $(stash.a)}}}}]\nstash:\n  a: x$(stash.b)\n  b: {last}"
        ))
    };
    assert_eq!(lines(&with_stash("$(values.c)").render_refused("", "undefined-reference")), [1, 3, 4]);
    let cycle = with_stash("$(stash.a)").render_refused("", "cycle");
    assert!(text(&cycle["message"]).ends_with("a → b → a") && lines(&cycle) == [1, 3, 4], "{cycle}");
    with_stash("[1]").render_refused("", "wrong-type");
}

#[test]
fn references_cannot_grow_without_bound() {
    let stash = |count: usize, value: &dyn Fn(usize) -> String| {
        let entries: String = (0..count).map(|n| format!("  s{n}: {}\n", value(n + 1))).collect();
        Project::blocks(&format!(
            "objects: [{{render: sa, use: {{name: $(stash.s0)}}}}]\nstash:\n{entries}  s{count}: x"
        ))
    };
    let doubling = stash(40, &|next| format!("$(stash.s{next})$(stash.s{next})")).render_refused("", "limit-exceeded");
    assert!(text(&doubling["message"]).contains("64 MiB"));
    let deep = stash(100, &|next| format!("$(stash.s{next})")).render_refused("", "limit-exceeded");
    assert!(text(&deep["message"]).contains("deeper"));
}

#[test]
fn uses_of_blocks_cannot_multiply_without_bound() {
    let in_slots = |count: usize, render: &str, keys: &str| {
        let slots: String = (0..count).map(|n| format!("s{n}: {{}}, ")).collect();
        let object = format!("{{render: {render}, slots: {{{slots}}}, use: {{name: $(slot.name), {keys}}}}}");
        Project::blocks(&format!("objects: [{object}]")).render_refused("", "limit-exceeded")["message"].to_string()
    };
    assert!(in_slots(25_001, "sa", "").contains("25000 objects"));
    assert!(in_slots(200, "configmap", &format!("data: {{a: {}}}", "x".repeat(500_000))).contains("blocks copy"));
    assert!(
        in_slots(1, "service", &format!("ports: [{}]", "{pod: 1, range: 2000}, ".repeat(500))).contains("blocks copy")
    );
}

#[test]
fn no_message_holds_a_secret() {
    let project = Project::blocks(
        "objects:
  - {render: secret, use: {name: Bad, data: {a: hunter2}, stringData: {b: hunter2}}}
  - {render: secret, use: {name: same, data: {pw:hunter2}}, slots: {a: {pw: hunter2}, b: {pw: hunter2}}}
  - render: secret
    use:
      name: tagged
      data:
        pw: !hunter2
  - {render: secret_tls, use: {name: a, data: {tls.crt: hunter2, tls.key: $(values.key)}}}
  - {render: pod, use: {name: a, containers: [{env_literal: {A: hunter2}, env: [{name: B, value: hunter2}], tty: $(values.other)}]}}",
    );
    let run = project
        .with("values.yaml", "key: hunter2")
        .davit("render blocks.yaml --values values.yaml --set other=hunter2");
    assert!(
        run.stderr.contains("value-is-tag")
            && run.stderr.matches("error[").count() >= 6
            && !run.stderr.contains("hunter2"),
        "{}",
        run.stderr
    );
}
