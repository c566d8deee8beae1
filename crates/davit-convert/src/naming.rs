//! The names, selectors and labels that identify objects. `docs/identity.md` has the rules; none may ever change.

use davit_blocks::Object;
use davit_blocks::names::{legal_name, slug};
use davit_document::{Map, Node, Span, Text, text};

use crate::Options;

/// The longest name of a StatefulSet or CronJob, whose controllers add eleven characters.
const NAME_LENGTH: usize = 52;

pub(crate) struct Naming {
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
    pub(crate) fn new(options: &Options) -> Self {
        Naming { slug: options.reference.as_deref().map(slug), namespace: options.namespace.as_deref().map(Text::from) }
    }

    pub(crate) fn slug(&self, singleton: bool) -> Option<&Text> {
        self.slug.as_ref().filter(|_| !singleton)
    }

    pub(crate) fn name(&self, text: &str, singleton: bool) -> Text {
        match self.slug(singleton) {
            Some(slug) => text!("{}-{slug}", legal_name(text, NAME_LENGTH - slug.len() - 1)),
            None => legal_name(text, NAME_LENGTH),
        }
    }

    /// For a volume, secret or config.
    pub(crate) fn resource(&self, text: &str, singleton: bool, span: Span) -> Identity {
        Identity {
            legal: legal_name(text, NAME_LENGTH),
            name: self.name(text, singleton),
            singleton,
            labels: Map::of("app.kubernetes.io/managed-by", "davit").with("davit.dev/ref", self.slug(singleton)),
            span,
        }
    }

    pub(crate) fn service(&self, text: &str, singleton: bool, span: Span) -> Identity {
        let mut identity = self.resource(text, singleton, span);
        let mut labels = self.selector(&identity);
        labels.extend(identity.labels);
        identity.labels = labels;
        identity
    }

    pub(crate) fn selector(&self, service: &Identity) -> Map {
        Map::of("app.kubernetes.io/name", &service.legal).with("app.kubernetes.io/instance", &service.name)
    }

    /// An object that belongs to `owner`, with `fields` after its metadata.
    pub(crate) fn object(&self, kind: &str, name: &str, owner: &Identity, annotations: Map, fields: Map) -> Object {
        let metadata = Map::of("name", name)
            .with("namespace", self.namespace.as_ref())
            .with("labels", owner.labels.clone())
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
        "NetworkPolicy" => "networking.k8s.io/v1",
        "Role" | "RoleBinding" => "rbac.authorization.k8s.io/v1",
        _ => "v1",
    }
}
