//! One Kubernetes object.

use davit_document::Node;

/// How each file that davit writes begins.
pub const MANIFEST_HEADER: &str = "# Written by davit, which replaces it. Scope: ";

#[derive(Clone, Debug)]
pub struct Object {
    /// Its span is the place in the user's files that it stems from.
    pub body: Node,
    /// Whether one copy serves every ref.
    pub singleton: bool,
}

impl Object {
    pub fn kind(&self) -> &str {
        self.body.get("kind").text()
    }

    pub fn name(&self) -> &str {
        self.body.dig(&["metadata", "name"]).text()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.body.dig(&["metadata", "namespace"]).as_str()
    }

    pub fn spec(&self) -> &Node {
        self.body.get("spec")
    }

    /// Without its key, an encrypted claim is as good as deleted.
    pub fn is_volume_key(&self) -> bool {
        self.kind() == "Secret" && self.name().ends_with("-luks-key")
    }

    pub(crate) fn is_cluster_wide(&self) -> bool {
        self.kind().starts_with("Cluster")
            || self.kind().ends_with("Class")
            || matches!(self.kind(), "Namespace" | "PersistentVolume")
    }

    pub(crate) fn pod_spec_mut(&mut self) -> Option<&mut Node> {
        let path: &[&str] = if self.kind() == "CronJob" {
            &["spec", "jobTemplate", "spec", "template", "spec"]
        } else {
            &["spec", "template", "spec"]
        };
        path.iter().try_fold(&mut self.body, |node, key| node.get_mut(key))
    }

    /// The template of a workload's pods; null for any other kind.
    pub fn pod_template(&self) -> &Node {
        match self.kind() {
            "CronJob" => self.spec().dig(&["jobTemplate", "spec", "template"]),
            _ => self.spec().get("template"),
        }
    }
}
