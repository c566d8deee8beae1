//! Carries out a task, on what the API server has now.

use davit_document::{Map, Text, quoted_list};
use davit_object::Object;
use davit_pods::marks::KEEP_SNAPSHOTS;
use davit_pods::{ConfigRef, pins};

use super::tasks::Task;
use crate::kinds::{IMMUTABLE_MAP, Kind, MUTABLE_MAP, POD, STATEFUL_SET};
use crate::snapshot::{self, Found, Frozen};
use crate::{Error, Operator, workload};

impl Task {
    pub(super) async fn perform(&self, operator: &Operator) -> Result<(), Error> {
        match self {
            Task::Freeze { namespace, source, .. } => freeze(operator, namespace, source).await,
            Task::Stamp { key: (namespace, name), .. } => {
                let _turn = operator.copies.take(namespace).await;
                match operator.api.of(IMMUTABLE_MAP, namespace).get(name).await? {
                    Some(map) => stamp(operator, &map).await,
                    None => Ok(()),
                }
            }
            Task::Repin { kind, key: (namespace, name), sources, .. } => {
                match operator.api.of(*kind, namespace).get(name).await? {
                    Some(object) if !kind.is_fixed() => touch(operator, *kind, &object).await,
                    Some(pod) if workload::is_stamped(*kind, &pod) => {
                        replace_stuck_replica(operator, &pod, sources).await
                    }
                    Some(object) => {
                        let message = format!(
                            "{} could not be pinned when this was created; delete it and apply it again",
                            quoted_list(sources)
                        );
                        operator.tell(&object, "NotPinned", &message).await;
                        Ok(())
                    }
                    None => Ok(()),
                }
            }
        }
    }
}

async fn freeze(operator: &Operator, namespace: &Text, source: &ConfigRef) -> Result<(), Error> {
    let mut api = operator.api.clone();
    api.skipped = &["managedFields", "spec", "binaryData"];
    let maps = api.of(MUTABLE_MAP, namespace);
    let error = match snapshot::freeze(operator, namespace, source, false).await {
        Ok(Found::Source(Frozen { snapshot, generation: Some(generation), hash })) => {
            let is_same = |map: &Object| {
                let version = snapshot::version(map);
                snapshot::generation(map) == Some(generation)
                    && operator
                        .cache
                        .read()
                        .source(namespace, source)
                        .is_some_and(|known| known.version == version && known.hash == hash)
            };
            // If it has changed meanwhile, that change brings its own turn.
            let Some(map) = maps.get(&source.name).await?.filter(is_same) else { return Ok(()) };
            let status = snapshot::status(&map, None).with("observedGeneration", generation).with("snapshot", snapshot);
            return Ok(maps.set_status(&map, status).await?);
        }
        Ok(_) => return Ok(()),
        Err(error) => error,
    };
    let plain = operator.api.of(Kind::of(source.kind), namespace).get_metadata(&source.name).await?;
    let map = maps.get(&source.name).await?.filter(|_| source.kind == davit_pods::ConfigKind::ConfigMap);
    let message = match error.to_string() {
        full if full.contains("exceeded quota") => format!(
            "{full}; to make room, annotate the map `{KEEP_SNAPSHOTS}: \"2\"`, or run `davit snapshots prune --keep 2`"
        ),
        other => other,
    };
    if let Some(object) = map.as_ref().or(plain.as_ref()) {
        operator.tell(object, "SnapshotFailed", &message).await;
    }
    if let Some(map) = map {
        maps.set_status(&map, snapshot::status(&map, Some(("SnapshotFailed", &message)))).await?;
    }
    Err(error)
}

async fn stamp(operator: &Operator, map: &Object) -> Result<(), Error> {
    match snapshot::stamp(operator, map).await {
        Ok(true) => {}
        Ok(false) => operator.tell(map, "NameTaken", "another ConfigMap has this name, and is left as it is").await,
        Err(error) if error.is_conflict() => return Err(error),
        Err(error) => {
            operator.tell(map, "StampFailed", &error.to_string()).await;
            return Err(error);
        }
    }
    Ok(())
}

/// An empty patch has the webhook do the pinning. So the fields stay their author's, whose next server-side apply would
/// otherwise meet a conflict.
async fn touch(operator: &Operator, kind: Kind, object: &Object) -> Result<(), Error> {
    let pins = |object: &Object| pins::in_force(workload::template(kind, object));
    match operator.api.of(kind, object.metadata("namespace")).patch(object.name(), Map::new()).await {
        Ok(Some(after)) if pins(&after) != pins(object) => {
            operator.tell(&after, "Pinned", &format!("its pins are now {}", pins::to_text(&pins(&after)))).await;
            Ok(())
        }
        Ok(_) => Ok(()),
        Err(error) => {
            operator.tell(object, "PinFailed", &error.to_string()).await;
            Err(error.into())
        }
    }
}

/// A StatefulSet waits for its first pod to be ready before it updates it, and one that names a MutableMap never is.
async fn replace_stuck_replica(operator: &Operator, pod: &Object, sources: &[ConfigRef]) -> Result<(), Error> {
    let (namespace, owner) =
        (Text::from(pod.metadata("namespace")), workload::controller(pod).map_or("", |owner| owner.get("name").text()));
    let Some(set) = operator.api.of(STATEFUL_SET, &namespace).get(owner).await? else { return Ok(()) };
    let (status, pinned) = (set.body.get("status"), pins::in_force(set.pod_template()));
    let is_map =
        |source: &ConfigRef| operator.cache.read().maps.contains_key(&(namespace.clone(), source.name.clone()));
    // Otherwise its successor would be no better.
    let is_outdated = status.get("observedGeneration") == set.body.dig(&["metadata", "generation"])
        && status.get("updateRevision").as_str() != pod.label("controller-revision-hash")
        && set.spec().dig(&["updateStrategy", "rollingUpdate", "partition"]).is_blank();
    // Whoever may patch a pod can give it any owner, but not another name.
    let is_replica =
        pod.name().rsplit_once('-').is_some_and(|(start, end)| start == set.name() && end.parse::<u32>().is_ok());
    if is_outdated
        && is_replica
        && pod.body.dig(&["status", "phase"]).text() == "Pending"
        && sources.iter().any(|source| is_map(source) && pinned.contains_key(source))
    {
        operator.api.of(POD, &namespace).evict(pod.name(), pod.metadata("uid")).await?;
        operator
            .tell(&set, "Pinned", &format!("evicted {}, which was made before its map and could not start", pod.name()))
            .await;
    }
    Ok(())
}
