//! Drafts one pod. A Job's name hashes its fields in the order in which they are added here, so keep that order.

use davit_blocks::{Library, Patch};
use davit_document::{Map, Node, Report};
use davit_object::Object;

use super::connections::Connections;
use super::files::Files;
use super::host_names::Rewriter;
use super::inputs::{PodInputs, PodVolumes};
use super::published_port::OpenPorts;
use super::{
    claims, container, dns, docker_defaults, environment, first_use, hooks, metadata, network, node_groups, overrides,
    own_name, placement, policies, published, secret_words, security,
};
use crate::labels::ServiceLabel as Label;
use crate::plan::{ContainerType, Plan};

/// A pod, but for what it waits for.
pub(super) struct PodDraft {
    pub(super) pod: usize,
    /// What it reads, and what leads to it.
    pub(super) objects: Vec<Object>,
    /// The `metadata` of its template.
    pub(super) metadata: Map,
    /// Its `spec`, up to the fields below.
    pub(super) spec: Map,
    pub(super) security: Map,
    pub(super) init_containers: Vec<Node>,
    pub(super) containers: Vec<Node>,
    pub(super) volumes: PodVolumes,
    /// The overrides of its workload, in their order.
    pub(super) patches: Vec<Patch>,
    /// Whether its Services lead to pods that are not ready.
    pub(super) lists_unready: bool,
    /// Whether davit's own containers have to do without root.
    pub(super) is_rootless: bool,
    pub(super) connections: Connections,
    pub(super) open_ports: OpenPorts,
}

pub(super) fn draft(
    plan: &Plan,
    pod: usize,
    is_needed_unready: bool,
    files: &mut Files,
    library: &mut Library,
    report: &mut Report,
) -> PodDraft {
    let parent = plan.parent(pod);
    let patches = overrides::workload_patches(plan, pod, library, report);
    let overridden = |path: &[&str]| patches.iter().rev().find_map(|patch| patch.pod_field(path));
    let forbids_root = overridden(&["securityContext", "runAsNonRoot"]).is_some_and(Node::is_true);
    let is_rootless = forbids_root || first_use::is_rootless(plan, pod);
    let fs_group = claims::fs_group(plan, pod, is_rootless);
    let has_fs_group = fs_group.is_some()
        || overridden(&["securityContext", "fsGroup"]).is_some()
        || plan.services_of(pod).any(|service| service.labels.has(Label::FsGroup));

    // Claims come first, so that they get their own names as volumes of the pod.
    let (mut inputs, mut rewriter) =
        (PodInputs { has_fs_group, is_rootless, ..PodInputs::default() }, Rewriter::new(plan));
    claims::add(plan, pod, &mut inputs, report);
    let (mut early, mut containers) = containers(plan, pod, files, &mut inputs, &mut rewriter, report);
    let PodInputs { mut objects, mut volumes, mut preparations, config_hash, .. } = inputs;
    let connections = rewriter.finish(pod, report);

    let (own_names, old_names) = (own_name::names(plan, pod, &connections), own_name::old_names(plan, pod));
    if !own_names.is_empty() || !old_names.is_empty() {
        preparations.extend(own_name::mount(
            plan,
            (&own_names, &old_names),
            &mut volumes,
            early.iter_mut().chain(&mut containers),
        ));
    }

    let account = overridden(&["serviceAccountName"]).cloned();
    let mut spec = (plan.style.pod_defaults)(account.is_some() || parent.labels.has(Label::ServiceAccountName))
        .with("enableServiceLinks", parent.labels.is_on(Label::EnableServiceLinks));
    let mut security = Map::of("fsGroup", fs_group);
    for service in plan.parent_last(pod) {
        security = security::pod_context(plan, service, security, report);
        spec.extend(security::shared_namespaces(plan, service, report));
        spec.extend(dns::fields(plan, service, spec.get("hostAliases"), report));
    }
    spec = spec.clone().with_any("hostAliases", dns::without_main_copy(plan, pod, &old_names, spec.get("hostAliases")));
    security.set("fsGroupChangePolicy", security.contains("fsGroup").then_some("OnRootMismatch"));
    security.set("seLinuxOptions", claims::se_linux_options(plan, pod));
    let has_host_network = overridden(&["hostNetwork"]).or(spec.get("hostNetwork")).is_some_and(Node::is_true);
    let security = docker_defaults::security(plan, pod, has_host_network, security);
    let (pull_secret_names, pull_secrets) = environment::pull_secrets(plan, pod);
    let spec = spec
        .with_any("serviceAccountName", parent.labels.text(Label::ServiceAccountName))
        .with("serviceAccountName", account)
        .with_any("imagePullSecrets", pull_secret_names)
        .with_all(placement::fields(plan, parent, report));

    let connects_to_peers =
        own_names.is_empty() && connections.names().any(|(service, _)| plan.services[service].pod == pod);
    let lists_unready = network::lists_unready(plan, pod, is_needed_unready || connects_to_peers);
    objects.extend(pull_secrets);
    objects.extend(network::services(plan, pod, lists_unready, &connections, report));
    let (publishing, open_ports) = published::objects(plan, pod, files.disk, report);
    objects.extend(publishing);

    let annotations = metadata::pod_annotations(plan, pod, report)
        .with("davit.dev/config-hash", config_hash.finish(plan.options.salt.as_deref()));
    let labels = parent
        .identity
        .labels
        .clone()
        .with_all(policies::external_labels(plan, pod))
        .with_all(plan.node_group(pod).map(node_groups::label).unwrap_or_default());
    let metadata = Map::of("labels", labels).with_any("annotations", annotations);
    let init_containers = preparations.into_iter().chain(early).collect();
    PodDraft {
        pod,
        objects,
        metadata,
        spec,
        security,
        init_containers,
        containers,
        volumes,
        patches,
        lists_unready,
        is_rootless,
        connections,
        open_ports,
    }
}

/// The containers that start early, and the main ones.
fn containers(
    plan: &Plan,
    pod: usize,
    files: &mut Files,
    inputs: &mut PodInputs,
    rewriter: &mut Rewriter,
    report: &mut Report,
) -> (Vec<Node>, Vec<Node>) {
    let (mut early, mut main) = (Vec::new(), Vec::new());
    for service in plan.services_of(pod) {
        let container = container::build(plan, service, files, inputs, rewriter, report);
        let mut steps = hooks::pre_start(service, &container, rewriter, report);
        let mut container = Node::from(container).at(service.identity.span);
        secret_words::hide(plan, service, [&mut container].into_iter().chain(&mut steps), inputs, report);
        early.extend(steps);
        match service.container_type {
            ContainerType::Main if service.id == plan.parent(pod).id => main.insert(0, container),
            ContainerType::Main => main.push(container),
            ContainerType::Sidecar { .. } | ContainerType::Init => early.push(container),
        }
    }
    (early, main)
}
