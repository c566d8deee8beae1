//! The parts of a pod's `affinity`.

use davit_document::Map;

pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
/// From a pod's `spec` to the terms of which its node must meet one.
pub const NODE_TERMS: [&str; 4] = ["affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms"];

/// The term for the node of the pods with these labels.
pub fn on_node_of(labels: Map) -> Map {
    Map::of("labelSelector", Map::of("matchLabels", labels)).with("topologyKey", HOSTNAME)
}

/// A `podAffinity` or `podAntiAffinity` that only prefers that node.
pub fn preferring_node_of(labels: Map) -> Map {
    Map::of(PREFERRED, vec![Map::of("weight", 100_i64).with("podAffinityTerm", on_node_of(labels))])
}

/// The `nodeAffinity` for the nodes that meet `term`.
pub fn on_nodes(term: Map) -> Map {
    Map::of(REQUIRED, Map::of("nodeSelectorTerms", vec![term]))
}

/// The term for the node of this name.
pub fn node_named(name: &str) -> Map {
    Map::of("matchFields", vec![Map::of("key", "metadata.name").with("operator", "In").with("values", vec![name])])
}
