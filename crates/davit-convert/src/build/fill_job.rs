//! The Job that fills a volume which services with different images share.

use std::collections::BTreeMap;

use davit_document::{Map, Node, Text};
use davit_object::kinds::JOB;
use davit_object::marks::{FILLS, SAME_NODE};
use davit_object::{Object, Role};
use davit_pods::Freezer;

use super::inputs::PodInputs;
use super::{first_use, node_groups, workload};
use crate::plan::{Mount, Plan};

/// For each shared volume, the pods that mount it with their templates.
#[derive(Default)]
pub(super) struct FillJobs(BTreeMap<Text, Vec<(usize, Node)>>);

impl FillJobs {
    pub(super) fn note_mounter(&mut self, plan: &Plan, pod: usize, workload: &Object) {
        for key in plan.services_of(pod).flat_map(|service| &service.mounts).filter_map(Mount::volume) {
            if first_use::needs_job(plan, &plan.volumes[key]) {
                self.0.entry(key.clone()).or_default().push((pod, workload.pod_template().clone()));
            }
        }
    }

    pub(super) fn build(&self, plan: &Plan, freezer: &Freezer) -> Vec<Object> {
        self.0.iter().map(|(key, mounters)| job(plan, key, mounters, freezer)).collect()
    }
}

/// It runs where the first of the `mounters` may, and pulls as any of them does.
fn job(plan: &Plan, key: &str, mounters: &[(usize, Node)], freezer: &Freezer) -> Object {
    let (volume, (pod, first)) = (&plan.volumes[key], &mounters[0]);
    let specs = || mounters.iter().map(|(_, template)| template.get("spec"));
    let is_rootless =
        plan.settings.openshift || specs().all(|spec| !spec.dig(&["securityContext", "fsGroup"]).is_null());
    let mut inputs = PodInputs { is_rootless, ..PodInputs::default() };
    let claim = Map::of("persistentVolumeClaim", Map::of("claimName", &volume.identity.name));
    inputs.volumes.sources.set(&volume.identity.base_name, claim);
    first_use::fill(plan, volume, *pod, plan.uses(volume), &mut inputs);

    let mut identity =
        plan.naming.service(&first_use::job_key(volume), volume.identity.is_singleton, volume.identity.span);
    identity.owner = volume.identity.owner.clone();
    let pick =
        |node: &Node, keys: &[&str]| keys.iter().fold(Map::new(), |map, key| map.with(key, node.get(key).clone()));
    let logins = specs()
        .flat_map(|spec| spec.get("imagePullSecrets").items())
        .map(|login| (login.get("name").text(), login.clone()));
    let (spec, last) = (first.get("spec"), inputs.preparations.pop());
    let together = plan.node_group(*pod).map(node_groups::following);
    let security = ["seLinuxOptions", "fsGroup", "fsGroupChangePolicy"];
    let pod = pick(spec, &["nodeSelector", "tolerations"])
        .with_any("affinity", pick(spec.get("affinity"), &["nodeAffinity"]).with("podAffinity", together))
        .with_any(
            "securityContext",
            pick(spec.get("securityContext"), if is_rootless { &security } else { &security[..1] }),
        )
        .with_any("imagePullSecrets", Node::list(BTreeMap::from_iter(logins).into_values()))
        .with("automountServiceAccountToken", false)
        .with("restartPolicy", "Never")
        .with_any("initContainers", inputs.preparations)
        .with("containers", Node::list(last))
        .with("volumes", inputs.volumes.to_list());
    let labels = identity.labels.clone().with_all(pick(first.dig(&["metadata", "labels"]), &[SAME_NODE]));
    let spec = Map::of("template", Map::of("metadata", Map::of("labels", labels)).with("spec", pod));
    let annotations = Map::of(FILLS, &volume.identity.name);
    let mut job = identity.annotated_object(
        JOB,
        &identity.name,
        Role::Workload,
        annotations,
        Map::of("spec", spec.with("backoffLimit", 2_i64)),
    );
    workload::finish(plan, &mut job, freezer);
    job
}
