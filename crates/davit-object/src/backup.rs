//! What `x-davit.backup` and the labels ask for, with the volumes and databases that it is about.

use davit_document::{Map, Node, Text, text};

use crate::{Object, Role};

/// The keys of the Secret, or how they start.
pub const VARIABLE_KEY: &str = "variable.";
pub const FILE_KEY: &str = "file.";
pub const OPTIONS_KEY: &str = "options";
/// It has the values that davit has generated for the project, as JSON.
pub const GENERATED_KEY: &str = "generated";
/// The key of the ConfigMap in which `up` notes the revision that runs. That has the Secret's name.
pub const REVISION_KEY: &str = "revision";

#[derive(Clone)]
pub struct Backup {
    /// Both as the values of labels.
    pub project: Text,
    pub environment: Text,
    pub schedule: Text,
    pub time_zone: Text,
    pub keep: Keep,
    /// That of restic.
    pub image: Text,
    pub helper_image: Text,
    pub memory_limit: Text,
    pub service_account: Option<Text>,
    pub is_for_openshift: bool,
    /// With the repository, its password and the commands of the labels. It is not frozen.
    pub secret: Object,
    /// The variables whose values the cluster provides, as entries of `env`.
    pub sourced: Vec<Node>,
    pub disks: Vec<Disk>,
    pub dumps: Vec<Dump>,
}

#[derive(Clone)]
pub struct Keep {
    pub last: Option<i64>,
    /// `daily` and its like, each with a count.
    pub periods: Vec<(&'static str, i64)>,
}

/// One claim of a volume.
#[derive(Clone)]
pub struct Disk {
    /// In a backup. It is the same under every ref, and however the volume is shared.
    pub name: Text,
    /// As in the Compose file.
    pub volume: Text,
    /// What pods call it.
    pub pod_volume: Text,
    pub claim: Text,
    /// The ordinal, if each replica has a claim of its own.
    pub replica: Option<u32>,
    /// Empty for the root.
    pub folder: &'static str,
    /// False if a label leaves it out.
    pub is_backed_up: bool,
    /// False if it is left out, or if a dump alone holds its data.
    pub has_files: bool,
    /// The base name of one that mounts it.
    pub workload: Text,
    /// The label `instance` of the pods that mount it. Empty if any node can.
    pub users: Vec<Text>,
    /// The `securityContext` of a container that can read and write all of its files.
    pub security: Map,
    pub owner: Option<(i64, i64)>,
    pub storage_class: Option<Text>,
}

/// The data of one replica of a service, as its own program writes that.
#[derive(Clone)]
pub struct Dump {
    /// In a backup.
    pub name: Text,
    /// As in the Compose file.
    pub service: Text,
    pub workload: Text,
    pub container: Text,
    pub program: Option<Program>,
    /// Whether labels name its commands.
    pub is_labelled: bool,
    /// Whether a copy of the service runs while the dump is restored.
    pub starts_service: bool,
    pub host: Text,
    /// All that lead to the service.
    pub host_names: Vec<Text>,
    pub port: Option<u16>,
    /// The labels with which a pod joins its networks.
    pub network_labels: Map,
    /// The names of the disks that it mounts.
    pub mounts: Vec<Text>,
    /// Those of them that a restore of it writes to.
    pub fills: Vec<Text>,
}

/// A kind of database that davit can dump by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Program {
    Postgres,
    Mysql,
    Mongodb,
    Redis,
}

pub fn find_workload<'o>(objects: &'o [Object], base_name: &str) -> Option<&'o Object> {
    objects.iter().find(|object| object.role == Role::Workload && object.base_name() == base_name)
}

impl Program {
    pub const ALL: [Program; 4] = [Program::Postgres, Program::Mysql, Program::Mongodb, Program::Redis];

    pub fn name(self) -> &'static str {
        match self {
            Program::Postgres => "postgres",
            Program::Mysql => "mysql",
            Program::Mongodb => "mongodb",
            Program::Redis => "redis",
        }
    }

    pub fn file_ending(self) -> &'static str {
        match self {
            Program::Postgres | Program::Mysql => "sql",
            Program::Mongodb => "archive",
            Program::Redis => "rdb",
        }
    }
}

impl Backup {
    /// Those of its Secret.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.secret.body.get("data").entries().map(|(key, _)| key)
    }

    pub fn mounted_by<'b>(&'b self, dump: &'b Dump) -> impl Iterator<Item = &'b Disk> {
        self.disks.iter().filter(|disk| dump.mounts.contains(&disk.name))
    }

    pub fn dumps_of<'b>(&'b self, disk: &'b Disk) -> impl Iterator<Item = &'b Dump> {
        self.dumps.iter().filter(|dump| dump.fills.contains(&disk.name))
    }
}

impl Dump {
    /// What a backup says of it. Only the same program can restore it.
    pub fn program_name(&self) -> &'static str {
        self.program.filter(|_| !self.is_labelled).map_or("labels", Program::name)
    }

    /// Whether it is the very file that the server reads when it starts.
    pub fn is_loaded_before_start(&self) -> bool {
        self.program == Some(Program::Redis) && !self.is_labelled
    }

    pub fn dump_key(&self) -> Text {
        text!("dump.{}", self.name)
    }

    pub fn restore_key(&self) -> Text {
        text!("restore.{}", self.name)
    }
}
