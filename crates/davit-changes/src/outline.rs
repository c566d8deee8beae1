//! What a comparison needs to know of a workload that no longer exists.

use davit_document::{Map, Node};
use davit_object::Object;
use davit_object::kinds::{JOB, USUAL_TEMPLATE};
use davit_object::names::image_program;

const OF_SPEC: [&str; 6] = [
    "selector",
    "serviceName",
    "podManagementPolicy",
    "ordinals",
    "persistentVolumeClaimRetentionPolicy",
    "volumeClaimTemplates",
];

/// A small stand-in for `workload`, which says where it mounts its volumes and who may read them.
/// It holds no command or variable, and a new tag or replica count does not change it.
pub fn outline(workload: &Object) -> Object {
    let pick =
        |node: &Node, keys: &[&str]| keys.iter().fold(Map::new(), |map, key| map.with(key, node.get(key).clone()));
    let (template, pod) = (workload.pod_template(), workload.pod_template().get("spec"));
    let is_claim = |volume: &&Node| !volume.get("persistentVolumeClaim").is_null();
    let container = |fields: &Node| {
        pick(fields, &["name", "securityContext", "volumeMounts"])
            .with("image", image_program(fields.get("image").text()))
    };
    let pod = pick(pod, &["securityContext", "tolerations"])
        .with("containers", Node::list(workload.containers().map(container)))
        .with_any("volumes", Node::list(pod.get("volumes").items().iter().filter(is_claim).cloned()));
    let mut body = Node::from(
        pick(&workload.body, &["apiVersion", "kind"])
            .with("metadata", Map::of("name", workload.base_name()).with("namespace", workload.namespace())),
    );
    if !workload.is(JOB) {
        body.set("spec", pick(workload.spec(), &OF_SPEC));
    }
    let path = workload.known_kind().and_then(|kind| kind.pod_template).unwrap_or(USUAL_TEMPLATE);
    *path.iter().fold(&mut body, Node::branch) =
        Map::of("metadata", pick(template.get("metadata"), &["labels"])).with("spec", pod).into();
    body.into()
}
