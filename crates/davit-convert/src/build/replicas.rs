//! Replicas that differ: `x-davit.ordinals` to annotations, and a Service for each replica.

use std::collections::BTreeMap;

use davit_blocks::Object;
use davit_document::{Diagnostic, Map, Node, Text, Value, limits, text, to_yaml};
use davit_pods::ordinals::{self, POD_BLOCK, POD_NAME, Qualifier};

use super::Builder;
use super::overrides::written;
use crate::plan::Member;

/// Where a block lists containers, by name or in a list.
const CONTAINER_KEYS: [&str; 5] =
    ["containers", "containers_dict", "initContainers", "init_containers", "init_containers_dict"];

impl Builder<'_> {
    pub(super) fn ordinals(&mut self, pod: usize, workload: &mut Object) {
        let plan = self.plan;
        let mut annotations: BTreeMap<Text, Node> = BTreeMap::new();
        for member in plan.lead_first(pod).rev() {
            let Some(all) = written(member, "ordinals") else { continue };
            if all.as_map().is_none() {
                let error =
                    Diagnostic::error("wrong-type", format!("`ordinals` is a map, but this is {}", all.describe()));
                self.report.add(error.at(all.span, "").help("write `ordinals: {\"0\": BLOCK, \"1-\": BLOCK}`"));
            } else if workload.kind() != "StatefulSet" {
                let error =
                    Diagnostic::error("bad-ordinals", format!("the pods of a {} have no ordinals", workload.kind()));
                self.report.add(error.at(all.key_span, "").help("label the service `davit.kind: statefulset`"));
                continue;
            }
            for (key, used) in all.entries() {
                let Some((annotation, blocks)) = self.blocks_for(member, key, used) else { continue };
                let known = annotations.entry(annotation).or_insert(Node::from(Vec::<Node>::new()).at(used.key_span));
                known.span = used.span;
                known.value = Node::list(known.items().iter().cloned().chain(blocks)).value;
            }
        }
        let Some(template) = workload.pod_template_mut() else { return };
        for (key, blocks) in annotations {
            let mut yaml = String::new();
            to_yaml(if let [block] = blocks.items() { block } else { &blocks }, &mut yaml);
            let annotation = Node { value: Value::Text(yaml.into()), ..blocks };
            template.branch("metadata").branch("annotations").set(&key, annotation);
        }
    }

    fn blocks_for(&mut self, member: &Member, key: &str, used: &Node) -> Option<(Text, Vec<Node>)> {
        let qualifier = Qualifier::parse(key)
            .map_err(|cause| self.report.add(Diagnostic::error("bad-ordinals", cause).at(used.key_span, "")))
            .ok()?;
        let mut blocks = self.library.standalone(used, self.report)?;
        blocks.iter_mut().for_each(|block| self.rename_containers(member, block));
        Some((text!("{POD_BLOCK}{qualifier}"), blocks))
    }

    /// As in an override, a container goes by its Compose name, and one without a name is the service's own.
    fn rename_containers(&self, member: &Member, block: &mut Node) {
        let plan = self.plan;
        let name_of = |name: &str| {
            let meant =
                if name.is_empty() { Some(member) } else { plan.member(name).filter(|other| other.pod == member.pod) };
            meant.map_or(name.into(), |meant| plan.naming.container(&meant.identity))
        };
        for (_, containers) in block.entries_mut().filter(|(key, _)| CONTAINER_KEYS.contains(key)) {
            if let Some(by_name) = containers.as_map_mut() {
                *by_name = std::mem::take(by_name).into_iter().map(|(name, node)| (name_of(&name), node)).collect();
            }
            for container in containers.items_mut().iter_mut().filter(|container| container.as_map().is_some()) {
                container.set("name", name_of(container.get("name").text()));
            }
        }
    }

    pub(super) fn replica_services(&mut self, lead: &Member, workload: &Object) {
        if !lead.labels.is_on("servicePerReplica") {
            return;
        }
        let (place, range) = (lead.labels.span("servicePerReplica"), ordinals::range(workload));
        if workload.kind() != "StatefulSet" {
            let error = Diagnostic::error("label-conflict", format!("the pods of a {} have no names", workload.kind()));
            return self.report.add(error.at(place, "").help("label the service `davit.kind: statefulset`"));
        } else if range.len() > limits::REPLICAS as usize {
            let message = format!("there are more than the limit of {} replicas with a Service each", limits::REPLICAS);
            return self.report.add(Diagnostic::error("limit-exceeded", message).at(place, ""));
        }
        let spec = self.peer_service(lead, true);
        for ordinal in range {
            let name = text!("{}-{ordinal}", workload.name());
            let selector: Map = self.selector(lead).with(POD_NAME, &name);
            self.add_service(&name, lead, spec.clone().with("selector", selector));
        }
    }
}
