//! Under Docker, a restart sees today's content of a bound file, but not today's variables or image.

use davit_document::{Map, Node};
use davit_object::kinds::{CRON_JOB, JOB};
use davit_object::{Object, Release};
use davit_pods::{ConfigRef, config_refs};

use crate::{Identity, Operation};

/// Gives `live` the snapshots of those files that have changed. Empty if there are none, or another tool deploys it.
pub(super) fn with_todays_files(identity: &Identity, release: &Release, live: &Object) -> Vec<Operation> {
    let can_change = identity.controls(live) && !live.is(JOB) && !live.is(CRON_JOB);
    let is_it = |object: &&Object| can_change && object.kind() == live.kind() && object.name() == live.name();
    let Some(wanted) = release.objects.iter().find(is_it) else { return Vec::new() };
    let (mut operations, mut volumes) = (Vec::new(), volumes_of(live).to_vec());
    for volume in &mut volumes {
        let name = volume.get("name").text();
        let Some(newer) = volumes_of(wanted).iter().find(|other| other.get("name").text() == name) else { continue };
        let (before, mut after) = (configs(volume), configs(newer));
        after.retain(|config| !before.contains(config));
        let snapshot = |config: &ConfigRef| {
            let is_it = |object: &&Object| object.is(config.kind.kind()) && object.name() == config.name;
            release.objects.iter().find(is_it).filter(|object| object.is_from_files && object.has_hashed_name())
        };
        let Some(snapshots) = after.iter().map(snapshot).collect::<Option<Vec<_>>>() else { continue };
        if !snapshots.is_empty() && mounts(live, name) == mounts(wanted, name) {
            for mut snapshot in snapshots.into_iter().cloned() {
                identity.mark(&mut snapshot, true);
                operations.push(Operation::CreateMissing(snapshot));
            }
            *volume = newer.clone();
        }
    }
    operations.extend((!operations.is_empty()).then(|| Operation::Remount { workload: live.clone(), volumes }));
    operations
}

fn volumes_of(workload: &Object) -> &[Node] {
    workload.pod_template().dig(&["spec", "volumes"]).items()
}

fn configs(volume: &Node) -> Vec<ConfigRef> {
    let template = Node::from(Map::of("spec", Map::of("volumes", vec![volume.clone()])));
    config_refs(&template).into_iter().map(|(config, _)| config).collect()
}

fn mounts<'w>(workload: &'w Object, volume: &str) -> Vec<[&'w str; 2]> {
    let all = workload.containers().flat_map(|container| container.get("volumeMounts").items());
    let own = all.filter(|mount| mount.get("name").text() == volume);
    own.map(|mount| ["mountPath", "subPath"].map(|key| mount.get(key).text())).collect()
}
