//! What is amiss in the cluster, as far as the cache knows.

use std::collections::HashMap;
use std::time::Duration;

use davit_document::Text;
use davit_pods::{ConfigKind, ConfigRef};

use crate::cache::{Key, PendingPins, Tables};
use crate::kinds::Kind;
use crate::snapshot::number;

/// A workload that follows its maps rolls once they have been quiet for this long.
const QUIET: Duration = Duration::from_secs(3);
/// Lets the maps that come in one apply with a workload all arrive.
const SAME_APPLY: Duration = Duration::from_millis(500);

/// Each holds the state that it is meant for, so that a new state makes a new task, which is due at once.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Task {
    /// A source lacks its snapshot, or a MutableMap its status.
    Freeze { namespace: Text, source: ConfigRef, version: Text },
    /// An ImmutableMap lacks its ConfigMap.
    Stamp { key: Key, uids: [Text; 2] },
    /// A workload names sources that it is not pinned to, or may move on to newer snapshots.
    Repin { kind: Kind, key: Key, uid: Text, sources: Vec<ConfigRef>, newer: Vec<u64> },
}

impl Task {
    pub(super) fn namespace(&self) -> &Text {
        match self {
            Task::Freeze { namespace, .. }
            | Task::Stamp { key: (namespace, _), .. }
            | Task::Repin { key: (namespace, _), .. } => namespace,
        }
    }

    pub(super) fn name(&self) -> &'static str {
        match self {
            Task::Freeze { .. } => "freeze",
            Task::Stamp { .. } => "stamp",
            Task::Repin { .. } => "repin",
        }
    }
}

/// The most pressing first, each with how long it must have been wanted.
pub(super) fn wanted(tables: &Tables, workloads: &[Kind]) -> Vec<(Task, Duration)> {
    let mut tasks = Vec::new();
    for (kind, table) in workloads.iter().zip(&tables.workloads) {
        tasks.extend(table.iter().filter_map(|(key, pending)| repin(tables, *kind, key, pending)));
    }
    for (key, map) in &tables.immutable_maps {
        let live = tables.stamped[ConfigKind::ConfigMap as usize].get(key).map(|stamped| &stamped.uid);
        if live != Some(&map.stamped_uid) {
            let uids = [map.stamped_uid.clone(), live.cloned().unwrap_or_default()];
            // Whoever has just made the map is making its ConfigMap too.
            let delay = if map.stamped_uid.is_empty() { SAME_APPLY } else { Duration::ZERO };
            tasks.push((Task::Stamp { key: key.clone(), uids }, delay));
        }
    }
    let [config_maps, secrets] = &tables.labelled;
    for (config_kind, table) in
        [(ConfigKind::ConfigMap, &tables.maps), (ConfigKind::ConfigMap, config_maps), (ConfigKind::Secret, secrets)]
    {
        for ((namespace, name), known) in table {
            let source = ConfigRef::new(config_kind, name.clone());
            if !known.is_reported || tables.snapshot(namespace, &source, &known.version).is_none() {
                tasks.push((
                    Task::Freeze { namespace: namespace.clone(), source, version: known.version.clone() },
                    Duration::ZERO,
                ));
            }
        }
    }
    // The namespaces take turns, so that one with a flood of work does not keep the others waiting.
    let mut counts = HashMap::<Text, usize>::new();
    tasks.retain(|(task, _)| tables.serves(task.namespace()));
    tasks.sort_by_cached_key(|(task, _)| {
        *counts.entry(task.namespace().clone()).and_modify(|count| *count += 1).or_default()
    });
    tasks
}

fn repin(tables: &Tables, kind: Kind, key: &Key, pending: &PendingPins) -> Option<(Task, Duration)> {
    let namespace = &key.0;
    let exists = |source: &ConfigRef| tables.source(namespace, source).is_some();
    let sources: Vec<ConfigRef> = pending.unpinned.iter().filter(|source| exists(source)).cloned().collect();
    let newer = pending.offered.iter().filter(|(source, _)| exists(source)).filter_map(|(source, offered)| {
        let newest = tables.snapshots_of(namespace, source).filter_map(|((_, name), _)| number(name)).max();
        newest.filter(|_| newest > number(offered))
    });
    let newer: Vec<u64> = newer.collect();
    let delay = if pending.follows && !newer.is_empty() { QUIET } else { SAME_APPLY };
    let is_wanted = !sources.is_empty() || !newer.is_empty();
    is_wanted.then(|| (Task::Repin { kind, key: key.clone(), uid: pending.uid.clone(), sources, newer }, delay))
}
