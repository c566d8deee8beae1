//! The names, selectors and labels that identify objects. `docs/identity.md` has the rules; none may ever change.

use davit_blocks::Object;
use davit_document::{Map, Node, Span, Text};

use crate::Options;

/// One way of naming. `slug` is None for a singleton.
pub(crate) trait Scheme: Sync {
    fn slug(&self, reference: Option<&str>) -> Option<Text>;
    /// The part of a name that is the same under every ref.
    fn legal(&self, key: &str) -> Text;
    fn name(&self, key: &str, slug: Option<&Text>) -> Text;
    fn container(&self, service: &Identity) -> Text;
    fn selector(&self, key: &str, slug: Option<&Text>) -> Map;
    /// What every object has besides a selector's labels.
    fn labels(&self, slug: Option<&Text>) -> Map;
    fn volume(&self, key: &str, plain: Identity) -> Identity;
}

pub(crate) struct Naming {
    scheme: &'static dyn Scheme,
    reference: Option<Text>,
    slug: Option<Text>,
    namespace: Option<Text>,
}

/// What a service or volume is called in the cluster.
#[derive(Clone)]
pub(crate) struct Identity {
    /// The same under every ref.
    pub(crate) legal: Text,
    pub(crate) name: Text,
    pub(crate) singleton: bool,
    pub(crate) labels: Map,
    pub(crate) span: Span,
}

impl Naming {
    pub(crate) fn new(scheme: &'static dyn Scheme, options: &Options) -> Self {
        Naming {
            scheme,
            reference: options.reference.as_deref().map(Text::from),
            slug: scheme.slug(options.reference.as_deref()),
            namespace: options.namespace.as_deref().map(Text::from),
        }
    }

    pub(crate) fn slug(&self, singleton: bool) -> Option<&Text> {
        self.slug.as_ref().filter(|_| !singleton)
    }

    /// Whether names have no suffix when there is no ref.
    pub(crate) fn has_base(&self) -> bool {
        self.scheme.slug(None).is_none()
    }

    /// The ref, if this is one of several copies.
    pub(crate) fn preview(&self, singleton: bool) -> Option<&Text> {
        self.reference.as_ref().filter(|_| !singleton)
    }

    pub(crate) fn name(&self, key: &str, singleton: bool) -> Text {
        self.scheme.name(key, self.slug(singleton))
    }

    /// For a secret or config.
    pub(crate) fn resource(&self, key: &str, singleton: bool, span: Span) -> Identity {
        let labels = self.scheme.labels(self.slug(singleton));
        Identity { legal: self.scheme.legal(key), name: self.name(key, singleton), singleton, labels, span }
    }

    pub(crate) fn volume(&self, key: &str, singleton: bool, span: Span) -> Identity {
        self.scheme.volume(key, self.resource(key, singleton, span))
    }

    pub(crate) fn service(&self, key: &str, singleton: bool, span: Span) -> Identity {
        let identity = self.resource(key, singleton, span);
        let mut labels = self.selector(key, singleton);
        labels.extend(identity.labels);
        Identity { labels, ..identity }
    }

    pub(crate) fn container(&self, service: &Identity) -> Text {
        self.scheme.container(service)
    }

    pub(crate) fn selector(&self, key: &str, singleton: bool) -> Map {
        self.scheme.selector(key, self.slug(singleton))
    }

    pub(crate) fn namespace(&self) -> Option<&Text> {
        self.namespace.as_ref()
    }

    /// An object that belongs to `owner`, with `fields` after its metadata.
    pub(crate) fn object(&self, kind: &str, name: &str, owner: &Identity, annotations: Map, fields: Map) -> Object {
        let metadata = Map::of("name", name)
            .with("namespace", self.namespace())
            .with_any("labels", owner.labels.clone())
            .with_any("annotations", annotations);
        let mut body = Map::of("apiVersion", api_version(kind)).with("kind", kind).with("metadata", metadata);
        body.extend(fields);
        Object { body: Node::from(body).at(owner.span), singleton: owner.singleton }
    }
}

fn api_version(kind: &str) -> &'static str {
    match kind {
        "Deployment" | "StatefulSet" | "DaemonSet" => "apps/v1",
        "Job" | "CronJob" => "batch/v1",
        "PodDisruptionBudget" => "policy/v1",
        "NetworkPolicy" | "Ingress" => "networking.k8s.io/v1",
        "Role" | "RoleBinding" => "rbac.authorization.k8s.io/v1",
        "HTTPRoute" => "gateway.networking.k8s.io/v1",
        "ServiceMonitor" => "monitoring.coreos.com/v1",
        "CiliumNetworkPolicy" => "cilium.io/v2",
        _ => "v1",
    }
}
