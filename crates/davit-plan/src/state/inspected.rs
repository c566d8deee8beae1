//! What no object says, and davit has found by looking into volumes and pods.

use std::collections::HashMap;

use davit_document::Text;

use crate::objects::merge::Merge;

/// It is empty for `diff`, which starts no program in the cluster.
#[derive(Default)]
pub struct Inspected {
    /// By claim, whether the cluster has written to it since the last upload.
    pub is_written: HashMap<Text, bool>,
    /// For those that it has written to, what can still be brought in.
    pub merges: HashMap<Text, Merge>,
    pub pod_folders: HashMap<PodFolder, PodData>,
}

/// A folder of a container that no claim stands behind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodFolder {
    pub pod: Text,
    pub pod_uid: Text,
    pub container: Text,
    pub path: Text,
    /// Whether it was empty when the pod started.
    pub started_empty: bool,
}

#[derive(Clone)]
pub enum PodData {
    /// The container has written nothing there.
    Unwritten,
    /// The executor has a copy of this many bytes.
    Saved(u64),
    /// With the cause.
    Unreadable(String),
}
