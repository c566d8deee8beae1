//! Gets a controller or the scheduler going, which has put off its next attempt for minutes.

use std::collections::HashMap;
use std::time::Duration;

use davit_document::{Map, Text};
use davit_object::Object;
use jiff::Timestamp;
use tokio::time::Instant;

use crate::application::Scope;

/// Any change makes them look at an object again.
const NUDGED_AT: &str = "davit.dev/nudged-at";
const DELAY: Duration = Duration::from_secs(2);

/// By uid, since when each object has been stalled. None once it has had its nudge.
#[derive(Default)]
pub(crate) struct Nudges(HashMap<Text, Option<Instant>>);

impl Nudges {
    /// Takes the objects that are stalled at this moment, and returns those whose nudge is due.
    pub(crate) fn due<'a>(&mut self, stalled: &[&'a Object]) -> Vec<&'a Object> {
        self.0.retain(|uid, since| since.is_none() || stalled.iter().any(|object| object.metadata("uid") == uid));
        let is_due = |object: &&Object| {
            let since = self.0.entry(object.metadata("uid").into()).or_insert(Some(Instant::now()));
            since.take_if(|since| since.elapsed() > DELAY).is_some()
        };
        stalled.iter().copied().filter(is_due).collect()
    }
}

/// It only saves time, so a failure does not matter.
pub(crate) async fn nudge(scope: &Scope<'_>, object: &Object) {
    let changes = Map::of("metadata", Map::of("annotations", Map::of(NUDGED_AT, Timestamp::now().to_string())));
    if let Some(kind) = object.known_kind() {
        drop(scope.api.of(kind, object.namespace().unwrap_or_default()).patch(object.name(), changes).await);
    }
}
