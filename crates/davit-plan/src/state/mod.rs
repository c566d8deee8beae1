//! What is in the cluster at the start of a run.

mod catalog;
mod draft;
mod history;
mod inspected;
mod installations;
mod members;
pub(crate) mod revision_format;

use std::collections::{BTreeMap, HashSet};

use davit_document::{Code, Diagnostic, Map, Text};
use davit_object::kinds::{PERSISTENT_VOLUME_CLAIM, POD};
use davit_object::marks::{ENVIRONMENT, K8IFY_SERVICE, NAME};
use davit_object::{Kind, Object, ObjectId, Release, Role};

pub use self::catalog::{Catalog, Place};
pub(crate) use self::draft::Draft;
pub use self::history::{History, Revision, Status, Summary};
pub use self::inspected::{Inspected, PodData, PodFolder};
pub use self::installations::{Installation, Installations, runs_elsewhere};
pub use self::members::{IDENTITY_LABELS, Member, Members, no_such_replica, service_not_running};
use crate::objects::claims::{Claims, is_unbound, named_claims, volume_name};
use crate::objects::identity::{Identity, Ownership};
use crate::objects::nodes::{LostNodes, node_of};
use crate::objects::placement::affinity_to;
use crate::objects::resources::NamespaceLimits;
use crate::objects::status::{has_ended, is_running, selects};
use crate::objects::upload_record::UploadRecord;
use crate::{Refused, refuse};

/// A command that neither deploys nor removes anything reads only workloads, pods and claims.
#[derive(Default)]
pub struct ClusterState {
    /// Whoever owns them.
    pub objects: BTreeMap<ObjectId, Object>,
    pub catalog: Catalog,
    pub history: History,
    pub inspected: Inspected,
    /// Empty unless the command has looked for them.
    pub lost_nodes: LostNodes,
    /// The Ingresses and HTTPRoutes of other namespaces. None if they are of no interest, or the user may list none.
    pub routes_elsewhere: Option<Vec<Object>>,
    /// None unless the application is on a network that projects share.
    pub networks: Option<NetworkSurvey>,
}

pub struct NetworkSurvey {
    /// The members and links of all such networks, and all other Services of this namespace and the `peers`.
    pub objects: Vec<Object>,
    /// The other namespaces that matter and have been read, each with whether the user may change it.
    pub peers: BTreeMap<Text, bool>,
    /// Whether the user may look into all namespaces.
    pub is_complete: bool,
}

impl ClusterState {
    pub fn of(objects: impl IntoIterator<Item = Object>) -> Self {
        let objects = objects.into_iter().map(|object| (object.id(), object)).collect();
        ClusterState { objects, ..ClusterState::default() }
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> + Clone {
        // The keys lie close together, so looking there first is faster.
        self.objects
            .iter()
            .filter(move |(id, object)| id.kind == kind.name && object.is(kind))
            .map(|(_, object)| object)
    }

    pub(crate) fn workloads(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().filter(|object| object.role == Role::Workload)
    }

    pub(crate) fn claims(&self) -> Claims<'_> {
        Claims::of(self.objects.values())
    }

    /// In the application's namespace.
    pub fn claim(&self, identity: &Identity, name: &str) -> Option<&Object> {
        self.objects.get(&ObjectId::new(PERSISTENT_VOLUME_CLAIM, Some(&identity.namespace), name))
    }

    /// Whether the application has any, whatever has made them.
    pub fn has_claims(&self, identity: &Identity) -> bool {
        self.claims().all().any(|claim| identity.has_claim(claim))
    }

    /// The pods of its own workloads.
    pub fn own_pods(&self, identity: &Identity, release: &Release) -> Vec<&Object> {
        let workloads = self.own_workloads(identity, release);
        self.all(POD).filter(|pod| workloads.iter().any(|workload| selects(workload, pod))).collect()
    }

    /// Whether `up` has deployed them or `convert` and another tool, the oldest first. `release` tells the latter.
    pub(crate) fn own_workloads(&self, identity: &Identity, release: &Release) -> Vec<&Object> {
        let names: HashSet<&str> =
            release.objects.iter().filter(|object| object.role == Role::Workload).map(Object::base_name).collect();
        let is_own = |workload: &&Object| match identity.ownership(workload) {
            Ownership::Own | Ownership::Singleton => true,
            Ownership::Unmarked | Ownership::Managed(_) => {
                names.contains(workload.base_name()) && workload.label(NAME).or(workload.label(K8IFY_SERVICE)).is_some()
            }
            _ => false,
        };
        let mut workloads = Vec::from_iter(self.workloads().filter(is_own));
        workloads.sort_by_key(|workload| workload.metadata("creationTimestamp"));
        workloads
    }

    /// Whether the claim holds nothing but, at most, an earlier copy of what this very pod still has.
    pub(crate) fn may_get_data_of(&self, pod_uid: &str, claim: &Object) -> bool {
        let is_mounted = self.workloads().any(|workload| volume_name(workload, claim.name()).is_some());
        !is_mounted && (is_unbound(claim) || UploadRecord::rescued_pod(claim).is_some_and(|uid| uid == pod_uid))
    }

    /// Whether the project also runs under another ref, or under none, which then needs the singletons.
    pub(crate) fn has_other_refs(&self, identity: &Identity) -> bool {
        self.history.has_other_refs || self.workloads().any(|object| identity.ownership(object) == Ownership::OtherRef)
    }

    /// Refuses a command for another environment than the one that runs.
    pub(crate) fn check_environment(&self, identity: &Identity) -> Result<(), Refused> {
        match self.history.latest() {
            Some(_) => self.history.check_environment(identity),
            None => check_environments(identity, environments(identity, self.objects.values())),
        }
    }

    /// Likewise, where no revision has been read. A claim may well be from an earlier environment.
    pub(crate) fn check_environment_of_workloads(&self, identity: &Identity) -> Result<(), Refused> {
        check_environments(identity, environments(identity, self.workloads()))
    }

    /// The `affinity` that puts a pod where one of these claims is in use. A ReadWriteOnce claim can be mounted only there.
    pub fn affinity_to_users(&self, is_wanted: impl Fn(&str) -> bool) -> Option<Map> {
        let users = self.all(POD).filter(|pod| !has_ended(pod) && named_claims(pod).any(&is_wanted));
        let users = users.filter(|pod| node_of(pod).is_some());
        node_of(users.min_by_key(|pod| (pod.is_deleted(), !is_running(pod)))?).map(affinity_to)
    }

    /// Of the application's namespace.
    pub fn limits(&self, identity: &Identity) -> NamespaceLimits<'_> {
        let own =
            Vec::from_iter(self.objects.values().filter(|object| object.namespace() == Some(&identity.namespace)));
        NamespaceLimits::of(own.into_iter())
    }
}

/// Old snapshots and Jobs keep the environment that they were made for.
fn environments<'o>(identity: &Identity, objects: impl Iterator<Item = &'o Object>) -> impl Iterator<Item = &'o str> {
    let current = objects.filter(|object| identity.controls(object) && !object.has_hashed_name());
    current.filter_map(|object| object.annotation(ENVIRONMENT))
}

fn check_environments<'e>(identity: &Identity, found: impl IntoIterator<Item = &'e str>) -> Result<(), Refused> {
    refuse(found.into_iter().find(|name| *name != identity.environment).map(|name| identity.wrong_environment(name)))
}

pub fn not_running(identity: &Identity) -> Diagnostic {
    let message = format!("{identity} is not running in the namespace `{}`", identity.namespace);
    Diagnostic::error(Code::NotRunning, message)
        .help("start it with `davit up -d`; if it runs in another namespace, pass `-n`")
}
