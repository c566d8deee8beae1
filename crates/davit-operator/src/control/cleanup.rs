//! Removes the old snapshots that nothing uses.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use davit_document::Text;
use davit_pods::{ConfigKind, ConfigRef};
use tokio::time::{Instant, sleep};

use super::agenda::Agenda;
use crate::cache::{Key, Tables};
use crate::kinds::{IMMUTABLE_MAP, Kind};
use crate::snapshot::removal::{self, Snapshot};
use crate::snapshot::split_name;
use crate::{Error, Operator};

/// A workload that was pinned to a snapshot just before that became old is stored by then.
const GRACE: Duration = Duration::from_secs(15);
const INTERVAL: Duration = Duration::from_secs(3);

pub(super) async fn run(operator: &Operator) {
    let mut agenda = Agenda::new();
    loop {
        let wanted = old_snapshots(&operator.cache.read(), operator.settings.kept)
            .into_iter()
            .map(|snapshot| (snapshot, GRACE))
            .collect();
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

/// Of what the operator has made: those beyond the newest, and the ConfigMaps whose ImmutableMaps it has seen a user delete.
fn old_snapshots(tables: &Tables, kept: usize) -> Vec<Snapshot> {
    let snapshot = |config_kind, (namespace, name): &Key, is_numbered| {
        let ((source, age_rank), config) =
            (split_name(name).unwrap_or_default(), ConfigRef::new(config_kind, name.clone()));
        Snapshot {
            namespace: namespace.clone(),
            config,
            uid: Text::default(),
            source: source.into(),
            age_rank,
            is_numbered,
        }
    };
    let maps = tables.immutable_maps.iter().filter(|(_, map)| map.is_signed);
    let (mut orphans, mut numbered) =
        (Vec::new(), Vec::from_iter(maps.map(|(key, _)| snapshot(ConfigKind::ConfigMap, key, true))));
    for (config_kind, table) in [ConfigKind::ConfigMap, ConfigKind::Secret].into_iter().zip(&tables.stamped) {
        for (key, stamped) in table.iter().filter(|(_, stamped)| stamped.is_signed) {
            match config_kind {
                ConfigKind::ConfigMap if tables.immutable_maps.contains_key(key) => {}
                ConfigKind::ConfigMap if tables.deleted_maps.contains(key) => {
                    orphans.push(snapshot(config_kind, key, false))
                }
                _ => numbered.extend(stamped.has_source.then(|| snapshot(config_kind, key, true))),
            }
        }
    }
    let kept = |snapshot: &Snapshot| {
        let source = tables.source(&snapshot.namespace, &ConfigRef::new(snapshot.config.kind, snapshot.source.clone()));
        source.and_then(|source| source.kept).unwrap_or(kept)
    };
    numbered.retain(|snapshot| !snapshot.source.is_empty());
    orphans.extend(removal::surplus(numbered, kept));
    orphans.retain(|snapshot| tables.serves(&snapshot.namespace));
    orphans
}

/// Who uses a snapshot is asked of the API server, never of a cache.
async fn collect(operator: &Operator, namespace: &str, snapshots: &[Snapshot]) -> Result<(), Error> {
    let wanted: HashSet<&ConfigRef> = snapshots.iter().map(|snapshot| &snapshot.config).collect();
    let users = removal::users(&operator.api, &operator.workloads, namespace, |config| wanted.contains(config)).await?;
    for snapshot in snapshots.iter().filter(|snapshot| !users.contains_key(&snapshot.config)) {
        let Snapshot { config, is_numbered, .. } = snapshot;
        let cause = if *is_numbered {
            "it is old, and nothing uses it"
        } else {
            "its ImmutableMap was deleted, and nothing uses it"
        };
        // An ImmutableMap that stays would put the ConfigMap back.
        if config.kind == ConfigKind::Secret
            || operator.delete_own(IMMUTABLE_MAP, namespace, &config.name, cause).await? != Some(false)
        {
            operator.delete_own(Kind::of(config.kind), namespace, &config.name, cause).await?;
            operator.metrics.snapshots_removed.inc();
            operator.cache.changed.notify_one();
        }
    }
    Ok(())
}

impl Operator {
    /// Deletes an object only if the operator has made it, and says so in an Event. None if there is no such object.
    pub(crate) async fn delete_own(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
        cause: &str,
    ) -> Result<Option<bool>, Error> {
        let objects = self.api.of(kind, namespace);
        let Some(object) = objects.get_metadata(name).await? else { return Ok(None) };
        let is_own = self.key.has_signed(&object);
        if is_own {
            objects.delete(name, Some(object.metadata("uid"))).await?;
            self.tell(&object, "Deleted", &format!("the operator has deleted this snapshot, since {cause}")).await;
        }
        Ok(Some(is_own))
    }
}
