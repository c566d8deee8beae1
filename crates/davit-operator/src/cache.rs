//! A few facts about each object that matters, kept current by watches. It holds no data of any map or Secret.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use davit_cluster::{Resource, Watched};
use davit_document::{Text, text};
use davit_object::Object;
use davit_pods::marks::{FREEZE, SNAPSHOT_OF};
use davit_pods::pins::{self, Pins};
use davit_pods::{ConfigKind, ConfigRef, ordinals};
use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use tokio::sync::Notify;

use crate::install::SPARED_NAMESPACES;
use crate::kinds::{IMMUTABLE_MAP, Kind, MUTABLE_MAP, POD};
use crate::snapshot::{self, SOURCE_VERSION, number, split_name};
use crate::{Operator, workload};

const RETRY: Duration = Duration::from_secs(2);

/// A namespace and a name.
pub(crate) type Key = (Text, Text);
pub(crate) type Table<T> = BTreeMap<Key, T>;

#[derive(Default)]
pub(crate) struct Cache {
    tables: RwLock<Tables>,
    /// The watches that have not listed all their objects yet.
    loading: AtomicUsize,
    pub(crate) changed: Notify,
}

#[derive(Default)]
pub(crate) struct Tables {
    pub(crate) maps: Table<Source>,
    pub(crate) immutable_maps: Table<ImmutableMap>,
    /// The labelled ConfigMaps and Secrets, by kind.
    pub(crate) labelled: [Table<Source>; 2],
    /// The ConfigMaps and Secrets that the operator made, by kind.
    pub(crate) stamped: [Table<Stamped>; 2],
    /// In the order of [`Operator::workloads`].
    pub(crate) workloads: Vec<Table<PendingPins>>,
}

#[derive(PartialEq)]
pub(crate) struct Source {
    pub(crate) version: Text,
    /// False while a MutableMap's status is behind.
    pub(crate) is_reported: bool,
}

#[derive(PartialEq)]
pub(crate) struct ImmutableMap {
    source_version: Text,
    /// Of the ConfigMap that was last seen to have its content.
    pub(crate) stamped_uid: Text,
}

#[derive(PartialEq)]
pub(crate) struct Stamped {
    pub(crate) uid: Text,
    source_version: Text,
    /// False for the ConfigMap of an ImmutableMap that a user made.
    pub(crate) has_source: bool,
}

/// What a workload may need from the controller.
#[derive(PartialEq)]
pub(crate) struct PendingPins {
    pub(crate) uid: Text,
    pub(crate) unpinned: Vec<ConfigRef>,
    pub(crate) offered: Pins,
    pub(crate) follows: bool,
}

impl Cache {
    pub(crate) fn read(&self) -> RwLockReadGuard<'_, Tables> {
        self.tables.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write<R>(&self, change: impl FnOnce(&mut Tables) -> R) -> R {
        change(&mut self.tables.write().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn is_loaded(&self) -> bool {
        self.loading.load(Ordering::Acquire) == 0
    }
}

impl Tables {
    pub(crate) fn source(&self, namespace: &Text, config: &ConfigRef) -> Option<&Source> {
        let key = (namespace.clone(), config.name.clone());
        let map = self.maps.get(&key).filter(|_| config.kind == ConfigKind::ConfigMap);
        map.or_else(|| self.labelled[config.kind as usize].get(&key))
    }

    pub(crate) fn is_snapshot(&self, namespace: &Text, config: &ConfigRef) -> bool {
        self.stamped[config.kind as usize].contains_key(&(namespace.clone(), config.name.clone()))
    }

    pub(crate) fn snapshots_of(&self, namespace: &Text, source: &ConfigRef) -> impl Iterator<Item = (&Key, &Stamped)> {
        named_after(&self.stamped[source.kind as usize], namespace, source).filter(|(_, stamped)| stamped.has_source)
    }

    /// The number and the source's version of each snapshot of a map, whole or not, the newest last.
    pub(crate) fn history(&self, namespace: &Text, source: &ConfigRef) -> Vec<(u64, Text)> {
        let maps = named_after(&self.immutable_maps, namespace, source).map(|(key, map)| (key, &map.source_version));
        let stamped = self.snapshots_of(namespace, source).map(|(key, stamped)| (key, &stamped.source_version));
        let made = maps.filter(|(_, version)| !version.is_empty()).chain(stamped);
        let mut history =
            Vec::from_iter(made.filter_map(|((_, name), version)| Some((number(name)?, version.clone()))));
        history.sort();
        history
    }

    /// The snapshot of this version of a source, if it is whole.
    pub(crate) fn snapshot(&self, namespace: &Text, source: &ConfigRef, version: &str) -> Option<Text> {
        let is_it = |(key, stamped): &(&Key, &Stamped)| match source.kind {
            ConfigKind::Secret => stamped.source_version == version,
            ConfigKind::ConfigMap => (self.immutable_maps.get(key))
                .is_some_and(|map| map.source_version == version && map.stamped_uid == stamped.uid),
        };
        self.snapshots_of(namespace, source).find(is_it).map(|((_, name), _)| name.clone())
    }
}

fn named_after<'t, T>(
    table: &'t Table<T>,
    namespace: &Text,
    source: &ConfigRef,
) -> impl Iterator<Item = (&'t Key, &'t T)> {
    // `:` follows the digits.
    let [start, end] = ['0', ':'].map(|digit| (namespace.clone(), text!("{}-{digit}", source.name)));
    let candidates = table.range((Bound::Included(start), Bound::Excluded(end)));
    candidates.filter(|((_, name), _)| split_name(name).is_some_and(|(stem, _)| stem == source.name))
}

/// Starts the watches, which run until the process ends.
pub(crate) fn start(operator: &Arc<Operator>) {
    let source = |object: &Object| {
        let source = Source { version: snapshot::version(object), is_reported: snapshot::is_reported(object) };
        Some(source).filter(|_| !object.is_deleted())
    };
    let source_version = |object: &Object| Text::from(pins::annotation(&object.body, SOURCE_VERSION));
    watch(operator, MUTABLE_MAP, String::new(), |tables| &mut tables.maps, source);
    watch(
        operator,
        IMMUTABLE_MAP,
        String::new(),
        |tables| &mut tables.immutable_maps,
        move |map| {
            Some(ImmutableMap { source_version: source_version(map), stamped_uid: snapshot::stamped_uid(map).into() })
        },
    );
    for config_kind in [ConfigKind::ConfigMap].into_iter().chain(operator.has_secrets.then_some(ConfigKind::Secret)) {
        let (kind, at) = (Kind::of(config_kind), config_kind as usize);
        watch(operator, kind, format!("{FREEZE}=true"), move |tables| &mut tables.labelled[at], source);
        watch(
            operator,
            kind,
            SNAPSHOT_OF.into(),
            move |tables| &mut tables.stamped[at],
            move |object| {
                let has_source = object.label(SNAPSHOT_OF) != Some("");
                Some(Stamped { uid: object.metadata("uid").into(), source_version: source_version(object), has_source })
            },
        );
    }
    operator.cache.write(|tables| tables.workloads.resize_with(operator.workloads.len(), Table::new));
    for (at, &kind) in operator.workloads.iter().enumerate() {
        watch(
            operator,
            kind,
            String::new(),
            move |tables| &mut tables.workloads[at],
            move |object| pending_pins(kind, object),
        );
    }
}

fn pending_pins(kind: Kind, object: &Object) -> Option<PendingPins> {
    let status = object.body.get("status");
    let has_ended =
        matches!(status.get("phase").text(), "Succeeded" | "Failed") || !status.get("completionTime").is_null();
    let is_stuck_replica = kind == POD
        && status.get("phase").text() == "Pending"
        && workload::controller(object).is_some_and(|owner| owner.get("kind").text() == "StatefulSet");
    if has_ended
        || (workload::is_stamped(kind, object) && !is_stuck_replica)
        || SPARED_NAMESPACES.contains(&object.metadata("namespace"))
        || object.is_deleted()
    {
        return None;
    }
    let template = workload::template(kind, object);
    let names = &pins::named(template) | &ordinals::names(object);
    let (unpinned, offered) =
        (Vec::from_iter(workload::unpinned(template, names)), workload::offered(kind, object, object));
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
    table: impl Fn(&mut Tables) -> &mut Table<T> + Send + 'static,
    summarise: impl Fn(&Object) -> Option<T> + Send + 'static,
) {
    // A kind that was added by configuration may be missing from the cluster, which must not keep all else waiting.
    let mut is_awaited = !kind.name.is_empty();
    operator.cache.loading.fetch_add(is_awaited.into(), Ordering::AcqRel);
    let entry = move |watched: Watched| {
        let object = Resource::from(kind).object(watched.body);
        ((object.metadata("namespace").into(), object.name().into()), summarise(&object))
    };
    let operator = Arc::clone(operator);
    tokio::spawn(async move {
        let (cache, mut events, mut listed) =
            (&operator.cache, operator.api.watch(&kind.into(), &labels).boxed(), Table::new());
        while let Some(event) = events.next().await {
            let (key, value) = match event {
                Ok(Event::Apply(object)) => entry(object),
                Ok(Event::Delete(object)) => (entry(object).0, None),
                Ok(Event::Init) => {
                    listed.clear();
                    continue;
                }
                Ok(Event::InitApply(object)) => {
                    let (key, value) = entry(object);
                    listed.extend(value.map(|value| (key, value)));
                    continue;
                }
                Ok(Event::InitDone) => {
                    cache.write(|tables| *table(tables) = std::mem::take(&mut listed));
                    cache.loading.fetch_sub(std::mem::take(&mut is_awaited).into(), Ordering::AcqRel);
                    cache.changed.notify_one();
                    continue;
                }
                Err(error) => {
                    match error {
                        watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 404 => {
                            tracing::warn!(
                                kind = kind.plural,
                                "the cluster does not have this kind; see `davit install`"
                            );
                        }
                        _ => tracing::warn!(
                            kind = kind.plural,
                            error = davit_cluster::root_cause(&error),
                            "a watch was interrupted"
                        ),
                    }
                    tokio::time::sleep(RETRY).await;
                    continue;
                }
            };
            if cache.write(|tables| put(table(tables), key, value)) {
                cache.changed.notify_one();
            }
        }
    });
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
