//! Removes the old snapshots that nothing uses.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use davit_document::Text;
use davit_pods::{ConfigKind, ConfigRef};
use tokio::time::{Instant, sleep};

use super::agenda::Agenda;
use crate::cache::Tables;
use crate::snapshot::removal::{self, KEPT, Snapshot};
use crate::snapshot::split_name;
use crate::{Error, Operator};

/// A workload that was pinned to a snapshot just before that became old is stored by then.
const GRACE: Duration = Duration::from_secs(15);
const INTERVAL: Duration = Duration::from_secs(3);

pub(super) async fn run(operator: &Operator) {
    let mut agenda = Agenda::new();
    loop {
        let wanted = old_snapshots(&operator.cache.read()).into_iter().map(|snapshot| (snapshot, GRACE)).collect();
        let mut by_namespace: BTreeMap<Text, Vec<Snapshot>> = BTreeMap::new();
        for snapshot in agenda.take_due(wanted, usize::MAX, Instant::now()) {
            by_namespace.entry(snapshot.namespace.clone()).or_default().push(snapshot);
        }
        for (namespace, snapshots) in by_namespace {
            let outcome = collect(operator, &namespace, &snapshots).await;
            operator.metrics.count_task("collect", outcome.is_ok());
            outcome.unwrap_or_else(|error| tracing::warn!(%error, "the cleanup failed and will be tried again"));
        }
        sleep(INTERVAL).await;
    }
}

/// Those beyond the newest, and the ConfigMaps whose ImmutableMaps a user has deleted.
fn old_snapshots(tables: &Tables) -> Vec<Snapshot> {
    let (mut orphans, mut numbered) = (Vec::new(), Vec::new());
    for (config_kind, table) in [ConfigKind::ConfigMap, ConfigKind::Secret].into_iter().zip(&tables.stamped) {
        for (key @ (namespace, name), stamped) in table {
            let (source, age_rank) = split_name(name).unwrap_or_default();
            let is_orphan = config_kind == ConfigKind::ConfigMap && !tables.immutable_maps.contains_key(key);
            let (namespace, config, uid) =
                (namespace.clone(), ConfigRef::new(config_kind, name.clone()), stamped.uid.clone());
            let snapshot =
                Snapshot { namespace, config, uid, source: source.into(), age_rank, is_numbered: !is_orphan };
            if is_orphan {
                orphans.push(snapshot);
            } else if stamped.has_source && !source.is_empty() {
                numbered.push(snapshot);
            }
        }
    }
    orphans.extend(removal::surplus(numbered, KEPT));
    orphans
}

/// Who uses a snapshot is asked of the API server, never of a cache.
async fn collect(operator: &Operator, namespace: &str, snapshots: &[Snapshot]) -> Result<(), Error> {
    let wanted: HashSet<&ConfigRef> = snapshots.iter().map(|snapshot| &snapshot.config).collect();
    let users = removal::users(&operator.api, &operator.workloads, namespace, |config| wanted.contains(config)).await?;
    for snapshot in snapshots.iter().filter(|snapshot| !users.contains_key(&snapshot.config)) {
        removal::remove(&operator.api, snapshot).await?;
        operator.metrics.snapshots_removed.inc();
        tracing::info!(namespace, snapshot = %snapshot.config, "removed an old snapshot");
    }
    Ok(())
}
