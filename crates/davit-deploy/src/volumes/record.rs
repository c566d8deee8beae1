//! What a claim says about the uploads into it. Later versions of davit must read it.

use davit_cluster::Error;
use davit_document::{Map, Node, Text};
use davit_object::Object;
use davit_object::kinds::PERSISTENT_VOLUME_CLAIM;
use davit_object::marks::UPLOAD;

use crate::application::Scope;

#[derive(Clone, Default)]
pub(super) struct Record {
    /// The fingerprint of the local folder when it was last copied, or when the user chose not to.
    pub(super) source: Text,
    /// The volume has one of these as long as the cluster has written nothing.
    pub(super) stamps: Vec<Text>,
    /// The empty files that the runtime may have made, which do not count.
    pub(super) mount_points: Vec<Text>,
    /// Whether the cluster is known to have written.
    pub(super) is_written: bool,
}

impl Record {
    pub(super) fn on(claim: &Object) -> Option<Self> {
        let fields: Node = serde_json::from_str(claim.annotation(UPLOAD)?).ok()?;
        let list = |key: &str| fields.get(key).items().iter().map(|item| item.text().into()).collect();
        Some(Record {
            source: fields.get("source").text().into(),
            stamps: list("stamps"),
            mount_points: list("mountPoints"),
            is_written: fields.get("written").is_true(),
        })
    }

    pub(super) fn to_json(&self) -> String {
        let fields = Map::of("source", &self.source)
            .with_any("stamps", Node::list(&self.stamps))
            .with_any("mountPoints", Node::list(&self.mount_points))
            .with_any("written", self.is_written);
        Node::from(fields).to_json()
    }

    pub(super) async fn write(&self, scope: &Scope<'_>, claim: &str) -> Result<(), Error> {
        let changes = Map::of("metadata", Map::of("annotations", Map::of(UPLOAD, self.to_json())));
        scope.api.of(PERSISTENT_VOLUME_CLAIM, scope.namespace()).patch(claim, changes).await.map(drop)
    }
}
