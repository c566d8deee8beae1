//! Which snapshots are old, who still uses them, and their removal.

use std::collections::{BTreeMap, HashMap};

use davit_cluster::Writer;
use davit_document::{Text, text};
use davit_object::Object;
use davit_pods::{ConfigKind, ConfigRef};

use crate::kinds::{IMMUTABLE_MAP, Kind, OTHER_USERS};
use crate::{Error, workload};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Snapshot {
    pub(crate) namespace: Text,
    pub(crate) config: ConfigRef,
    pub(crate) uid: Text,
    pub(crate) source: Text,
    /// Greater for a newer one: its number, or the time at which one with a hash was made.
    pub(crate) age_rank: u64,
    pub(crate) is_numbered: bool,
}

/// Those beyond the newest `kept` of their source.
pub(crate) fn surplus(
    snapshots: impl IntoIterator<Item = Snapshot>,
    kept: impl Fn(&Snapshot) -> usize,
) -> Vec<Snapshot> {
    let mut by_source: BTreeMap<_, Vec<Snapshot>> = BTreeMap::new();
    for snapshot in snapshots {
        let key = (snapshot.namespace.clone(), snapshot.config.kind, snapshot.source.clone(), snapshot.is_numbered);
        by_source.entry(key).or_default().push(snapshot);
    }
    let oldest = |mut all: Vec<Snapshot>| {
        all.sort_by_key(|snapshot| snapshot.age_rank);
        all.truncate(all.len().saturating_sub(all.first().map_or(0, &kept)));
        all
    };
    by_source.into_values().flat_map(oldest).collect()
}

/// For each ConfigMap and Secret of a namespace that is `wanted`, those who refer to it, as `KIND/NAME`.
///
/// A snapshot's name passes from a workload to its revisions and on to their pods. They are listed in that order, so that one
/// that is on its way is not missed.
pub(crate) async fn users(
    api: &Writer,
    workloads: &[Kind],
    namespace: &str,
    wanted: impl Fn(&ConfigRef) -> bool,
) -> Result<HashMap<ConfigRef, Vec<Text>>, Error> {
    let mut users: HashMap<ConfigRef, Vec<Text>> = HashMap::new();
    let mut unknown = None;
    let (templates, pods) = workloads.split_at(workloads.len().saturating_sub(1));
    for &kind in templates.iter().chain(&OTHER_USERS).chain(pods) {
        let note = |object: Object| {
            let Some(needs) = workload::needs(kind, &object) else { return unknown = Some(object.id()) };
            for config in needs.into_iter().filter(&wanted) {
                users.entry(config).or_default().push(text!(
                    "{}/{}",
                    object.kind().to_lowercase(),
                    object.metadata("name")
                ));
            }
        };
        api.of(kind, namespace).each("", note).await?;
    }
    unknown.map_or(Ok(users), |object| Err(Error::UnknownUse(object.to_string())))
}

/// For `snapshots prune`, which has only the rights of its user and so needs no proof.
pub(crate) async fn remove(api: &Writer, snapshot: &Snapshot) -> Result<(), Error> {
    let Snapshot { namespace, config, uid, .. } = snapshot;
    // Or it would put the ConfigMap back.
    if snapshot.is_numbered && config.kind == ConfigKind::ConfigMap {
        api.of(IMMUTABLE_MAP, namespace).delete(&config.name, None).await?;
    }
    Ok(api.of(Kind::of(config.kind), namespace).delete(&config.name, Some(uid)).await?)
}
