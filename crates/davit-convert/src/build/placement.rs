//! Which nodes a pod runs on.

use davit_blocks::names::{is_dns_name, is_label_value, is_metadata_key};
use davit_document::{Map, Node};

use super::Builder;
use crate::plan::{Kind, Member};

const HOSTNAME: &str = "kubernetes.io/hostname";

impl Builder<'_> {
    pub(super) fn placement(&mut self, lead: &Member) {
        self.plan.members_of(lead.pod).for_each(|member| self.platform(member));
        self.runtime(lead);
        let placement = lead.deploy("placement");
        let constraints = placement.get("constraints").items().iter().filter_map(|constraint| {
            let help = "only `node.labels.*`, `node.hostname`, `node.role` and `node.platform.*` have a counterpart";
            requirement(constraint.text()).or_else(|| {
                self.report.add(lead.not_carried(constraint, "this constraint", help));
                None
            })
        });
        let constraints: Vec<Map> = constraints.collect();
        let nodes = (!constraints.is_empty()).then(|| {
            let terms = Map::of("nodeSelectorTerms", vec![Map::of("matchExpressions", constraints)]);
            Map::of("requiredDuringSchedulingIgnoredDuringExecution", terms)
        });
        let affinity = Map::new().with("nodeAffinity", nodes).with("podAntiAffinity", self.keep_apart(lead));
        let spreads = self.spreads(lead, placement.get("preferences").items());
        self.draft
            .spec
            .extend(Map::new().with_any("affinity", affinity).with_any("topologySpreadConstraints", spreads));
    }

    fn keep_apart(&mut self, lead: &Member) -> Option<Map> {
        let term =
            |selector: Map| Map::of("labelSelector", Map::of("matchLabels", selector)).with("topologyKey", HOSTNAME);
        let per_node = lead.deploy("placement").get("max_replicas_per_node");
        match per_node.as_int() {
            Some(1) => {
                return Some(Map::of(
                    "requiredDuringSchedulingIgnoredDuringExecution",
                    vec![term(self.selector(lead))],
                ));
            }
            Some(2..) => self.report.add(
                lead.approximated(per_node, "replicas are spread over the nodes, but a node may get more than this"),
            ),
            _ => {}
        }
        (self.plan.style.spreading)(lead, self.selector(lead))
            .filter(|_| self.plan.pods[lead.pod].kind != Kind::DaemonSet)
    }

    fn spreads(&mut self, lead: &Member, preferences: &[Node]) -> Vec<Map> {
        let mut keys = Vec::new();
        for preference in preferences {
            match node_label(preference.get("spread").text()) {
                Some(key) if keys.contains(&key) => {}
                Some(key) => keys.push(key),
                None => self.report.add(lead.not_carried(
                    preference,
                    "this preference",
                    "spread over one of `node.labels.*`",
                )),
            }
        }
        let spread = |key: &str| {
            let selector = Map::of("matchLabels", self.selector(lead));
            Map::of("maxSkew", 1_i64)
                .with("topologyKey", key)
                .with("whenUnsatisfiable", "ScheduleAnyway")
                .with("labelSelector", selector)
        };
        keys.into_iter().map(spread).collect()
    }

    fn platform(&mut self, member: &Member) {
        let platform = member.get("platform");
        let (system, architecture) = match platform.text().split('/').collect::<Vec<_>>()[..] {
            [""] => return,
            [system @ ("linux" | "windows")] => (system, None),
            [system @ ("linux" | "windows"), architecture, ..] if is_label_value(architecture) => {
                (system, Some(architecture))
            }
            [architecture @ ("amd64" | "arm64" | "x86_64" | "aarch64")] => ("linux", Some(architecture)),
            _ => {
                return self.report.add(member.not_carried(
                    platform,
                    "this `platform`",
                    "no node has it; a `runtime` may stand for it",
                ));
            }
        };
        let selector =
            Map::of("kubernetes.io/os", system).with("kubernetes.io/arch", architecture.map(go_architecture));
        self.draft.spec.set("nodeSelector", Node::from(selector).at(platform.span));
    }

    fn runtime(&mut self, lead: &Member) {
        let runtime = lead.get("runtime");
        if matches!(runtime.text(), "" | "runc" | "io.containerd.runc.v2") {
            return;
        } else if !is_dns_name(runtime.text()) {
            return self.report.add(lead.not_carried(runtime, "this `runtime`", "write the name of a RuntimeClass"));
        }
        let warning =
            lead.warning("cluster-must-allow", "this pod starts only if the cluster has a RuntimeClass of this name");
        self.report.add(warning.at(runtime.span, ""));
        self.draft.spec.set("runtimeClassName", runtime.clone());
    }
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
    if attribute == "node.role" {
        let operator = if equal == (value == "manager") { "Exists" } else { "DoesNotExist" };
        return Some(Map::of("key", "node-role.kubernetes.io/control-plane").with("operator", operator));
    }
    let value = if attribute == "node.platform.arch" { go_architecture(value) } else { value };
    let requirement = Map::of("key", node_label(attribute)?).with("operator", if equal { "In" } else { "NotIn" });
    is_label_value(value).then(|| requirement.with("values", vec![value]))
}
