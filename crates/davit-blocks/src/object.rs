//! One Kubernetes object.

use davit_document::{Node, Span, Text};

/// The annotations that stop Argo CD, Flux and Helm from deleting an object that is no longer in the manifests.
pub const KEEP: &[(&str, &str)] = &[
    ("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
    ("helm.sh/resource-policy", "keep"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
];

/// Where an init container that prepares a claim mounts the whole of it.
pub const CLAIM_ROOT: &str = "/davit-volume";

#[derive(Clone, Debug)]
pub struct Object {
    /// Its span is the place in the user's files that it stems from.
    pub body: Node,
    /// Whether one copy serves every ref.
    pub singleton: bool,
}

/// A service, as the objects that were made of it know it.
pub struct Component {
    /// As the user calls it.
    pub key: Text,
    /// In the cluster.
    pub name: Text,
    pub container: Text,
    /// The names of variables that cannot be keys of a Secret as they are.
    pub odd_variables: Vec<Text>,
    /// The span of its own objects.
    pub origin: Span,
    /// The span of the workload that it runs in.
    pub pod_origin: Span,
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

    pub fn label(&self, key: &str) -> Option<&str> {
        self.body.dig(&["metadata", "labels", key]).as_str()
    }

    pub fn spec(&self) -> &Node {
        self.body.get("spec")
    }

    /// Of the kinds that a service can become.
    pub fn is_workload(&self) -> bool {
        matches!(self.kind(), "Deployment" | "StatefulSet" | "DaemonSet" | "Job" | "CronJob")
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

    fn template_path(&self) -> &'static [&'static str] {
        match self.kind() {
            "Pod" => &[],
            "CronJob" => &["spec", "jobTemplate", "spec", "template"],
            _ => &["spec", "template"],
        }
    }

    pub(crate) fn pod_spec_mut(&mut self) -> Option<&mut Node> {
        self.pod_template_mut()?.get_mut("spec")
    }

    /// The template of a workload's pods, or a Pod itself; null for any other kind.
    pub fn pod_template(&self) -> &Node {
        self.body.dig(self.template_path())
    }

    pub fn pod_template_mut(&mut self) -> Option<&mut Node> {
        let path = self.template_path();
        self.body.dig_mut(path)
    }
}

impl From<Node> for Object {
    fn from(body: Node) -> Self {
        Object { body, singleton: false }
    }
}
