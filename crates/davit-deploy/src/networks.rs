//! Reads who else is on the networks that projects share.

use std::collections::BTreeMap;

use davit_cluster::Error;
use davit_document::Map;
use davit_object::kinds::{NETWORK_POLICY, SERVICE};
use davit_object::marks::SHARED_NETWORK;
use davit_object::shared_network::{USUAL_DOMAIN, alias};
use davit_object::{Object, Release};
use davit_plan::ClusterState;
use davit_plan::planner::networks::{are_shared, peer_namespaces};
use davit_plan::state::NetworkSurvey;

use crate::read::if_allowed;
use crate::{Scope, Stop, all};

impl Scope<'_> {
    pub(crate) async fn with_networks(&self, release: &Release, mut state: ClusterState) -> Result<ClusterState, Stop> {
        if !are_shared(&self.identity, release, &state) {
            return Ok(state);
        }
        let (everywhere, own) =
            tokio::try_join!(self.read_network("", SHARED_NETWORK), self.read_network(self.namespace(), ""))?;
        let (is_complete, mut objects, mut peers) = (everywhere.is_some(), own.unwrap_or_default(), BTreeMap::new());
        let names = peer_namespaces(&self.identity, release, everywhere.as_ref().unwrap_or(&objects));
        let read = async |name: &str| {
            let (metadata, spec) =
                (Map::of("generateName", "davit-check-"), Map::of("spec", alias("a", name, USUAL_DOMAIN)));
            let may_write = self.api.of(SERVICE, name).dry_run().create(metadata, spec).await.is_ok();
            Ok::<_, Error>(self.read_network(name, "").await?.map(|found| (found, may_write)))
        };
        for (name, answer) in names.iter().zip(all(names.iter().map(|name| read(name))).await?) {
            let Some((found, may_write)) = answer else { continue };
            objects.extend(found);
            peers.insert(name.clone(), may_write);
        }
        state.networks = Some(NetworkSurvey { objects, peers, is_complete });
        Ok(state)
    }

    /// The Services with these labels, and the NetworkPolicies that are links. None if the user may not list them.
    async fn read_network(&self, namespace: &str, labels: &str) -> Result<Option<Vec<Object>>, Error> {
        let mut found = Vec::new();
        for (kind, labels) in [(SERVICE, labels), (NETWORK_POLICY, SHARED_NETWORK)] {
            if if_allowed(self.api.of(kind, namespace).each(labels, |object| found.push(object)).await)?.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(found))
    }
}
