//! The networks that other projects may be on, and the peers that `x-davit.networks` names for them.

use std::collections::{BTreeMap, BTreeSet};

use davit_compose::Key;
use davit_document::{Code, Diagnostic, Map, Node, Report, Text, Value, did_you_mean, text};
use davit_object::kinds::{NETWORK_POLICY, SERVICE};
use davit_object::marks::SHARED_NETWORK;
use davit_object::names::{LABEL_LENGTH, is_dns_label, is_dns_name, label_value, legal_name};
use davit_object::shared_network::{MEMBER, Membership, USUAL_DOMAIN, admission, alias};
use davit_object::{Object, Owner, Role};

use super::policies::networks_of;
use crate::plan::{Plan, Service};

/// What other projects call the network of this key. None unless it is external, or is the main copy's and has a `name`.
pub(super) fn name(plan: &Plan, key: &str) -> Option<Text> {
    let (project, network) = (plan.project, plan.project.networks.get(key)?);
    let is_open = plan.options.git_ref.is_none() && !network.keys.get(Key::Internal).is_true();
    let is_named =
        |name: &&str| is_open && (*name != text!("{}_{key}", project.name) || !declared(plan, key).is_null());
    let name = network.external.as_ref().map(|name| name.value.as_str()).or(network
        .keys
        .get(Key::Name)
        .as_str()
        .filter(is_named));
    name.map(|name| legal_name(name, LABEL_LENGTH))
}

fn declared<'p>(plan: &'p Plan, key: &str) -> &'p Node {
    plan.project.extensions.dig(&["x-davit", "networks", key])
}

fn domain<'p>(plan: &'p Plan) -> &'p str {
    plan.project.extensions.dig(&["x-davit", "clusterDomain"]).as_str().unwrap_or(USUAL_DOMAIN)
}

/// A preview takes no name from the main copy, and a stranger's project gets on no other's network.
fn takes_part(plan: &Plan) -> bool {
    plan.options.git_ref.is_none() && plan.options.trust.is_none() && plan.style.has_peer_services
}

/// Has each Service among a pod's `objects` say on which of these networks its name counts.
pub(super) fn mark(plan: &Plan, pod: usize, objects: &mut [Object]) {
    let is_incidental = plan.pods[pod].kind.ends() || objects.iter().any(|object| object.role == Role::Route);
    for object in objects.iter_mut().filter(|own| takes_part(plan) && matches!(own.role, Role::Address | Role::Alias)) {
        let Owner::Service(owner) = &object.owner else { continue };
        let Some(service) = plan.service(owner) else { continue };
        let keys = networks_of(service.compose)
            .filter(|key| object.role == Role::Address || has_alias(service, key, object.name()));
        let namespaces =
            |key| declared(plan, key).as_map().map(|peers| peers.iter().map(|(name, _)| name.into()).collect());
        let networks = BTreeMap::from_iter(keys.filter_map(|key| Some((name(plan, key)?, namespaces(key)))));
        if !networks.is_empty() {
            let (project, is_isolated) = (label_value(&plan.project.name), plan.settings.network_policies);
            let membership = Membership { project, networks, is_isolated, is_incidental, domain: domain(plan).into() };
            object.body.branch("metadata").branch("labels").set(SHARED_NETWORK, MEMBER);
            object.body.branch("metadata").branch("annotations").set(SHARED_NETWORK, membership.to_json());
        }
    }
}

fn has_alias(service: &Service, network: &str, name: &str) -> bool {
    let aliases = service.get(Key::Networks).get(network).get(Key::Aliases).items().iter();
    aliases.chain(service.get(Key::ContainerName).present()).any(|alias| legal_name(alias.text(), LABEL_LENGTH) == name)
}

/// The objects that connect the project to the peers which it names.
pub(super) fn links(plan: &Plan, report: &mut Report) -> Vec<Object> {
    let (own, mut objects) = (plan.project.extensions.get(Key::XDavit), Vec::new());
    let mut refuse = |node: &Node, message: &str, help: Option<String>| {
        report.add(Diagnostic::error(Code::BadValue, message).at(node.key_span.or(node.span), "").maybe_help(help));
    };
    if !is_dns_name(domain(plan)) || own.get("clusterDomain").present().is_some_and(|own| own.as_str().is_none()) {
        refuse(own.get("clusterDomain"), "`clusterDomain` must be a domain such as `cluster.local`", None);
    }
    let form = || Some("write it as `networks: {NETWORK: {NAMESPACE: [SERVICE, …]}}`".to_owned());
    let is_map = |node: &Node| node.is_null() || node.as_map().is_some();
    for node in [own.get("networks")].into_iter().chain(own.get("networks").children()).filter(|node| !is_map(node)) {
        refuse(node, "this must be a map", form());
    }
    for (key, peers) in own.get("networks").entries() {
        let members = plan.services.iter().filter(|service| networks_of(service.compose).any(|own| own == key));
        let instances = BTreeSet::from_iter(members.map(|service| plan.parent(service.pod).identity.name.clone()));
        if instances.is_empty() && !plan.project.inactive.iter().flat_map(networks_of).any(|own| own == key) {
            let known = plan.project.networks.keys().map(Text::as_str);
            refuse(peers, &format!("no service is on a network `{key}`"), did_you_mean(key, known));
        }
        let Some((network, first)) = name(plan, key).filter(|_| takes_part(plan)).zip(instances.first()) else {
            continue;
        };
        for (namespace, names) in peers.entries() {
            let is_list = matches!(names.value, Value::List(_)) || names.is_null();
            if !is_dns_label(namespace) || !is_list || names.items().iter().any(|name| name.text().is_empty()) {
                refuse(names, "this must be a namespace, with a list of the names of its services", form());
                continue;
            }
            let identity = plan.naming.identity(Owner::Network(key.into()), key, false, names.key_span);
            for written in names.items() {
                let name = legal_name(written.text(), LABEL_LENGTH);
                let spec = Map::of("spec", alias(&name, namespace, domain(plan)));
                objects.push(identity.at(written.span).object(SERVICE, &name, Role::Other, spec));
            }
            let (name, spec) =
                (text!("{first}.{network}.from.{namespace}"), admission(&network, namespace, &instances));
            let policy = identity.object(NETWORK_POLICY, &name, Role::Other, Map::of("spec", spec));
            objects.extend(plan.settings.network_policies.then_some(policy));
        }
    }
    objects
}
