//! What `run` and `restart` need before a pod starts: its claims, with today's content of the bound folders.

use std::collections::HashSet;

use davit_document::{Code, Diagnostic};
use davit_object::kinds::SERVICE_ACCOUNT;
use davit_object::marks::FILLS;
use davit_object::{Object, Role};

use super::comparison::Comparison;
use super::entry::Action;
use super::request::Request;
use super::steps::applying;
use super::uploads;
use crate::objects::claims::{claims_of_replica, named_claims, outlines, volume_name};
use crate::planner::expected_claims::{ExpectedClaims, from_template};
use crate::planner::generated;
use crate::{ClusterState, Identity, Operation, Plan, Refused};

/// The request names one service, without its dependencies. No object that is there is changed.
pub fn provide_storage(identity: &Identity, request: Request, state: &ClusterState) -> Result<Plan, Refused> {
    state.check_environment(identity)?;
    let outlines = outlines(identity, &state.objects, &request.release.objects);
    let comparison = Comparison::new(identity, request, state, &outlines)?;
    let mut plan = Plan { helper_image: request.options.helper_image.clone(), ..Plan::default() };
    plan.obstacles.extend(comparison.unsafe_change().map(|risk| {
        Diagnostic::error(Code::UnsafeChange, "with today's files, this service would not see the data that it has now")
            .output(risk.changes)
            .help("run `davit up` first, or pass `--as-deployed`")
    }));
    let mut claims = ExpectedClaims::of(identity, state);
    let mut uploads = uploads::decide(&comparison, &HashSet::new(), &mut claims, &mut plan);
    for group in &comparison.groups.list {
        let workload = &comparison.entries[&group.workload];
        let fills = workload.object.annotation(FILLS).is_some();
        for entry in group.objects.iter().filter_map(|position| comparison.entries.get(position)) {
            let lasts = matches!(entry.object.role, Role::Claim | Role::VolumeKey) || entry.object.is(SERVICE_ACCOUNT);
            if entry.action == Action::Create && entry.removals.is_empty() && (lasts || fills) {
                plan.before.then(applying(entry, state));
            }
        }
        if fills {
            plan.before.then(applying(workload, state));
            continue;
        }
        for upload in uploads.extract_if(.., |upload| volume_name(&workload.object, &upload.claim.name).is_some()) {
            let operations = upload.operations(&comparison, &mut claims, &mut plan)?;
            plan.before.then(operations);
        }
    }
    generated::keep(identity, request.release, state, false, &mut plan);
    Ok(plan)
}

/// Only brings the changes of bound folders into the claims that there are.
pub fn update_folders(identity: &Identity, request: Request, state: &ClusterState) -> Result<Plan, Refused> {
    let outlines = outlines(identity, &state.objects, &request.release.objects);
    let comparison = Comparison::new(identity, request, state, &outlines)?;
    let mut plan = Plan { helper_image: request.options.helper_image.clone(), ..Plan::default() };
    let mut claims = ExpectedClaims::of(identity, state);
    if comparison.unsafe_change().is_none() {
        let uploads = uploads::decide(&comparison, &HashSet::new(), &mut claims, &mut plan);
        for upload in uploads.iter().filter(|upload| state.claim(identity, &upload.claim.name).is_some()) {
            let operations = upload.operations(&comparison, &mut claims, &mut plan)?;
            plan.before.then(operations);
        }
    }
    Ok(plan)
}

/// For a pod like the first one of `workload`. A StatefulSet makes its claims only with its own pods.
pub fn claims_of_one_off(identity: &Identity, state: &ClusterState, workload: &Object) -> Vec<Operation> {
    let (mut claims, mut operations) = (ExpectedClaims::of(identity, state), Vec::new());
    for (template, name) in claims_of_replica(workload, 0) {
        operations.extend(claims.create(from_template(workload, template, &name)).or_else(|| claims.end_rescue(&name)));
    }
    operations.extend(named_claims(workload).filter_map(|name| claims.end_rescue(name)));
    operations
}
