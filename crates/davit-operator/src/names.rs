//! The names that the installation and the running operator must agree on.

pub const NAMESPACE: &str = "davit-system";
/// The operator does nothing in these.
pub(crate) const SPARED_NAMESPACES: [&str; 4] = ["kube-system", "kube-node-lease", "kube-public", NAMESPACE];
/// On the CRD of MutableMap: the further kinds, so that `davit snapshots` looks at them too.
pub(crate) const TEMPLATE_KINDS: &str = "davit.dev/pod-templates";

pub(crate) fn is_spared(namespace: &str) -> bool {
    SPARED_NAMESPACES.contains(&namespace)
}
