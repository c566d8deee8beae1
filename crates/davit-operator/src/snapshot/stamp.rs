//! An ImmutableMap to its ConfigMap.
//!
//! The ConfigMap has no owner reference, so that deleting a map, or the operator with its CRDs, takes nothing from a pod.

use davit_document::{Map, Node};
use davit_object::Object;
use davit_object::marks::HOLDS_SECRET;
use davit_pods::marks::SNAPSHOT_OF;

use super::{SOURCE_VERSION, data, has_same_data, status};
use crate::kinds::{CONFIG_MAP, IMMUTABLE_MAP};
use crate::{Error, Operator};

/// These would make a snapshot look like something that a deployment tool manages.
const TRACKING_DOMAINS: [&str; 6] = ["kubernetes.io", "argoproj.io", "fluxcd.io", "helm.sh", "k14s.io", "davit.dev"];

pub(super) fn copied_annotations(map: &Object) -> Map {
    let is_tracking = |key: &str| {
        key != HOLDS_SECRET
            && key
                .split_once('/')
                .is_some_and(|(domain, _)| TRACKING_DOMAINS.iter().any(|known| domain.ends_with(known)))
    };
    let annotations = map.body.dig(&["metadata", "annotations"]).entries();
    annotations.filter(|(key, _)| !is_tracking(key)).map(|(key, value)| (key, value.clone())).collect()
}

/// Empty until the map has had its ConfigMap.
pub(crate) fn stamped_uid(map: &Object) -> &str {
    map.body.dig(&["status", "configMapUID"]).text()
}

/// Gives false if somebody else's ConfigMap has the name.
pub(crate) async fn stamp(operator: &Operator, map: &Object) -> Result<bool, Error> {
    let (namespace, name) = (map.metadata("namespace"), map.name());
    let (config_maps, maps) = (operator.api.of(CONFIG_MAP, namespace), operator.api.of(IMMUTABLE_MAP, namespace));
    let (owns_name, source) = (!stamped_uid(map).is_empty(), map.label(SNAPSHOT_OF).unwrap_or_default());
    let labels = Map::of(SNAPSHOT_OF, source);
    let is_right = |found: &Object| has_same_data(found, map) && found.body.get("immutable").is_true();
    let stamped = match config_maps.get(name).await? {
        Some(found) if is_right(&found) && found.label(SNAPSHOT_OF) == Some(source) => found,
        Some(found) if is_right(&found) && operator.key.has_signed(&found) => {
            config_maps.update(&found, Map::of("metadata", Map::of("labels", labels))).await?
        }
        Some(_) => {
            let failure = ("NameTaken", "another ConfigMap has this name, and is left as it is");
            maps.set_status(map, status(map, Some(failure))).await?;
            return Ok(false);
        }
        None => {
            let version = map.body.dig(&["metadata", "annotations", SOURCE_VERSION]).clone();
            let annotations = copied_annotations(map).with(SOURCE_VERSION, version);
            let [text, binary] = data(map).map(Node::clone);
            let fields = Map::of("immutable", true).with("data", text).with("binaryData", binary);
            let created = operator
                .create(
                    CONFIG_MAP,
                    namespace,
                    Map::of("name", name).with("labels", labels).with("annotations", annotations),
                    fields,
                )
                .await?;
            if owns_name {
                operator.tell(map, "Restored", "its ConfigMap was deleted, and has been put back").await;
            }
            created
        }
    };
    if stamped.metadata("uid") != stamped_uid(map) {
        maps.set_status(map, status(map, None).with("configMapUID", stamped.metadata("uid"))).await?;
    }
    Ok(true)
}
