//! The ConfigMaps and Secrets that pods depend on.

use std::collections::HashSet;

use davit_object::Object;
use davit_pods::{ConfigKind, ConfigRef, config_refs, ordinals, pins};

/// Of a workload or a pod.
pub fn configs_read_by(object: &Object) -> impl Iterator<Item = ConfigRef> + use<> {
    let pinned = pins::in_force(object.pod_template())
        .into_iter()
        .map(|(source, snapshot)| ConfigRef::new(source.kind, snapshot));
    config_refs(object.pod_template())
        .into_iter()
        .map(|(config, _)| config)
        .chain(ordinals::names(object))
        .chain(pinned)
}

pub fn is_among(object: &Object, configs: &HashSet<ConfigRef>) -> bool {
    ConfigKind::of(object.kind()).is_some_and(|kind| configs.contains(&ConfigRef::new(kind, object.name())))
}
