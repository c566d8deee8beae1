//! Following davit's advice and its manual must not break a project.

use serde_json::json;

use super::workloads::app;
use crate::support::{Project, each};

#[test]
fn containers_of_one_pod_clash_on_a_port_that_others_connect_to() {
    let project = Project::new(
        "services:
  main: {image: a}
  worker: {image: a, labels: {davit.partOf: main}}
  runner: {image: b, environment: ['A=http://main:5679', 'B=http://worker:5679']}",
    );
    assert!(project.convert("").run.message("port-clash").to_string().contains("5679"));
}

#[test]
fn two_copies_of_one_folder_get_a_warning() {
    let service = "{image: a, volumes: ['./flags:/flags'], labels: {davit.bind: copy}}";
    let project = Project::new(&format!("services: {{a: {service}, b: {service}}}")).with("flags/on", "1");
    assert_eq!(project.convert("").warnings(), ["copy-not-shared"]);
    assert_eq!(
        Project::new(&format!("services: {{a: {service}}}")).with("flags/on", "1").convert("").warnings(),
        [""; 0]
    );
}

#[test]
fn a_label_tells_two_binds_with_the_same_name_apart() {
    let with = |label: &str| {
        app(&format!(
            "volumes: ['/srv/meet/web:/config', '/srv/meet/storage/web:/files'], labels: {{davit.bind: claim, {label}}}"
        ))
    };
    let refusal = with("").refused("", "name-collision").to_string();
    assert!(refusal.contains("davit.bind./config.name"), "{refusal}");
    let objects = with("davit.bind./config.name: config").convert("");
    let names = each(&each(&objects.get("StatefulSet/app")["spec"]["volumeClaimTemplates"], "metadata"), "name");
    assert_eq!(names, json!(["config", "web"]));
}

#[test]
fn a_file_beside_the_compose_folder_is_carried_with_a_wider_project_folder() {
    let with = |mount: &str, label: &str| {
        let compose =
            format!("services: {{app: {{image: a, volumes: ['{mount}:/etc/app.conf'], labels: {{{label}}}}}}}");
        Project::empty().with("deploy/compose.yaml", compose).with("common/app.conf", "setting")
    };
    for label in ["", "davit.bind: claim"] {
        let refusal =
            with("../common/app.conf", label).refused("-f deploy/compose.yaml --binds carry", "bind-ambiguous");
        assert!(refusal["help"].to_string().contains("--project-directory"), "{refusal}");
    }
    let objects = with("./common/app.conf", "").convert("-f deploy/compose.yaml --project-directory . --binds carry");
    assert!(objects.run.stdout.contains("app.conf: setting"), "{}", objects.run.stdout);
}

#[test]
fn a_ref_does_not_get_the_node_port_of_the_main_copy() {
    let project = app("ports: ['80'], labels: {davit.exposePlain.80.nodePort: 30080}");
    let node_port = |arguments: &str, service: &str| {
        project.convert(arguments).get(service)["spec"]["ports"][0]["nodePort"].as_u64()
    };
    assert_eq!([node_port("", "Service/app-lb"), node_port("--ref pr-1", "Service/app-pr-1-lb")], [Some(30080), None]);
    project.write("compose.override.yaml", "services: {app: {labels: {davit.allow: port-shared-by-refs}}}");
    assert_eq!(node_port("--ref pr-1", "Service/app-pr-1-lb"), Some(30080));
}

#[test]
fn the_ref_can_be_part_of_a_host() {
    let project = app("ports: ['80'], labels: {davit.expose: '${REF}.preview.example.com'}");
    let objects = project.convert("dev pr-12");
    assert_eq!(objects.get("Ingress/app-pr-12")["spec"]["rules"][0]["host"], "pr-12.preview.example.com");
}

#[test]
fn a_service_monitor_does_not_go_by_the_label_that_argo_cd_overwrites() {
    let objects = app("ports: ['80'], labels: {davit.prometheus.serviceMonitor: 'true'}").convert("");
    let selector = objects.get("ServiceMonitor/app")["spec"]["selector"]["matchLabels"].as_object().unwrap();
    assert!(selector.keys().all(|key| key.starts_with("davit.dev/")), "{selector:?}");
    let matches =
        |name: &&str| selector.iter().all(|(key, value)| &objects.get(name)["metadata"]["labels"][key] == value);
    assert_eq!(Vec::from_iter(objects.names().into_iter().filter(matches)), ["Service/app-metrics"]);
}
