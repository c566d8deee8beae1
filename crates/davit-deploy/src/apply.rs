//! Applies one object.

use std::time::Duration;

use davit_cluster::{Collection, Error};
use davit_document::{Map, Node};
use davit_object::Object;
use davit_object::kinds::DEPLOYMENT;

use crate::application::Scope;
use crate::live::Live;
use crate::managed_fields::{has_strays, with_strays_taken};
use crate::plan::{Action, Entry};
use crate::secrets::Secrets;
use crate::stop::explain;
use crate::{Stop, scale, steps};

const ATTEMPTS: u32 = 8;

/// Returns the object as the cluster has it afterwards.
pub(crate) async fn entry(scope: &Scope<'_>, live: &Live, entry: &Entry<'_>) -> Result<Object, Stop> {
    for step in &entry.removals {
        steps::remove(scope, live, step).await?;
    }
    if matches!(entry.action, Action::Keep | Action::Share | Action::Skip) {
        return Ok(entry.live.unwrap_or(&entry.object).clone());
    }
    let (collection, mut attempt) = (live.catalog.collection(&scope.api, &entry.object), 1);
    loop {
        match apply(&collection, entry).await {
            Ok(stored) if scale::is_marked(&stored) => {
                return Ok(scale::start(scope, &stored, entry.is_autoscaled).await?);
            }
            Ok(stored) => return Ok(stored),
            // A kind that this run has just defined is not served at once.
            Err(error) if (error.is_conflict() || error.has_status(404)) && attempt < ATTEMPTS => {
                tokio::time::sleep(Duration::from_millis(20 << attempt)).await;
                attempt += 1;
            }
            Err(error) => {
                let message = Secrets::of([&entry.object].into_iter()).mask(&error.to_string());
                return Err(explain(&error, message, entry.object.body.span).into());
            }
        }
    }
}

async fn apply(collection: &Collection<'_>, entry: &Entry<'_>) -> Result<Object, Error> {
    let needs_care =
        |live: &&Object| entry.is_autoscaled || has_strays(live) || loses_rolling_update(live, &entry.object);
    let Some(planned) = entry.live.filter(needs_care) else { return collection.apply(&entry.object).await };
    // The plan may be minutes old.
    let now = collection.get(planned.name()).await?;
    if let Some(now) = &now {
        let mut changes = Node::from(Map::new());
        if let Some(entries) = with_strays_taken(now) {
            changes.branch("metadata").set("managedFields", entries);
        }
        if loses_rolling_update(now, &entry.object) {
            changes.branch("spec").set(
                "strategy",
                Map::from_iter([("type", Node::from("Recreate")), ("rollingUpdate", Node::default())]),
            );
        }
        if !changes.is_blank() {
            collection.update(now, changes.into_map()).await?;
        }
    }
    collection.apply(&with_scaled_replicas(entry, now.as_ref().unwrap_or(planned))).await
}

/// Leaving an autoscaler's count out would set it back to one, if davit was the last to set it.
pub(crate) fn with_scaled_replicas(entry: &Entry, live: &Object) -> Object {
    let mut object = entry.object.clone();
    if entry.is_autoscaled {
        object.body.branch("spec").set("replicas", live.spec().get("replicas").clone());
    }
    object
}

/// An apply never removes a `rollingUpdate` that the API server has filled in, and `Recreate` is refused beside one.
fn loses_rolling_update(live: &Object, wanted: &Object) -> bool {
    wanted.is(DEPLOYMENT)
        && wanted.spec().dig(&["strategy", "type"]).text() == "Recreate"
        && !live.spec().dig(&["strategy", "rollingUpdate"]).is_null()
}
