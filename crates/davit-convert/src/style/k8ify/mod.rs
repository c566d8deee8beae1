//! k8ify's names and defaults, so that davit can take over what it deployed without restarting a pod.
//!
//! That includes k8ify's empty fields. `kubectl apply` keeps a copy of its input in an annotation, and a Deployment
//! counts a change of that as a new generation.

mod finish;
mod labels;
mod names;
mod prepare;

use davit_compose::{Key, Service};
use davit_document::{Map, Node, text};
use davit_object::marks::K8IFY_SERVICE;
use davit_pods::Freeze;

pub use self::names::slug;
use super::davit;
use super::definition::Style;
use crate::host_text::Certainty;
use crate::labels::{Labels, ServiceLabel as Label, Topic};
use crate::options::Settings;

const STYLE: Style = Style {
    scheme: &names::Names,
    prepare: prepare::prepare,
    finish: finish::finish,
    default_labels,
    default_freeze: Freeze::Off,
    data_folder: None,
    claim_annotations: &[],
    claim_template: |volume, service, spec| {
        let metadata = Map::of("name", &volume.base_name).with("labels", service.labels.clone());
        Map::of("apiVersion", "v1").with("kind", "PersistentVolumeClaim").with("metadata", metadata).with("spec", spec)
    },
    tmpfs: |service, path, _| (text!("{service}-tmpfs-{}", names::slug_of_length(path, 3)), Map::new()),
    has_peer_services: false,
    container_ports: |service| Node::list(service.ports.iter().map(|port| Map::of("containerPort", port.target))),
    labels_name_targets: false,
    parts_open_ports: false,
    plain_suffix: |_, _, ports| ports.iter().map(|port| format!("-{port}")).collect(),
    node_port_policy: "Local",
    // k8ify names the published port, although a policy sees the pod's.
    policy_port: |published, _| published,
    tls_secret: |name| name.into(),
    has_tls_entry_per_route: true,
    states_protocols: false,
    rewrites_hosts: false,
    reports_hosts_from: Certainty::WithPort,
    has_docker_defaults: false,
    has_safe_defaults: false,
    escapes_commands: false,
    secret: |texts| Map::of("stringData", texts),
    hashes_variables: false,
    annotates_all: false,
    pod_defaults: |_| Map::of("restartPolicy", "Always"),
    spreading,
    strategy: |_, starts_first| Map::of("type", if starts_first { "RollingUpdate" } else { "Recreate" }),
    stateful_set: |name| Map::of("serviceName", name),
    budget: || Map::of("maxUnavailable", "50%"),
    has_unknown_order: true,
};

/// k8ify reads some keys only in part; to carry one of those is to treat it as davit does.
pub(super) fn style(settings: &Settings) -> Style {
    let of = |path: &[Key]| if settings.carries(path) { davit::STYLE } else { STYLE };
    Style {
        tmpfs: of(&[Key::Tmpfs]).tmpfs,
        container_ports: of(&[Key::Ports]).container_ports,
        escapes_commands: of(&[Key::Command]).escapes_commands,
        strategy: of(&[Key::Deploy, Key::UpdateConfig]).strategy,
        ..STYLE
    }
}

fn spreading(_: &Service, selector: Map) -> Option<Map> {
    let rule =
        Map::of("key", K8IFY_SERVICE).with("operator", "In").with("values", vec![selector.get(K8IFY_SERVICE).cloned()]);
    let term =
        Map::of("labelSelector", Map::of("matchExpressions", vec![rule])).with("topologyKey", "kubernetes.io/hostname");
    Some(Map::of("requiredDuringSchedulingIgnoredDuringExecution", vec![term]))
}

fn default_labels(service: &Service, labels: &mut Labels<Label>) {
    if service.keys.get(Key::PullPolicy).is_null() {
        labels.set_default(Label::ImagePullPolicy, "Always");
    }
    // Startup takes after liveness as the user wrote it, without its defaults.
    let written = labels.clone();
    for (label, _, setting) in written.about(Topic::Probe).filter(|(_, probe, _)| *probe == "liveness") {
        labels.fill((label, "startup"), Some(setting));
    }
    let has_readiness = written.about(Topic::Probe).any(|(_, probe, _)| probe == "readiness");
    for (probe, period, failures) in [("liveness", "30", "3"), ("startup", "10", "30"), ("readiness", "30", "3")] {
        let Some(port) = service.ports.first().filter(|_| probe != "readiness" || has_readiness) else { continue };
        for (label, value) in [
            (Label::ProbePeriod, period),
            (Label::ProbeTimeout, "60"),
            (Label::ProbeSuccessThreshold, "1"),
            (Label::ProbeFailureThreshold, failures),
            (Label::ProbePort, &port.target.to_string()),
        ] {
            labels.set_default((label, probe), value);
        }
    }
}
