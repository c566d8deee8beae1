//! `volumes list`.

use std::collections::{BTreeSet, HashSet};

use davit_document::Text;
use davit_object::kinds::PERSISTENT_VOLUME_CLAIM;
use davit_object::{Object, Release};
use davit_pods::ordinals;

use crate::objects::claims::volume_name;
use crate::objects::identity::service_of;
use crate::objects::scale;
use crate::objects::size::SIZE;
use crate::operation::VolumeClaim;
use crate::{ClusterState, Identity, Refused};

/// One claim.
pub struct VolumeRow {
    /// As in the Compose file. None if the project has no such volume any more.
    pub volume: Option<Text>,
    pub claim: Text,
    /// None if the claim does not exist yet.
    pub size: Option<Text>,
    /// None unless a container that mounts it has said.
    pub percent_used: Option<u64>,
    /// The services that mount it.
    pub users: Vec<Text>,
}

pub fn list_volumes(identity: &Identity, release: &Release, state: &ClusterState) -> Result<Vec<VolumeRow>, Refused> {
    state.check_environment_of_workloads(identity)?;
    let running = state.own_workloads(identity, release);
    let row = |volume: Option<Text>, claim: &str| VolumeRow {
        volume,
        claim: claim.into(),
        size: state.claim(identity, claim).map(|claim| claim.body.dig(&SIZE).text().into()),
        percent_used: None,
        users: BTreeSet::from_iter(running.iter().flat_map(|workload| users(release, workload, claim)))
            .into_iter()
            .collect(),
    };
    let claims =
        release.volumes.iter().flat_map(|volume| VolumeClaim::all_of(&release.objects, state, &running, volume));
    let mut rows = Vec::from_iter(claims.map(|claim| row(Some(claim.volume_name().into()), &claim.name)));
    let listed = HashSet::<Text>::from_iter(rows.iter().map(|row| row.claim.clone()));
    let others =
        state.all(PERSISTENT_VOLUME_CLAIM).filter(|claim| !listed.contains(claim.name()) && identity.has_claim(claim));
    rows.extend(others.map(|claim| row(None, claim.name())));
    Ok(rows)
}

/// The services in the workload's pods that mount the claim.
fn users(release: &Release, workload: &Object, claim: &str) -> Vec<Text> {
    let is_of_replica = |name: &&str| {
        let ordinal =
            claim.strip_prefix(&format!("{name}-{}-", workload.name())).and_then(|ordinal| ordinal.parse().ok());
        ordinal.is_none_or(|ordinal| ordinals::range(workload).contains(&ordinal) || scale::is_marked(workload))
    };
    let Some(name) = volume_name(workload, claim).filter(is_of_replica) else { return Vec::new() };
    let containers = workload
        .containers()
        .filter(|container| container.get("volumeMounts").items().iter().any(|mount| mount.get("name").text() == name));
    let services = containers.filter_map(|container| {
        release.services.iter().find(|service| service.container == container.get("name").text())
    });
    let of_project = Vec::from_iter(services.map(|service| service.name.clone()));
    match service_of(workload) {
        Some(service) if of_project.is_empty() => vec![service.into()],
        _ => of_project,
    }
}
