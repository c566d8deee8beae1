//! What is in the cluster.

use std::collections::{BTreeMap, HashSet};

use davit_cluster::{Error, Resource, Served};
use davit_document::{Diagnostic, Text, text};
use davit_object::kinds::{
    HORIZONTAL_POD_AUTOSCALER, INGRESS, Kind, NETWORK_POLICY, POD_DISRUPTION_BUDGET, ROLE, ROLE_BINDING,
    SERVICE_ACCOUNT,
};
use davit_object::marks::{ENVIRONMENT, PROJECT, REVISION};
use davit_object::{Object, ObjectId, Role};

use crate::application::Scope;
use crate::catalog::{Catalog, USUAL_KINDS};
use crate::identity::Ownership;
use crate::managed_fields::without_controllers_fields;
use crate::revision::History;
use crate::{Identity, Stop};

/// A user may lack the permission to list these, and then cannot have made any.
const OPTIONAL_KINDS: [Kind; 7] =
    [HORIZONTAL_POD_AUTOSCALER, INGRESS, NETWORK_POLICY, POD_DISRUPTION_BUDGET, ROLE, ROLE_BINDING, SERVICE_ACCOUNT];

/// The objects of one kind in one namespace, which is empty for a cluster-wide kind.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub(crate) resource: Resource,
    pub(crate) namespace: Text,
}

pub(crate) struct Live {
    /// Whoever owns them.
    pub(crate) objects: BTreeMap<ObjectId, Object>,
    pub(crate) catalog: Catalog,
    pub(crate) history: History,
}

impl Place {
    pub(crate) fn of(object: &Object, catalog: &Catalog) -> Self {
        Place { resource: catalog.resource(object), namespace: object.namespace().unwrap_or_default().into() }
    }
}

impl Live {
    pub(crate) fn empty(catalog: Catalog) -> Self {
        Live { objects: BTreeMap::new(), catalog, history: History::default() }
    }

    /// One list for each kind that is usual, wanted, or was applied by a kept revision.
    pub(crate) async fn read(scope: &Scope<'_>, wanted: &[Object], catalog: Catalog) -> Result<Self, Stop> {
        let usual = |kind: Kind| Place { resource: kind.into(), namespace: scope.namespace().into() };
        let needed = USUAL_KINDS.into_iter().filter(|kind| !OPTIONAL_KINDS.contains(kind)).map(usual);
        let needed: HashSet<Place> = needed.chain(wanted.iter().map(|object| Place::of(object, &catalog))).collect();
        let places = &needed | &OPTIONAL_KINDS.map(usual).into();
        let mut live = Live::empty(catalog);
        // Helm keeps its releases in large Secrets.
        let labels = text!("!{REVISION},owner!=helm");
        let (listed, history) = tokio::join!(live.list(scope, &places, &labels, &needed), History::read(scope));
        listed?;
        live.history = history?;
        live.list(scope, &(&live.history.places() - &places), &labels, &HashSet::new()).await?;
        if live.history.latest().is_none()
            && live.objects.values().any(|object| scope.identity.controls(object) && object.role != Role::Claim)
        {
            live.search_all_kinds(scope).await?;
        }
        Ok(live)
    }

    /// Finds the application's objects by their labels alone, whatever has become of its revisions.
    pub(crate) async fn search_all_kinds(&mut self, scope: &Scope<'_>) -> Result<(), Stop> {
        let place = |served: Served| Place {
            resource: served.resource,
            namespace: if served.is_namespaced { scope.namespace().into() } else { Text::default() },
        };
        let is_listed = |place: &Place| USUAL_KINDS.into_iter().any(|kind| Resource::from(kind) == place.resource);
        let places = scope.api.all_kinds().await?.into_iter().map(place).filter(|place| !is_listed(place)).collect();
        let labels = text!("{PROJECT}={},!{REVISION}", scope.identity.project);
        scope.show_warnings();
        self.list(scope, &places, &labels, &HashSet::new()).await?;
        // They are about deprecated kinds, which the user has not asked for.
        scope.api.take_warnings();
        Ok(())
    }

    /// A refusal counts only for a place that is `needed`.
    async fn list(
        &mut self,
        scope: &Scope<'_>,
        places: &HashSet<Place>,
        labels: &str,
        needed: &HashSet<Place>,
    ) -> Result<(), Error> {
        let list = async |place: &Place| {
            let mut objects = Vec::new();
            let collection = scope.api.of(place.resource.clone(), &place.namespace);
            match collection.each(labels, |object| objects.push(without_controllers_fields(object))).await {
                Err(Error::Request { status: Some(403 | 405 | 503), .. }) if !needed.contains(place) => Ok(objects),
                outcome => outcome.map(|()| objects),
            }
        };
        let found = crate::all(places.iter().map(list)).await?;
        self.objects.extend(found.into_iter().flatten().map(|object| (object.id(), object)));
        let served =
            |place: &Place| Served { resource: place.resource.clone(), is_namespaced: !place.namespace.is_empty() };
        self.catalog.extend(places.iter().map(served));
        Ok(())
    }

    pub(crate) fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects.values().filter(move |object| object.is(kind))
    }

    /// Whether the project also runs under another ref, or under none, which then needs the singletons.
    pub(crate) fn has_other_refs(&self, identity: &Identity) -> bool {
        let runs = |object: &Object| object.role == Role::Workload && identity.ownership(object) == Ownership::OtherRef;
        self.history.has_other_refs || self.objects.values().any(runs)
    }

    /// The refusal of a command for another environment than the one that runs.
    pub(crate) fn environment_mismatch(&self, identity: &Identity) -> Option<Diagnostic> {
        // Old snapshots and Jobs keep the environment that they were made for.
        let current = self.objects.values().filter(|object| identity.controls(object) && !object.has_hashed_name());
        let recorded = self.history.latest().map(|revision| revision.environment());
        let mut found =
            current.filter(|_| recorded.is_none()).filter_map(|object| object.annotation(ENVIRONMENT)).chain(recorded);
        found.find(|environment| *environment != identity.environment).map(|other| identity.wrong_environment(other))
    }
}
