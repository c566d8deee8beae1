//! Annotations: Compose's own `labels` and `annotations`, and those that davit's labels ask for.

use davit_compose::Key;
use davit_document::{Code, Map, Node, Report, did_you_mean};
use davit_object::kinds::{self, Kind};
use davit_object::marks::RESTART_TRIGGER;
use davit_object::names::is_metadata_key;
use davit_object::{Object, Role};

use crate::labels::{Label as _, ServiceLabel as Label, Topic, is_setting};
use crate::plan::{Plan, Service};

/// Programs that find their work by asking Docker for labels.
const LABEL_READERS: [&str; 2] = ["traefik.", "caddy"];

const ANNOTATED_KINDS: [Kind; 11] = [
    kinds::CRON_JOB,
    kinds::DAEMON_SET,
    kinds::DEPLOYMENT,
    kinds::HTTP_ROUTE,
    kinds::INGRESS,
    kinds::JOB,
    kinds::POD,
    kinds::POD_DISRUPTION_BUDGET,
    kinds::SECRET,
    kinds::SERVICE,
    kinds::STATEFUL_SET,
];

/// What a service's labels ask for on objects of this kind.
pub(super) fn labelled_annotations(service: &Service, kind: &str) -> Map {
    let of_kind = service.labels.each(Label::KindAnnotation);
    let of_kind =
        of_kind.filter_map(|(argument, setting)| Some((argument.strip_prefix(kind)?.strip_prefix('.')?, setting)));
    service.labels.each(Label::Annotation).chain(of_kind).map(|(key, setting)| (key, setting.to_node())).collect()
}

/// An object of a service, with those annotations.
pub(super) fn annotated(service: &Service, kind: Kind, name: &str, role: Role, fields: Map) -> Object {
    service.identity.annotated_object(kind, name, role, labelled_annotations(service, kind.name), fields)
}

pub(super) fn pod_annotations(plan: &Plan, pod: usize, report: &mut Report) -> Map {
    plan.services_of(pod).for_each(|service| warn_of_ignored_labels(plan, service, report));
    let (modified, time) = &plan.options.modified_images;
    let is_modified = |image: &str| {
        modified.iter().any(|name| image == name || image.ends_with(&format!("/{}", name.trim_start_matches('/'))))
    };
    let has_modified_image = plan.services_of(pod).any(|service| is_modified(&service.image.name));
    Map::from_iter(plan.parent_last(pod).flat_map(|service| of_compose(plan, service, report)))
        .with_all(labelled_annotations(plan.parent(pod), kinds::POD.name))
        .with(RESTART_TRIGGER, has_modified_image.then(|| time.to_string()))
}

/// Only the parent may set the labels that are about the whole pod.
fn warn_of_ignored_labels(plan: &Plan, service: &Service, report: &mut Report) {
    let known_kinds = ANNOTATED_KINDS.map(|kind| kind.name);
    for (label, argument, setting) in service.labels.iter() {
        let kind = argument.split('.').next().filter(|_| label == Label::KindAnnotation);
        let is_of_pod = kind.is_some_and(|kind| !matches!(kind, "Secret" | "Service"))
            || matches!(
                label,
                Label::ServiceAccountName
                    | Label::EnableServiceLinks
                    | Label::ClaimOrder
                    | Label::PartOrder
                    | Label::ServicePerReplica
            )
            || (label.spec().topic == Topic::Plain && !plan.style.parts_open_ports);
        if let Some(kind) = kind.filter(|kind| !known_kinds.contains(kind)) {
            let warning =
                service.warning(Code::LabelIgnored, format!("davit does not annotate objects of the kind `{kind}`"));
            report.add(warning.at(setting.span, "").maybe_help(did_you_mean(kind, known_kinds)));
        } else if is_of_pod && plan.parent(service.pod).labels.text((label, argument)) != Some(&setting.value) {
            let warning = service.warning(
                Code::LabelIgnored,
                "this service runs in another service's pod, so set this label on that service",
            );
            report.add(warning.at(setting.span, ""));
        }
    }
}

/// A Compose label is free text, which in Kubernetes only an annotation can hold.
fn of_compose(plan: &Plan, service: &Service, report: &mut Report) -> Map {
    let mut labels: Map = (service.compose.labels.iter())
        .filter(|label| !is_setting(label) && !label.name.value.starts_with("kompose."))
        .map(|label| (label.name.value.clone(), Node { key_span: label.name.span, ..Node::from(&label.value) }))
        .collect();
    if let Some((key, label)) =
        labels.iter().find(|(key, _)| LABEL_READERS.iter().any(|reader| key.starts_with(reader)))
        && service.labels.about(Topic::Route).next().is_none()
        && !(key.starts_with("traefik.") && plan.decisions.proxies.has_handled(service.name()))
    {
        let help = "a proxy cannot ask Docker for labels in a cluster; label the service `davit.expose: HOST`";
        report.add(service.not_carried(label, "routing by label", help));
    }
    if plan.decisions.proxies.has_handled(service.name()) {
        labels.retain(|key, _| !key.starts_with("traefik.") || (is_metadata_key(key) && !key.ends_with(".users")));
    }
    labels.retain(|_, label| {
        let sources = &report.sources;
        let is_secret = sources.secrets.find(label.text(), sources.written(label.span)).next().is_some();
        let is_left_out = is_secret && plan.style.has_safe_defaults;
        if is_left_out {
            let note = service.note(Code::KeyHasNoMeaning, "this label holds a secret value, so it is left out");
            report.add(note.at(label.key_span, ""));
        }
        !is_left_out
    });
    legal_annotations(service, labels.iter().chain(service.get(Key::Annotations).entries()), report)
}

pub(super) fn legal_annotations<'n>(
    service: &Service,
    entries: impl Iterator<Item = (&'n str, &'n Node)>,
    report: &mut Report,
) -> Map {
    let (legal, illegal): (Vec<_>, Vec<_>) = entries.partition(|(key, _)| is_metadata_key(key));
    for (_, node) in illegal {
        let help = "an annotation's name has at most 63 letters, digits, `-`, `_` and `.`, after an optional `domain/`";
        report.add(service.not_carried(node, "a label or annotation with this name", help));
    }
    legal.into_iter().map(|(key, node)| (key, node.clone())).collect()
}
