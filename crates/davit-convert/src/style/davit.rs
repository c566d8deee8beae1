//! davit's own names and defaults.

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_blocks::names::{NAME_LENGTH, legal_name, slug};
use davit_blocks::{KEEP, quantity};
use davit_compose::Project;
use davit_document::{Diagnostic, Map, Node, Report, Text, text};

use super::{Services, Style};
use crate::build::{listed_ports, rolling_update};
use crate::host_text::Certainty;
use crate::naming::{Identity, Scheme};
use crate::options::Settings;
use crate::plan::Member;

pub(super) const STYLE: Style = Style {
    scheme: &Names,
    prepare: warn_of_k8ify_spelling,
    finish: |_, _, _| {},
    default_labels: |_, _| {},
    // The root has `lost+found`, which databases refuse.
    data_folder: Some("data"),
    claim_annotations: KEEP,
    claim_template: |volume, _| {
        let metadata = Map::of("name", &volume.legal).with("labels", volume.labels.clone());
        Map::of("metadata", metadata.with("annotations", Map::from_iter(KEEP.iter().copied())))
    },
    tmpfs: |member, path, bytes| {
        let size = bytes.filter(|bytes| *bytes > 0).map(quantity::from_bytes);
        (text!("tmpfs-{}{path}", member.key()), Map::of("medium", "Memory").with("sizeLimit", size))
    },
    services: Services::ByPurpose,
    container_ports: listed_ports,
    rewrites_hosts: true,
    reports_hosts_from: Certainty::Possible,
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
};

struct Names;

impl Scheme for Names {
    fn slug(&self, reference: Option<&str>) -> Option<Text> {
        reference.map(slug)
    }

    fn legal(&self, key: &str) -> Text {
        legal_name(key, NAME_LENGTH)
    }

    fn name(&self, key: &str, slug: Option<&Text>) -> Text {
        match slug {
            Some(slug) => text!("{}-{slug}", legal_name(key, NAME_LENGTH - slug.len() - 1)),
            None => self.legal(key),
        }
    }

    fn container(&self, service: &Identity) -> Text {
        service.legal.clone()
    }

    fn selector(&self, key: &str, slug: Option<&Text>) -> Map {
        const NAME: Text = Text::const_new("app.kubernetes.io/name");
        const INSTANCE: Text = Text::const_new("app.kubernetes.io/instance");
        Map::from_iter([(NAME, self.legal(key)), (INSTANCE, self.name(key, slug))])
    }

    fn labels(&self, slug: Option<&Text>) -> Map {
        Map::from_iter([(Text::const_new("app.kubernetes.io/managed-by"), "davit")]).with("davit.dev/ref", slug)
    }

    fn volume(&self, _: &str, plain: Identity) -> Identity {
        plain
    }
}

fn spreading(lead: &Member, selector: Map) -> Option<Map> {
    (lead.replicas() > 1).then(|| {
        let term =
            Map::of("labelSelector", Map::of("matchLabels", selector)).with("topologyKey", "kubernetes.io/hostname");
        Map::of(
            "preferredDuringSchedulingIgnoredDuringExecution",
            vec![Map::of("weight", 100_i64).with("podAffinityTerm", term)],
        )
    })
}

/// Compose stops a container before it starts the next, unless told otherwise.
fn strategy(lead: &Member) -> Map {
    let update = lead.deploy("update_config");
    let all_at_once = lead.replicas() <= 1 || update.get("parallelism").as_int() == Some(0);
    if all_at_once && update.get("order").text() != "start-first" {
        Map::of("type", "Recreate")
    } else {
        rolling_update(update)
    }
}

fn warn_of_k8ify_spelling(project: &mut Project, settings: &Settings, report: &mut Report) {
    let of_volumes = project.volumes.values().flat_map(|volume| &volume.labels);
    let mut labels = of_volumes.chain(project.services.iter().flat_map(|service| &service.labels));
    if let Some(label) = labels.find(|label| label.name.value.starts_with("k8ify."))
        && settings.compat.is_none()
        && !project.volumes.is_empty()
    {
        report.add(
            Diagnostic::warning(
                "compat-unset",
                "if k8ify deployed this project, these manifests would start on empty volumes",
            )
            .at(label.name.span, "k8ify's spelling")
            .help("`--compat k8ify` keeps k8ify's names and claims; `--compat none` says that there are none to keep"),
        );
    }
}
