//! k8ify's names and defaults, so that davit can take over what it deployed without restarting a pod.

mod finish;
mod labels;
mod names;
mod prepare;

use davit_compose::Service;
use davit_document::{Map, Node, text};

pub use self::names::slug;
use super::{Services, Style, davit};
use crate::host_text::Certainty;
use crate::labels::Labels;
use crate::options::Settings;
use crate::plan::Member;

const STYLE: Style = Style {
    scheme: &names::Names,
    prepare: prepare::prepare,
    finish: finish::finish,
    default_labels,
    data_folder: None,
    claim_annotations: &[],
    claim_template: |volume, service| {
        let metadata = Map::of("name", &volume.legal).with("labels", service.labels.clone());
        Map::of("apiVersion", "v1").with("kind", "PersistentVolumeClaim").with("metadata", metadata)
    },
    tmpfs: |member, path, _| (text!("{}-tmpfs-{}", member.key(), names::slug_of_length(path, 3)), Map::new()),
    services: Services::Published,
    container_ports: |member| Node::list(member.service.ports.iter().map(|port| Map::of("containerPort", port.target))),
    rewrites_hosts: false,
    reports_hosts_from: Certainty::Certain,
    escapes_commands: false,
    secret: |texts| Map::of("stringData", texts),
    hashes_variables: false,
    annotates_all: false,
    pod_defaults: |_| Map::of("restartPolicy", "Always"),
    spreading,
    strategy: |lead| {
        let starts_first = lead.deploy("update_config").get("order").text() == "start-first";
        Map::of("type", if starts_first { "RollingUpdate" } else { "Recreate" })
    },
    stateful_set: |name| Map::of("serviceName", name),
    budget: || Map::of("maxUnavailable", "50%"),
};

/// k8ify reads some keys only in part; to carry one of those is to treat it as davit does.
pub(super) fn style(settings: &Settings) -> Style {
    let of = |key: &str| if settings.carries(key) { davit::STYLE } else { STYLE };
    Style {
        tmpfs: of("tmpfs").tmpfs,
        container_ports: of("ports").container_ports,
        escapes_commands: of("command").escapes_commands,
        strategy: of("deploy.update_config").strategy,
        ..STYLE
    }
}

fn spreading(_: &Member, selector: Map) -> Option<Map> {
    let rule = Map::of("key", "k8ify.service")
        .with("operator", "In")
        .with("values", vec![selector.get("k8ify.service").cloned()]);
    let term =
        Map::of("labelSelector", Map::of("matchExpressions", vec![rule])).with("topologyKey", "kubernetes.io/hostname");
    Some(Map::of("requiredDuringSchedulingIgnoredDuringExecution", vec![term]))
}

fn default_labels(service: &Service, labels: &mut Labels) {
    if service.keys.get("pull_policy").is_null() {
        labels.set_default("imagePullPolicy", "Always");
    }
    // Startup takes after liveness as the user wrote it, without its defaults.
    labels.inherit("startup.", "liveness.");
    let has_readiness = !labels.subset("readiness.").is_empty();
    for (probe, period, failures) in [("liveness", "30", "3"), ("startup", "10", "30"), ("readiness", "30", "3")] {
        let Some(port) = service.ports.first().filter(|_| probe != "readiness" || has_readiness) else { continue };
        let port = port.target.to_string();
        let timing = [
            ("periodSeconds", period),
            ("timeoutSeconds", "60"),
            ("successThreshold", "1"),
            ("failureThreshold", failures),
        ];
        for (key, value) in timing.into_iter().chain([("port", port.as_str())]) {
            labels.set_default(&format!("{probe}.{key}"), value);
        }
    }
}
