//! One Kubernetes object.

use davit_document::{Node, Text, text};

use crate::ObjectId;
use crate::kinds::{self, Kind, group_of};

#[derive(Clone, Debug)]
pub struct Object {
    /// Its span is the place in the user's files that messages about it point at.
    pub body: Node,
    pub owner: Owner,
    pub role: Role,
    /// Whether one copy serves every ref.
    pub is_singleton: bool,
    /// Whether it holds files of this machine that Docker would mount, so that a restart sees their changes.
    pub is_from_files: bool,
    /// Its name without the hash, if the name ends in one.
    pub(crate) base_name: Option<Text>,
}

/// What in the project an object was made for. Each name is the one in the Compose file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    Service(Text),
    Volume(Text),
    Secret(Text),
    Config(Text),
    Network(Text),
    /// The program that this service's `converter` label names has printed it.
    Converter(Text),
    /// `x-davit.backup` asks for it.
    Backup,
    /// The hosts of the routes need it for HTTPS.
    Https,
    /// It was rendered from a block.
    Block,
    /// It was read from a file or a cluster.
    Unknown,
}

/// What an object does for its owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Workload,
    /// The Service that has a service's own name.
    Address,
    /// A Service for a further name, such as a `container_name`.
    Alias,
    /// An Ingress or HTTPRoute.
    Route,
    /// The Secret with a service's variables.
    Environment,
    Claim,
    /// The key of an encrypted PersistentVolumeClaim, whose data is lost without it.
    VolumeKey,
    /// A CronJob or a Job that saves or restores data. It is no part of a rollout.
    Backup,
    /// It orders or holds certificates, or redirects to HTTPS. No rollout waits for it.
    Https,
    Other,
}

impl Object {
    pub fn new(body: Node, owner: Owner, role: Role) -> Self {
        Object { body, owner, role, is_singleton: false, is_from_files: false, base_name: None }
    }

    pub fn id(&self) -> ObjectId {
        let is_namespaced = self.known_kind().is_none_or(|kind| kind.is_namespaced);
        ObjectId {
            namespace: self.namespace().filter(|_| is_namespaced).map(Text::from),
            kind: self.kind().into(),
            group: self.group().into(),
            name: self.name().into(),
        }
    }

    pub fn api_version(&self) -> &str {
        self.body.get("apiVersion").text()
    }

    fn group(&self) -> &str {
        group_of(self.api_version())
    }

    pub fn kind(&self) -> &str {
        self.body.get("kind").text()
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.kind() == kind.name && self.group() == kind.group()
    }

    pub fn known_kind(&self) -> Option<Kind> {
        Kind::find(self.group(), self.kind())
    }

    pub fn name(&self) -> &str {
        self.metadata("name")
    }

    /// Its name without the hash that a Job or a snapshot has, which stays the same from one release to the next.
    pub fn base_name(&self) -> &str {
        self.base_name.as_deref().unwrap_or_else(|| self.name())
    }

    pub fn has_hashed_name(&self) -> bool {
        self.base_name.is_some()
    }

    pub fn set_hashed_name(&mut self, base_name: &str, hash: &str) {
        let name = Node::from(text!("{base_name}-{hash}")).at(self.body.span);
        self.body.branch("metadata").set("name", name);
        self.base_name = Some(base_name.into());
    }

    pub fn namespace(&self) -> Option<&str> {
        self.body.dig(&["metadata", "namespace"]).as_str()
    }

    /// A text field of its metadata, or `""`.
    pub fn metadata(&self, field: &str) -> &str {
        self.body.dig(&["metadata", field]).text()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.body.dig(&["metadata", "labels", key]).as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.body.dig(&["metadata", "annotations", key]).as_str()
    }

    pub fn status(&self) -> &Node {
        self.body.get("status")
    }

    pub fn spec(&self) -> &Node {
        self.body.get("spec")
    }

    /// Whether an API server has returned it, and so has filled in its defaults.
    pub fn is_from_server(&self) -> bool {
        ["uid", "resourceVersion", "creationTimestamp"].iter().any(|field| !self.metadata(field).is_empty())
    }

    /// Whether it is deleted, and only its finalizers keep it for a while.
    pub fn is_deleted(&self) -> bool {
        !self.metadata("deletionTimestamp").is_empty()
    }

    /// cert-manager keeps its Secrets when davit's own objects for it go.
    pub fn may_hold_data(&self) -> bool {
        self.role != Role::Https && self.id().may_hold_data()
    }

    fn template_path(&self) -> &'static [&'static str] {
        self.known_kind().and_then(|kind| kind.pod_template).unwrap_or(kinds::USUAL_TEMPLATE)
    }

    /// The template of a workload's pods, or a Pod itself; null for a kind without pods.
    pub fn pod_template(&self) -> &Node {
        self.body.dig(self.template_path())
    }

    pub fn pod_template_mut(&mut self) -> Option<&mut Node> {
        let path = self.template_path();
        self.body.dig_mut(path)
    }

    /// The containers of its pods, and then the init containers.
    pub fn containers(&self) -> impl Iterator<Item = &Node> + Clone {
        let pod = self.pod_template().get("spec");
        pod.get("containers").items().iter().chain(pod.get("initContainers").items())
    }

    /// The mount that a container has at `path` or nearest above it, and the pod's volume behind that.
    pub fn volume_at(&self, container: &str, path: &str) -> Option<(&Node, &Node)> {
        let mounts = self.containers().find(|fields| fields.get("name").text() == container)?.get("volumeMounts");
        let is_above = |mount: &&Node| std::path::Path::new(path).starts_with(mount.get("mountPath").text());
        let mount = mounts.items().iter().filter(is_above).max_by_key(|mount| mount.get("mountPath").text().len())?;
        let mut volumes = self.pod_template().dig(&["spec", "volumes"]).items().iter();
        Some((mount, volumes.find(|volume| volume.get("name") == mount.get("name"))?))
    }
}
