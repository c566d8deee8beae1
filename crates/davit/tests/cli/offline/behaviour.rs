//! Health, files, and the other keys of a service.

use serde_json::json;

use super::workloads::app;
use crate::support::{Project, lines};

#[test]
fn a_healthcheck_is_a_readiness_probe_and_nothing_more() {
    let objects = app("healthcheck: {test: 'check || exit 1', interval: 1500ms, retries: 5}").convert("--no-auto");
    let container = objects.container("Deployment/app");
    let probe = json!({"exec": {"command": ["/bin/sh", "-c", "check || exit 1"]}, "periodSeconds": 2, "timeoutSeconds": 30, "failureThreshold": 5});
    assert_eq!(container["readinessProbe"], probe);
    assert_eq!((&container["livenessProbe"], &container["startupProbe"]), (&json!(null), &json!(null)));
    for check in ["{test: [NONE]}", "{test: x, disable: true}", "{interval: 1s}"] {
        assert_eq!(
            app(&format!("healthcheck: {check}")).convert("--no-auto").container("Deployment/app")["readinessProbe"],
            json!(null)
        );
    }
    assert_eq!(app("healthcheck: {interval: 1s}").convert("--no-auto").warnings(), ["key-not-carried"]);
}

#[test]
fn liveness_is_opt_in_and_brings_a_startup_probe() {
    let objects =
        app("healthcheck: {test: [CMD, ok], start_period: 10m}, labels: {davit.liveness.enabled: 'true'}").convert("");
    let container = objects.container("Deployment/app");
    assert_eq!(container["livenessProbe"]["exec"]["command"], json!(["ok"]));
    assert_eq!(
        (&container["startupProbe"]["periodSeconds"], &container["startupProbe"]["failureThreshold"]),
        (&json!(5), &json!(123))
    );
    let objects =
        app("ports: ['53/udp', '80'], labels: {davit.liveness: /up, davit.startup.enabled: 'false'}").convert("");
    let container = objects.container("Deployment/app");
    assert_eq!(container["livenessProbe"]["httpGet"], json!({"path": "/up", "port": 80, "scheme": "HTTP"}));
    assert_eq!(container["startupProbe"], json!(null));
    assert_eq!(app("labels: {davit.liveness: /up}").convert("").warnings(), ["label-ignored"]);
    for labels in ["davit.liveness: 'false'", "davit.liveness.port: 1, davit.liveness.successThreshold: 2"] {
        app(&format!("labels: {{{labels}}}")).refused("", "bad-label");
    }
}

#[test]
fn keys_reach_their_fields() {
    for (keys, pointer, expected) in [
        ("user: '10:20'", "/containers/0/securityContext", json!({"runAsUser": 10, "runAsGroup": 20})),
        ("user: root", "/containers/0/securityContext", json!({"runAsUser": 0})),
        ("group_add: [5, '6']", "/securityContext/supplementalGroups", json!([5, 6])),
        (
            "cap_add: [cap_net_admin], cap_drop: [ALL]",
            "/containers/0/securityContext/capabilities",
            json!({"add": ["NET_ADMIN"], "drop": ["ALL"]}),
        ),
        (
            "privileged: true, read_only: true",
            "/containers/0/securityContext",
            json!({"privileged": true, "readOnlyRootFilesystem": true}),
        ),
        (
            "security_opt: ['no-new-privileges:true', seccomp=unconfined, 'label:level:s0:c1', 'label:role:r']",
            "/containers/0/securityContext",
            json!({"allowPrivilegeEscalation": false, "seccompProfile": {"type": "Unconfined"}, "seLinuxOptions": {"level": "s0:c1", "role": "r"}}),
        ),
        (
            "sysctls: {net.ipv4.tcp_syncookies: 0}",
            "/securityContext/sysctls/0",
            json!({"name": "net.ipv4.tcp_syncookies", "value": "0"}),
        ),
        ("working_dir: /app", "/containers/0/workingDir", json!("/app")),
        ("hostname: box", "/hostname", json!("box")),
        (
            "extra_hosts: ['a:10.0.0.1', 'b=10.0.0.1']",
            "/hostAliases",
            json!([{"ip": "10.0.0.1", "hostnames": ["a", "b"]}]),
        ),
        (
            "dns_search: example.com, dns_opt: ['ndots:2']",
            "/dnsConfig",
            json!({"searches": ["example.com"], "options": [{"name": "ndots", "value": "2"}]}),
        ),
        ("stop_grace_period: 1m30s", "/terminationGracePeriodSeconds", json!(90)),
        ("pre_stop: [{command: drain now}]", "/containers/0/lifecycle/preStop/exec/command", json!(["drain", "now"])),
        ("pre_start: [{command: [a], image: tool}]", "/initContainers/0/image", json!("tool")),
        ("pull_policy: always", "/containers/0/imagePullPolicy", json!("Always")),
        (
            "platform: linux/arm64/v8",
            "/nodeSelector",
            json!({"kubernetes.io/os": "linux", "kubernetes.io/arch": "arm64"}),
        ),
        ("network_mode: host", "/dnsPolicy", json!("ClusterFirstWithHostNet")),
        ("pid: host, init: true", "/hostPID", json!(true)),
        ("init: true", "/shareProcessNamespace", json!(true)),
        ("tty: true", "/containers/0/tty", json!(true)),
        ("restart: always", "/enableServiceLinks", json!(false)),
        (
            "deploy: {placement: {constraints: ['node.labels.disk != hdd']}}",
            "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchExpressions",
            json!([{"key": "disk", "operator": "NotIn", "values": ["hdd"]}]),
        ),
    ] {
        let objects = app(keys).convert("");
        assert_eq!(objects.pod("Deployment/app").pointer(pointer), Some(&expected), "{keys}");
        assert_eq!(objects.warnings(), [""; 0], "{keys}");
    }
}

#[test]
fn labels_and_annotations_become_annotations() {
    let objects =
        app("labels: {team: a b, davit.fsGroup: 7}, annotations: [example.com/x=y], deploy: {labels: {z: w}}")
            .convert("");
    let deployment = objects.get("Deployment/app");
    assert_eq!(deployment["spec"]["template"]["metadata"]["annotations"], json!({"team": "a b", "example.com/x": "y"}));
    assert_eq!(deployment["metadata"]["annotations"], json!({"z": "w"}));
    assert_eq!(objects.pod("Deployment/app")["securityContext"]["fsGroup"], 7);
}

#[test]
fn what_is_not_carried_is_reported_at_its_line() {
    for (keys, code) in [
        ("ulimits: {nofile: 10}", "key-not-carried"),
        ("devices: [/dev/dri]", "key-not-carried"),
        ("user: postgres", "key-not-carried"),
        ("stop_signal: SIGINT", "key-not-carried"),
        ("extra_hosts: ['host.docker.internal:host-gateway']", "key-not-carried"),
        ("sysctls: {vm.max_map_count: 1}", "key-not-carried"),
        ("networks: {default: {ipv4_address: 10.0.0.2}}", "key-not-carried"),
        ("labels: {traefik.enable: 'true'}", "key-not-carried"),
        ("labels: {'a b': c}", "key-not-carried"),
        ("network_mode: none", "key-not-carried"),
        ("entrypoint: []", "key-not-carried"),
        ("dns: 1.1.1.1", "key-not-carried"),
        ("deploy: {placement: {constraints: [node.role == manager]}}", "key-not-carried"),
        ("deploy: {placement: {constraints: [node.labels.disk == ssd]}}", "cluster-must-allow"),
        ("gpus: all", "key-approximated"),
        ("command: []", "key-not-carried"),
        ("deploy: {mode: global-job}", "key-approximated"),
        ("healthcheck: {test: ok, interval: 5m, start_period: 1m}", "key-approximated"),
        ("container_name: kubernetes", "cluster-must-allow"),
        ("sysctls: {net.core.somaxconn: 1}", "cluster-must-allow"),
        ("runtime: kata", "cluster-must-allow"),
        ("restart: 'no'", "always-restarted"),
    ] {
        let objects = app(keys).convert("--no-auto --no-network-policies");
        assert_eq!((objects.warnings(), lines(&objects.run.message(code))), (vec![code.to_owned()], vec![2]), "{keys}");
    }
}

#[test]
fn strict_fails_on_warnings_but_not_on_notes_or_silenced_codes() {
    app("ulimits: {nofile: 10}").refused("--strict", "strict");
    assert_eq!(app("logging: {driver: syslog}").convert("--strict").run.codes("note"), ["key-has-no-meaning"]);
    let silenced = "ulimits: {nofile: 10}, command: a && b, labels: {davit.allow: 'key-not-carried, command-cut'}";
    assert_eq!(app(silenced).convert("--strict").run.stderr, "");
    let slip = app("pids_limit: 5, labels: {davit.allow: key-not-caried}").convert("");
    assert_eq!(slip.run.message("label-ignored")["help"][0], "did you mean `key-not-carried`?");
    let beside = Project::new(&format!("services:\n  a: {{image: a, {silenced}}}\n  b: {{image: b, pids_limit: 5}}"));
    assert_eq!(lines(&beside.convert("").run.message("key-not-carried")), [3]);
}

#[test]
fn a_warning_that_repeats_is_printed_once() {
    let services: String = (0..3).map(|n| format!("  s{n}: {{image: a, pids_limit: 5}}\n")).collect();
    let run = Project::new(&format!("services:\n{services}")).davit("convert -o -").succeeds();
    assert_eq!((run.stderr.matches("warning[").count(), run.stderr.matches("pids_limit: 5").count()), (1, 3));
}

#[test]
fn an_external_file_is_expected_under_its_own_name() {
    let objects =
        Project::new("services: {a: {image: a, secrets: [key]}}\nsecrets: {key: {external: true, name: api_key}}")
            .convert("dev x");
    let secret = json!({"secretName": "api-key", "items": [{"key": "api_key", "path": "api_key", "mode": 0o444}]});
    assert_eq!(objects.pod("Deployment/a-x")["volumes"][0]["secret"], secret);
    assert_eq!(
        objects.run.message("external-expected")["places"][0]["label"],
        "a Secret `api-key` with the key `api_key`"
    );
}

#[test]
fn a_file_that_cannot_be_had_is_an_error() {
    let with_secret =
        |source: &str| Project::new(&format!("services: {{a: {{image: a, secrets: [s]}}}}\nsecrets:\n  s: {source}"));
    assert_eq!(lines(&with_secret("{file: missing.txt}").refused("", "file-unreadable")), [3]);
    with_secret("{environment: UNSET}").refused("", "variable-required");
    with_secret("{file: big}").with("big", vec![0; (1 << 20) + 1]).refused("", "object-too-large");
    assert_eq!(
        with_secret("{file: big}").with("big", vec![0; 1 << 20]).convert("").warnings(),
        ["needs-server-side-apply"]
    );
}

#[test]
fn a_changed_file_rolls_only_the_pods_that_mount_it() {
    let project = Project::new("services: {a: {image: a, configs: [c]}, b: {image: b}}\nconfigs: {c: {file: c.txt}}")
        .with("c.txt", "1");
    let before = project.convert("");
    let after = project.with("c.txt", "2").convert("");
    assert_ne!(before.get("Deployment/a"), after.get("Deployment/a"));
    assert_eq!(before.get("Deployment/b"), after.get("Deployment/b"));
}

#[test]
fn what_would_fail_only_in_the_pod_gets_a_warning() {
    let (data, key) = ("volumes: [data:/d]", "secrets: [{source: key, mode: 0400}]");
    for (service, expected) in [
        (format!("a: {{image: 'grafana/grafana:12', {data}}}"), &["volume-owner"][..]),
        (format!("a: {{image: grafana/grafana, user: root, {data}}}"), &[]),
        (format!("a: {{image: grafana/grafana, labels: [davit.fsGroup=1], {data}}}"), &[]),
        (format!("a: {{image: postgres, {data}}}"), &[]),
        (format!("a: {{image: a, user: '1000', {key}}}"), &["key-not-carried"]),
        (format!("a: {{image: a, user: '1000', {key}, {data}}}"), &[]),
        (format!("a: {{image: a, {key}}}"), &[]),
        ("db-seed: {image: a}".into(), &["always-restarted"]),
        ("a: {image: a, entrypoint: \"sh -c 'mc mb x; exit 0;'\"}".into(), &["always-restarted"]),
        ("setup: {image: a, expose: [80]}".into(), &[]),
    ] {
        let compose = format!("services: {{{service}}}\nvolumes: {{data: }}\nsecrets: {{key: {{file: key}}}}");
        assert_eq!(Project::new(&compose).with("key", "k").convert("--no-auto").warnings(), expected, "{service}");
    }
}

#[test]
fn forwarded_ports_differ_and_a_socket_is_no_claim() {
    let note = app("ports: ['80:3000', '8080:9090']").davit_json("convert").message("port-not-published");
    assert_eq!(note["places"][0]["label"], "kubectl port-forward service/app 8080:3000 8081:9090");
    app("volumes: [/run/docker.sock:/run/docker.sock], labels: {davit.bind: claim}").refused("", "bind-ambiguous");
}
