//! Keeps the cache current.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use davit_cluster::Change;
use davit_document::{Text, limits};
use davit_object::Object;
use davit_pods::marks::{FREEZE, KEEP_SNAPSHOTS, OPT_IN, SNAPSHOT_OF};
use davit_pods::{ConfigKind, content_hash, ordinals, pins};
use tokio::runtime::Handle;

use super::{ImmutableMap, Key, PendingPins, Source, Stamped, Table, Tables};
use crate::kinds::{CONFIG_MAP, IMMUTABLE_MAP, Kind, MUTABLE_MAP, NAMESPACE, POD, SECRET};
use crate::names::is_spared;
use crate::snapshot::{self, SOURCE_VERSION};
use crate::{Operator, workload};

const RETRY: Duration = Duration::from_secs(2);
/// Several maps up to this weight may be held at once.
const SMALL_BYTES: usize = 128 << 10;

/// Starts the watches, which run until the process ends.
pub(crate) fn start(operator: &Arc<Operator>, runtime: &Handle) {
    let _runtime = runtime.enter();
    watch(operator, MUTABLE_MAP, String::new(), |tables| &mut tables.maps, source);
    watch(operator, IMMUTABLE_MAP, String::new(), |tables| &mut tables.immutable_maps, immutable_map);
    for config_kind in
        [ConfigKind::ConfigMap].into_iter().chain(operator.settings.has_secrets.then_some(ConfigKind::Secret))
    {
        let (kind, at) = (Kind::of(config_kind), config_kind as usize);
        watch(operator, kind, format!("{FREEZE}=true"), move |tables| &mut tables.labelled[at], source);
        watch(operator, kind, SNAPSHOT_OF.into(), move |tables| &mut tables.stamped[at], stamped);
    }
    if operator.settings.needs_opt_in {
        watch(
            operator,
            NAMESPACE,
            format!("{OPT_IN}=enabled"),
            |tables| tables.namespaces.get_or_insert_default(),
            |_, _| Some(()),
        );
    }
    operator.cache.write(|tables| tables.workloads.resize_with(operator.workloads.len(), Table::new));
    for (at, &kind) in operator.workloads.iter().enumerate() {
        watch(
            operator,
            kind,
            String::new(),
            move |tables| &mut tables.workloads[at],
            move |_, object| pending_pins(kind, object),
        );
    }
}

fn source(_: &Operator, object: &Object) -> Option<Source> {
    let source = Source {
        version: snapshot::version(object),
        is_reported: snapshot::is_reported(object),
        hash: content_hash(&object.body),
        is_small: object.kind() == MUTABLE_MAP.name && object.body.weight() <= SMALL_BYTES,
        // The newest is the map's present content.
        kept: object
            .annotation(KEEP_SNAPSHOTS)
            .and_then(|count| count.trim().parse().ok())
            .map(|count: usize| count.max(1)),
    };
    Some(source).filter(|_| !object.is_deleted())
}

/// A version is never longer, but anyone may write the annotation.
fn source_version(object: &Object) -> Text {
    pins::annotation(&object.body, SOURCE_VERSION).chars().take(100).collect()
}

fn immutable_map(operator: &Operator, map: &Object) -> Option<ImmutableMap> {
    Some(ImmutableMap {
        source_version: source_version(map),
        stamped_uid: snapshot::stamped_uid(map).into(),
        is_signed: operator.key.has_signed(map),
    })
}

fn stamped(operator: &Operator, object: &Object) -> Option<Stamped> {
    let (has_source, is_signed) = (object.label(SNAPSHOT_OF) != Some(""), operator.key.has_signed(object));
    Some(Stamped { uid: object.metadata("uid").into(), source_version: source_version(object), has_source, is_signed })
}

fn pending_pins(kind: Kind, object: &Object) -> Option<PendingPins> {
    let status = object.body.get("status");
    let has_ended =
        matches!(status.get("phase").text(), "Succeeded" | "Failed") || !status.get("completionTime").is_null();
    let is_stuck_replica = kind == POD
        && status.get("phase").text() == "Pending"
        && workload::controller(object).is_some_and(|owner| owner.get("kind").text() == "StatefulSet");
    if has_ended || (workload::is_stamped(kind, object) && !is_stuck_replica) || object.is_deleted() {
        return None;
    }
    let template = workload::template(kind, object);
    let names = &pins::named(template) | &ordinals::names(object);
    let (unpinned, offered) = (
        Vec::from_iter(workload::unpinned(template, names).into_iter().take(limits::PINNED_NAMES)),
        workload::offered(kind, object, object),
    );
    (!unpinned.is_empty() || !offered.is_empty()).then(|| PendingPins {
        uid: object.metadata("uid").into(),
        unpinned,
        offered,
        follows: workload::follows(object),
    })
}

fn watch<T: PartialEq + Send + 'static>(
    operator: &Arc<Operator>,
    kind: Kind,
    labels: String,
    table: impl Fn(&mut Tables) -> &mut Table<T> + Send + Sync + 'static,
    summarise: impl Fn(&Operator, &Object) -> Option<T> + Send + Sync + 'static,
) {
    // A kind that was added by configuration may be missing from the cluster, which must not keep all else waiting.
    let mut is_awaited = !kind.name.is_empty();
    operator.cache.loading.fetch_add(is_awaited.into(), Ordering::AcqRel);
    let (operator, is_metadata_enough) = (Arc::clone(operator), [CONFIG_MAP, SECRET, NAMESPACE].contains(&kind));
    tokio::spawn(async move {
        let (cache, key) =
            (&operator.cache, |object: &Object| -> Key { (object.metadata("namespace").into(), object.name().into()) });
        let summary = |object: &Object| {
            (!is_spared(object.metadata("namespace"))).then(|| summarise(&operator, object)).flatten()
        };
        loop {
            let mut listed = Table::new();
            let take = |change| {
                let has_changed = match change {
                    Change::Listed(object) => {
                        return listed.extend(summary(&object).map(|value| (key(&object), value)));
                    }
                    Change::ListEnded => {
                        cache.write(|tables| *table(tables) = std::mem::take(&mut listed));
                        cache.loading.fetch_sub(std::mem::take(&mut is_awaited).into(), Ordering::AcqRel);
                        true
                    }
                    Change::Applied(object) => {
                        let value = summary(&object);
                        cache.write(|tables| put(table(tables), key(&object), value))
                    }
                    Change::Deleted(object) => cache.write(|tables| {
                        note_deletion(tables, kind, key(&object));
                        put(table(tables), key(&object), None)
                    }),
                };
                if has_changed {
                    cache.changed.notify_one();
                }
            };
            let error = operator.api.of(kind, "").follow(&labels, is_metadata_enough, take).await;
            match error.has_status(404) {
                true => tracing::warn!(kind = kind.plural, "the cluster does not have this kind; see `davit install`"),
                false => tracing::warn!(kind = kind.plural, %error, "a watch was interrupted"),
            }
            // Removing the CRD deletes all ImmutableMaps, and that must not cost their ConfigMaps.
            if kind == IMMUTABLE_MAP {
                cache.write(|tables| tables.deleted_maps.clear());
            }
            tokio::time::sleep(RETRY).await;
        }
    });
}

fn note_deletion(tables: &mut Tables, kind: Kind, key: Key) {
    if kind == CONFIG_MAP {
        tables.deleted_maps.remove(&key);
    } else if kind == IMMUTABLE_MAP && tables.stamped[ConfigKind::ConfigMap as usize].contains_key(&key) {
        tables.deleted_maps.insert(key);
    }
}

/// Returns whether the table changed.
fn put<T: PartialEq>(table: &mut Table<T>, key: Key, value: Option<T>) -> bool {
    let changes = table.get(&key) != value.as_ref();
    match value {
        Some(value) => table.insert(key, value),
        None => table.remove(&key),
    };
    changes
}
