//! Replicas that differ: `x-davit.ordinals` to annotations, and a Service for each replica.

use std::collections::BTreeMap;

use davit_blocks::Library;
use davit_document::{Code, Diagnostic, Map, Node, Report, Text, Value, limits, text, to_yaml};
use davit_object::{Object, Role};
use davit_pods::ordinals::{self, POD_BLOCK, POD_NAME, Qualifier};

use super::dns::host_name_use;
use super::network::{peer_spec, service_object};
use crate::labels::ServiceLabel as Label;
use crate::plan::{Plan, Service, WorkloadKind};

/// Where a block lists containers, by name or in a list.
const CONTAINER_KEYS: [&str; 5] =
    ["containers", "containers_dict", "initContainers", "init_containers", "init_containers_dict"];

/// For the pod template.
pub(super) fn ordinal_annotations(plan: &Plan, parent: &Service, library: &mut Library, report: &mut Report) -> Map {
    let kind = plan.kind(parent);
    let mut annotations: BTreeMap<Text, Node> = BTreeMap::new();
    for service in plan.parent_first(parent.pod).rev() {
        let Some(all) = service.overrides("ordinals") else { continue };
        if all.as_map().is_none() {
            let error =
                Diagnostic::error(Code::WrongType, format!("`ordinals` must be a map, but this is {}", all.describe()));
            report.add(error.at(all.span, "").help("write `ordinals: {\"0\": BLOCK, \"1-\": BLOCK}`"));
        } else if kind != WorkloadKind::StatefulSet {
            let error = Diagnostic::error(Code::BadOrdinals, format!("the pods of a {} have no ordinals", kind.name()));
            report.add(error.at(all.key_span, "").help("label the service `davit.kind: statefulset`"));
            continue;
        }
        for (key, used) in all.entries() {
            let Some((annotation, blocks)) = blocks_for(plan, service, (key, used), library, report) else { continue };
            let known = annotations.entry(annotation).or_insert(Node::from(Vec::<Node>::new()).at(used.key_span));
            known.span = used.span;
            known.value = Node::list(known.items().iter().cloned().chain(blocks)).value;
        }
    }
    let as_text = |blocks: Node| {
        let mut yaml = String::new();
        to_yaml(if let [block] = blocks.items() { block } else { &blocks }, &mut yaml);
        Node { value: Value::Text(yaml.into()), ..blocks }
    };
    annotations.into_iter().map(|(key, blocks)| (key, as_text(blocks))).collect()
}

fn blocks_for(
    plan: &Plan,
    service: &Service,
    (key, used): (&str, &Node),
    library: &mut Library,
    report: &mut Report,
) -> Option<(Text, Vec<Node>)> {
    let qualifier = Qualifier::parse(key)
        .map_err(|cause| report.add(Diagnostic::error(Code::BadOrdinals, cause).at(used.key_span, "")))
        .ok()?;
    let mut blocks = library.standalone(used, report)?;
    blocks.iter_mut().for_each(|block| rename_containers(plan, service, block));
    Some((text!("{POD_BLOCK}{qualifier}"), blocks))
}

/// As in an override, a container goes by its Compose name, and one without a name is the service's own.
fn rename_containers(plan: &Plan, service: &Service, block: &mut Node) {
    let name_of = |name: &str| {
        let meant =
            if name.is_empty() { Some(service) } else { plan.service(name).filter(|other| other.pod == service.pod) };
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

pub(super) fn services(plan: &Plan, parent: &Service, workload: &Object, report: &mut Report) -> Vec<Object> {
    let range = ordinals::range(workload);
    let is_needed = plan.settings.is_auto
        && plan.kind(parent) == WorkloadKind::StatefulSet
        && plan.services_of(parent.pod).any(|service| host_name_use(service).is_some());
    let error = if !parent.labels.flag(Label::ServicePerReplica).unwrap_or(is_needed) {
        return Vec::new();
    } else if plan.kind(parent) != WorkloadKind::StatefulSet {
        Diagnostic::error(Code::LabelConflict, format!("the pods of a {} have no stable names", workload.kind()))
            .help("label the service `davit.kind: statefulset`")
    } else if range.len() > limits::REPLICAS as usize {
        let message = format!("there are more than the limit of {} replicas with a Service each", limits::REPLICAS);
        Diagnostic::error(Code::LimitExceeded, message)
    } else {
        let spec = peer_spec(plan, parent, true, report);
        let service = |ordinal| {
            let name = text!("{}-{ordinal}", workload.name());
            let selector = plan.selector(parent).with(POD_NAME, &name);
            service_object(parent, &name, Role::Other, spec.clone().with("selector", selector))
        };
        return range.map(service).collect();
    };
    report.add(error.at(parent.labels.span(Label::ServicePerReplica), ""));
    Vec::new()
}
