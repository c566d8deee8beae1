//! The typed project. Each part knows where it was written.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use davit_document::{Located, Node, Span, Text};

pub struct Project {
    pub name: Text,
    /// Where a file gives the name.
    pub name_span: Span,
    /// Whether its name comes from a Compose or env file, and not from the caller or the folder.
    pub is_named_by_files: bool,
    pub folder: PathBuf,
    /// Sorted by name.
    pub services: Vec<Service>,
    /// The services that are in no active profile. Their `env_file` has not been read.
    pub inactive: Vec<Service>,
    /// Those that an active service mounts.
    pub volumes: BTreeMap<Text, Resource>,
    /// The names of all volumes, mounted or not.
    pub declared_volumes: Vec<Text>,
    pub networks: BTreeMap<Text, Resource>,
    pub secrets: BTreeMap<Text, Resource>,
    pub configs: BTreeMap<Text, Resource>,
    /// The secrets and configs that are defined, but left out since no service uses them.
    pub unmounted: Vec<Located<Text>>,
    /// The secrets among those. A label may name one.
    pub unmounted_secrets: BTreeMap<Text, Resource>,
    /// Those that interpolation saw.
    pub variables: BTreeMap<Text, Text>,
    pub unset: Vec<Unset>,
    /// The top-level `x-` keys.
    pub extensions: Node,
}

pub struct Service {
    pub name: Located<Text>,
    pub image: Option<Located<Text>>,
    pub entrypoint: Option<Vec<Located<Text>>>,
    pub command: Option<Vec<Located<Text>>>,
    /// Sorted by name, with `env_file` merged in.
    pub environment: Vec<Variable>,
    pub labels: Vec<Label>,
    pub ports: Vec<Port>,
    pub expose: Vec<Located<(RangeInclusive<u16>, Protocol)>>,
    /// From `volumes` and then `tmpfs`.
    pub mounts: Vec<Mount>,
    pub secrets: Vec<FileMount>,
    pub configs: Vec<FileMount>,
    pub dependencies: Vec<Dependency>,
    /// Absent also when it is disabled.
    pub healthcheck: Option<Healthcheck>,
    pub replicas: Option<Located<i64>>,
    pub limits: Resources,
    pub reservations: Resources,
    /// The other keys in long syntax, checked against the schema: sizes in bytes, durations in nanoseconds.
    pub keys: Node,
}

/// A variable that is not set, and has left a value without a piece.
#[derive(Clone)]
pub struct Unset {
    /// Says which one, unless its name may be a piece of a password.
    pub label: String,
    /// Where it is named, which may be in an env file.
    pub span: Span,
    pub used_at: Span,
}

pub struct Variable {
    pub name: Located<Text>,
    /// Absent if neither the file nor the environment gave one, so that the container has no such variable.
    pub value: Option<Text>,
}

pub struct Label {
    pub name: Located<Text>,
    pub value: Located<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Protocol {
    Tcp,
    Udp,
    Sctp,
}

pub struct Port {
    pub target: u16,
    /// The first of a range; absent if the engine picks one.
    pub published: Option<u16>,
    pub protocol: Protocol,
    pub name: Option<Text>,
    pub app_protocol: Option<Text>,
    /// Published on the loopback address alone.
    pub local_only: bool,
    pub span: Span,
}

#[derive(Clone)]
pub struct Mount {
    pub source: MountSource,
    pub target: Text,
    pub read_only: bool,
    pub subpath: Option<Text>,
    /// Whether `nocopy` keeps the image's files out of a new volume.
    pub no_copy: bool,
    /// The source of a bind mount before `~` and variables are expanded, as `$DATA/db`. None for a plain relative path.
    pub written_source: Option<Text>,
    pub span: Span,
}

#[derive(Clone)]
pub enum MountSource {
    Volume(Text),
    Anonymous,
    Bind(PathBuf),
    Tmpfs {
        bytes: Option<i64>,
    },
    Image(Text),
    /// A Swarm cluster volume or a Windows pipe.
    Other,
}

pub struct FileMount {
    pub source: Text,
    /// Absolute.
    pub target: Text,
    pub mode: Option<i64>,
    pub uid: Option<Located<Text>>,
    pub gid: Option<Located<Text>>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Started,
    Healthy,
    Completed,
}

pub struct Dependency {
    pub service: Located<Text>,
    pub condition: Condition,
    pub required: bool,
    pub restart: bool,
}

pub struct Healthcheck {
    /// With the shell, if Compose uses one. Empty if the image's own test is meant.
    pub command: Vec<Text>,
    pub interval: Option<Duration>,
    pub timeout: Option<Duration>,
    pub start_period: Option<Duration>,
    pub start_interval: Option<Duration>,
    pub retries: Option<i64>,
    pub span: Span,
}

pub struct Resources {
    pub cpus: Option<Located<f64>>,
    pub memory: Option<Located<i64>>,
}

/// A volume, network, secret or config.
pub struct Resource {
    pub span: Span,
    /// Its name outside the project, if it is external.
    pub external: Option<Located<Text>>,
    pub labels: Vec<Label>,
    /// Where a secret or config comes from.
    pub content: Option<Located<Content>>,
    pub keys: Node,
}

pub enum Content {
    File(PathBuf),
    Text(Text),
    /// The name of a variable that is not set.
    Unset(Text),
}
