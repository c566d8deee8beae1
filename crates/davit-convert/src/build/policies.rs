//! Compose networks to NetworkPolicies, on request.

use std::collections::BTreeSet;

use davit_blocks::names::{LABEL_LENGTH, legal_name};
use davit_document::{Map, Node, Text, text};

use super::Builder;
use super::network::protocol_name;

/// The values of a network's label on pods without a slug. Slugs have no capitals.
const NO_REF: &str = "NoRef";
const SINGLETON: &str = "Singleton";

impl Builder<'_> {
    pub(super) fn network_policy(&mut self, pod: usize) {
        let plan = self.plan;
        let lead = plan.lead(pod);
        let attached = || plan.members_of(pod).flat_map(|member| member.get("networks").entries());
        let networks: BTreeSet<&str> = attached().map(|(name, _)| name).collect();
        let is_internal = |name: &&str| {
            plan.project.networks.get(*name).is_some_and(|network| network.keys.get("internal").is_true())
        };
        let is_cut_off = lead.get("network_mode").text() == "none";
        if !plan.settings.network_policies {
            let help = "`--network-policies` keeps services apart as Compose's networks do";
            if is_cut_off {
                self.report.add(lead.not_carried(lead.get("network_mode"), "`network_mode: none`", help));
            } else if plan.project.networks.len() > 1 || networks.iter().any(is_internal) {
                self.report.add(
                    lead.note("networks-open", "every pod can reach every other, whatever its networks").help(help),
                );
            }
            return;
        }
        if networks.is_empty() && !is_cut_off {
            return;
        }
        let singleton = lead.identity.singleton;
        let own = if singleton { SINGLETON } else { plan.naming.slug(false).map_or(NO_REF, Text::as_str) };
        let label = |network: &str| text!("network.davit.dev/{}", legal_name(network, LABEL_LENGTH));
        self.draft.labels.extend(networks.iter().map(|network| (label(network), own)));
        let peers = Node::list(networks.iter().map(|network| {
            let rule = match singleton {
                true => Map::of("key", label(network)).with("operator", "Exists"),
                false => Map::of("key", label(network)).with("operator", "In").with("values", vec![own, SINGLETON]),
            };
            Map::of("podSelector", Map::of("matchExpressions", vec![rule]))
        }));
        let published = plan.members_of(pod).flat_map(|member| &member.service.ports).filter(|port| !port.local_only);
        let mut published: BTreeSet<_> = published.map(|port| (port.target, protocol_name(port.protocol))).collect();
        published.append(&mut self.draft.open_ports);
        let is_closed = networks.iter().all(is_internal);
        let mut spec = Map::of("podSelector", Map::of("matchLabels", self.selector(lead)))
            .with("policyTypes", if is_closed { vec!["Ingress", "Egress"] } else { vec!["Ingress"] })
            .with_any("ingress", rules([("from", peers.clone()), ("ports", ports(published))]));
        if is_closed {
            // Waiting needs DNS, and for a Job the API server.
            let needs_api = plan
                .members_of(pod)
                .flat_map(|member| plan.dependencies(member))
                .any(|(other, _)| plan.pods[other.pod].kind.ends());
            let api = [(443, "TCP"), (6443, "TCP")].into_iter().filter(|_| needs_api);
            spec.set(
                "egress",
                rules([("to", peers), ("ports", ports([(53, "TCP"), (53, "UDP")].into_iter().chain(api)))]),
            );
        }
        self.add("NetworkPolicy", &lead.identity.name, &lead.identity, Map::of("spec", spec));
    }
}

fn ports(ports: impl IntoIterator<Item = (u16, &'static str)>) -> Node {
    Node::list(ports.into_iter().map(|(number, protocol)| Map::of("port", number).with("protocol", protocol)))
}

/// An empty rule would allow everything.
fn rules(rules: [(&str, Node); 2]) -> Node {
    Node::list(rules.into_iter().filter(|(_, list)| !list.is_blank()).map(|(key, list)| Map::of(key, list)))
}
