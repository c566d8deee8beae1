//! Has a controller or the scheduler try again now, where it has put off its next attempt for minutes.

use std::collections::HashMap;
use std::time::Duration;

use davit_document::{Map, Text};
use davit_object::Object;
use jiff::Timestamp;

use super::elapsed;

/// Any change makes them look at an object again.
const RETRY_MARK: &str = "davit.dev/nudged-at";
const DELAY: Duration = Duration::from_secs(2);

/// By uid, since when each object has been stalled. None once it has had its retry.
#[derive(Default)]
pub struct Retries(HashMap<Text, Option<Timestamp>>);

impl Retries {
    /// Takes the objects that are stalled at this moment, and returns those whose retry is due.
    pub fn due<'a>(&mut self, stalled: &[&'a Object], now: Timestamp) -> Vec<&'a Object> {
        self.0.retain(|uid, since| since.is_none() || stalled.iter().any(|object| object.metadata("uid") == uid));
        let is_due = |object: &&Object| {
            let since = self.0.entry(object.metadata("uid").into()).or_insert(Some(now));
            since.take_if(|since| elapsed(*since, now) > DELAY).is_some()
        };
        stalled.iter().copied().filter(is_due).collect()
    }
}

/// The patch of `metadata` that brings a retry about.
pub fn asking_for_retry(now: Timestamp) -> Map {
    Map::of("annotations", Map::of(RETRY_MARK, now.to_string()))
}
