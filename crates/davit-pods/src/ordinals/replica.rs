//! One pod of a StatefulSet while it is edited, and what must stay as its controller made it.

use std::collections::HashSet;

use davit_document::{Map, Node, Text, text};
use davit_object::Object;

/// The label that holds a pod's name.
pub const POD_NAME: &str = "statefulset.kubernetes.io/pod-name";
const POD_INDEX: &str = "apps.kubernetes.io/pod-index";
const CONTROLLER_LABELS: [&str; 3] = [POD_NAME, POD_INDEX, "controller-revision-hash"];

pub(super) struct Replica<'a> {
    pub(super) pod: &'a mut Object,
    pub(super) ordinal: u32,
    /// The pod before any annotation.
    pub(super) original: Node,
    /// Null where the StatefulSet is not at hand; its own admission has checked that.
    selector: &'a Node,
}

/// The pod as the StatefulSet controller makes it, but for its revision and owner.
pub(super) fn stamp(set: &Object, ordinal: u32) -> Object {
    let (name, template) = (text!("{}-{ordinal}", set.name()), set.pod_template());
    let labels = template.dig(&["metadata", "labels"]).clone().into_map();
    let metadata = Map::of("name", &name)
        .with("namespace", set.namespace())
        .with("labels", labels.with(POD_NAME, &name).with(POD_INDEX, ordinal.to_string()))
        .with_any("annotations", template.dig(&["metadata", "annotations"]).clone());
    let claims = set.spec().get("volumeClaimTemplates").items().iter().map(|claim| claim.dig(&["metadata", "name"]));
    let claimed: HashSet<&str> = claims.clone().map(Node::text).collect();
    let own = claims.map(|claim| {
        let source = Map::of("claimName", text!("{}-{name}", claim.text()));
        Node::from(Map::of("name", claim.text()).with("persistentVolumeClaim", source))
    });
    let others = template.dig(&["spec", "volumes"]).items().iter();
    let volumes = own.chain(others.filter(|volume| !claimed.contains(volume.get("name").text())).cloned());
    let spec = (template.get("spec").clone().into_map())
        .with("hostname", &name)
        .with_any("subdomain", set.spec().get("serviceName").clone())
        .with_any("volumes", Node::list(volumes));
    let mut pod =
        Node::from(Map::of("apiVersion", "v1").with("kind", "Pod").with("metadata", metadata).with("spec", spec));
    // Whatever has a place afterwards came from an annotation.
    pod.forget_places();
    pod.into()
}

pub(super) fn containers(pod: &Node) -> impl Iterator<Item = &Node> {
    ["initContainers", "containers"].into_iter().flat_map(|list| pod.dig(&["spec", list]).items())
}

pub(super) fn named<'n>(mut items: impl Iterator<Item = &'n Node>, name: &str) -> Option<&'n Node> {
    items.find(|item| item.get("name").text() == name)
}

pub(super) fn volumes(pod: &Node) -> impl Iterator<Item = &Node> {
    pod.dig(&["spec", "volumes"]).items().iter()
}

impl<'a> Replica<'a> {
    pub(super) fn new(pod: &'a mut Object, ordinal: u32, selector: &'a Node) -> Self {
        Replica { original: pod.body.clone(), pod, ordinal, selector }
    }

    pub(super) fn check_identity(&self) -> Result<(), String> {
        let differs = |path: &[&str]| self.original.dig(path) != self.pod.body.dig(path);
        let fixed = [["spec", "hostname"], ["spec", "subdomain"], ["metadata", "ownerReferences"]];
        if let Some([_, field]) = fixed.into_iter().find(|path| differs(path)) {
            return Err(format!("it cannot change the pod's `{field}`, which the StatefulSet sets"));
        }
        let expressions = self.selector.get("matchExpressions").items().iter().map(|term| term.get("key").text());
        let mut labels =
            self.selector.get("matchLabels").entries().map(|(key, _)| key).chain(expressions).chain(CONTROLLER_LABELS);
        if let Some(key) = labels.find(|key| differs(&["metadata", "labels", key])) {
            return Err(format!("it cannot change the label `{key}`, by which the StatefulSet knows its pods"));
        }
        match volumes(&self.original).find(|volume| self.is_own_claim(volume) && !self.is_kept(volume)) {
            Some(claim) => Err(format!(
                "it cannot change the pod's own PersistentVolumeClaim `{}`, or a mount of it",
                claim.get("name").text()
            )),
            None => Ok(()),
        }
    }

    fn is_own_claim(&self, volume: &Node) -> bool {
        let expected: Text = text!("{}-{}", volume.get("name").text(), self.original.dig(&["metadata", "name"]).text());
        volume.dig(&["persistentVolumeClaim", "claimName"]).text() == expected
    }

    /// Whether the volume is unchanged, and each container that is left finds its data where it was.
    fn is_kept(&self, volume: &Node) -> bool {
        let name = volume.get("name");
        let keeps_mounts = |before: &Node| {
            let Some(after) = named(containers(&self.pod.body), before.get("name").text()) else { return true };
            let is_same = |a: &Node, b: &Node| {
                ["name", "mountPath", "subPath", "subPathExpr"].iter().all(|key| a.get(key) == b.get(key))
            };
            let mut mounts = before.get("volumeMounts").items().iter().filter(|mount| mount.get("name") == name);
            mounts.all(|mount| after.get("volumeMounts").items().iter().any(|other| is_same(mount, other)))
        };
        named(volumes(&self.pod.body), name.text()) == Some(volume) && containers(&self.original).all(keeps_mounts)
    }
}
