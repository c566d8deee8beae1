//! How the cluster serves the kinds of a release.

use std::collections::{BTreeSet, HashMap};

use davit_cluster::{Api, Collection, Resource, Served};
use davit_document::{Code, Diagnostic, Text};
use davit_object::Object;
use davit_object::kinds::{self, CUSTOM_RESOURCE_DEFINITION, Kind, MUTABLE_MAP};

use crate::Stop;
use crate::stop::refuse;

/// Every cluster has these, and each run lists them.
pub(crate) const USUAL_KINDS: [Kind; 17] = [
    kinds::CONFIG_MAP,
    kinds::CRON_JOB,
    kinds::DAEMON_SET,
    kinds::DEPLOYMENT,
    kinds::HORIZONTAL_POD_AUTOSCALER,
    kinds::INGRESS,
    kinds::JOB,
    kinds::NETWORK_POLICY,
    kinds::PERSISTENT_VOLUME_CLAIM,
    kinds::POD,
    kinds::POD_DISRUPTION_BUDGET,
    kinds::ROLE,
    kinds::ROLE_BINDING,
    kinds::SECRET,
    kinds::SERVICE,
    kinds::SERVICE_ACCOUNT,
    kinds::STATEFUL_SET,
];

/// By API version and kind.
pub(crate) struct Catalog(HashMap<(Text, Text), Served>);

impl Catalog {
    pub(crate) fn usual() -> Self {
        let mut catalog = Catalog(HashMap::new());
        catalog.extend(USUAL_KINDS.map(|kind| Served { resource: kind.into(), is_namespaced: true }));
        catalog
    }

    /// Fails for each object whose kind the cluster lacks, unless `objects` define it.
    pub(crate) async fn discover(api: &Api, objects: &[Object]) -> Result<Self, Stop> {
        let mut catalog = Catalog::usual();
        catalog.extend(objects.iter().filter(|object| object.is(CUSTOM_RESOURCE_DEFINITION)).flat_map(defined_by));
        let unknown = objects.iter().filter(|object| catalog.find(object).is_none());
        let versions: BTreeSet<&str> = unknown.map(Object::api_version).collect();
        catalog
            .extend(crate::all(versions.into_iter().map(|version| api.kinds_of(version))).await?.into_iter().flatten());
        refuse(objects.iter().filter(|object| catalog.find(object).is_none()).map(missing))?;
        Ok(catalog)
    }

    pub(crate) fn extend(&mut self, kinds: impl IntoIterator<Item = Served>) {
        let entry = |served: Served| ((served.resource.api_version.clone(), served.resource.kind.clone()), served);
        self.0.extend(kinds.into_iter().map(entry));
    }

    fn find(&self, object: &Object) -> Option<&Served> {
        self.0.get(&(object.api_version().into(), object.kind().into()))
    }

    pub(crate) fn is_namespaced(&self, object: &Object) -> bool {
        self.find(object).is_none_or(|served| served.is_namespaced)
    }

    /// Of an object that is wanted or has been read.
    pub(crate) fn resource(&self, object: &Object) -> Resource {
        let unserved = || Resource {
            api_version: object.api_version().into(),
            kind: object.kind().into(),
            plural: Text::default(),
        };
        self.find(object).map_or_else(unserved, |served| served.resource.clone())
    }

    pub(crate) fn collection<'a>(&self, api: &'a Api, object: &'a Object) -> Collection<'a> {
        api.of(self.resource(object), object.namespace().unwrap_or_default())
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
        Some(kinds::HTTP_ROUTE) => {
            "install the Gateway API, or remove the label that names a gateway to get an Ingress"
        }
        _ => "install its CustomResourceDefinition (CRD) first, or correct `apiVersion` and `kind`",
    };
    Diagnostic::error(Code::KindMissing, message).at(object.body.span, "").help(help)
}
