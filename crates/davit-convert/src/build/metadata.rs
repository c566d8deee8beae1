//! Compose's own `labels` and `annotations` to annotations.

use davit_blocks::names::is_metadata_key;
use davit_document::{Map, Node};

use super::Builder;
use crate::labels::is_setting;
use crate::plan::Member;

/// Programs that find their work by asking Docker for labels.
const LABEL_READERS: [&str; 2] = ["traefik.", "caddy"];

impl Builder<'_> {
    /// A Compose label is free text, which in Kubernetes only an annotation can hold.
    pub(super) fn pod_metadata(&mut self, member: &Member) {
        let labels = member.service.labels.iter().filter(|label| !is_setting(label));
        let labels: Map = labels
            .map(|label| (label.name.value.clone(), Node::from(&label.value.value).at(label.name.span)))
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
