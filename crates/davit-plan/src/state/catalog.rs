//! How the cluster serves the kinds of a release.

use std::collections::{BTreeSet, HashMap};

use davit_document::{Code, Diagnostic, Text};
use davit_object::kinds::{self, CUSTOM_RESOURCE_DEFINITION, MUTABLE_MAP};
use davit_object::{Object, Resource, Served};

use crate::{Refused, refuse};

/// By API version and kind.
#[derive(Clone)]
pub struct Catalog(HashMap<(Text, Text), Served>);

/// The objects of one kind in one namespace, which is empty for a cluster-wide kind.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub resource: Resource,
    pub namespace: Text,
}

/// The kinds that every cluster has.
impl Default for Catalog {
    fn default() -> Self {
        let mut catalog = Catalog(HashMap::new());
        catalog.extend(kinds::usual().map(|kind| Served { resource: kind.into(), is_namespaced: true }));
        catalog
    }
}

impl Catalog {
    /// With the kinds that `objects` define.
    pub fn for_objects(objects: &[Object]) -> Self {
        let mut catalog = Catalog::default();
        catalog.extend(objects.iter().filter(|object| object.is(CUSTOM_RESOURCE_DEFINITION)).flat_map(defined_by));
        catalog
    }

    /// The API versions about which the cluster has to be asked.
    pub fn unknown_versions<'o>(&self, objects: &'o [Object]) -> BTreeSet<&'o str> {
        objects.iter().filter(|object| self.find(object).is_none()).map(Object::api_version).collect()
    }

    /// Fails for each object whose kind the cluster lacks.
    pub fn check(&self, objects: &[Object]) -> Result<(), Refused> {
        refuse(objects.iter().filter(|object| self.find(object).is_none()).map(missing))
    }

    pub fn extend(&mut self, kinds: impl IntoIterator<Item = Served>) {
        let entry = |served: Served| ((served.resource.api_version.clone(), served.resource.kind.clone()), served);
        self.0.extend(kinds.into_iter().map(entry));
    }

    fn find(&self, object: &Object) -> Option<&Served> {
        self.0.get(&(object.api_version().into(), object.kind().into()))
    }

    pub fn is_namespaced(&self, object: &Object) -> bool {
        self.find(object).is_none_or(|served| served.is_namespaced)
    }

    /// Of an object that is wanted or has been read.
    pub fn resource(&self, object: &Object) -> Resource {
        let unserved = || Resource {
            api_version: object.api_version().into(),
            kind: object.kind().into(),
            plural: object.known_kind().map_or("", |kind| kind.plural).into(),
        };
        self.find(object).map_or_else(unserved, |served| served.resource.clone())
    }

    pub fn place(&self, object: &Object) -> Place {
        Place { resource: self.resource(object), namespace: object.namespace().unwrap_or_default().into() }
    }
}

fn defined_by(definition: &Object) -> impl Iterator<Item = Served> {
    let spec = definition.spec();
    spec.get("versions").items().iter().map(|version| {
        let api_version = format!("{}/{}", spec.get("group").text(), version.get("name").text()).into();
        let [kind, plural] = ["kind", "plural"].map(|key| spec.dig(&["names", key]).text().into());
        Served {
            resource: Resource { api_version, kind, plural },
            is_namespaced: spec.get("scope").text() != "Cluster",
        }
    })
}

fn missing(object: &Object) -> Diagnostic {
    let message = format!("the cluster has no kind `{}` in `{}`", object.kind(), object.api_version());
    let help = match object.known_kind() {
        Some(MUTABLE_MAP) => "install davit's operator with `davit install`, or use `--freeze hash`",
        Some(kinds::SERVICE_MONITOR) => {
            "install the Prometheus Operator, or remove the labels that ask for a ServiceMonitor"
        }
        _ if object.role == davit_object::Role::Https => "install cert-manager, or give `x-davit.acme` only an `email`",
        Some(kinds::HTTP_ROUTE) => {
            "install the Gateway API, or remove the label that names a gateway to get an Ingress"
        }
        _ => "install its CustomResourceDefinition (CRD) first, or correct `apiVersion` and `kind`",
    };
    Diagnostic::error(Code::KindMissing, message).at(object.body.span, "").help(help)
}
