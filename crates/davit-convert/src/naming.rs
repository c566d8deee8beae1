//! The names, selectors and labels that identify objects. `docs/identity.md` has the rules; none may ever change.

use davit_document::{Code, Diagnostic, Map, Node, Span, Text};
use davit_object::{Kind, Object, Owner, Role};

use crate::options::{Options, Settings};

/// One way of naming. `slug` is the suffix for the ref, and None for a singleton.
pub(crate) trait Scheme {
    fn slug(&self, git_ref: Option<&str>) -> Option<Text>;
    /// A warning if other refs may get the same slug.
    fn check_ref(&self, git_ref: &str) -> Option<Diagnostic>;
    /// The part of a name that is the same under every ref.
    fn base_name(&self, key: &str) -> Text;
    fn name(&self, key: &str, slug: Option<&Text>) -> Text;
    fn container(&self, service: &Identity) -> Text;
    fn selector(&self, key: &str, slug: Option<&Text>) -> Map;
    /// What every object has besides a selector's labels.
    fn labels(&self, slug: Option<&Text>) -> Map;
    fn volume(&self, key: &str, plain: Identity) -> Identity;
}

pub(crate) struct Naming {
    scheme: &'static dyn Scheme,
    git_ref: Option<Text>,
    slug: Option<Text>,
    namespace: Option<Text>,
}

/// What a service, volume, secret or config is called in the cluster.
#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) owner: Owner,
    /// The same under every ref.
    pub(crate) base_name: Text,
    pub(crate) name: Text,
    pub(crate) namespace: Option<Text>,
    pub(crate) is_singleton: bool,
    pub(crate) labels: Map,
    pub(crate) span: Span,
}

impl Naming {
    pub(crate) fn new(scheme: &'static dyn Scheme, options: &Options, settings: &Settings) -> Self {
        Naming {
            scheme,
            git_ref: options.git_ref.as_deref().map(Text::from),
            slug: scheme.slug(options.git_ref.as_deref()),
            namespace: settings.namespace.clone(),
        }
    }

    pub(crate) fn check_ref(&self) -> Option<Diagnostic> {
        self.scheme.check_ref(self.git_ref.as_ref()?)
    }

    pub(crate) fn slug(&self, is_singleton: bool) -> Option<&Text> {
        self.slug.as_ref().filter(|_| !is_singleton)
    }

    /// The value of a label that tells the pods of one ref from those of others. Slugs have no capitals.
    pub(crate) fn group(&self, is_singleton: bool) -> &str {
        if is_singleton { "Singleton" } else { self.slug.as_deref().unwrap_or("NoRef") }
    }

    /// Whether names have no suffix when there is no ref.
    pub(crate) fn has_base(&self) -> bool {
        self.scheme.slug(None).is_none()
    }

    /// The ref, if this is one of several copies.
    pub(crate) fn git_ref(&self, is_singleton: bool) -> Option<&Text> {
        self.git_ref.as_ref().filter(|_| !is_singleton)
    }

    pub(crate) fn name(&self, key: &str, is_singleton: bool) -> Text {
        self.scheme.name(key, self.slug(is_singleton))
    }

    pub(crate) fn labels(&self, is_singleton: bool) -> Map {
        self.scheme.labels(self.slug(is_singleton))
    }

    pub(crate) fn identity(&self, owner: Owner, key: &str, is_singleton: bool, span: Span) -> Identity {
        Identity {
            owner,
            base_name: self.scheme.base_name(key),
            name: self.name(key, is_singleton),
            namespace: self.namespace.clone(),
            is_singleton,
            labels: self.labels(is_singleton),
            span,
        }
    }

    /// For a bind mount, `key` is its path and `name` what its PersistentVolumeClaim is named after.
    pub(crate) fn volume(&self, key: &str, name: &str, is_singleton: bool, span: Span) -> Identity {
        self.scheme.volume(name, self.identity(Owner::Volume(key.into()), name, is_singleton, span))
    }

    pub(crate) fn service(&self, key: &str, is_singleton: bool, span: Span) -> Identity {
        let identity = self.identity(Owner::Service(key.into()), key, is_singleton, span);
        Identity { labels: self.selector(key, is_singleton).with_all(identity.labels), ..identity }
    }

    pub(crate) fn container(&self, service: &Identity) -> Text {
        self.scheme.container(service)
    }

    pub(crate) fn selector(&self, key: &str, is_singleton: bool) -> Map {
        self.scheme.selector(key, self.slug(is_singleton))
    }

    pub(crate) fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }
}

impl Identity {
    /// An object of its own, with `fields` after the metadata.
    pub(crate) fn object(&self, kind: Kind, name: &str, role: Role, fields: Map) -> Object {
        self.annotated_object(kind, name, role, Map::new(), fields)
    }

    pub(crate) fn annotated_object(&self, kind: Kind, name: &str, role: Role, annotations: Map, fields: Map) -> Object {
        let metadata = Map::of("name", name)
            .with("namespace", self.namespace.as_ref())
            .with_any("labels", self.labels.clone())
            .with_any("annotations", annotations);
        let body = Map::of("apiVersion", kind.api_version).with("kind", kind.name).with("metadata", metadata);
        let mut object = Object::new(Node::from(body.with_all(fields)).at(self.span), self.owner.clone(), role);
        object.is_singleton = self.is_singleton;
        object
    }

    /// For objects that messages should show at another place.
    pub(crate) fn at(&self, span: Span) -> Identity {
        Identity { span, ..self.clone() }
    }

    pub(crate) fn with_label(&self, key: &str, value: Option<&str>) -> Identity {
        Identity { labels: self.labels.clone().with(key, value), ..self.clone() }
    }
}

pub(crate) fn collision(name: &str, first: Span, second: Span) -> Diagnostic {
    Diagnostic::error(Code::NameCollision, format!("two things would both be called `{name}` in Kubernetes"))
        .also(first, "this one")
        .at(second, "and this one")
        .help("rename one of them; Kubernetes names have only lower-case letters, digits and `-`")
}
