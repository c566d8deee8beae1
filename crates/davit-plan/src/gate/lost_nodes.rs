//! A pod on a lost node never ends and never gives up its disks, so a plan that needs either would only take more down.

use davit_document::Diagnostic;
use davit_object::kinds::{DAEMON_SET, DEPLOYMENT, POD};
use davit_object::{Object, Role};

use crate::objects::claims::{is_shared_across_nodes, named_claims, volume_name};
use crate::objects::placement::stops_first;
use crate::objects::status::selects;
use crate::{ClusterState, Identity, Operation, Plan};

pub(super) fn in_the_way(identity: &Identity, state: &ClusterState, plan: &Plan) -> Vec<Diagnostic> {
    let is_in_the_way = |pod: &&Object| {
        let is_exclusive = |name: &&str| !state.claim(identity, name).is_some_and(is_shared_across_nodes);
        let disks = Vec::from_iter(named_claims(pod).filter(is_exclusive));
        let has_disk_of = |workload: &Object| disks.iter().any(|claim| volume_name(workload, claim).is_some());
        let is_of = |workload: &Object| workload.role == Role::Workload && selects(workload, pod);
        let stops_new_pods = |workload: &Object| {
            has_disk_of(workload) || (is_of(workload) && stops_first(workload) && !workload.is(DAEMON_SET))
        };
        let stops_operation = |operation: &Operation| match operation {
            Operation::Apply(apply) => stops_new_pods(&apply.object),
            Operation::Restart(workload) => stops_new_pods(workload),
            Operation::Delete { object, .. } => is_of(object),
            Operation::Stop { workloads, .. } => workloads.iter().any(is_of),
            Operation::StartHelper(claim) => disks.contains(&claim.name.as_str()),
            _ => false,
        };
        // A Deployment has replaced a pod that is evicted.
        let is_replaced = |workload: &Object| workload.is(DAEMON_SET) || (workload.is(DEPLOYMENT) && pod.is_deleted());
        let mut awaited =
            plan.rollout.groups.iter().filter(|group| plan.rollout.waiting.until_ready && !group.is_changed);
        plan.operations().any(stops_operation)
            || awaited
                .any(|group| has_disk_of(&group.workload) || (is_of(&group.workload) && !is_replaced(&group.workload)))
    };
    let lost = state.all(POD).filter(|pod| !plan.outlasts_lost_nodes && state.lost_nodes.has(pod));
    state.lost_nodes.errors(lost.filter(is_in_the_way))
}
