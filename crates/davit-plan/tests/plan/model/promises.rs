//! What must hold after each command, however it has ended. It goes by the files alone, and knows nothing of plans.

use std::collections::HashMap;
use std::rc::Rc;

use davit_document::Text;
use davit_object::marks::REF;
use davit_object::{Object, Release, Role};
use davit_plan::Identity;
use davit_plan::objects::claims::named_claims;
use davit_plan::objects::identity::is_singleton;
use davit_plan::objects::status::selects;

use super::cluster::{Cluster, Files, Place, place_of};
use super::command::Command;
use super::executor::is_a_copy;
use super::project::DATA;
use crate::support::rollback_release;

/// Whose program has written a file.
#[derive(Debug, PartialEq)]
pub(super) enum Author {
    Main,
    Ref(Text),
    /// A singleton that only refs have run.
    Refs,
}

pub(super) type Authors = HashMap<Text, Author>;

pub(super) struct Step {
    pub(super) command: Command,
    pub(super) identity: Identity,
    pub(super) release: Rc<Release>,
}

fn workload_of<'c>(cluster: &'c Cluster, pod: &Object) -> Option<&'c Object> {
    cluster.workloads().find(|workload| selects(workload, pod))
}

impl Author {
    pub(super) fn of(cluster: &Cluster, pod: &Object) -> Self {
        let claim = named_claims(pod)
            .next()
            .and_then(|name| cluster.objects.values().find(|claim| claim.role == Role::Claim && claim.name() == name));
        let workload = workload_of(cluster, pod);
        let is_shared = workload.into_iter().chain(claim).any(is_singleton);
        match workload.and_then(|workload| workload.label(REF)) {
            Some(slug) if !is_shared => Author::Ref(slug.into()),
            None if workload
                .is_some_and(|workload| workload.annotation(davit_object::marks::ENVIRONMENT).is_some()) =>
            {
                Author::Main
            }
            _ => Author::Refs,
        }
    }
}

fn on_disks(cluster: &Cluster) -> Files {
    cluster.disks.values().flat_map(|disk| disk.files()).collect()
}

/// By workload and replica, where each service has its data.
fn places(cluster: &Cluster) -> HashMap<(Text, Text), Place> {
    let key = |pod: &Object| Some((workload_of(cluster, pod)?.name().into(), pod.name().rsplit('-').next()?.into()));
    cluster.pods().filter_map(|pod| key(pod).zip(place_of(pod))).collect()
}

impl Step {
    pub(super) fn check(&self, before: &Cluster, after: &Cluster, authors: &Authors, has_succeeded: bool) {
        let (kept, accepts) = (on_disks(after), self.command.consent().to_unsafe_changes);
        for (claim, disk) in &before.disks {
            for file in disk.files().iter().filter(|file| !kept.contains(*file) && !is_a_copy(file)) {
                // It is not lost while the pod that it was copied from still has it.
                let is_in_pod = after.in_pods.values().any(|files| files.contains(file));
                assert!(
                    is_in_pod || self.may_destroy(before, claim, &authors[file]),
                    "{file} of {:?} is gone from {claim}",
                    authors[file]
                );
            }
        }
        let Some(wanted) = self.wanted(before).filter(|_| !accepts) else { return };
        let now = places(after);
        for (key, place) in places(before) {
            let files = before.files_at(&place);
            let mut files = files.iter().filter(|file| !is_a_copy(file));
            match (&place, now.get(&key)) {
                (Place::Pod(_), _) if gets_a_claim(&wanted, &key.0) => {
                    let is_safe =
                        |file: &Text| kept.contains(file) || after.in_pods.values().any(|files| files.contains(file));
                    assert!(files.clone().all(is_safe), "the files of {place:?} have gone with their pod");
                }
                _ => {}
            }
            if let Some(new @ Place::Claim { .. }) = now.get(&key).filter(|_| has_succeeded) {
                let seen = after.files_at(new);
                assert!(
                    files.all(|file| seen.contains(file)),
                    "{key:?} no longer sees the files of {place:?}, and nobody was asked"
                );
            }
        }
    }

    /// The release that it deploys, if it deploys one.
    fn wanted(&self, before: &Cluster) -> Option<Rc<Release>> {
        match self.command {
            Command::Up { .. } => Some(Rc::clone(&self.release)),
            Command::Rollback { number, .. } => rollback_release(&self.identity, &before.state(&self.identity), number)
                .ok()
                .map(|(_, release)| Rc::new(release)),
            _ => None,
        }
    }

    fn may_destroy(&self, before: &Cluster, claim: &str, author: &Author) -> bool {
        let is_of_another_copy =
            |workload: &Object| !is_singleton(workload) && workload.label(REF) != self.identity.slug.as_deref();
        let is_own = match (author, &self.identity.slug) {
            (Author::Ref(own), slug) => Some(own) == slug.as_ref(),
            (_, None) => true,
            (Author::Main, Some(_)) => false,
            (Author::Refs, Some(_)) => {
                !before.workloads().any(|workload| is_of_another_copy(workload) && uses(before, workload, claim))
            }
        };
        match self.command {
            Command::Down { removes_volumes } => removes_volumes && is_own,
            Command::Import { replaces, volume } => {
                replaces
                    && is_own
                    && self
                        .release
                        .volumes
                        .get(volume)
                        .is_some_and(|volume| claim.starts_with(volume.base_name.as_str()))
            }
            _ => false,
        }
    }
}

/// Whether it mounts the claim itself, or may use a singleton that does.
fn uses(cluster: &Cluster, workload: &Object, claim: &str) -> bool {
    let mut users = cluster.pods().filter(|pod| named_claims(pod).any(|name| name == claim));
    users.any(|pod| selects(workload, pod) || workload_of(cluster, pod).is_some_and(is_singleton))
}

fn gets_a_claim(release: &Release, workload: &str) -> bool {
    let Some(workload) =
        release.objects.iter().find(|object| object.role == Role::Workload && object.name() == workload)
    else {
        return false;
    };
    let mounts = workload.containers().flat_map(|container| container.get("volumeMounts").items());
    let is_in_pod = |name: &str| {
        let mut volumes = workload.pod_template().dig(&["spec", "volumes"]).items().iter();
        volumes.any(|volume| volume.get("name").text() == name && volume.get("persistentVolumeClaim").is_null())
    };
    mounts.filter(|mount| mount.get("mountPath").text() == DATA).any(|mount| !is_in_pod(mount.get("name").text()))
}
