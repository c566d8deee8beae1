//! What a style decides.

use davit_compose::{Project, Service};
use davit_document::{Map, Node, Report, Text};
use davit_object::Object;
use davit_pods::Freeze;

use crate::host_text::Certainty;
use crate::labels::{Labels, ServiceLabel};
use crate::naming::{Identity, Scheme};
use crate::options::Settings;

#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub(crate) scheme: &'static dyn Scheme,
    /// Runs on the project before anything reads it.
    pub(crate) prepare: fn(&mut Project, &Settings, &mut Report),
    /// Runs on the objects once all are made.
    pub(crate) finish: fn(&mut [Object]),
    /// Adds the labels that a service has unless it says otherwise.
    pub(crate) default_labels: fn(&Service, &mut Labels<ServiceLabel>),
    pub(crate) default_freeze: Freeze,

    // Storage
    /// The folder of a PersistentVolumeClaim that holds its data.
    pub(crate) data_folder: Option<&'static str>,
    pub(crate) claim_annotations: &'static [(&'static str, &'static str)],
    /// A claim template, from the volume, its service and its `spec`.
    pub(crate) claim_template: fn(&Identity, &Identity, Map) -> Map,
    /// The name and the `emptyDir` of a tmpfs, from its service, path and size.
    pub(crate) tmpfs: fn(&str, &str, Option<i64>) -> (Text, Map),

    // Network
    /// Whether each service has a Service for its peers, and the Ingress and the monitor each have one of their own.
    /// If not, each pod has one Service with its published ports, for all purposes.
    pub(crate) has_peer_services: bool,
    pub(crate) container_ports: fn(&Service) -> Node,
    /// Whether `PORT` in a label may be the container's port, and not only the published one.
    pub(crate) labels_name_targets: bool,
    /// Whether `exposePlain` counts on a part too.
    pub(crate) parts_open_ports: bool,
    /// What ends the name of a Service for `exposePlain`: from its type, whether it is the first of that, and its ports.
    pub(crate) plain_suffix: fn(&str, bool, &[u16]) -> String,
    /// The `externalTrafficPolicy` of a NodePort that has no label for it.
    pub(crate) node_port_policy: &'static str,
    /// The port that a Cilium policy opens, from the published port and the container's.
    pub(crate) policy_port: fn(u16, u16) -> u16,
    /// The Secret with an Ingress's certificate, from the service's name.
    pub(crate) tls_secret: fn(&str) -> Text,
    pub(crate) has_tls_entry_per_route: bool,
    /// Whether the Services for the outside say which protocol a port speaks.
    pub(crate) states_protocols: bool,
    pub(crate) rewrites_hosts: bool,
    /// The least sure use of a changed host name that gets a warning.
    pub(crate) reports_hosts_from: Certainty,

    // Containers
    /// Whether a pod gets what Docker does unasked: its seccomp filter, its sysctls, its time to stop, and its own name.
    pub(crate) has_docker_defaults: bool,
    /// Whether secret values are moved into Secrets, and a ref is kept from the hosts and node ports of others.
    pub(crate) has_safe_defaults: bool,
    /// Whether `$(NAME)` in a command is text, as in Compose, rather than a variable for the kubelet.
    pub(crate) escapes_commands: bool,
    /// The fields of a Secret that holds these texts.
    pub(crate) secret: fn(Map) -> Map,
    /// Whether variables count for `davit.dev/config-hash`.
    pub(crate) hashes_variables: bool,
    /// Whether pull Secrets get a service's annotations, and a converter's objects both its and their own.
    pub(crate) annotates_all: bool,

    // Workloads
    /// From whether the user gave the pod a service account.
    pub(crate) pod_defaults: fn(bool) -> Map,
    /// `podAntiAffinity`, from the service and its selector.
    pub(crate) spreading: fn(&Service, Map) -> Option<Map>,
    /// From the service, and whether it starts first.
    pub(crate) strategy: fn(&Service, bool) -> Map,
    /// The fields that only a StatefulSet has, from its name.
    pub(crate) stateful_set: fn(&str) -> Map,
    /// A PodDisruptionBudget's `spec` without its selector.
    pub(crate) budget: fn() -> Map,
    /// Whether a running workload has its claim templates and parts in an order that only the cluster knows.
    pub(crate) has_unknown_order: bool,
}
