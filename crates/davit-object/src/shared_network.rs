//! The networks that several projects join. Each Service on one says so, and links connect the namespaces.

use std::collections::{BTreeMap, BTreeSet};

use davit_document::{Map, Node, Text, parse_single, text};

use crate::marks::{INSTANCE, SHARED_NETWORK};

/// The values of the label [`SHARED_NETWORK`].
pub const MEMBER: &str = "member";
pub const LINK: &str = "link";
/// The value of a pod's label for such a network.
pub const JOINED: &str = "external";
pub const USUAL_DOMAIN: &str = "cluster.local";

/// What a Service says of itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Membership {
    pub project: Text,
    /// By the network's name in Docker: the namespaces that `x-davit.networks` names, or None if davit finds them.
    pub networks: BTreeMap<Text, Option<BTreeSet<Text>>>,
    /// Whether NetworkPolicies keep others out.
    pub is_isolated: bool,
    /// Whether it is a Job, or on the network for a proxy's sake. Many projects then have its name, and none calls it.
    pub is_incidental: bool,
    pub domain: Text,
}

impl Membership {
    pub fn to_json(&self) -> String {
        let namespaces = |(name, own): (&Text, &Option<BTreeSet<Text>>)| {
            (name.clone(), own.as_ref().map_or("any".into(), Node::list))
        };
        let fields = Map::of("project", &self.project)
            .with("networks", Map::from_iter(self.networks.iter().map(namespaces)))
            .with("isolated", self.is_isolated)
            .with("incidental", self.is_incidental)
            .with("domain", &self.domain);
        Node::from(fields).to_json()
    }

    pub fn of(service: &crate::Object) -> Option<Self> {
        let fields = parse_single(
            service.annotation(SHARED_NETWORK).filter(|_| service.label(SHARED_NETWORK) == Some(MEMBER))?,
        )?;
        let namespaces =
            |own: &Node| own.as_str().is_none().then(|| own.items().iter().map(|name| name.text().into()).collect());
        Some(Membership {
            project: fields.get("project").text().into(),
            networks: fields.get("networks").entries().map(|(name, own)| (name.into(), namespaces(own))).collect(),
            is_isolated: fields.get("isolated").is_true(),
            is_incidental: fields.get("incidental").is_true(),
            domain: fields.get("domain").text().into(),
        })
    }
}

/// The key of the label of the pods on a network. The name must be legal in Kubernetes.
pub fn label(network: &str) -> Text {
    text!("network.davit.dev/{network}")
}

/// The `spec` of a Service by which `name` leads to the Service of that name in another namespace.
pub fn alias(name: &str, namespace: &str, domain: &str) -> Map {
    Map::of("type", "ExternalName").with("externalName", text!("{name}.{namespace}.svc.{domain}"))
}

/// The `spec` of a NetworkPolicy that lets the pods which another namespace has on the network reach these `instances`.
pub fn admission(network: &str, namespace: &str, instances: &BTreeSet<Text>) -> Map {
    let joined = || Map::of("matchLabels", Map::of(label(network), JOINED));
    let own = Map::of("key", INSTANCE).with("operator", "In").with("values", Node::list(instances));
    let peer = Map::of("namespaceSelector", Map::of("matchLabels", Map::of("kubernetes.io/metadata.name", namespace)));
    Map::of("podSelector", Map::of("matchExpressions", vec![own]))
        .with("policyTypes", vec!["Ingress"])
        .with("ingress", vec![Map::of("from", vec![peer.with("podSelector", joined())])])
}
