//! What Docker does unasked. The twins show the effect; these tests show the exceptions.

use serde_json::json;

use super::workloads::app;
use crate::support::{Project, each, lines};

#[test]
fn a_container_has_dockers_seccomp_filter_unless_it_asks_otherwise() {
    let profile = |keys: &str| app(keys).convert("").pod("Deployment/app")["securityContext"]["seccompProfile"].clone();
    assert_eq!(profile("tty: true"), json!({"type": "RuntimeDefault"}));
    assert_eq!(
        [profile("privileged: true"), profile("security_opt: ['seccomp:unconfined']")],
        [json!(null), json!(null)]
    );
}

#[test]
fn any_user_may_listen_on_a_low_port_unless_the_service_says_otherwise() {
    let sysctls = |keys: &str| app(keys).convert("").pod("Deployment/app")["securityContext"]["sysctls"].clone();
    assert_eq!(sysctls("user: '1000'")[0], json!({"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}));
    assert_eq!(each(&sysctls("sysctls: [net.ipv4.ip_unprivileged_port_start=90]"), "value"), json!(["90", "0 65535"]));
    assert_eq!(sysctls("network_mode: host"), json!(null));
}

#[test]
fn a_pod_that_another_replaces_keeps_serving_for_a_moment() {
    let stop = |keys: &str| {
        let objects = app(keys).convert("");
        let pod = objects.pod("Deployment/app");
        (pod["containers"][0]["lifecycle"]["preStop"].clone(), pod["terminationGracePeriodSeconds"].clone())
    };
    let overlap = "deploy: {update_config: {order: start-first}}";
    assert_eq!(stop("tty: true"), (json!(null), json!(10)));
    assert_eq!(stop(overlap), (json!({"sleep": {"seconds": 5}}), json!(15)));
    assert_eq!(
        stop(&format!("{overlap}, pre_stop: [{{command: [x]}}]")),
        (json!({"exec": {"command": ["x"]}}), json!(10))
    );
}

#[test]
fn images_from_docker_hub_can_get_their_full_names() {
    for (image, full) in [
        ("nginx", "docker.io/library/nginx"),
        ("team/app:1", "docker.io/team/app:1"),
        ("example.com/app", "example.com/app"),
        ("localhost/app", "localhost/app"),
        ("mirror:5000/app", "mirror:5000/app"),
    ] {
        let compose = format!("services: {{db: {{image: db}}, app: {{image: '{image}', depends_on: [db]}}}}");
        let objects = Project::new(&compose).convert("--qualify-images --helper-image busybox:1");
        let pod = objects.pod("Deployment/app");
        assert_eq!(pod["containers"][0]["image"], full);
        assert_eq!(pod["initContainers"][0]["image"], "docker.io/library/busybox:1");
    }
}

#[test]
fn openshift_chooses_the_helpers_user_and_has_its_own_dns_port() {
    let project = Project::new(
        "services: {db: {image: a}, app: {image: b, depends_on: [db]}}
networks: {default: {internal: true}}
x-davit: {networkPolicies: true}",
    );
    let (plain, openshift) = (project.convert("").run.stdout, project.convert("--openshift").run.stdout);
    assert!(plain.contains("runAsUser") && !plain.contains("5353"), "{plain}");
    assert!(!openshift.contains("runAsUser") && openshift.contains("port: 5353"), "{openshift}");
    assert!(project.davit("install --image a").succeeds().stdout.contains("runAsUser"));
    assert!(!project.davit("install --image a --openshift").succeeds().stdout.contains("runAsUser"));
}

#[test]
fn a_command_that_may_end_is_pointed_to_a_job() {
    let warning = app("restart: on-failure, command: [report]").convert("").run.message("always-restarted");
    assert_eq!(warning["severity"], "warning");
    assert!(warning["help"].to_string().contains("davit.kind: job"), "{warning}");
}

#[test]
fn a_container_that_only_holds_volumes_runs_once_before_the_others() {
    let project = Project::new(
        "services:
  db-data: {image: busybox, volumes: [data:/data]}
  db: {image: db, volumes_from: [db-data]}
volumes: {data: }",
    );
    let objects = project.convert("--no-auto");
    let workload = objects.names().into_iter().find(|name| name.starts_with("StatefulSet/")).unwrap();
    let pod = objects.pod(workload);
    assert_eq!(
        (each(&pod["containers"], "name"), each(&pod["initContainers"], "name")),
        (json!(["db"]), json!(["db-data"]))
    );
}

#[test]
fn a_check_or_command_in_a_mount_that_is_left_out_gets_a_warning() {
    for keys in [
        "healthcheck: {test: /checks/up.sh}",
        "entrypoint: [/checks/up.sh]",
        "working_dir: /checks, command: sh ./up.sh",
    ] {
        let project = app(&format!("volumes: ['./checks:/checks'], {keys}")).with("checks/up.sh", "true");
        assert_eq!(lines(&project.convert("--no-auto").run.message("path-not-mounted")), [2, 2], "{keys}");
    }
    let elsewhere = app("volumes: ['./checks:/checks'], command: /checksum").with("checks/up.sh", "true");
    assert_eq!(elsewhere.convert("--no-auto").warnings(), ["bind-data-lost"]);
}

#[test]
fn install_takes_the_operators_settings() {
    let flags = "--opt-in --keep 3 --replicas 1 --webhook-port 10250 --requests cpu=20m --limits memory=1Gi,cpu=2";
    let objects = crate::support::Objects::of(Project::empty().davit(&format!("install --image a {flags}")).succeeds());
    let spec = &objects.get("Deployment/davit-operator")["spec"];
    let container = &spec["template"]["spec"]["containers"][0];
    assert_eq!((&spec["replicas"], &container["ports"][0]["containerPort"]), (&json!(1), &json!(10250)));
    assert_eq!(
        container["resources"],
        json!({"requests": {"cpu": "20m", "memory": "64Mi"}, "limits": {"cpu": "2", "memory": "1Gi"}})
    );
    assert_eq!(crate::support::each(&container["env"], "value"), json!([null, "0", "true", "3", "[::]:10250"]));
    assert_eq!(Project::empty().davit("install --image a --limits memory=1GB").status, Some(2));
}
