//! A cluster with as much of Kubernetes as it takes to say where each file is.

use std::collections::{BTreeMap, BTreeSet};

use davit_document::{Map, Node, Text, text};
use davit_object::kinds::{JOB, POD};
use davit_object::marks::REVISION;
use davit_object::{Object, ObjectId, Role};
use davit_plan::objects::claims::{claims_of_replica, named_claims};
use davit_plan::objects::status::selects;
use davit_plan::state::History;
use davit_plan::{ClusterState, Identity};

use super::project::DATA;

/// Each file has a name that no other has ever had.
pub(super) type Files = BTreeSet<Text>;

/// What a claim holds.
#[derive(Clone, Default)]
pub(super) struct Disk {
    /// By folder, which is empty for the root.
    pub(super) folders: BTreeMap<String, Files>,
    /// Which way the data was last moved: true for into `data`.
    pub(super) was_moved_in: Option<bool>,
}

/// Where a container's data folder really is.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Place {
    Claim { name: Text, folder: String },
    Pod(Text),
}

#[derive(Clone, Default)]
pub(super) struct Cluster {
    pub(super) objects: BTreeMap<ObjectId, Object>,
    pub(super) disks: BTreeMap<Text, Disk>,
    /// By the pod's name, the files of its emptyDir.
    pub(super) in_pods: BTreeMap<Text, Files>,
    clock: u32,
}

impl Disk {
    fn is_in(path: &str, folder: &str) -> bool {
        folder.is_empty() || path == folder || path.starts_with(&format!("{folder}/"))
    }

    /// A folder with all below it, as a disk of its own.
    pub(super) fn tree(&self, folder: &str) -> Disk {
        let inside = self.folders.iter().filter(|(path, files)| Disk::is_in(path, folder) && !files.is_empty());
        let folders = inside.map(|(path, files)| (path[folder.len()..].trim_start_matches('/').into(), files.clone()));
        Disk { folders: folders.collect(), was_moved_in: None }
    }

    pub(super) fn replace(&mut self, folder: &str, tree: Disk) {
        self.folders.retain(|path, _| !Disk::is_in(path, folder));
        self.folders.extend(
            tree.folders.into_iter().map(|(path, files)| (format!("{folder}/{path}").trim_matches('/').into(), files)),
        );
    }

    pub(super) fn files(&self) -> Files {
        self.folders.values().flatten().cloned().collect()
    }
}

/// None if it has no volume there.
pub(super) fn place_of(pod: &Object) -> Option<Place> {
    let container = pod.spec().get("containers").items()[0].get("name").text();
    let (mount, volume) = pod.volume_at(container, DATA)?;
    match volume.dig(&["persistentVolumeClaim", "claimName"]).as_str() {
        Some(name) => Some(Place::Claim { name: name.into(), folder: mount.get("subPath").text().into() }),
        None => volume.get("emptyDir").present().map(|_| Place::Pod(pod.name().into())),
    }
}

/// As a JSON merge patch does.
fn merge(node: &mut Node, changes: &Node) {
    for (key, value) in changes.entries() {
        match value.as_map() {
            Some(_) => merge(node.branch(key), value),
            None if value.is_null() => drop(node.remove(key)),
            None => node.set(key, value.clone()),
        }
    }
}

impl Cluster {
    pub(super) fn state(&self, identity: &Identity) -> ClusterState {
        let (revisions, others): (Vec<_>, Vec<_>) =
            self.objects.values().cloned().partition(|object| object.label(REVISION).is_some());
        ClusterState { history: History::new(identity, revisions), ..ClusterState::of(others) }
    }

    pub(super) fn workloads(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().filter(|object| object.role == Role::Workload)
    }

    pub(super) fn pods(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().filter(|object| object.is(POD))
    }

    pub(super) fn files_at(&self, place: &Place) -> Files {
        let files = match place {
            Place::Claim { name, folder } => self.disks[name].folders.get(folder),
            Place::Pod(name) => self.in_pods.get(name),
        };
        files.cloned().unwrap_or_default()
    }

    pub(super) fn write(&mut self, place: Place, file: Text) {
        match place {
            Place::Claim { name, folder } => {
                self.disks.get_mut(&name).unwrap().folders.entry(folder).or_default().insert(file)
            }
            Place::Pod(name) => self.in_pods.entry(name).or_default().insert(file),
        };
    }

    /// Keeps the fields that others have set in `metadata`, and a claim's storage.
    pub(super) fn apply(&mut self, object: &Object) {
        let mut body = object.body.clone();
        let held =
            |node: &Node| Node::from(Map::from_iter(node.entries().map(|(key, _)| (text!("f:{key}"), Map::new()))));
        let fields = Map::from_iter(body.entries().map(|(key, value)| (text!("f:{key}"), held(value))));
        body.branch("metadata").set(
            "managedFields",
            vec![Map::of("manager", "davit").with("operation", "Apply").with("fieldsV1", fields)],
        );
        match self.objects.get(&object.id()) {
            Some(live) if live.role == Role::Claim => self.patch(&object.id(), &body),
            Some(live) => {
                let mut metadata = live.body.get("metadata").clone();
                merge(&mut metadata, body.get("metadata"));
                body.set("metadata", metadata);
                body.set("status", live.status().clone());
                self.objects.insert(object.id(), body.into());
            }
            None => self.create(body),
        }
    }

    /// It does nothing if the name is taken.
    pub(super) fn create(&mut self, mut body: Node) {
        self.clock += 1;
        let time = jiff::Timestamp::from_second(self.clock.into()).unwrap().to_string();
        let metadata =
            Map::of("uid", self.clock.to_string()).with("resourceVersion", "1").with("creationTimestamp", time);
        merge(body.branch("metadata"), &metadata.into());
        let object = Object::from(body);
        if object.role == Role::Claim {
            self.disks.entry(object.name().into()).or_default();
        }
        self.objects.entry(object.id()).or_insert(object);
    }

    pub(super) fn patch(&mut self, id: &ObjectId, changes: &Node) {
        self.objects.get_mut(id).into_iter().for_each(|object| merge(&mut object.body, changes));
    }

    pub(super) fn bind(&mut self, claim: &str) {
        let found = self.objects.values_mut().find(|object| object.role == Role::Claim && object.name() == claim);
        let claim = found.unwrap_or_else(|| panic!("a pod mounts the PVC {claim}, which does not exist"));
        claim.body.branch("spec").set("volumeName", "disk");
        claim.body.branch("status").set("phase", "Bound");
    }

    pub(super) fn delete(&mut self, object: &Object, with_pods: bool) {
        if self.objects.get(&object.id()).is_none_or(|live| live.metadata("uid") != object.metadata("uid")) {
            return;
        }
        self.objects.remove(&object.id());
        if object.role == Role::Claim {
            assert!(
                self.pods().flat_map(named_claims).all(|name| name != object.name()),
                "{} is deleted while in use",
                object.id()
            );
            self.disks.remove(object.name());
        } else if object.is(POD) {
            self.in_pods.remove(object.name());
        } else if object.role == Role::Workload && with_pods {
            self.delete_pods(|pod| selects(object, pod));
        } else if object.role == Role::Workload {
            let pods = self.objects.values_mut().filter(|pod| pod.is(POD) && selects(object, pod));
            pods.for_each(|pod| drop(pod.body.branch("metadata").remove("ownerReferences")));
        }
    }

    pub(super) fn delete_pods(&mut self, is_chosen: impl Fn(&Object) -> bool) {
        Vec::from_iter(self.pods().filter(|pod| is_chosen(pod)).cloned()).iter().for_each(|pod| self.delete(pod, true));
    }

    /// What the controllers and the kubelet do about a workload. A Job ends at once.
    pub(super) fn reconcile(&mut self, id: &ObjectId) {
        let Some(workload) = self.objects.get(id).filter(|object| object.role == Role::Workload).cloned() else {
            return;
        };
        if workload.is(JOB) {
            let status = Map::of("conditions", vec![Map::of("type", "Complete").with("status", "True")]);
            return self.patch(id, &Map::of("status", status).into());
        }
        let template = davit_object::names::short_hash(workload.pod_template().to_json());
        let count = workload.spec().get("replicas").as_int().unwrap_or(1) as u32;
        let names = Vec::from_iter(
            (0..count).map(|ordinal| text!("{}-{}-{template}-{ordinal}", workload.name(), workload.kind())),
        );
        self.delete_pods(|pod| selects(&workload, pod) && names.iter().all(|name| name != pod.name()));
        for (name, ordinal) in names.into_iter().zip(0..) {
            let mut pod = workload.pod_template().clone();
            for (template, claim) in claims_of_replica(&workload, ordinal) {
                let mut made = davit_changes::claim_of_template(&workload, template, &claim).body;
                made.branch("metadata").set("namespace", workload.namespace());
                self.create(made);
                let volume = Map::of("name", template.dig(&["metadata", "name"]).text());
                pod.branch("spec")
                    .push("volumes", volume.with("persistentVolumeClaim", Map::of("claimName", claim)).into());
            }
            let owner = Map::of("uid", workload.metadata("uid")).with("controller", true);
            let metadata =
                Map::of("name", name).with("namespace", workload.namespace()).with("ownerReferences", vec![owner]);
            let container = pod.dig(&["spec", "containers"]).items()[0].get("name").clone();
            let running = Map::of("name", container)
                .with("state", Map::of("running", Map::of("startedAt", "1970-01-01T00:00:00Z")));
            let status = Map::of("phase", "Running").with("containerStatuses", vec![running]);
            merge(
                &mut pod,
                &Map::of("apiVersion", "v1")
                    .with("kind", POD.name)
                    .with("metadata", metadata)
                    .with("status", status)
                    .into(),
            );
            named_claims(&pod.clone().into()).for_each(|claim| self.bind(claim));
            // It adopts the pod of an earlier workload.
            self.patch(&Object::from(pod.clone()).id(), &Map::of("metadata", pod.get("metadata").clone()).into());
            self.create(pod);
        }
    }

    pub(super) fn crash(&mut self, pod: &ObjectId) {
        let status =
            &mut self.objects.get_mut(pod).unwrap().body.dig_mut(&["status", "containerStatuses"]).unwrap().items_mut()
                [0];
        status.set("state", Map::of("terminated", Map::of("exitCode", 1_i64)));
    }
}
