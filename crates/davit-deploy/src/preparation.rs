//! The writes that come before anything is applied: labels on what is taken over, and the data in its new place.

use std::collections::HashSet;

use davit_changes::Remedy;
use davit_document::Map;
use davit_object::{Object, ObjectId, Role};

use crate::application::Scope;
use crate::claims::{self, Claims, Marking, named_claims};
use crate::identity::is_singleton;
use crate::live::Live;
use crate::plan::{Plan, deleted_by};
use crate::{Stop, UpOptions, steps, transfer};

/// The objects that are wanted get their labels when they are applied.
pub(crate) async fn take_over(scope: &Scope<'_>, live: &Live, plan: &Plan<'_>) -> Result<(), Stop> {
    let wanted: HashSet<ObjectId> = plan.entries.values().map(|entry| entry.object.id()).collect();
    let others = plan.takeover.objects.iter().filter(|(id, object)| !wanted.contains(id) && object.role != Role::Claim);
    let label = async |(_, object): (_, &&Object)| {
        let changes = Map::of("metadata", Map::of("labels", scope.identity.labels(is_singleton(object))));
        live.catalog.collection(&scope.api, object).patch(object.name(), changes).await
    };
    Ok(crate::all(others.map(label)).await.map(drop)?)
}

/// The claims say how they were mounted until all data is in its new place, and from then on how they are to be.
pub(crate) async fn move_data(
    scope: &Scope<'_>,
    live: &Live,
    plan: &Plan<'_>,
    options: &UpOptions,
) -> Result<(), Stop> {
    let known = Claims::of(live.objects.values());
    for finding in
        plan.changes.findings.iter().filter(|finding| finding.remedy == Remedy::Recreate && !plan.is_unsafe())
    {
        if plan.removals().filter_map(deleted_by).any(|id| live.objects.contains_key(id)) {
            scope.step(format!("Creating an object again, since {}", finding.change));
        }
    }
    let in_transfer: HashSet<&str> = plan.transfers().flat_map(transfer::claims_of).collect();
    let going: HashSet<&ObjectId> =
        plan.removals().chain(&plan.changes.leftovers.steps).filter_map(deleted_by).collect();
    let before = plan.sides.current.iter().chain(&plan.sides.followed).copied();
    let workloads = Vec::from_iter(
        before
            .filter(|object| object.role == Role::Workload && object.is_from_server() && going.contains(&object.id())),
    );
    if workloads.is_empty() && plan.preparation.is_empty() {
        mark_claims(scope, plan, &known).await?;
        return transfer::clear(scope, live, plan, &known).await;
    }
    Marking { workloads, external: HashSet::new(), in_transfer, left_out: HashSet::new(), retires: &|_| false }
        .write(scope, &known)
        .await?;
    steps::prepare(scope, live, plan, &options.helper_image).await?;
    let claims = claims::read(scope).await?;
    mark_claims(scope, plan, &Claims::of(&claims)).await?;
    transfer::clear(scope, live, plan, &Claims::of(&claims)).await
}

pub(crate) async fn mark_claims(scope: &Scope<'_>, plan: &Plan<'_>, claims: &Claims<'_>) -> Result<(), Stop> {
    let objects = &plan.request.release.objects;
    let made: HashSet<&str> = Claims::of(objects)
        .all()
        .chain(objects.iter().flat_map(|object| claims.of_templates(object)))
        .map(Object::name)
        .collect();
    let external = objects.iter().flat_map(named_claims).filter(|name| !made.contains(name)).collect();
    let copied: HashSet<&str> = plan.transfers().flat_map(transfer::claims_of).collect();
    let left_out = plan.sides.bystanders.iter().filter(|object| scope.identity.controls(object));
    let left_out = left_out.flat_map(|object| claims.mounted_by(object)).map(Object::name).collect();
    let retires = |claim: &Object| plan.request.is_whole() || copied.contains(claim.name());
    let mut workloads = plan.workloads_after();
    workloads.retain(|workload| !plan.sides.shared.values().any(|shared| std::ptr::eq(*shared, *workload)));
    Ok(Marking { workloads, external, in_transfer: HashSet::new(), left_out, retires: &retires }
        .write(scope, claims)
        .await?)
}
