//! Each thing that davit can do to a cluster or a registry, and a plan made of them.

mod backup_job;
mod plan;
mod trial;
mod volume_claim;

use davit_changes::{Cascade, Phase, Transfer};
use davit_document::{Map, Node, Text};
use davit_object::{Object, ObjectId};

pub use self::backup_job::{BackupJob, JobResult, Work, last_words};
pub use self::plan::{CachedName, Consent, Duty, Plan, Question, Risk, Rollout, RolloutGroup, Stages, Task, Waiting};
pub use self::trial::{Disk, Trial};
pub use self::volume_claim::{ClaimUsers, VolumeClaim};
use crate::objects::scale::Cause;
use crate::objects::upload_record::UploadRecord;
use crate::state::PodFolder;

/// An object that is changed or deleted is the very one that was read: another of its name is spared.
#[derive(Clone)]
pub enum Operation {
    CreateNamespace,
    Apply(Box<Apply>),
    /// Fails if the name is taken.
    Create(Object),
    /// One that exists stays as it is.
    CreateMissing(Object),
    /// Patches labels and annotations that only davit reads.
    Mark {
        object: Object,
        metadata: Map,
    },
    Delete {
        object: Object,
        cascade: Cascade,
    },
    DeletePods {
        namespace: Option<Text>,
        selector: Map,
    },
    /// Deletes a claim, unless it has got storage in the meantime.
    DeleteUnbound(Object),
    /// Deletes each of these, unless a pod still reads it.
    Prune(Vec<Object>),
    Grow {
        claim: Object,
        size: Text,
    },
    /// Reports a claim whose disk is smaller than it asks for. With `waits`, it gives the storage time first.
    CheckGrowth {
        claim: Text,
        waits: bool,
    },
    /// Shows the addresses of these routes, and warns of those that do not work.
    CheckAddresses {
        routes: Vec<ObjectId>,
        /// Whether it gives controllers and orders time first.
        waits: bool,
        asks_dns: bool,
    },
    /// Fails unless a pod like a workload's gets a node, and its images there.
    Try(Box<Trial>),

    /// Scales these to zero, and ends once their pods are gone. `grace` replaces their own seconds to stop.
    Stop {
        workloads: Vec<Object>,
        services: Vec<Text>,
        cause: Cause,
        grace: Option<u32>,
    },
    /// Undoes a `Stop`, whatever its cause.
    Start(Object),
    /// Undoes a `Stop` only if it was a pause.
    Resume(Object),
    /// Has a workload replace its pods.
    Restart(Object),
    /// Gives a workload's pods these `volumes`, which hold newer files.
    Remount {
        workload: Object,
        volumes: Vec<Node>,
    },
    /// Applies the mounts with which `watch` brings files into a workload.
    MountFiles(Object),
    /// Has the kubelet stop a pod, which then stays with its log.
    EndPod(Object),

    /// Fails unless the transfer can be made. It changes no data.
    CheckTransfer(Transfer),
    Transfer {
        transfer: Transfer,
        phase: Phase,
    },
    /// Fails if one of these pods runs. It waits for those that are stopping.
    RequireUnused(ClaimUsers),
    /// Starts the pod through which the next six reach the claim, and finishes or undoes a swap that was cut short.
    StartHelper(Box<VolumeClaim>),
    /// Finds out whether a claim still has only what this record knows of, and if not, which files differ.
    InspectVolume {
        claim: Text,
        record: UploadRecord,
    },
    RequireEmpty(Text),
    /// Gives the folder with the claim's data another name, so that its next pod starts afresh.
    SetAside(Text),
    /// Copies new data beside the claim's own. The claim grows if it has to.
    Stage {
        claim: Text,
        source: Source,
        stamp_ignores: Option<Vec<Text>>,
    },
    /// Lets the staged data take the place of the claim's own. The claim then gets `record`, with the data's stamp.
    Swap {
        claim: Text,
        replaces: Replaces,
        record: Option<UploadRecord>,
    },
    /// Its archive gets its name only if no writer has started in the meantime or, where writers run on, no database has changed.
    Export {
        claim: Text,
        is_live: bool,
    },
    /// Removes what is left of staged and replaced data, and then the pod.
    StopHelper(Text),
    /// Copies what a container has written to this machine.
    InspectPod(PodFolder),

    /// Fails unless it succeeds. One that restores writes only beside the data of claims that a `Stage` has prepared.
    RunBackupJob(Box<BackupJob>),
    /// Applies what davit keeps for itself, such as the Secrets of a revision, in this order.
    Record(Vec<Object>),
    DeleteRevision(Object),
    /// A ref lets other runs get at the singletons again.
    UnlockSingletons,
    /// Pushes a built image under the name that the Compose file has for it.
    MoveTag(Tag),
}

#[derive(Clone)]
pub struct Apply {
    pub object: Object,
    /// What has its place in the cluster.
    pub live: Option<Object>,
    /// Whether an earlier operation deletes that.
    pub is_recreated: bool,
    /// Whether an autoscaler sets its replicas.
    pub is_autoscaled: bool,
    /// Whether it gets new pods even if their template stays the same.
    pub restarts: bool,
}

#[derive(Clone)]
pub enum Source {
    /// The volume's bound folder, which must still have this fingerprint.
    Folder {
        fingerprint: Text,
        bytes: u64,
    },
    /// A position among the contents that the executor is given.
    Import {
        position: usize,
        bytes: Option<u64>,
    },
    Pod {
        folder: PodFolder,
        bytes: u64,
    },
    /// Only room, which a later Job fills. A database may take as much of it as the present one does.
    Backup {
        bytes: u64,
        is_database: bool,
    },
}

/// Which data a swap may destroy.
#[derive(Clone)]
pub enum Replaces {
    /// It fails unless the claim is empty.
    Nothing,
    /// What this record knows of. If the cluster has written anything, it stays, and the record says so.
    Upload(UploadRecord),
    /// Only these files, which are as they were uploaded. It fails if the cluster has changed one since it was inspected.
    Files(Vec<Vec<u8>>),
    /// An earlier copy of the same pod's data, which no service has used.
    Rescue {
        pod_uid: Text,
    },
    Anything,
}

#[derive(Clone)]
pub struct Tag {
    pub name: Text,
    /// What the engine calls the built image.
    pub image: Text,
    pub is_in_podman: bool,
}

impl Apply {
    /// For an object that is not compared with any.
    pub fn of(object: Object) -> Operation {
        Operation::Apply(Box::new(Apply {
            object,
            live: None,
            is_recreated: false,
            is_autoscaled: false,
            restarts: false,
        }))
    }

    /// Leaving an autoscaler's count out would set it back to one, if davit was the last to set it.
    pub fn with_scaled_replicas(&self, live: &Object) -> Object {
        let mut object = self.object.clone();
        if self.is_autoscaled {
            object.body.branch("spec").set("replicas", live.spec().get("replicas").clone());
        }
        object
    }
}

impl Source {
    /// None for a stream.
    pub fn bytes(&self) -> Option<u64> {
        match self {
            Source::Folder { bytes, .. } | Source::Pod { bytes, .. } | Source::Backup { bytes, .. } => Some(*bytes),
            Source::Import { bytes, .. } => *bytes,
        }
    }
}

impl Operation {
    pub fn delete(object: &Object, cascade: Cascade) -> Self {
        Operation::Delete { object: object.clone(), cascade }
    }

    /// The objects that it deletes.
    pub fn deleted(&self) -> &[Object] {
        match self {
            Operation::Delete { object, .. } | Operation::DeleteUnbound(object) => std::slice::from_ref(object),
            Operation::Prune(objects) => objects,
            _ => &[],
        }
    }

    pub(crate) fn applied(&self) -> Option<ObjectId> {
        if let Operation::Apply(apply) = self { Some(apply.object.id()) } else { None }
    }
}
