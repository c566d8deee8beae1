//! A converted project: its objects, and where each service is among them.

use std::path::PathBuf;
use std::time::Duration;

use davit_document::{Node, Span, Text};

use crate::backup::Backup;
use crate::{Object, ObjectId};

/// For how long many clusters keep what a name has led to, or that it has led nowhere.
pub const DNS_CACHE: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub struct Release {
    /// Each Job comes after the Jobs that it waits for.
    pub objects: Vec<Object>,
    /// Sorted by name.
    pub services: Vec<Service>,
    /// Those that are mounted, sorted by name. A revision does not keep them.
    pub volumes: Vec<Volume>,
    /// None without `x-davit.backup`. A revision does not keep this.
    pub backup: Option<Backup>,
    /// Likewise its volumes and databases, but with no repository. It is there only for `--data-from`.
    pub copied: Option<Backup>,
    /// A revision does not keep these.
    pub generated: Vec<Generated>,
    /// The names of the services that are in no active profile.
    pub inactive: Vec<Text>,
    /// What was known of its images, in the form of a lock file. Null if nothing was.
    pub lock: Node,
    /// A revision does not keep these.
    pub unset: Vec<UnsetVariable>,
    /// The images that their registries do not have, although a node may. A revision does not keep these.
    pub missing_images: Vec<Text>,
    /// What davit has added to the hash of each Secret, unless the user has given that.
    pub salt: Option<Text>,
    /// A hash of each warning and note that converting it has given.
    pub messages: Vec<Text>,
}

/// A variable whose value `x-davit.variables` has davit generate, once.
#[derive(Clone)]
pub struct Generated {
    pub name: Text,
    pub value: Text,
    pub span: Span,
    /// Whether a singleton reads it, so that a ref has the main copy's value.
    pub is_shared: bool,
    pub origin: ValueOrigin,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ValueOrigin {
    Stored,
    /// It has come with the data: from a backup, another copy, or the variable that the services have had so far.
    WithData,
    New,
}

/// What `up` has found out about the cluster, for a project with routes. `convert` knows none of it.
#[derive(Default)]
pub struct ClusterFacts {
    pub namespace: Text,
    /// The name of the default one.
    pub ingress_class: Text,
    pub has_cert_manager: bool,
    pub forbids_roles: bool,
}

/// A variable that is not set, and a place that would have got its value.
#[derive(Clone)]
pub struct UnsetVariable {
    /// Says which one, unless its name may be a piece of a password.
    pub label: String,
    pub span: Span,
    /// The same place from the start of its line, where the key stands.
    pub with_key: Span,
    /// The service and the name, if the variable is only passed on, and so is left out of the environment.
    pub left_out: Option<(Text, Text)>,
}

/// A Compose service that runs as a container.
#[derive(Clone)]
pub struct Service {
    /// As in the Compose file.
    pub name: Text,
    /// Its name in the cluster.
    pub host_name: Text,
    pub workload: ObjectId,
    pub container: Text,
    /// False if it runs in the pod of another service.
    pub is_parent: bool,
    pub ports: Vec<Port>,
    pub dependencies: Vec<Dependency>,
    /// The services that the settings of its pod name as hosts. A revision does not keep these.
    pub connects_to: Vec<Text>,
    /// When Docker would call a container unhealthy whose `healthcheck` has never passed.
    pub unhealthy_after: Option<Duration>,
    /// The names of variables that cannot be keys of a Secret as they are.
    pub odd_variables: Vec<Text>,
    /// What `davit watch` does for it. A revision does not keep this.
    pub watch: Vec<WatchRule>,
    /// The bind mounts that are left out, since the image has those files. Likewise.
    pub source_code: Vec<SourceCode>,
    /// The service whose network it has, by `network_mode`. Likewise.
    pub network_of: Option<Text>,
    /// Where the Compose file defines it.
    pub span: Span,
}

#[derive(Clone)]
pub struct SourceCode {
    pub path: PathBuf,
    /// The path in the container.
    pub target: Text,
    pub is_read_only: bool,
}

/// One of a service's `ports`.
#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    pub target: u16,
    pub published: Option<u16>,
    /// `TCP`, `UDP` or `SCTP`.
    pub protocol: &'static str,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dependency {
    pub service: Text,
    pub condition: Condition,
    pub is_required: bool,
    /// Whether this service restarts when that one is restarted or gets new pods. A revision does not keep this.
    pub restarts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Started,
    Healthy,
    Completed,
}

/// Data that outlives a pod.
#[derive(Clone)]
pub struct Volume {
    /// As in the Compose file: `data`, `./uploads`, or `db:/var/lib/mysql` for an anonymous one.
    pub name: Text,
    /// What pods call it.
    pub base_name: Text,
    /// Its PersistentVolumeClaim, or one for each replica.
    pub claims: Vec<Text>,
    /// The folder of a claim that holds the data; None for its root.
    pub data_folder: Option<&'static str>,
    pub origin: Origin,
    /// Whether its claim is not the project's own.
    pub is_external: bool,
    /// The user and group other than root that is known to write to it.
    pub owner: Option<(i64, i64)>,
    pub span: Span,
}

impl Volume {
    pub fn bind(&self) -> Option<&Bind> {
        if let Origin::Bind(bind) = &self.origin { Some(bind) } else { None }
    }

    /// A bound folder also goes by its path, as a shell completes it.
    pub fn is_called(&self, name: &str) -> bool {
        let is_path = name.contains(std::path::is_separator);
        self.name == name
            || matches!(&self.origin, Origin::Bind(bind) if is_path && std::path::absolute(name).is_ok_and(|path| path == bind.path))
    }
}

/// What a volume is under Docker.
#[derive(Clone)]
pub enum Origin {
    /// With the engine's name for it.
    Named(Text),
    Anonymous {
        service: Text,
        path: Text,
    },
    Bind(Bind),
}

/// A file or folder of the host.
#[derive(Clone)]
pub struct Bind {
    pub path: PathBuf,
    pub is_file: bool,
    pub is_in_project: bool,
    /// Whether it is the project's folder itself.
    pub is_project: bool,
    /// Whether anything is there on this machine, or may be.
    pub has_content: bool,
    /// False if a label has asked for a volume that starts empty.
    pub is_uploaded: bool,
    /// The folders inside it that are volumes of their own, from its top.
    pub nested: Vec<Text>,
    /// Where containers mount something else inside it, from its top.
    pub mount_points: Vec<Text>,
}

/// An entry of `develop.watch`, or a bind mount of source code that was left out.
#[derive(Clone)]
pub struct WatchRule {
    pub path: PathBuf,
    pub action: WatchAction,
    /// The path in the container.
    pub target: Text,
    /// Patterns as in `.dockerignore`, from `path`.
    pub ignore: Vec<Text>,
    /// Likewise. If there are any, only these count.
    pub include: Vec<Text>,
    /// Paths inside `path` that are left out, since the container mounts something else there.
    pub mount_points: Vec<PathBuf>,
    /// Whether all files are copied at the start.
    pub initial_sync: bool,
    /// The context of the service's build, and its Dockerfile.
    pub build: Option<(PathBuf, PathBuf)>,
    pub span: Span,
}

#[derive(Clone, PartialEq)]
pub enum WatchAction {
    Sync,
    Rebuild,
    Restart,
    SyncAndRestart,
    SyncAndExec(Command),
}

/// A program to run in a container.
#[derive(Clone, Default, PartialEq)]
pub struct Command {
    pub words: Vec<Text>,
    /// Each name with its value.
    pub environment: Vec<(Text, Text)>,
    pub working_dir: Option<Text>,
}
