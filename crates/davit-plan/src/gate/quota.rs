//! Whether the new pods fit into the namespace's ResourceQuotas once the old ones are gone.

use davit_document::Diagnostic;
use davit_object::Object;
use davit_object::kinds::{CRON_JOB, JOB, POD};

use super::admission::report;
use crate::health::{Patience, Problem};
use crate::objects::placement::pod_spec;
use crate::objects::resources::{Quota, amount_text};
use crate::objects::status::{has_ended, selects};
use crate::{ClusterState, Identity, Operation, Plan};

/// Amounts are sums of fractions.
const SLACK: f64 = 1e-6;

pub(super) fn exceeded(
    identity: &Identity,
    state: &ClusterState,
    plan: &Plan,
    starting: &[&Object],
) -> Option<Diagnostic> {
    let limits = state.limits(identity);
    let pods = Vec::from_iter(state.all(POD).filter(|pod| !has_ended(pod)));
    let shrunk = plan.operations().filter_map(|operation| match operation {
        Operation::Apply(apply) => {
            Some(&apply.object).filter(|object| object.spec().get("replicas").as_int().is_some())
        }
        _ => None,
    });
    let others = shrunk.filter(|workload| starting.iter().all(|other| other.base_name() != workload.base_name()));
    let workloads = Vec::from_iter(starting.iter().copied().chain(others).filter(|workload| !workload.is(CRON_JOB)));
    let check = |Quota { object, resource, hard, used }: &Quota| {
        let usage = |object: &Object| limits.usage(pod_spec(object)).get(resource).copied().unwrap_or(0.0);
        let growth = |workload: &Object| {
            let own = Vec::from_iter(pods.iter().filter(|pod| !pod.is_deleted() && selects(workload, pod)));
            let stated = ["replicas", "parallelism"].iter().find_map(|key| workload.spec().get(key).as_int());
            let count = stated.map_or(own.len().max(1) as f64, |count| count as f64);
            usage(workload) * count - own.into_iter().map(|pod| usage(pod)).sum::<f64>()
        };
        let (jobs, lasting): (Vec<_>, Vec<_>) =
            workloads.iter().map(|workload| (*workload, growth(workload))).partition(|(workload, _)| workload.is(JOB));
        let now = used - pods.iter().filter(|pod| pod.is_deleted()).map(|pod| usage(pod)).sum::<f64>();
        let at_the_end = now + lasting.iter().map(|(_, more)| more).sum::<f64>();
        // A Job may run before the others grow, or after they have shrunk.
        let with_job = jobs.into_iter().map(|(job, more)| (job, more, now.min(at_the_end) + more));
        let totals = lasting.into_iter().map(|(workload, more)| (workload, more, at_the_end)).chain(with_job);
        let (workload, _, total) = totals
            .filter(|(_, more, total)| *more > SLACK && *total > hard.max(now) + SLACK)
            .max_by(|one, other| one.1.total_cmp(&other.1))?;
        let [total, hard] = [total, *hard].map(|amount| amount_text(resource, amount));
        let said = format!(
            "exceeded quota: {}, which allows {resource}={hard}; the namespace would need {total}",
            object.name()
        );
        Some(report(plan, workload, &Problem::of_refusal(&said, Patience::Unlimited)))
    };
    limits.quotas.iter().filter(|_| !starting.is_empty()).find_map(check)
}
