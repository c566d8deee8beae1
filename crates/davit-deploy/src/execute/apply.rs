//! Writes one object.

use std::time::Duration;

use davit_cluster::{Collection, Error, ReadWrite};
use davit_document::{Map, Node, Span};
use davit_object::Object;
use davit_object::kinds::DEPLOYMENT;
use davit_plan::objects::managed_fields::{WATCH_MANAGER, has_strays, with_strays_taken};
use davit_plan::objects::{scale, size};
use davit_plan::operation::Apply;

use super::{Run, unless_taken};
use crate::Stop;
use crate::stop::{explain, of_object};

const ATTEMPTS: u32 = 8;

impl Run<'_> {
    /// Returns the object as the cluster has it afterwards.
    pub(super) async fn apply(&self, wanted: &Apply) -> Result<Object, Stop> {
        let (collection, mut attempt) = (self.collection(&wanted.object), 1);
        loop {
            match apply(&collection, wanted).await {
                Ok(stored) if scale::is_marked(&stored) => {
                    let started =
                        collection.patch(stored.name(), scale::starting(&stored, wanted.is_autoscaled)).await?;
                    return Ok(started.unwrap_or(stored));
                }
                Ok(stored) => return Ok(stored),
                // A kind that this run has just defined is not served at once.
                Err(error) if (error.is_conflict() || error.has_status(404)) && attempt < ATTEMPTS => {
                    tokio::time::sleep(Duration::from_millis(20 << attempt)).await;
                    attempt += 1;
                }
                Err(error) => return Err(of_object(&wanted.object, &error)),
            }
        }
    }

    pub(super) async fn create_missing(&self, object: &Object) -> Result<(), Stop> {
        unless_taken(self.collection(object).create_object(object).await).map_err(|error| of_object(object, &error))
    }

    pub(super) async fn mark(&self, object: &Object, metadata: &Map) -> Result<(), Stop> {
        let metadata = metadata.clone().with_any("uid", object.metadata("uid"));
        self.collection(object).patch(object.name(), Map::of("metadata", metadata)).await?;
        Ok(())
    }

    pub(super) async fn grow(&self, claim: &Object, size: &str) -> Result<(), Stop> {
        self.scope.step(format!("Growing the PVC {} to {size}", claim.name()));
        let help =
            "if its storage class lets no volume grow, give the volume a new name as well; davit then copies the data";
        let grown = self.collection(claim).patch(claim.name(), size::growing(size)).await;
        grown.map(drop).map_err(|error| explain(&error, error.to_string(), Span::NOWHERE).help(help).into())
    }

    pub(super) async fn mount_files(&self, mounts: &Object) -> Result<(), Stop> {
        let mut api = self.executor.api.clone();
        api.manager = WATCH_MANAGER;
        api.of(self.catalog.resource(mounts), self.scope.namespace()).apply(mounts).await?;
        Ok(())
    }
}

async fn apply(collection: &Collection<'_, ReadWrite>, wanted: &Apply) -> Result<Object, Error> {
    let needs_care =
        |live: &&Object| wanted.is_autoscaled || has_strays(live) || loses_rolling_update(live, &wanted.object);
    let Some(planned) = wanted.live.as_ref().filter(needs_care) else { return collection.apply(&wanted.object).await };
    // The plan may be minutes old.
    let now = collection.get(planned.name()).await?;
    if let Some(now) = &now {
        let mut changes = Node::from(Map::new());
        if let Some(entries) = with_strays_taken(now) {
            changes.branch("metadata").set("managedFields", entries);
        }
        if loses_rolling_update(now, &wanted.object) {
            changes.branch("spec").set(
                "strategy",
                Map::from_iter([("type", Node::from("Recreate")), ("rollingUpdate", Node::default())]),
            );
        }
        if !changes.is_blank() {
            collection.update(now, changes.into_map()).await?;
        }
    }
    collection.apply(&wanted.with_scaled_replicas(now.as_ref().unwrap_or(planned))).await
}

/// An apply never removes a `rollingUpdate` that the API server has filled in, and `Recreate` is refused beside one.
fn loses_rolling_update(live: &Object, wanted: &Object) -> bool {
    wanted.is(DEPLOYMENT)
        && wanted.spec().dig(&["strategy", "type"]).text() == "Recreate"
        && !live.spec().dig(&["strategy", "rollingUpdate"]).is_null()
}
