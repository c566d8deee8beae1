//! The application's namespace, before it exists.

use davit_document::{Code, Diagnostic};
use davit_object::marks::{ENVIRONMENT, PROJECT, REF};
use davit_object::{Object, Release};

use super::takeover::Predecessors;
use crate::{Identity, Operation, Plan, Refused};

/// Creates it, unless the application is among the `workloads` of other namespaces. It would start again on empty volumes.
/// With `is_given`, the command line has named the namespace, and that is only a note.
pub fn create_namespace(
    identity: &Identity,
    release: &Release,
    workloads: &[Object],
    is_given: bool,
) -> Result<Plan, Refused> {
    let (predecessors, mut plan) = (Predecessors::of(identity, release), Plan::of([Operation::CreateNamespace]));
    let is_same = |workload: &&Object| match workload.label(PROJECT) {
        Some(project) => {
            let is_same_ref = project == identity.project && workload.label(REF) == identity.slug.as_deref();
            is_same_ref && workload.annotation(ENVIRONMENT) == Some(&identity.environment)
        }
        None => predecessors.include(workload),
    };
    let Some(workload) = workloads.iter().find(is_same) else { return Ok(plan) };
    let (namespace, other) = (&identity.namespace, workload.namespace().unwrap_or_default());
    let message = format!("this application already runs in the namespace `{other}`, which has {}", workload.id());
    let help = format!(
        "`-n {other}` goes on with that one and its data; `-n {namespace}` starts a second one on empty volumes"
    );
    if !is_given {
        return Err(Diagnostic::error(Code::RunsElsewhere, message).help(help).into());
    }
    plan.advice.push(Diagnostic::note(Code::RunsElsewhere, message).help(help));
    Ok(plan)
}
