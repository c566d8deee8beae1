//! A few facts about each object that matters, kept current by watches. It holds no data of any map or Secret.

mod watches;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use davit_document::{Text, text};
use davit_pods::pins::Pins;
use davit_pods::{ConfigKind, ConfigRef};
use tokio::sync::Notify;

pub(crate) use self::watches::start;
use crate::snapshot::{number, split_name};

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
    /// Those that it has seen being deleted, while their CRD stayed. Their ConfigMaps go too.
    pub(crate) deleted_maps: BTreeSet<Key>,
    /// None if all are served.
    namespaces: Option<Table<()>>,
    /// The labelled ConfigMaps and Secrets, by kind.
    pub(crate) labelled: [Table<Source>; 2],
    /// The ConfigMaps and Secrets that are labelled as snapshots, by kind.
    pub(crate) stamped: [Table<Stamped>; 2],
    /// In the order of [`Operator::workloads`].
    pub(crate) workloads: Vec<Table<PendingPins>>,
}

#[derive(PartialEq)]
pub(crate) struct Source {
    pub(crate) version: Text,
    /// False while a MutableMap's status is behind.
    pub(crate) is_reported: bool,
    /// Of a MutableMap's content.
    pub(crate) hash: Text,
    /// Whether it is a MutableMap that takes little memory.
    pub(crate) is_small: bool,
    /// How many of its snapshots stay, if it says so.
    pub(crate) kept: Option<usize>,
}

#[derive(PartialEq)]
pub(crate) struct ImmutableMap {
    source_version: Text,
    /// Of the ConfigMap that was last seen to have its content.
    pub(crate) stamped_uid: Text,
    pub(crate) is_signed: bool,
}

#[derive(PartialEq)]
pub(crate) struct Stamped {
    pub(crate) uid: Text,
    source_version: Text,
    /// False for the ConfigMap of an ImmutableMap that a user made.
    pub(crate) has_source: bool,
    pub(crate) is_signed: bool,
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
    pub(crate) fn serves(&self, namespace: &Text) -> bool {
        self.namespaces.as_ref().is_none_or(|served| served.contains_key(&(Text::default(), namespace.clone())))
    }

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
