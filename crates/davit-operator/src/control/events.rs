//! Events, for the user who looks at an object with `kubectl describe`.

use davit_document::Map;
use davit_object::Object;
use davit_object::names::{LABEL_LENGTH, legal_name, short_hash};
use k8s_openapi::jiff::Timestamp;

use crate::kinds::EVENT;
use crate::{NAME, Operator};

impl Operator {
    /// The same words about one object make one Event, for as long as the cluster keeps it.
    pub(crate) async fn tell(&self, object: &Object, reason: &str, message: &str) {
        let (namespace, uid) = (object.metadata("namespace"), object.metadata("uid"));
        let name = format!("{}.{}", legal_name(object.name(), LABEL_LENGTH), short_hash(format!("{uid}{message}")));
        let involved = Map::of("apiVersion", object.body.get("apiVersion").clone())
            .with("kind", object.kind())
            .with("namespace", namespace)
            .with("name", object.name())
            .with("uid", uid);
        let now = format!("{:.0}", Timestamp::now());
        let fields = Map::of("involvedObject", involved)
            .with("type", if matches!(reason, "Pinned" | "Deleted") { "Normal" } else { "Warning" })
            .with("reason", reason)
            .with("message", message)
            .with("source", Map::of("component", NAME))
            .with("count", 1_i64)
            .with("firstTimestamp", now.as_str())
            .with("lastTimestamp", now);
        match self.api.of(EVENT, namespace).create(Map::of("name", name), fields).await {
            Ok(_) => tracing::info!(namespace, kind = object.kind(), name = object.name(), reason, "{message}"),
            Err(error) if error.is_conflict() => {}
            Err(error) => tracing::warn!(%error, reason, "an Event could not be recorded"),
        }
    }
}
