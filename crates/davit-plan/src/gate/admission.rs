//! The API server takes a workload whose pods it will refuse. So the gate asks it about a pod itself.

use std::collections::BTreeMap;

use davit_changes::{claim_of_template, is_within};
use davit_document::{Code, Diagnostic, Map, Node};
use davit_object::kinds::{POD, SERVICE_ACCOUNT};
use davit_object::{Object, ObjectId, Role};
use davit_pods::ordinals;

use crate::health::{Patience, Problem, Report};
use crate::objects::claims::claims_of_replica;
use crate::objects::placement::pod_spec;
use crate::objects::scale::{self, Cause};
use crate::objects::status::{has_ended, selects};
use crate::operation::Apply;
use crate::{ClusterState, Identity, Operation, Plan, explain_forbidden};

/// A pod or a claim that a workload's controller is going to create.
pub struct Admission<'p> {
    pub object: Object,
    workload: &'p Object,
}

/// The workloads that get new pods. Empty unless the plan touches one that has pods, since a failure then takes nothing down.
pub(super) fn starting<'p>(identity: &Identity, state: &ClusterState, plan: &'p Plan) -> Vec<&'p Object> {
    let mut found = BTreeMap::new();
    for operation in plan.operations() {
        match operation {
            Operation::Apply(apply) if apply.object.role == Role::Workload && !only_shrinks(apply) => {
                found.insert(apply.object.base_name(), &apply.object);
            }
            Operation::Restart(workload) => found.extend([(workload.base_name(), workload)]),
            Operation::Stop { workloads, cause: Cause::Pause, .. } => {
                for workload in workloads {
                    found.entry(workload.base_name()).or_insert(workload);
                }
            }
            _ => {}
        }
    }
    found.retain(|_, workload| workload.namespace() == Some(&identity.namespace) && !scale::is_stopped(workload));
    let pods = Vec::from_iter(state.all(POD).filter(|pod| !has_ended(pod)));
    let is_at_risk = found.values().any(|workload| pods.iter().any(|pod| selects(workload, pod)));
    found.into_values().filter(|_| is_at_risk).collect()
}

fn only_shrinks(apply: &Apply) -> bool {
    let replicas = |workload: &Object| workload.spec().get("replicas").as_int();
    apply.live.as_ref().is_some_and(|live| {
        replicas(&apply.object).is_some_and(|count| Some(count) < replicas(live))
            && is_within(apply.object.pod_template(), live.pod_template())
    })
}

pub(super) fn needed<'p>(identity: &Identity, state: &ClusterState, starting: &[&'p Object]) -> Vec<Admission<'p>> {
    let mut admissions = Vec::new();
    for &workload in starting {
        let mut spec = pod_spec(workload).clone();
        let account = ObjectId::new(SERVICE_ACCOUNT, workload.namespace(), spec.get("serviceAccountName").text());
        if !state.objects.contains_key(&account) {
            ["serviceAccountName", "serviceAccount"].iter().for_each(|key| drop(spec.remove(key)));
        }
        for (template, claim) in claims_of_replica(workload, ordinals::range(workload).start) {
            let volume = Map::of("name", template.dig(&["metadata", "name"]).clone());
            spec.push("volumes", volume.with("persistentVolumeClaim", Map::of("claimName", &claim)).into());
            if state.claim(identity, &claim).is_none() {
                admissions.push(Admission { object: claim_of_template(workload, template, &claim), workload });
            }
        }
        let metadata = workload.pod_template().get("metadata").clone().into_map().with("generateName", "davit-check-");
        let pod =
            Map::of("apiVersion", POD.api_version).with("kind", POD.name).with("metadata", metadata).with("spec", spec);
        admissions.push(Admission { object: Node::from(pod).into(), workload });
    }
    admissions
}

impl Admission<'_> {
    /// None if what the API server has `said` does not hold for the real one.
    pub fn refusal(&self, plan: &Plan, said: &str) -> Option<Diagnostic> {
        let is_made_first = |object: &Object| said.contains(object.name()) && object.namespace().is_none();
        let mut applied = plan
            .operations()
            .filter_map(|operation| if let Operation::Apply(apply) = operation { Some(&apply.object) } else { None });
        // The old pod still counts, so the quota has been worked out apart.
        let is_void = (self.object.is(POD) && said.contains("exceeded quota"))
            || explain_forbidden(said).0 == Code::Forbidden
            || said.contains("dry run")
            || applied.any(is_made_first);
        let cause = said.split_once(" is forbidden: ").map_or(said, |(_, cause)| cause);
        (!is_void).then(|| report(plan, self.workload, &Problem::of_refusal(cause, Patience::Unlimited)))
    }
}

pub(super) fn report(plan: &Plan, workload: &Object, problem: &Problem) -> Diagnostic {
    let group = plan.rollout.groups.iter().find(|group| group.workload.base_name() == workload.base_name());
    let services = group.map_or(&[][..], |group| &group.services);
    Report { problem, workload, services, log: "", secrets: &plan.secrets }
        .to_diagnostic()
        .help("nothing has been changed")
}
