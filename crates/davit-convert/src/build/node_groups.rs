//! Keeps the pods that share ReadWriteOnce volumes on one node.
//!
//! That takes a required affinity, unless only one of them keeps running. The scheduler does not know that such a disk
//! is attached elsewhere, so storage alone keeps no group together.

use std::collections::BTreeMap;

use davit_document::{Code, Diagnostic, Map, Node, Report};
use davit_object::affinity::{NODE_TERMS, REQUIRED, on_node_of, on_nodes, preferring_node_of};
use davit_object::marks::SAME_NODE;

use super::pod::PodDraft;
use crate::plan::{NodeGroup, Plan};

pub(super) const SHARE_ACROSS_NODES: &str =
    "remove the constraint, or label the volumes `davit.shared: \"true\"` (needs ReadWriteMany storage)";

pub(super) fn label(group: &NodeGroup) -> Map {
    Map::of(SAME_NODE, &group.name)
}

/// The `podAffinity` of a pod that has to follow the others.
pub(super) fn following(group: &NodeGroup) -> Map {
    Map::of(REQUIRED, vec![on_node_of(label(group))])
}

/// Where all others are Jobs, the one pod that lasts may go anywhere, and gets the disks once they are free. A required
/// affinity would tie it to its own predecessor, and so to a node that is drained or lost.
pub(super) fn affinity(plan: &Plan, pod: usize) -> Option<Map> {
    let group = plan.node_group(pod)?;
    let lasts =
        |pod: &&usize| !plan.pods[**pod].kind.ends() || plan.decisions.one_offs.contains(plan.parent(**pod).name());
    let is_free =
        !group.has_inactive_members && plan.parent(pod).replicas() <= 1 && group.pods.iter().filter(lasts).eq([&pod]);
    Some(if is_free { preferring_node_of(label(group)) } else { following(group) })
}

/// What the pods of a group ask of their node.
#[derive(Default)]
struct Constraints {
    selector: Map,
    expressions: Vec<Node>,
    tolerations: Vec<Node>,
    /// Those of the selectors too.
    all: Vec<Node>,
}

/// Any of a group's pods may be the first to start, so each gets the constraints of all.
pub(super) fn share_constraints(plan: &Plan, drafts: &mut [PodDraft], report: &mut Report) {
    let mut by_group = BTreeMap::<&str, Vec<&mut PodDraft>>::new();
    for draft in drafts {
        if let Some(group) = plan.node_group(draft.pod).filter(|group| group.pods.len() > 1) {
            by_group.entry(&group.name).or_default().push(draft);
        }
    }
    for mut members in by_group.into_values() {
        members.sort_by_key(|draft| draft.pod);
        let mut constraints = Constraints::default();
        members.iter().for_each(|draft| constraints.add(draft));
        report.diagnostics.extend(constraints.conflict());
        members.iter_mut().for_each(|draft| constraints.give_to(&mut draft.spec));
    }
}

fn add_new(list: &mut Vec<Node>, items: impl IntoIterator<Item = Node>) {
    for item in items {
        list.extend((!list.contains(&item)).then_some(item));
    }
}

impl Constraints {
    fn add(&mut self, draft: &PodDraft) {
        let own = |path: &[&str]| draft.spec.get(path[0]).map(|node| node.dig(&path[1..]));
        let fields = |path: &[&str]| {
            let overridden = draft.patches.iter().filter_map(|patch| patch.pod_field(path));
            Vec::from_iter(own(path).into_iter().chain(overridden))
        };
        for (key, value) in fields(&["nodeSelector"]).into_iter().flat_map(Node::entries) {
            self.selector.set(key, value.clone());
            let rule = Map::of("key", key).with("operator", "In").with("values", vec![value.clone()]);
            add_new(&mut self.all, [Node::from(rule).at(value.span)]);
        }
        // Several terms are alternatives, which cannot be joined with those of another pod.
        if let Some([term]) = fields(&NODE_TERMS).pop().map(Node::items) {
            for list in [&mut self.expressions, &mut self.all] {
                add_new(list, term.get("matchExpressions").items().iter().cloned());
            }
        }
        add_new(&mut self.tolerations, fields(&["tolerations"]).into_iter().flat_map(Node::items).cloned());
    }

    fn give_to(&self, spec: &mut Map) {
        spec.extend(
            Map::new()
                .with_any("nodeSelector", self.selector.clone())
                .with_any("tolerations", self.tolerations.clone()),
        );
        if !self.expressions.is_empty() {
            spec.branch("affinity")
                .set("nodeAffinity", on_nodes(Map::of("matchExpressions", self.expressions.clone())));
        }
    }

    fn conflict(&self) -> Option<Diagnostic> {
        let allows = |rule: &Node, value: &Node| match rule.get("operator").text() {
            "In" => rule.get("values").items().contains(value),
            "NotIn" => !rule.get("values").items().contains(value),
            _ => true,
        };
        let excludes = |(one, other): &(&Node, &Node)| {
            one.get("operator").text() == "In"
                && one.get("key") == other.get("key")
                && !one.get("values").items().iter().any(|value| allows(other, value))
        };
        let (one, other) =
            self.all.iter().flat_map(|one| self.all.iter().map(move |other| (one, other))).find(excludes)?;
        let message = format!(
            "services that share a volume run on one node, but they ask for nodes that differ in `{}`",
            one.get("key").text()
        );
        Some(
            Diagnostic::error(Code::PlacementConflict, message)
                .at(one.span, "")
                .at(other.span, "")
                .help(SHARE_ACROSS_NODES),
        )
    }
}
