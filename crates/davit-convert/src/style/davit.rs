//! davit's own names and defaults.

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_compose::{Key, Project, Service};
use davit_document::{Code, Diagnostic, Map, Node, Report, Text, text};
use davit_object::affinity::preferring_node_of;
use davit_object::kinds::PERSISTENT_VOLUME_CLAIM as CLAIM;
use davit_object::marks::{DATA_FOLDER, INSTANCE, KEEP, MANAGED_BY, NAME, REF};
use davit_object::names::{NAME_LENGTH, legal_name, slug};
use davit_object::quantity;
use davit_pods::Freeze;

use super::definition::Style;
use crate::host_text::Certainty;
use crate::naming::{Identity, Scheme};
use crate::options::{Settings, k8ify_label};
use crate::ports::listed_ports;
use crate::rollout::{replicas, rolling_update, update_config};

pub(super) const STYLE: Style = Style {
    scheme: &Names,
    prepare: warn_of_k8ify_spelling,
    finish: |_| {},
    default_labels: |_, _| {},
    default_freeze: Freeze::Hash,
    data_folder: Some(DATA_FOLDER),
    claim_annotations: KEEP,
    // With the API server's defaults, or `kubectl apply` would see a change each time.
    claim_template: |volume, _, spec| {
        let metadata = Map::of("name", &volume.base_name).with("labels", volume.labels.clone());
        Map::of("apiVersion", CLAIM.api_version)
            .with("kind", CLAIM.name)
            .with("metadata", metadata.with("annotations", Map::from_iter(KEEP.iter().copied())))
            .with("spec", spec.with("volumeMode", "Filesystem"))
            .with("status", Map::of("phase", "Pending"))
    },
    tmpfs: |service, path, bytes| {
        let size = bytes.filter(|bytes| *bytes > 0).map(quantity::from_bytes);
        (text!("tmpfs-{service}{path}"), Map::of("medium", "Memory").with("sizeLimit", size))
    },
    has_peer_services: true,
    container_ports: listed_ports,
    labels_name_targets: true,
    parts_open_ports: true,
    // A load balancer would lose its address if a further port changed its name.
    plain_suffix: |kind, is_first, ports| match kind {
        "LoadBalancer" if is_first => "-lb".into(),
        _ if is_first => format!("-{}", kind.to_lowercase()),
        _ => ports.iter().take(1).map(|port| format!("-{port}")).collect(),
    },
    // With `Local`, a node without the pod would drop the traffic.
    node_port_policy: "Cluster",
    policy_port: |_, target| target,
    tls_secret: |name| text!("{name}-tls"),
    has_tls_entry_per_route: false,
    states_protocols: true,
    rewrites_hosts: true,
    reports_hosts_from: Certainty::Possible,
    has_docker_defaults: true,
    has_safe_defaults: true,
    escapes_commands: true,
    // Not `stringData`, from which a removed key would live on in the cluster.
    secret: |mut texts| {
        texts.iter_mut().for_each(|(_, text)| *text = Node::from(BASE64_STANDARD.encode(text.text())).at(text.span));
        Map::of("data", texts)
    },
    hashes_variables: true,
    annotates_all: true,
    // There was no token under Compose, and only a service with an account of its own has a use for one.
    pod_defaults: |has_account| Map::of("automountServiceAccountToken", (!has_account).then_some(false)),
    spreading,
    strategy,
    stateful_set: |name| Map::of("serviceName", text!("{name}-pods")).with("podManagementPolicy", "Parallel"),
    budget: || Map::of("maxUnavailable", 1_i64).with("unhealthyPodEvictionPolicy", "AlwaysAllow"),
    has_unknown_order: false,
};

struct Names;

impl Scheme for Names {
    fn slug(&self, git_ref: Option<&str>) -> Option<Text> {
        git_ref.map(slug)
    }

    fn check_ref(&self, _: &str) -> Option<Diagnostic> {
        None
    }

    fn base_name(&self, key: &str) -> Text {
        legal_name(key, NAME_LENGTH)
    }

    fn name(&self, key: &str, slug: Option<&Text>) -> Text {
        match slug {
            Some(slug) => text!("{}-{slug}", legal_name(key, NAME_LENGTH - slug.len() - 1)),
            None => self.base_name(key),
        }
    }

    fn container(&self, service: &Identity) -> Text {
        service.base_name.clone()
    }

    fn selector(&self, key: &str, slug: Option<&Text>) -> Map {
        Map::from_iter([(NAME, self.base_name(key)), (INSTANCE, self.name(key, slug))])
    }

    fn labels(&self, slug: Option<&Text>) -> Map {
        Map::of(MANAGED_BY, "davit").with(REF, slug)
    }

    fn volume(&self, _: &str, plain: Identity) -> Identity {
        plain
    }
}

fn spreading(service: &Service, selector: Map) -> Option<Map> {
    (replicas(service) > 1).then(|| preferring_node_of(selector))
}

/// Compose stops a container before it starts the next, unless told otherwise.
fn strategy(service: &Service, starts_first: bool) -> Map {
    let all_at_once = replicas(service) <= 1 || update_config(service).get(Key::Parallelism).as_int() == Some(0);
    if all_at_once && !starts_first { Map::of("type", "Recreate") } else { rolling_update(service, starts_first) }
}

fn warn_of_k8ify_spelling(project: &mut Project, settings: &Settings, report: &mut Report) {
    if let Some(label) = k8ify_label(project)
        && settings.compat.is_none()
        && !project.volumes.is_empty()
    {
        report.add(
            Diagnostic::warning(
                Code::CompatUnset,
                "if k8ify deployed this project, these manifests would start on empty volumes",
            )
            .at(label, "k8ify's spelling")
            .help("`--compat k8ify` keeps k8ify's names and volumes; `--compat none` says that k8ify has deployed nothing"),
        );
    }
}
