//! Reads the [`ClusterState`].

use std::collections::{BTreeSet, HashSet};

use davit_cluster::Error;
use davit_document::{Text, text};
use davit_object::kinds::{self, DEPLOYMENT, Listing, NAMESPACE, PERSISTENT_VOLUME_CLAIM, POD, SECRET, STATEFUL_SET};
use davit_object::marks::{PROJECT, REVISION, SHARED_NETWORK};
use davit_object::shared_network::LINK;
use davit_object::{Kind, Object, Resource, Role, Served};
use davit_plan::ClusterState;
use davit_plan::objects::managed_fields::with_fields_packed;
use davit_plan::state::{Catalog, History, Place};

use crate::{Scope, Stop, all};

/// None if the user may not.
pub(crate) fn if_allowed<T>(outcome: Result<T, Error>) -> Result<Option<T>, Error> {
    outcome.map(Some).or_else(|error| if error.has_status(403) { Ok(None) } else { Err(error) })
}

impl Scope<'_> {
    /// A user who may not ask has been given one that exists.
    pub(crate) async fn has_namespace(&self) -> Result<bool, Stop> {
        let answer = if_allowed(self.api.of(NAMESPACE, "").get_metadata(self.namespace()).await)?;
        Ok(answer.is_none_or(|found| found.is_some()))
    }

    /// All objects of these kinds in the application's namespace.
    pub async fn read_kinds(&self, kinds: impl IntoIterator<Item = Kind>) -> Result<ClusterState, Stop> {
        let of_kind = async |kind| {
            let mut objects = Vec::new();
            self.api.of(kind, self.namespace()).each("", |object| objects.push(object)).await.map(|()| objects)
        };
        Ok(ClusterState::of(all(kinds.into_iter().map(of_kind)).await?.into_iter().flatten()))
    }

    /// Workloads, pods and claims.
    pub async fn read_running(&self) -> Result<ClusterState, Stop> {
        self.read_kinds(kinds::WORKLOADS.into_iter().chain([POD, PERSISTENT_VOLUME_CLAIM])).await
    }

    /// LimitRanges and ResourceQuotas, as far as the user may read them.
    pub async fn read_limits(&self) -> ClusterState {
        self.read_kinds([kinds::LIMIT_RANGE, kinds::RESOURCE_QUOTA]).await.unwrap_or_default()
    }

    pub(crate) async fn read_history(&self) -> Result<History, Stop> {
        let (labels, mut secrets) = (text!("{PROJECT}={},{REVISION}", self.identity.project), Vec::new());
        self.api.of(SECRET, self.namespace()).each(&labels, |secret| secrets.push(secret)).await?;
        Ok(History::new(&self.identity, secrets))
    }

    pub(crate) async fn read_catalog(&self, wanted: &[Object]) -> Result<Catalog, Stop> {
        let mut catalog = Catalog::for_objects(wanted);
        let served =
            all(catalog.unknown_versions(wanted).into_iter().map(|version| self.api.kinds_of(version))).await?;
        catalog.extend(served.into_iter().flatten());
        Ok(catalog)
    }

    /// One list for each kind that is usual, wanted, or was applied by a kept revision.
    pub(crate) async fn read_state(&self, wanted: &[Object], catalog: Catalog) -> Result<ClusterState, Stop> {
        let usual = |kind: Kind| Place { resource: kind.into(), namespace: self.namespace().into() };
        let needed = kinds::usual().filter(|kind| kind.listing == Listing::Always).map(usual);
        let needed: HashSet<Place> = needed.chain(wanted.iter().map(|object| catalog.place(object))).collect();
        let places = &needed | &kinds::usual().map(usual).collect();
        let mut state = ClusterState { catalog, ..ClusterState::default() };
        // Helm keeps its releases in large Secrets. A link gives way to an object of the release.
        let labels = text!("!{REVISION},owner!=helm,{SHARED_NETWORK}!={LINK}");
        let (listed, history) = tokio::join!(self.list(&mut state, &places, &labels, &needed), self.read_history());
        listed?;
        state.history = history?;
        let earlier = &state.history.places() - &places;
        self.list(&mut state, &earlier, &labels, &HashSet::new()).await?;
        let is_own = |object: &Object| self.identity.controls(object) && object.role != Role::Claim;
        if state.history.latest().is_none() && state.objects.values().any(is_own) {
            self.search_all_kinds(&mut state).await?;
        }
        Ok(self.with_lost_nodes(state).await)
    }

    /// Finds the application's objects by their labels alone, whatever has become of its revisions.
    pub(crate) async fn search_all_kinds(&self, state: &mut ClusterState) -> Result<(), Stop> {
        let place = |served: Served| Place {
            resource: served.resource,
            namespace: if served.is_namespaced { self.namespace().into() } else { Text::default() },
        };
        let is_listed = |place: &Place| kinds::usual().any(|kind| Resource::from(kind) == place.resource);
        let places = self.api.all_kinds().await?.into_iter().map(place).filter(|place| !is_listed(place)).collect();
        let labels = text!("{PROJECT}={},!{REVISION}", self.identity.project);
        self.show_warnings();
        self.list(state, &places, &labels, &HashSet::new()).await?;
        // They are about deprecated kinds, which the user has not asked for.
        self.api.take_warnings();
        Ok(())
    }

    /// `kubectl apply` puts an application in `default`, and `up` may have put it where the namespace was not yet chosen.
    pub(crate) async fn read_likely_namespaces(&self) -> Result<Vec<Object>, Stop> {
        let (named, mut workloads) = (self.identity.usual_namespace(), Vec::new());
        for other in BTreeSet::from_iter(["default", &named].into_iter().chain(self.api.context.namespace.as_deref())) {
            for kind in [STATEFUL_SET, DEPLOYMENT] {
                if_allowed(self.api.of(kind, other).each_metadata("", |workload| workloads.push(workload)).await)?;
            }
        }
        Ok(workloads)
    }

    /// Those of all other namespaces, or else those of `home`. None if the user may list neither.
    pub(crate) async fn read_routes_elsewhere(&self, home: Option<&str>) -> Result<Option<Vec<Object>>, Stop> {
        for namespace in [""].into_iter().chain(home) {
            let (mut routes, mut may_list) = (Vec::new(), false);
            for kind in [kinds::INGRESS, kinds::HTTP_ROUTE] {
                match self.api.of(kind, namespace).each("", |route| routes.push(route)).await {
                    Err(error) if error.has_status(403) => {}
                    outcome => may_list |= outcome.map(|()| kind == kinds::INGRESS)?,
                }
            }
            if may_list {
                routes.retain(|route| route.namespace() != Some(self.namespace()));
                return Ok(Some(routes));
            }
        }
        Ok(None)
    }

    /// A refusal counts only for a place that is `needed`.
    async fn list(
        &self,
        state: &mut ClusterState,
        places: &HashSet<Place>,
        labels: &str,
        needed: &HashSet<Place>,
    ) -> Result<(), Error> {
        let list = async |place: &Place| {
            let mut objects = Vec::new();
            let collection = self.api.of(place.resource.clone(), &place.namespace);
            match collection.each(labels, |object| objects.push(with_fields_packed(object))).await {
                Err(Error::Request { status: Some(403 | 405 | 503), .. }) if !needed.contains(place) => Ok(objects),
                outcome => outcome.map(|()| objects),
            }
        };
        let found = all(places.iter().map(list)).await?;
        state.objects.extend(found.into_iter().flatten().map(|object| (object.id(), object)));
        let served =
            |place: &Place| Served { resource: place.resource.clone(), is_namespaced: !place.namespace.is_empty() };
        state.catalog.extend(places.iter().map(served));
        Ok(())
    }
}
