//! What a claim says about the uploads into it. Later versions of davit must read it.

use davit_document::{Map, Node, Text, text};
use davit_object::Object;
use davit_object::marks::UPLOAD;

/// The source of a claim that has got the data of a pod, once a service has used it.
const FROM_POD: &str = "pod";
/// Until then, with the pod's uid after it. Only such a claim may get the data of a pod again, and only that of the same pod.
const RESCUING: &str = "rescuing ";

#[derive(Clone, Default)]
pub struct UploadRecord {
    /// The fingerprint of the local folder when it was last copied, or when the user chose not to.
    pub source: Text,
    /// The volume has one of these as long as the cluster has written nothing.
    pub stamps: Vec<Text>,
    /// The empty files that the runtime may have made, which do not count.
    pub mount_points: Vec<Text>,
    /// Whether the cluster is known to have written.
    pub is_written: bool,
}

impl UploadRecord {
    pub fn on(claim: &Object) -> Option<Self> {
        let fields: Node = serde_json::from_str(claim.annotation(UPLOAD)?).ok()?;
        let list = |key: &str| fields.get(key).items().iter().map(|item| item.text().into()).collect();
        Some(UploadRecord {
            source: fields.get("source").text().into(),
            stamps: list("stamps"),
            mount_points: list("mountPoints"),
            is_written: fields.get("written").is_true(),
        })
    }

    pub fn to_json(&self) -> String {
        let fields = Map::of("source", &self.source)
            .with_any("stamps", Node::list(&self.stamps))
            .with_any("mountPoints", Node::list(&self.mount_points))
            .with_any("written", self.is_written);
        Node::from(fields).to_json()
    }

    pub(crate) fn rescuing(pod_uid: &str) -> Self {
        UploadRecord { source: text!("{RESCUING}{pod_uid}"), is_written: true, ..UploadRecord::default() }
    }

    pub(crate) fn rescued() -> Self {
        UploadRecord { source: FROM_POD.into(), ..UploadRecord::rescuing("") }
    }

    /// The uid of the pod whose data it has, if no service has used that yet.
    pub(crate) fn rescued_pod(claim: &Object) -> Option<Text> {
        UploadRecord::on(claim)?.source.strip_prefix(RESCUING).map(Text::from)
    }

    /// As a patch of a claim's `metadata`.
    pub fn to_metadata(&self) -> Map {
        Map::of("annotations", Map::of(UPLOAD, self.to_json()))
    }
}
