//! A first workload: its container, replicas, ports and kind.

use serde_json::json;

use crate::support::{Project, each, lines, text};

/// A project of one service, `app`, with these keys in flow style.
pub fn app(keys: &str) -> Project {
    Project::new(&format!("services:\n  app: {{image: app, {keys}}}\n"))
}

#[test]
fn entrypoint_is_command_and_command_is_args() {
    for (keys, command, args) in [
        ("command: serve --fast", json!(null), json!(["serve", "--fast"])),
        ("entrypoint: [init, --], command: [run]", json!(["init", "--"]), json!(["run"])),
        ("entrypoint: [], command: [run, it]", json!(["run", "it"]), json!(null)),
        ("command: ['$$A', '$$(A)', '$$$$']", json!(null), json!(["$A", "$$(A)", "$$$"])),
    ] {
        let objects = app(keys).convert("");
        let container = objects.container("Deployment/app");
        assert_eq!((&container["command"], &container["args"]), (&command, &args), "{keys}");
    }
}

#[test]
fn the_environment_is_a_secret_and_only_its_change_rolls_the_pods() {
    let template = |keys: &str| app(keys).convert("").get("Deployment/app")["spec"]["template"].clone();
    let objects = app("environment: {A: bc, EMPTY: '', UNSET: }").convert("");
    assert_eq!(objects.get("Secret/app-env")["data"], json!({"A": "YmM=", "EMPTY": ""}));
    assert_eq!(objects.container("Deployment/app")["envFrom"], json!([{"secretRef": {"name": "app-env-c95b1adf07"}}]));
    assert_eq!(template("environment: {A: b, C: d}"), template("environment: [C=d, A=b]"));
    assert_ne!(template("environment: {A: bc}"), template("environment: {Ab: c}"));
}

#[test]
fn a_service_is_headless_unless_it_has_expose() {
    let ports = "ports: ['8080:80', '8081:80', '53:53/udp', '53:53', '7000-7001:7000-7001']";
    let objects = app(ports).convert("");
    let spec = &objects.get("Service/app")["spec"];
    assert_eq!(spec["clusterIP"], "None");
    assert_eq!(each(&spec["ports"], "name"), json!(["tcp-80", "udp-53", "tcp-53", "tcp-7000", "tcp-7001"]));
    assert_eq!(
        each(&objects.container("Deployment/app")["ports"], "protocol"),
        json!(["TCP", "UDP", "TCP", "TCP", "TCP"])
    );
    let hint = &objects.run.message("port-not-published")["places"][0]["label"];
    assert_eq!(hint, "kubectl port-forward service/app 8080:80 8081:80 8053:53 7000:7000");
    let objects = app("ports: ['8080:80'], expose: [80, 90-91/udp]").convert("");
    let spec = &objects.get("Service/app")["spec"];
    assert_eq!((&spec["clusterIP"], each(&spec["ports"], "port")), (&json!(null), json!([80, 90, 91])));
    app("expose: [1-3000]").refused("", "limit-exceeded");
}

#[test]
fn replicas_bring_a_budget_and_soft_spreading() {
    let single = app("deploy: {replicas: 1}").convert("");
    assert_eq!(single.names(), ["Deployment/app", "Service/app"]);
    assert_eq!(single.pod("Deployment/app")["affinity"], json!(null));
    let double = app("scale: 2").convert("");
    assert_eq!(double.get("Deployment/app")["spec"]["replicas"], 2);
    assert_eq!(double.get("PodDisruptionBudget/app")["spec"]["maxUnavailable"], 1);
    let term = &double.pod("Deployment/app")["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
        [0];
    assert_eq!(term["podAffinityTerm"]["labelSelector"], double.get("Deployment/app")["spec"]["selector"]);
    assert_eq!(app("scale: 0").convert("").get("Deployment/app")["spec"]["replicas"], 0);
}

#[test]
fn the_update_order_gives_the_strategy() {
    let rolling = |surge, unavailable| json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
    for (deploy, strategy) in [
        ("{}", json!({"type": "Recreate"})),
        ("{update_config: {order: start-first}}", rolling(1, 0)),
        ("{replicas: 4, update_config: {parallelism: 2}}", rolling(0, 2)),
        ("{replicas: 4, update_config: {parallelism: 0}}", json!({"type": "Recreate"})),
    ] {
        assert_eq!(app(&format!("deploy: {deploy}")).convert("").get("Deployment/app")["spec"]["strategy"], strategy);
    }
}

#[test]
fn resources_become_requests_and_limits() {
    for (keys, resources) in [
        (
            "cpus: 1.5, mem_limit: 1g, mem_reservation: 100m",
            json!({"requests": {"memory": "100Mi"}, "limits": {"cpu": "1500m", "memory": "1Gi"}}),
        ),
        (
            "deploy: {resources: {reservations: {cpus: '0.1'}, limits: {cpus: '2'}}}",
            json!({"requests": {"cpu": "100m"}, "limits": {"cpu": "2"}}),
        ),
        ("cpu_quota: 25000, gpus: [{count: 2}]", json!({"limits": {"cpu": "250m", "nvidia.com/gpu": 2}})),
    ] {
        assert_eq!(app(keys).convert("").container("Deployment/app")["resources"], resources);
    }
    app("mem_limit: 10m, mem_reservation: 20m").refused("", "conflicting-keys");
}

#[test]
fn a_service_with_only_build_gets_composes_image_name_or_the_given_one() {
    let project = Project::new("services: {web: {build: .}}");
    let objects = project.convert("");
    assert_eq!(
        (text(&objects.container("Deployment/web")["image"]), objects.warnings()),
        ("shop-web", vec!["image-not-pushed".into()])
    );
    let objects = project.convert("--image web=example.com/web:2");
    assert_eq!(
        (text(&objects.container("Deployment/web")["image"]), objects.warnings()),
        ("example.com/web:2", vec![])
    );
    assert_eq!(project.refused("--image wbe=x", "undefined-service")["help"], json!(["did you mean `web`?"]));
    Project::new("services: {web: {image: 'web:${TAG:-}'}}").refused("", "bad-value");
}

#[test]
fn a_build_names_the_keys_that_it_goes_without() {
    let project = Project::new("services: {web: {build: {context: ., target: prod, sbom: true}}}");
    let run = project.davit_json("build --push");
    run.refuses("no-registry");
    assert_eq!(run.codes("note"), ["key-not-carried"]);
}

#[test]
fn labels_and_the_mode_choose_the_kind() {
    app("deploy: {mode: global}").convert("").get("DaemonSet/app");
    assert_eq!(app("deploy: {mode: globl}").refused("", "bad-value")["help"][0], "did you mean `global`?");
    for (restart, limit) in [("'no'", json!(0)), ("on-failure:4", json!(4)), ("on-failure", json!(null))] {
        let objects = app(&format!("labels: {{davit.kind: job}}, restart: {restart}")).convert("");
        assert_eq!(objects.get(objects.job("app"))["spec"]["backoffLimit"], limit);
    }
    let objects = app("labels: {davit.schedule: '*/5 3 * jan mon-fri', davit.timeZone: Europe/Zurich}").convert("");
    let spec = &objects.get("CronJob/app")["spec"];
    assert_eq!((text(&spec["schedule"]), text(&spec["timeZone"])), ("*/5 3 * jan mon-fri", "Europe/Zurich"));
    assert_eq!(objects.pod("CronJob/app")["restartPolicy"], "Never");
    for labels in ["davit.kind: cronjob", "davit.schedule: '61 * * * *'", "davit.schedule: '* * *'", "davit.kind: pod"]
    {
        app(&format!("labels: {{{labels}}}")).refused("", "bad-label");
    }
}

#[test]
fn services_that_share_a_network_or_a_volume_share_a_pod() {
    let objects = Project::new(
        "services:
  vpn: {image: vpn, volumes: [state:/state]}
  client: {image: client, network_mode: 'service:vpn'}
  backup: {image: backup, volumes_from: ['vpn:ro']}
  files: {image: files, volumes: [shared:/shared]}
  reader: {image: reader, volumes_from: [files]}
volumes: {state: , shared: {labels: {davit.shared: 'true'}}}",
    )
    .convert("");
    let containers = &objects.pod("StatefulSet/vpn")["containers"];
    assert_eq!(each(containers, "name"), json!(["vpn", "backup", "client"]));
    assert_eq!(
        containers[1]["volumeMounts"],
        json!([{"name": "state", "mountPath": "/state", "subPath": "data", "readOnly": true}])
    );
    assert_eq!(objects.get("Service/client")["spec"]["selector"], objects.get("Service/vpn")["spec"]["selector"]);
    assert_eq!(objects.container("Deployment/reader")["volumeMounts"][0]["name"], "shared");
}

#[test]
fn what_one_pod_cannot_express_is_refused() {
    for (other, code) in [
        ("network_mode: 'service:a', scale: 2", "pod-conflict"),
        ("labels: {davit.partOf: b}", "pod-conflict"),
        ("labels: {davit.partOf: a, davit.schedule: '@daily'}", "pod-conflict"),
        ("labels: {davit.partOf: a, davit.kind: job}, depends_on: [a]", "pod-conflict"),
        ("labels: {davit.partOf: c}", "undefined-service"),
        ("labels: {davit.partOf: a, davit.singleton: 'true'}", "singleton-mismatch"),
    ] {
        let project = Project::new(&format!("services:\n  a: {{image: a, ports: [80]}}\n  b: {{image: b, {other}}}"));
        assert!(lines(&project.refused("", code)).contains(&3), "{other}");
    }
}
