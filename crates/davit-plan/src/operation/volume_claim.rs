//! Where in the cluster a volume's data lies, and the pod that works on it.

use std::collections::BTreeSet;

use davit_document::{Code, Diagnostic, Map, Node, Text, text};
use davit_object::Object;
use davit_object::helper::{self, NOBODY, ServiceUser};
use davit_object::kinds::POD;
use davit_object::marks::{CLAIM_ROOT, DATA_FOLDER, ENVIRONMENT, MOUNTED_BY, SAME_NODE, TRANSFER};
use davit_object::names::short_hash;
use davit_object::release::Volume;

use crate::objects::claims::{claims_of_replica, is_shared_across_nodes, is_unbound, named_claims, volume_name};
use crate::objects::identity::is_singleton;
use crate::objects::placement::{claims_of_group, node_group};
use crate::objects::status::has_ended;
use crate::{ClusterState, Identity};

/// It lets a swap end before it stops, and does not run for ever after a run that was killed.
const IDLE: &str = "trap 'while [ -e /dev/shm/busy ]; do sleep 0.1; done; exit' TERM; sleep 604800 & wait";

/// One claim of a volume.
#[derive(Clone)]
pub struct VolumeClaim {
    pub name: Text,
    /// None for a claim that the project no longer has, and in a rollback.
    pub volume: Option<Volume>,
    /// Empty for the root.
    pub folder: &'static str,
    /// One that mounts it, or is to. The helper takes its user and its nodes from that.
    pub workload: Option<Object>,
    /// The claims of the other workloads that share a node with that one.
    pub(crate) of_group: BTreeSet<Text>,
}

/// Who is in the way of the work on some claims.
#[derive(Clone)]
pub struct ClaimUsers {
    pub claims: Vec<Text>,
    /// Whether those count too that mount them read-only.
    pub with_readers: bool,
}

/// The subpaths at which a workload's programs mount the volume of this name.
fn subpaths<'w>(workload: &'w Object, volume: &str) -> Vec<&'w str> {
    let mounts = workload.containers().flat_map(|container| container.get("volumeMounts").items());
    let own = mounts.filter(|mount| mount.get("name").text() == volume && mount.get("mountPath").text() != CLAIM_ROOT);
    own.map(|mount| mount.get("subPath").text()).collect()
}

fn folder_of(subpaths: &[&str]) -> &'static str {
    if subpaths.iter().all(|path| path.split('/').next() == Some(DATA_FOLDER)) { DATA_FOLDER } else { "" }
}

impl VolumeClaim {
    pub const CONTAINER: &str = "helper";

    /// As the user knows it.
    pub fn volume_name(&self) -> &str {
        self.volume.as_ref().map_or(&self.name, |volume| &volume.name)
    }

    /// As the release's `objects` have it.
    pub(crate) fn planned(objects: &[Object], volume: &Volume, name: &Text) -> Self {
        let workload = objects.iter().find(|object| !subpaths(object, &volume.base_name).is_empty()).cloned();
        VolumeClaim {
            name: name.clone(),
            volume: Some(volume.clone()),
            folder: volume.data_folder.unwrap_or_default(),
            workload,
            of_group: BTreeSet::new(),
        }
        .among(objects)
    }

    /// With the claims of its group in `objects`.
    pub(crate) fn among(self, objects: &[Object]) -> Self {
        let member = self.workload.as_ref().filter(|workload| node_group(workload).is_some());
        VolumeClaim { of_group: member.map(|member| claims_of_group(member, objects)).unwrap_or_default(), ..self }
    }

    /// As this workload mounts it.
    pub(crate) fn of_workload(workload: &Object, name: &str) -> Self {
        let folder = volume_name(workload, name).map_or("", |volume| folder_of(&subpaths(workload, volume)));
        VolumeClaim {
            name: name.into(),
            volume: None,
            folder,
            workload: Some(workload.clone()),
            of_group: BTreeSet::new(),
        }
    }

    /// A claim that nothing mounts says how it was last mounted.
    pub(crate) fn unused(claim: &Object) -> Self {
        let outlines: Vec<Node> =
            claim.annotation(MOUNTED_BY).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        match outlines.into_iter().next() {
            Some(outline) => VolumeClaim::of_workload(&outline.into(), claim.name()),
            None => VolumeClaim {
                name: claim.name().into(),
                volume: None,
                folder: "",
                workload: None,
                of_group: BTreeSet::new(),
            },
        }
    }

    /// As the `running` workloads have them, which `convert` may have made with other flags. Else as `objects` have them.
    pub(crate) fn all_of(objects: &[Object], state: &ClusterState, running: &[&Object], volume: &Volume) -> Vec<Self> {
        let planned = Vec::from_iter(volume.claims.iter().map(|claim| VolumeClaim::planned(objects, volume, claim)));
        let name = volume.base_name.as_str();
        let users = running.iter().filter(|workload| !subpaths(workload, name).is_empty());
        let Some(&workload) = users.max_by_key(|workload| !has_ended(workload)) else { return planned };
        let is_as_planned =
            planned[0].workload.as_ref().is_some_and(|wanted| subpaths(wanted, name) == subpaths(workload, name));
        let folder = if is_as_planned { planned[0].folder } else { folder_of(&subpaths(workload, name)) };
        let mounted = state.claims().mounted_by(workload).map(Object::name);
        let mut found = Vec::from_iter(mounted.filter(|claim| volume_name(workload, claim) == Some(name)));
        found.sort_by_key(|claim| (claim.len(), *claim));
        let claim =
            |name| VolumeClaim { volume: Some(volume.clone()), folder, ..VolumeClaim::of_workload(workload, name) };
        if found.is_empty() { planned } else { found.into_iter().map(claim).collect() }
    }

    /// Whether it is a singleton's, on which this ref must not work since another copy uses it or will again.
    pub(crate) fn is_shared(&self, identity: &Identity, state: &ClusterState) -> bool {
        let Some(claim) = state.claim(identity, &self.name).filter(|_| identity.slug.is_some()) else { return false };
        let is_of_all =
            |workload: &Object| workload.is_singleton || (workload.is_from_server() && identity.shares(workload));
        let is_mounted = state.workloads().any(|workload| volume_name(workload, &self.name).is_some());
        match is_singleton(claim) {
            true => is_mounted || claim.annotation(ENVIRONMENT).is_some(),
            false => self.workload.as_ref().is_some_and(is_of_all),
        }
    }

    pub fn helper_name(identity: &Identity, claim: &str) -> Text {
        text!("davit-volume-{}", short_hash(text!("{} {claim}", identity.record_name())))
    }

    /// The `metadata` of the pod that mounts it, so that the service's own image needs no tools, and its `spec` as root and
    /// as the service's user. `now` has the pods and claims of this moment.
    pub fn helper_pod(&self, identity: &Identity, now: &ClusterState, image: &str) -> (Map, Vec<Map>) {
        let template = self.workload.as_ref().map(|workload| workload.pod_template().clone()).unwrap_or_default();
        let service = template.get("spec");
        let user = ServiceUser::of(service.get("containers").items().first().unwrap_or(&Node::default()), service);
        let id = user.user.filter(|id| *id != 0).or(user.fs_group.map(|_| NOBODY));
        let contexts = [
            (Map::of("seLinuxOptions", user.se_linux.clone()), helper::as_root()),
            (user.pod_context(), helper::unprivileged(id, user.group)),
        ];
        let container = helper::container(Self::CONTAINER, image, vec!["sh", "-c", IDLE]);
        // A new claim must get its storage where one node can mount them all.
        let is_new = now.claim(identity, &self.name).is_none_or(is_unbound);
        let neighbours = self.others(identity, now).into_iter().filter(|_| is_new).map(|claim| (claim.name(), None));
        let claims = Vec::from_iter([(self.name.as_str(), Some(CLAIM_ROOT))].into_iter().chain(neighbours));
        // A restore mounts all of a service's disks at once.
        let beside = Vec::from_iter(
            self.others(identity, now).into_iter().filter(|claim| !is_shared_across_nodes(claim)).map(Object::name),
        );
        let on_node = now
            .affinity_to_users(|claim| claim == self.name)
            .or_else(|| now.affinity_to_users(|claim| beside.contains(&claim)));
        let as_service = || {
            let keys = ["nodeAffinity", "podAffinity"].into_iter();
            keys.fold(Map::new(), |map, key| map.with(key, service.dig(&["affinity", key]).clone()))
        };
        let spec = |(of_pod, of_container): (Map, Map)| {
            helper::pod(container.clone().with("securityContext", of_container), &claims)
                .with("terminationGracePeriodSeconds", 60_i64)
                .with_any("securityContext", of_pod)
                .with_any("affinity", on_node.clone().unwrap_or_else(as_service))
                .with("nodeSelector", service.get("nodeSelector").clone())
                .with("tolerations", service.get("tolerations").clone())
                .with("imagePullSecrets", service.get("imagePullSecrets").clone())
        };
        let same_node = template.dig(&["metadata", "labels", SAME_NODE]).clone();
        let labels = identity.labels(false).with(TRANSFER, "true").with(SAME_NODE, same_node);
        (
            Map::of("name", VolumeClaim::helper_name(identity, &self.name)).with("labels", labels),
            contexts.map(spec).into(),
        )
    }

    /// The other claims of the same pod or group that have storage.
    fn others<'s>(&self, identity: &Identity, now: &'s ClusterState) -> Vec<&'s Object> {
        let Some(workload) = &self.workload else { return Vec::new() };
        let ordinal = self.name.rsplit('-').next().and_then(|ordinal| ordinal.parse().ok()).unwrap_or(0);
        let of_pod =
            claims_of_replica(workload, ordinal).map(|(_, name)| name).chain(named_claims(workload).map(Text::from));
        let names = BTreeSet::from_iter(of_pod.chain(self.of_group.iter().cloned()).filter(|name| *name != self.name));
        let claims = names.iter().filter_map(|name| now.claim(identity, name));
        claims.filter(|claim| claim.status().get("phase").text() == "Bound" && !claim.is_deleted()).collect()
    }
}

impl ClaimUsers {
    /// Of a workload or a pod.
    pub(crate) fn include(&self, user: &Object) -> bool {
        let mounts = || user.containers().flat_map(|container| container.get("volumeMounts").items());
        let counts = |name: &str| {
            let mut own = mounts()
                .filter(|mount| mount.get("name").text() == name && mount.get("mountPath").text() != CLAIM_ROOT);
            own.any(|mount| self.with_readers || !mount.get("readOnly").is_true())
        };
        !has_ended(user) && self.claims.iter().filter_map(|claim| volume_name(user, claim)).any(counts)
    }

    /// But for davit's own.
    pub fn pods<'s>(&self, state: &'s ClusterState) -> impl Iterator<Item = &'s Object> {
        state.all(POD).filter(|pod| pod.label(TRANSFER).is_none() && self.include(pod))
    }

    pub fn in_the_way(pod: &Object) -> Diagnostic {
        Diagnostic::error(Code::ClaimInUse, format!("{} mounts this volume, and davit does not stop it", pod.id()))
            .help("wait for its end or stop it, and run the same command again; no data has been changed")
    }
}
