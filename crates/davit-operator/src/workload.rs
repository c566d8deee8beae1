//! An object with a pod template, and what it asks of the operator.

use std::collections::BTreeSet;

use davit_document::Node;
use davit_object::Object;
use davit_object::names::is_dns_name;
use davit_pods::marks::{FOLLOW, OFFERED};
use davit_pods::pins::{self, Pins};
use davit_pods::{ConfigRef, ordinals};

use crate::kinds::{Kind, REPLICA_SET, STATEFUL_SET};
use crate::snapshot::number;

/// Kubernetes mounts it in every pod.
const CLUSTER_AUTHORITY: &str = "kube-root-ca.crt";

pub(crate) fn template(kind: Kind, object: &Object) -> &Node {
    object.body.dig(kind.template)
}

pub(crate) fn controller(object: &Object) -> Option<&Node> {
    object.body.dig(&["metadata", "ownerReferences"]).items().iter().find(|owner| owner.get("controller").is_true())
}

/// Whether a controller makes it from a template, and would make another if this one differed.
pub(crate) fn is_stamped(kind: Kind, object: &Object) -> bool {
    controller(object).is_some_and(|owner| {
        kind == REPLICA_SET || matches!(owner.get("apiVersion").text(), "v1" | "apps/v1" | "batch/v1")
    })
}

/// Those of `names` that could be a map's, rather than a pin that is in force.
pub(crate) fn unpinned(template: &Node, mut names: BTreeSet<ConfigRef>) -> BTreeSet<ConfigRef> {
    for (source, snapshot) in pins::in_force(template) {
        names.remove(&ConfigRef::new(source.kind, snapshot));
    }
    names.retain(|config| is_dns_name(&config.name) && config.name != CLUSTER_AUTHORITY);
    names
}

/// Every ConfigMap and Secret that a pod made from it could need. None if finding that out is over a limit.
pub(crate) fn needs(kind: Kind, object: &Object) -> Option<BTreeSet<ConfigRef>> {
    let template = template(kind, object);
    let mut names = pins::named(template);
    if ordinals::annotations(template).next().is_some()
        && [STATEFUL_SET.name, "ControllerRevision"].contains(&kind.name)
    {
        // A ControllerRevision holds a part of a StatefulSet.
        let mut set = Object::from(object.body.get("data").present().unwrap_or(&object.body).clone());
        set.body.set("apiVersion", STATEFUL_SET.api_version);
        set.body.set("kind", STATEFUL_SET.name);
        let (of_replicas, is_complete) = ordinals::names_so_far(&set);
        names.extend(is_complete.then_some(of_replicas)?);
        names.extend(pins::in_force(template).into_iter().map(|(source, pin)| ConfigRef::new(source.kind, pin)));
    }
    Some(names)
}

pub(crate) fn follows(object: &Object) -> bool {
    pins::annotation(&object.body, FOLLOW) == "true"
}

/// The pins that may move by themselves, each as the newest snapshot that it has had. `noted` has the annotation.
pub(crate) fn offered(kind: Kind, object: &Object, noted: &Object) -> Pins {
    let noted = pins::parse(pins::annotation(&noted.body, OFFERED));
    let offer = |(source, pin): (ConfigRef, davit_document::Text)| {
        number(&pin)?;
        match noted.get(&source) {
            awaiting if !follows(object) => (awaiting == Some(&pin)).then_some((source, pin)),
            Some(offered) if number(offered) > number(&pin) => Some((source, offered.clone())),
            _ => Some((source, pin)),
        }
    };
    pins::in_force(template(kind, object)).into_iter().filter(|_| !kind.is_fixed()).filter_map(offer).collect()
}
