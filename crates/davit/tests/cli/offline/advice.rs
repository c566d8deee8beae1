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
fn a_file_beside_the_compose_folder_is_carried_as_the_help_says_but_not_for_a_stranger() {
    let with = |label: &str| {
        let mount = "../common/app.conf:/etc/app.conf:ro";
        let compose = format!("services: {{app: {{image: a, volumes: ['{mount}'], labels: {{{label}}}}}}}");
        Project::empty().with("deploy/compose.yaml", compose).with("common/app.conf", "setting")
    };
    let help = with("").refused("-f deploy/compose.yaml", "bind-ambiguous")["help"].to_string();
    assert!(help.contains("`davit.bind./etc/app.conf`") && help.contains("config  a read-only"), "{help}");
    let labelled = with("davit.bind./etc/app.conf: config");
    let run = labelled.convert("-f deploy/compose.yaml").run;
    assert!(run.stdout.contains("app.conf: setting") && run.codes("note").contains(&"read-outside".into()), "{run:?}");
    let run = labelled.davit_json("convert -o - -f deploy/compose.yaml --untrusted");
    assert!(run.status == Some(1) && run.stderr.contains("`--untrusted`") && run.stdout.is_empty(), "{run:?}");
}

#[test]
fn the_network_of_a_container_is_that_of_its_service_or_an_error() {
    let with = |container: &str| {
        Project::new(&format!(
            "services: {{vpn: {{image: a}}, app: {{image: b, network_mode: 'container:{container}'}}}}"
        ))
    };
    assert_eq!(
        each(&with("shop-vpn-1").convert("").pod("Deployment/vpn")["containers"], "name"),
        json!(["vpn", "app"])
    );
    with("gluetun").refused("", "undefined-service");
}

#[test]
fn a_host_name_that_a_command_uses_gets_a_service_or_a_note() {
    let command = "command: [sh, -c, 'serve --as $$HOSTNAME']";
    app(command).convert("").run.message("host-name-unresolved");
    let objects = app(&format!("{command}, labels: {{davit.kind: statefulset}}")).convert("");
    assert_eq!(objects.get("Service/app-0")["spec"]["selector"]["statefulset.kubernetes.io/pod-name"], "app-0");
    assert_eq!(objects.run.stderr, "");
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
