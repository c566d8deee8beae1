//! Snapshots: their names, and how they are made, put back, found in use and removed.

pub(crate) mod commands;
mod freeze;
pub(crate) mod removal;
mod stamp;

use davit_document::{Map, Node, Text, text};
use davit_object::Object;
use k8s_openapi::jiff::Timestamp;

pub(crate) use self::freeze::{Found, Frozen, freeze};
pub(crate) use self::stamp::{stamp, stamped_uid};

/// On a snapshot: the [`version`] of its source.
pub(crate) const SOURCE_VERSION: &str = "davit.dev/source-version";

fn name(source: &str, number: u64) -> Text {
    text!("{source}-{number:05}")
}

/// The source's name and the number.
pub(crate) fn split_name(snapshot: &str) -> Option<(&str, u64)> {
    let (source, digits) = snapshot.rsplit_once('-')?;
    let number = digits.parse().ok()?;
    // Ten digits are a hash.
    (digits.len() < 10 && name(source, number) == snapshot).then_some((source, number))
}

pub(crate) fn number(snapshot: &str) -> Option<u64> {
    split_name(snapshot).map(|(_, number)| number)
}

/// Only a MutableMap has one.
pub(crate) fn generation(source: &Object) -> Option<i64> {
    source.body.dig(&["metadata", "generation"]).as_int().filter(|_| source.kind() == "MutableMap")
}

/// Changes whenever the content does, and is never the same for a map that is made again.
pub(crate) fn version(source: &Object) -> Text {
    match generation(source) {
        Some(generation) => text!("{}/{generation}", source.metadata("uid")),
        None => text!("{}/{}", source.metadata("uid"), source.metadata("resourceVersion")),
    }
}

pub(crate) fn is_reported(source: &Object) -> bool {
    source.body.dig(&["status", "observedGeneration"]).as_int() == generation(source)
}

/// A status whose one condition is `Ready`. It keeps its time while it stays as it is.
pub(crate) fn status(map: &Object, failure: Option<(&str, &str)>) -> Map {
    let (state, (reason, message)) = failure.map_or(("True", ("Ready", "")), |failure| ("False", failure));
    let before =
        map.body.dig(&["status", "conditions"]).items().iter().find(|known| known.get("status").text() == state);
    let since = before
        .map_or_else(|| format!("{:.0}", Timestamp::now()).into(), |known| known.get("lastTransitionTime").clone());
    let ready = Map::of("type", "Ready").with("status", state).with("reason", reason).with("message", message);
    Map::of("conditions", Node::list([ready.with("lastTransitionTime", since)]))
}

/// The text and the binary data of a map, a ConfigMap or a Secret.
fn data(object: &Object) -> [&Node; 2] {
    [object.spec().present().unwrap_or(object.body.get("data")), object.body.get("binaryData")]
}

fn has_same_data(one: &Object, other: &Object) -> bool {
    data(one).into_iter().zip(data(other)).all(|(one, other)| one == other || (one.is_blank() && other.is_blank()))
}
