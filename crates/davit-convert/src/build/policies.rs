//! Compose networks to NetworkPolicies.
//!
//! A policy lists its services by name. So it holds for the pods that already run, and a changed network restarts none.

use std::collections::{BTreeMap, BTreeSet};

use davit_compose::Key;
use davit_document::{Code, Map, Node, Report, Text, text};
use davit_object::kinds::NETWORK_POLICY;
use davit_object::marks::{INSTANCE, MANAGED_BY, NAME, ONE_OFF, REF};
use davit_object::names::{LABEL_LENGTH, legal_name};
use davit_object::shared_network::{JOINED, label};
use davit_object::{Object, Owner, Role};

use super::published_port::OpenPorts;
use super::shared_networks;
use crate::labels::parse_flag;
use crate::options::Waits;
use crate::plan::{Plan, Service};
use crate::ports::{declared_ports, protocol_name};

/// The services on one network whose pods have their names: those of this copy, and the singletons.
#[derive(Default)]
struct Members<'p>([BTreeSet<&'p str>; 2]);

struct Networks<'p> {
    plan: &'p Plan<'p>,
    members: BTreeMap<&'p str, Members<'p>>,
    /// The pods of blocks and converters, which are on every network.
    others: Vec<Map>,
}

pub(super) fn networks_of(service: &davit_compose::Service) -> impl Iterator<Item = &str> {
    let is_bridged = matches!(service.keys.get(Key::NetworkMode).text(), "bridge" | "default");
    service.keys.get(Key::Networks).entries().map(|(name, _)| name).chain(is_bridged.then_some("bridge"))
}

/// The labels with which any other pod of the namespace can join a network.
fn labels(plan: &Plan, network: &str) -> Vec<(Text, Text)> {
    let is_external = plan.project.networks.get(network).is_some_and(|network| network.external.is_some());
    let own = (!is_external).then(|| (label(&legal_name(network, LABEL_LENGTH)), plan.naming.group(false).into()));
    own.into_iter().chain(shared_networks::name(plan, network).map(|name| (label(&name), JOINED.into()))).collect()
}

/// The labels with which another pod gets on the networks of this one.
pub(super) fn joining_labels(plan: &Plan, pod: usize) -> Map {
    plan.services_of(pod)
        .flat_map(|service| networks_of(service.compose))
        .flat_map(|network| labels(plan, network))
        .collect()
}

/// The labels by which other projects know a pod on their networks.
pub(super) fn external_labels(plan: &Plan, pod: usize) -> Map {
    let is_wanted = (plan.settings.network_policies || plan.style.has_safe_defaults) && plan.options.trust.is_none();
    joining_labels(plan, pod).into_iter().filter(|(_, value)| is_wanted && value.text() == JOINED).collect()
}

/// `open_ports` are by pod. `others` are the objects of blocks and converters.
pub(super) fn all(plan: &Plan, open_ports: &[OpenPorts], others: &[Object], report: &mut Report) -> Vec<Object> {
    if !plan.settings.network_policies {
        (0..plan.pods.len()).for_each(|pod| report_openness(plan, plan.parent(pod), report));
        return Vec::new();
    }
    let networks = Networks::new(plan, others);
    let of_networks = networks.members.keys().flat_map(|network| networks.policies(network));
    of_networks.chain(open_ports.iter().enumerate().filter_map(|(pod, open)| networks.of_pod(pod, open))).collect()
}

fn is_internal(plan: &Plan, network: &str) -> bool {
    plan.project.networks.get(network).is_some_and(|network| network.keys.get(Key::Internal).is_true())
}

fn report_openness(plan: &Plan, parent: &Service, report: &mut Report) {
    let help = "`--network-policies` keeps services apart as Compose's networks do";
    if parent.get(Key::NetworkMode).text() == "none" {
        report.add(parent.not_carried(parent.get(Key::NetworkMode), "`network_mode: none`", help));
    } else if plan.project.networks.len() > 1 || networks_of(parent.compose).any(|network| is_internal(plan, network)) {
        let message = "every pod can reach every other pod, whatever Compose networks they are on";
        report.add(parent.note(Code::NetworksOpen, message).help(help));
    }
}

impl<'p> Networks<'p> {
    /// A service in a profile that is not active may be running, so it counts too.
    fn new(plan: &'p Plan<'p>, others: &[Object]) -> Self {
        let active = plan
            .services
            .iter()
            .map(|service| (service.compose, plan.parent(service.pod).name(), service.is_singleton()));
        let inactive = plan.project.inactive.iter().map(|service| {
            let mut labels = service.labels.iter().filter(|label| label.name.value.ends_with(".singleton"));
            (service, service.name.value.as_str(), labels.any(|label| parse_flag(&label.value.value) == Some(true)))
        });
        // A stranger could name any service of the main copy so.
        let inactive = inactive.filter(|(.., is_singleton)| !is_singleton || plan.options.trust.is_none());
        let mut members = BTreeMap::<&str, Members>::new();
        for (service, name, is_singleton) in active.chain(inactive) {
            for network in networks_of(service) {
                members.entry(network).or_default().0[usize::from(is_singleton)].insert(name);
            }
        }
        let labels = others.iter().filter(|object| object.role == Role::Workload);
        let labels = labels
            .map(|workload| workload.pod_template().dig(&["metadata", "labels"]))
            .filter(|labels| !labels.is_blank());
        Networks { plan, members, others: labels.map(|labels| Map::of("matchLabels", labels.clone())).collect() }
    }

    /// It leaves out the label `name`, which the pod of `davit run` does not have.
    fn selector(&self, services: &BTreeSet<&str>, are_singletons: bool) -> Option<Map> {
        let mut values = BTreeMap::<Text, BTreeSet<Text>>::new();
        for (key, value) in services.iter().flat_map(|name| self.plan.naming.selector(name, are_singletons)) {
            values.entry(key).or_default().insert(value.text().into());
        }
        values.remove(NAME);
        let is_davits = values.contains_key(INSTANCE);
        let rule = |(key, values): (Text, BTreeSet<Text>)| {
            Map::of("key", key).with("operator", "In").with("values", Node::list(values))
        };
        let selector = Map::of("matchLabels", is_davits.then(|| Map::of(MANAGED_BY, "davit")));
        (!values.is_empty()).then(|| selector.with("matchExpressions", Node::list(values.into_iter().map(rule))))
    }

    /// With k8ify's labels, nothing says of which service such a pod is.
    fn one_offs(&self) -> Option<Map> {
        let exists = |key: &str, operator: &str| Map::of("key", key).with("operator", operator);
        let git_ref = match self.plan.options.git_ref.as_deref() {
            Some(git_ref) => exists(REF, "In").with("values", vec![davit_object::names::slug(git_ref)]),
            None => exists(REF, "DoesNotExist"),
        };
        (!self.plan.style.has_peer_services)
            .then(|| Map::of("matchExpressions", vec![exists(ONE_OFF, "Exists"), git_ref]))
    }

    fn peers<'n>(&self, networks: impl IntoIterator<Item = &'n str>) -> Node {
        let mut selectors = Vec::new();
        for network in networks {
            let Members([own, singletons]) = &self.members[network];
            selectors.extend([self.selector(own, false), self.selector(singletons, true)].into_iter().flatten());
            selectors.extend(
                labels(self.plan, network).into_iter().map(|own| Map::of("matchLabels", Map::from_iter([own]))),
            );
        }
        let further = self.others.iter().cloned().chain(self.one_offs()).filter(|_| !selectors.is_empty());
        Node::list(selectors.iter().cloned().chain(further).map(|selector| Map::of("podSelector", selector)))
    }

    /// Policies add up, so each ref has its own for the singletons. They are named after a service, since two projects in
    /// one namespace have networks of the same name.
    fn policies(&self, network: &str) -> Vec<Object> {
        let Members([own, singletons]) = &self.members[network];
        let Some(first) = own.first().or(singletons.first()) else { return Vec::new() };
        let span = self.plan.project.networks.get(network).map(|network| network.span).unwrap_or_default();
        let identity = self.plan.naming.identity(Owner::Network(network.into()), first, false, span);
        let slug = self.plan.naming.slug(false).map(|slug| text!("-{slug}")).unwrap_or_default();
        let policy = |(selector, suffix): (Option<Map>, &str)| {
            let spec = Map::of("podSelector", selector?)
                .with("policyTypes", vec!["Ingress"])
                .with("ingress", vec![Map::of("from", self.peers([network]))]);
            let name = text!("{}.{}{suffix}{slug}", identity.base_name, legal_name(network, LABEL_LENGTH));
            Some(identity.object(NETWORK_POLICY, &name, Role::Other, Map::of("spec", spec)))
        };
        [(self.selector(own, false), ""), (self.selector(singletons, true), ".singletons")]
            .into_iter()
            .filter_map(policy)
            .collect()
    }

    /// It opens the pod's published ports, and keeps a pod that is only on `internal` networks inside them.
    fn of_pod(&self, pod: usize, open: &OpenPorts) -> Option<Object> {
        let (plan, parent, mut open) = (self.plan, self.plan.parent(pod), open.clone());
        let networks = BTreeSet::from_iter(plan.services_of(pod).flat_map(|service| networks_of(service.compose)));
        if networks.is_empty() && parent.get(Key::NetworkMode).text() != "none" {
            return None;
        }
        for service in plan.services_of(pod) {
            let published = service.compose.ports.iter().filter(|port| !port.local_only);
            open.extend(published.map(|port| (port.target, protocol_name(port.protocol))));
            // An override may lead the outside to any of its ports.
            let overridden =
                declared_ports(service.compose).filter(|_| service.overrides("service").is_some_and(leads_outside));
            open.extend(overridden.map(|port| (port.number, protocol_name(port.protocol))));
        }
        let is_closed = networks.iter().all(|network| is_internal(plan, network));
        let spec = Map::of("podSelector", self.selector(&[parent.name()].into(), parent.is_singleton())?)
            .with("policyTypes", if is_closed { vec!["Ingress", "Egress"] } else { vec!["Ingress"] })
            .with_any("ingress", rules([("ports", ports(open.iter().copied()))]))
            .with(
                "egress",
                is_closed.then(|| rules([("to", self.peers(networks)), ("ports", ports(infrastructure(plan, pod)))])),
            );
        let name = &parent.identity.name;
        (is_closed || !open.is_empty())
            .then(|| parent.identity.object(NETWORK_POLICY, name, Role::Other, Map::of("spec", spec)))
    }
}

fn leads_outside(block: &Node) -> bool {
    matches!(block.get("type").text(), "LoadBalancer" | "NodePort") || block.children().any(leads_outside)
}

/// The ports of DNS and, for a pod that waits for a Job, of the API server.
fn infrastructure(plan: &Plan, pod: usize) -> impl Iterator<Item = (u16, &'static str)> {
    let mut dependencies = plan.services_of(pod).flat_map(|service| plan.dependencies(service));
    let needs_api =
        plan.options.waits == Waits::Pods && dependencies.any(|(other, _)| plan.pods[other.pod].kind.ends());
    // A policy sees the port of the name server's pod, which on OpenShift is 5353.
    let dns = [53].into_iter().chain(plan.settings.openshift.then_some(5353));
    dns.flat_map(|port| [(port, "TCP"), (port, "UDP")])
        .chain([(443, "TCP"), (6443, "TCP")].into_iter().filter(move |_| needs_api))
}

fn ports(ports: impl IntoIterator<Item = (u16, &'static str)>) -> Node {
    Node::list(ports.into_iter().map(|(number, protocol)| Map::of("port", number).with("protocol", protocol)))
}

/// An empty rule would allow everything.
fn rules<const COUNT: usize>(rules: [(&str, Node); COUNT]) -> Node {
    Node::list(rules.into_iter().filter(|(_, list)| !list.is_blank()).map(|(key, list)| Map::of(key, list)))
}
