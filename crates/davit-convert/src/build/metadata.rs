//! Annotations: Compose's own `labels` and `annotations`, and those that davit's labels ask for.

use davit_blocks::names::is_metadata_key;
use davit_document::{Map, Node, did_you_mean};

use super::Builder;
use crate::labels::{Labels, is_setting};
use crate::plan::Member;

/// Programs that find their work by asking Docker for labels.
const LABEL_READERS: [&str; 2] = ["traefik.", "caddy"];

const ANNOTATED_KINDS: [&str; 11] = [
    "CronJob",
    "DaemonSet",
    "Deployment",
    "HTTPRoute",
    "Ingress",
    "Job",
    "Pod",
    "PodDisruptionBudget",
    "Secret",
    "Service",
    "StatefulSet",
];

pub(super) fn labelled_annotations(labels: &Labels, kind: &str) -> Map {
    if labels.is_empty() {
        return Map::new();
    }
    let of_kind = format!("{kind}.annotations.");
    let settings = labels.under("annotations.").chain(labels.under(&of_kind));
    settings.map(|(key, setting)| (key, Node::from(&setting.value).at(setting.span))).collect()
}

impl Builder<'_> {
    /// The labels that are about the whole pod, which only its lead may set.
    pub(super) fn pod_labels(&mut self, pod: usize) {
        let (plan, lead) = (self.plan, self.plan.lead(pod));
        self.draft
            .spec
            .set("serviceAccountName", lead.labels.text("serviceAccountName").filter(|name| !name.is_empty()));
        self.draft.spec.set("serviceAccountName", self.overridden_account());
        self.draft.annotations.extend(labelled_annotations(&lead.labels, "Pod"));
        let (modified, time) = &plan.options.modified_images;
        let is_modified = |image: &str| {
            modified.iter().any(|name| image == name || image.ends_with(&format!("/{}", name.trim_start_matches('/'))))
        };
        if !modified.is_empty() && plan.members_of(pod).any(|member| is_modified(&self.image_name(member))) {
            self.draft.annotations.set("k8ify.restart-trigger", time.to_string());
        }
        for (member, (key, setting)) in
            plan.members_of(pod).flat_map(|member| member.labels.under("").map(move |label| (member, label)))
        {
            let kind = key
                .split_once(".annotations.")
                .map(|(kind, _)| kind)
                .filter(|kind| !kind.contains('.') && kind.starts_with(char::is_uppercase));
            let is_of_pod = kind.is_some_and(|kind| !matches!(kind, "Secret" | "Service"))
                || matches!(
                    key,
                    "serviceAccountName" | "enableServiceLinks" | "claimOrder" | "partOrder" | "servicePerReplica"
                )
                || (key.starts_with("exposePlain") && plan.style.services == crate::style::Services::Published);
            if let Some(kind) = kind.filter(|kind| !ANNOTATED_KINDS.contains(kind)) {
                let warning =
                    member.warning("label-ignored", format!("davit annotates no `{kind}`")).at(setting.span, "");
                self.report.add(warning.maybe_help(did_you_mean(kind, ANNOTATED_KINDS)));
            } else if is_of_pod && lead.labels.text(key) != Some(&setting.value) {
                self.report.add(
                    member
                        .warning("label-ignored", "this label counts only on the parent of a part")
                        .at(setting.span, ""),
                );
            }
        }
    }

    /// A Compose label is free text, which in Kubernetes only an annotation can hold.
    pub(super) fn pod_metadata(&mut self, member: &Member) {
        let labels = member
            .service
            .labels
            .iter()
            .filter(|label| !is_setting(label) && !label.name.value.starts_with("kompose."));
        let labels: Map = labels
            .map(|label| (label.name.value.clone(), Node { key_span: label.name.span, ..Node::from(&label.value) }))
            .collect();
        if let Some((_, label)) =
            labels.iter().find(|(key, _)| LABEL_READERS.iter().any(|reader| key.starts_with(reader)))
        {
            let help = "a proxy cannot ask Docker for labels in a cluster; label the service `davit.expose: HOST`";
            self.report.add(member.not_carried(label, "routing by label", help));
        }
        let annotations = self.annotations(member, labels.iter().chain(member.get("annotations").entries()));
        self.draft.annotations.extend(annotations);
    }

    pub(super) fn annotations<'n>(
        &mut self,
        member: &Member,
        entries: impl Iterator<Item = (&'n str, &'n Node)>,
    ) -> Map {
        let (legal, illegal): (Vec<_>, Vec<_>) = entries.partition(|(key, _)| is_metadata_key(key));
        for (_, node) in illegal {
            let help =
                "an annotation's name has at most 63 letters, digits, `-`, `_` and `.`, after an optional `domain/`";
            self.report.add(member.not_carried(node, "a label or annotation with this name", help));
        }
        legal.into_iter().map(|(key, node)| (key, node.clone())).collect()
    }
}
