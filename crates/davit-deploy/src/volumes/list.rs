//! `volumes list`.

use std::collections::{BTreeSet, HashSet};

use davit_document::Text;
use davit_object::{Object, Release};
use davit_pods::ordinals;

use super::place::{Place, is_own, volume_name};
use crate::Stop;
use crate::application::Scope;
use crate::deployed::Deployed;
use crate::scale;

/// One claim.
pub struct VolumeRow {
    /// As in the Compose file. None if the project has no such volume any more.
    pub volume: Option<Text>,
    pub claim: Text,
    /// None if the claim does not exist yet.
    pub size: Option<Text>,
    /// The services that mount it.
    pub users: Vec<Text>,
}

pub(crate) async fn list(scope: &Scope<'_>, release: &Release) -> Result<Vec<VolumeRow>, Stop> {
    let deployed = Deployed::read_checked(scope, release).await?;
    let row = |volume: Option<Text>, claim: &str| {
        let size = |claim: &Object| claim.spec().dig(&["resources", "requests", "storage"]).text().into();
        let users = deployed.workloads.iter().flat_map(|workload| users(release, workload, claim));
        VolumeRow {
            volume,
            claim: claim.into(),
            size: deployed.claim(claim).map(size),
            users: BTreeSet::from_iter(users).into_iter().collect(),
        }
    };
    let places = release.volumes.iter().flat_map(|volume| Place::all_of(release, &deployed, volume));
    let mut rows = Vec::from_iter(places.map(|place| row(Some(place.name().into()), &place.claim)));
    let (listed, claims) = (HashSet::<Text>::from_iter(rows.iter().map(|row| row.claim.clone())), deployed.claims());
    rows.extend(
        claims
            .all()
            .filter(|claim| !listed.contains(claim.name()) && is_own(scope, claim))
            .map(|claim| row(None, claim.name())),
    );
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
    match crate::identity::service_of(workload) {
        Some(service) if of_project.is_empty() => vec![service.into()],
        _ => of_project,
    }
}
