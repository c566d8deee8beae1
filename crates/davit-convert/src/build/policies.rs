//! Compose networks to NetworkPolicies, on request.

use std::collections::BTreeSet;

use davit_compose::Key;
use davit_document::{Code, Map, Node, Report, text};
use davit_object::kinds::NETWORK_POLICY;
use davit_object::names::{LABEL_LENGTH, legal_name};
use davit_object::{Object, Role};

use super::published_port::OpenPorts;
use crate::plan::Plan;
use crate::ports::protocol_name;

/// Also gives the labels that put the pod on its networks.
pub(super) fn network_policy(
    plan: &Plan,
    pod: usize,
    mut open: OpenPorts,
    report: &mut Report,
) -> Option<(Map, Object)> {
    let parent = plan.parent(pod);
    let attached = || plan.services_of(pod).flat_map(|service| service.get(Key::Networks).entries());
    let networks: BTreeSet<&str> = attached().map(|(name, _)| name).collect();
    let is_internal =
        |name: &&str| plan.project.networks.get(*name).is_some_and(|network| network.keys.get(Key::Internal).is_true());
    let is_cut_off = parent.get(Key::NetworkMode).text() == "none";
    if !plan.settings.network_policies {
        let help = "`--network-policies` keeps services apart as Compose's networks do";
        if is_cut_off {
            report.add(parent.not_carried(parent.get(Key::NetworkMode), "`network_mode: none`", help));
        } else if plan.project.networks.len() > 1 || networks.iter().any(is_internal) {
            report.add(
                parent
                    .note(
                        Code::NetworksOpen,
                        "every pod can reach every other pod, whatever Compose networks they are on",
                    )
                    .help(help),
            );
        }
        return None;
    }
    if networks.is_empty() && !is_cut_off {
        return None;
    }
    let singleton = parent.identity.is_singleton;
    let own = plan.naming.group(singleton);
    let label = |network: &str| text!("network.davit.dev/{}", legal_name(network, LABEL_LENGTH));
    let labels = networks.iter().map(|network| (label(network), own)).collect();
    let peers = Node::list(networks.iter().map(|network| {
        let rule = match singleton {
            true => Map::of("key", label(network)).with("operator", "Exists"),
            false => {
                Map::of("key", label(network)).with("operator", "In").with("values", vec![own, plan.naming.group(true)])
            }
        };
        Map::of("podSelector", Map::of("matchExpressions", vec![rule]))
    }));
    let published = plan.services_of(pod).flat_map(|service| &service.compose.ports).filter(|port| !port.local_only);
    open.extend(published.map(|port| (port.target, protocol_name(port.protocol))));
    let is_closed = networks.iter().all(is_internal);
    let mut spec = Map::of("podSelector", Map::of("matchLabels", plan.selector(parent)))
        .with("policyTypes", if is_closed { vec!["Ingress", "Egress"] } else { vec!["Ingress"] })
        .with_any("ingress", rules([("from", peers.clone()), ("ports", ports(open))]));
    if is_closed {
        // Waiting needs DNS, and for a Job the API server.
        let needs_api = plan
            .services_of(pod)
            .flat_map(|service| plan.dependencies(service))
            .any(|(other, _)| plan.pods[other.pod].kind.ends());
        // A policy sees the port of the name server's pod, which on OpenShift is 5353.
        let dns = [53]
            .into_iter()
            .chain(plan.settings.openshift.then_some(5353))
            .flat_map(|port| [(port, "TCP"), (port, "UDP")]);
        let api = [(443, "TCP"), (6443, "TCP")].into_iter().filter(|_| needs_api);
        spec.set("egress", rules([("to", peers), ("ports", ports(dns.chain(api)))]));
    }
    Some((labels, parent.identity.object(NETWORK_POLICY, &parent.identity.name, Role::Other, Map::of("spec", spec))))
}

fn ports(ports: impl IntoIterator<Item = (u16, &'static str)>) -> Node {
    Node::list(ports.into_iter().map(|(number, protocol)| Map::of("port", number).with("protocol", protocol)))
}

/// An empty rule would allow everything.
fn rules(rules: [(&str, Node); 2]) -> Node {
    Node::list(rules.into_iter().filter(|(_, list)| !list.is_blank()).map(|(key, list)| Map::of(key, list)))
}
