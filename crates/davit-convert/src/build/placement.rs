//! Which nodes a pod runs on.

use davit_compose::Key;
use davit_document::{Code, Diagnostic, Map, Node, Report};
use davit_object::affinity::{self, HOSTNAME, REQUIRED, on_node_of};
use davit_object::names::{is_dns_name, is_label_value, is_metadata_key};

use super::node_groups;
use crate::plan::{Plan, Service, WorkloadKind};

pub(super) fn fields(plan: &Plan, parent: &Service, report: &mut Report) -> Map {
    let platforms: Vec<Node> = plan.services_of(parent.pod).filter_map(|service| platform(service, report)).collect();
    let runtime = runtime(parent, report);
    let placement = parent.deploy(Key::Placement);
    let constraints = placement.get(Key::Constraints).items().iter();
    let constraints = Vec::from_iter(constraints.filter_map(|constraint| carried(parent, constraint, report)));
    let nodes = (!constraints.is_empty()).then(|| affinity::on_nodes(Map::of("matchExpressions", constraints)));
    let together = node_groups::affinity(plan, parent.pod);
    let apart = anti_affinity(plan, parent, report).filter(|apart| together.is_none() || apart.contains(REQUIRED));
    let affinity = Map::new().with("nodeAffinity", nodes).with("podAffinity", together).with("podAntiAffinity", apart);
    let spreads = spreads(plan, parent, placement.get(Key::Preferences).items(), report);
    Map::of("nodeSelector", platforms.last().cloned())
        .with("runtimeClassName", runtime)
        .with_any("affinity", affinity)
        .with_any("topologySpreadConstraints", spreads)
}

fn carried(parent: &Service, constraint: &Node, report: &mut Report) -> Option<Node> {
    let Some(requirement) = requirement(constraint.text()) else {
        let help = "Compose ignores it too; only `node.labels.*`, `node.hostname` and `node.platform.*` have an equivalent in Kubernetes";
        report.add(parent.not_carried(constraint, "this constraint", help));
        return None;
    };
    if constraint.text().contains("==") && !constraint.text().contains("node.platform.") {
        let message =
            "Compose ignores this constraint, but in the cluster the pod stays Pending unless a node meets it";
        let warning = parent.warning(Code::ClusterMustAllow, message).at(constraint.span, "");
        report.add(warning.help("label a node, or remove the constraint"));
    }
    Some(Node::from(requirement).at(constraint.span))
}

fn anti_affinity(plan: &Plan, parent: &Service, report: &mut Report) -> Option<Map> {
    let per_node = parent.deploy(Key::Placement).get(Key::MaxReplicasPerNode);
    match per_node.as_int() {
        Some(1) => {
            if plan.node_group(parent.pod).is_some() && parent.replicas() > 1 {
                let message =
                    format!("the replicas of `{}` share a volume, so they cannot run on a node each", parent.name());
                let error = Diagnostic::error(Code::PlacementConflict, message).at(per_node.span, "");
                report.add(error.help(node_groups::SHARE_ACROSS_NODES));
            }
            return Some(Map::of(REQUIRED, vec![on_node_of(plan.selector(parent))]));
        }
        Some(2..) => report.add(
            parent.approximated(per_node, "replicas are spread over the nodes, but a node may get more than this"),
        ),
        _ => {}
    }
    (plan.style.spreading)(parent.compose, plan.selector(parent))
        .filter(|_| plan.pods[parent.pod].kind != WorkloadKind::DaemonSet)
}

fn spreads(plan: &Plan, parent: &Service, preferences: &[Node], report: &mut Report) -> Vec<Map> {
    let mut keys = Vec::new();
    for preference in preferences {
        match node_label(preference.get(Key::Spread).text()) {
            Some(key) if keys.contains(&key) => {}
            Some(key) => keys.push(key),
            None => report.add(parent.not_carried(preference, "this preference", "spread over one of `node.labels.*`")),
        }
    }
    let spread = |key: &str| {
        let selector = Map::of("matchLabels", plan.selector(parent));
        Map::of("maxSkew", 1_i64)
            .with("topologyKey", key)
            .with("whenUnsatisfiable", "ScheduleAnyway")
            .with("labelSelector", selector)
    };
    keys.into_iter().map(spread).collect()
}

fn platform(service: &Service, report: &mut Report) -> Option<Node> {
    let platform = service.get(Key::Platform);
    // davit builds an image for one platform, and the nodes may differ in theirs.
    let built = service.image.facts.as_ref().filter(|_| service.image.is_built).map_or("", |facts| &facts.platform);
    let (system, architecture) = match platform.as_str().unwrap_or(built).split('/').collect::<Vec<_>>()[..] {
        [""] => return None,
        [system @ ("linux" | "windows")] => (system, None),
        [system @ ("linux" | "windows"), architecture, ..] if is_label_value(architecture) => {
            (system, Some(architecture))
        }
        [architecture @ ("amd64" | "arm64" | "x86_64" | "aarch64")] => ("linux", Some(architecture)),
        _ => {
            report.add(service.not_carried(
                platform,
                "this `platform`",
                "no node has it; if it needs a special runtime, set `runtime`",
            ));
            return None;
        }
    };
    let selector = Map::of("kubernetes.io/os", system).with("kubernetes.io/arch", architecture.map(go_architecture));
    Some(Node::from(selector).at(platform.span))
}

fn runtime(parent: &Service, report: &mut Report) -> Option<Node> {
    let runtime = parent.get(Key::Runtime);
    if matches!(runtime.text(), "" | "runc" | "io.containerd.runc.v2") {
        return None;
    } else if !is_dns_name(runtime.text()) {
        report.add(parent.not_carried(runtime, "this `runtime`", "write the name of a RuntimeClass"));
        return None;
    }
    let message = "this pod starts only if the cluster has a RuntimeClass of this name";
    report.add(parent.warning(Code::ClusterMustAllow, message).at(runtime.span, ""));
    Some(runtime.clone())
}

fn go_architecture(name: &str) -> &str {
    match name {
        "x86_64" | "x86-64" => "amd64",
        "aarch64" => "arm64",
        _ => name,
    }
}

fn node_label(attribute: &str) -> Option<&str> {
    match attribute {
        "node.hostname" => Some(HOSTNAME),
        "node.platform.os" => Some("kubernetes.io/os"),
        "node.platform.arch" => Some("kubernetes.io/arch"),
        _ => attribute.strip_prefix("node.labels.").filter(|key| is_metadata_key(key)),
    }
}

/// `node.labels.disk == ssd`
fn requirement(constraint: &str) -> Option<Map> {
    let equal = constraint.contains("==");
    let (attribute, value) = constraint.split_once(if equal { "==" } else { "!=" })?;
    let (attribute, value) = (attribute.trim(), value.trim());
    let value = if attribute == "node.platform.arch" { go_architecture(value) } else { value };
    let requirement = Map::of("key", node_label(attribute)?).with("operator", if equal { "In" } else { "NotIn" });
    is_label_value(value).then(|| requirement.with("values", vec![value]))
}
