//! What the pod of a service that is not deployed needs before it can run: its claims, with their first content.

use davit_object::kinds::{PERSISTENT_VOLUME_CLAIM, SERVICE_ACCOUNT};
use davit_object::marks::FILLS;
use davit_object::{Release, Role};

use super::pod::claims_of_first_replica;
use crate::application::Scope;
use crate::catalog::Catalog;
use crate::live::Live;
use crate::plan::{Action, Plan, Request};
use crate::stop::refuse;
use crate::volumes::Folders;
use crate::{Stop, UpOptions, apply, claims};

/// `options` name the one service, and `release` has no dependencies. It changes nothing that is there.
pub(super) async fn provide(
    scope: &Scope<'_>,
    mut release: Release,
    catalog: Catalog,
    options: &UpOptions,
) -> Result<(), Stop> {
    let live = Live::read(scope, &release.objects, catalog).await?;
    refuse(live.environment_mismatch(&scope.identity))?;
    let folders = Folders::read(&mut release, &live, options).await;
    let outlines = claims::outlines(&scope.identity, &live, &release.objects);
    let request = Request { release: &release, services: &options.services, rollback_to: None };
    let mut plan = Plan::new(&scope.identity, request, &live, &outlines)?;
    let uploads = folders.decide(scope, &live, &mut plan, options, &[]).await?;
    for group in &plan.groups.list {
        let workload = &plan.entries[&group.workload];
        let fills = workload.object.annotation(FILLS).is_some();
        for entry in group.objects.iter().filter_map(|position| plan.entries.get(position)) {
            let lasts = matches!(entry.object.role, Role::Claim | Role::VolumeKey) || entry.object.is(SERVICE_ACCOUNT);
            if entry.action == Action::Create && entry.removals.is_empty() && (lasts || fills) {
                apply::entry(scope, &live, entry).await?;
            }
        }
        if fills {
            apply::entry(scope, &live, workload).await?;
            continue;
        }
        uploads.before(scope, &workload.object).await?;
        create_claims_of_templates(scope, &workload.object).await?;
    }
    Ok(())
}

/// A StatefulSet makes them only with its first pod.
pub(super) async fn create_claims_of_templates(scope: &Scope<'_>, workload: &davit_object::Object) -> Result<(), Stop> {
    let claims = scope.api.of(PERSISTENT_VOLUME_CLAIM, scope.namespace());
    for (template, name) in claims_of_first_replica(workload) {
        if claims.get_metadata(&name).await?.is_none() {
            let mut claim = davit_changes::claim_of_template(workload, template, &name);
            claim.is_singleton = crate::identity::is_singleton(workload);
            scope.identity.mark(&mut claim, true);
            claims.create(claim.body.remove("metadata").unwrap_or_default().into_map(), claim.body.into_map()).await?;
        }
    }
    Ok(())
}
