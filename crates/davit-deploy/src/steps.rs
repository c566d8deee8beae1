//! Carries out the steps of a change.

use std::time::Duration;

use davit_changes::{Cascade, Step};
use davit_cluster::{Collection, PropagationPolicy};
use davit_document::{Code, Diagnostic, Map, Span};
use davit_object::Object;
use davit_object::kinds::{PERSISTENT_VOLUME_CLAIM, POD};
use davit_object::marks::COPY_OF;
use tokio::time::{Instant, sleep};

use crate::application::Scope;
use crate::live::Live;
use crate::plan::{Plan, is_unbound};
use crate::stop::explain;
use crate::{Stop, apply, transfer, volumes};

/// A pod's grace period comes on top of it.
const DELETION_PATIENCE: Duration = Duration::from_secs(300);

/// Takes the steps that come before anything is applied.
pub(crate) async fn prepare(scope: &Scope<'_>, live: &Live, plan: &Plan<'_>, helper_image: &str) -> Result<(), Stop> {
    // Deletions that follow each other stop their pods side by side.
    let go_together = |one: &Step, next: &Step| {
        [one, next].iter().all(|step| matches!(step, Step::Delete { cascade: Cascade::Foreground, .. }))
    };
    for steps in plan.preparation.chunk_by(go_together) {
        crate::all(steps.iter().map(|step| take(scope, live, plan, step, helper_image))).await?;
    }
    Ok(())
}

async fn take(scope: &Scope<'_>, live: &Live, plan: &Plan<'_>, step: &Step, helper_image: &str) -> Result<(), Stop> {
    match step {
        Step::RequireSecret(key) => {
            for entry in plan.entries.values().filter(|entry| entry.object.id() == *key) {
                apply::entry(scope, live, entry).await?;
            }
        }
        Step::CheckDelete(objects) => {
            for object in objects.iter().filter_map(|id| live.objects.get(id)) {
                let collection = live.catalog.collection(&scope.api, object).dry_run();
                collection.delete_with(object.name(), object.metadata("uid"), PropagationPolicy::Background).await?;
            }
        }
        Step::CreateClaim(claim) => {
            let mut claim = claim.clone();
            scope.identity.mark(&mut claim, true);
            let original = claim
                .annotation(COPY_OF)
                .and_then(|name| live.all(PERSISTENT_VOLUME_CLAIM).find(|found| found.name() == name));
            original.into_iter().for_each(|original| volumes::inherit(&mut claim, original));
            let [metadata, spec] = ["metadata", "spec"].map(|key| claim.body.get(key).clone());
            match live.catalog.collection(&scope.api, &claim).create(metadata.into_map(), Map::of("spec", spec)).await {
                Err(error) if !error.is_conflict() => return Err(error.into()),
                _ => {}
            }
        }
        Step::Grow { claim, size } => {
            scope.step(format!("Growing the PVC {} to {size}", claim.name));
            let spec = Map::of("resources", Map::of("requests", Map::of("storage", size)));
            let claims = scope.api.of(PERSISTENT_VOLUME_CLAIM, claim.namespace.as_deref().unwrap_or_default());
            let advice = "if its storage class lets no volume grow, give the volume a new name as well; davit then copies the data";
            claims
                .patch(&claim.name, Map::of("spec", spec))
                .await
                .map_err(|error| explain(&error, error.to_string(), Span::NOWHERE).help(advice))?;
        }
        Step::CheckTransfer(transfer) => transfer::check(scope, live, transfer, helper_image).await?,
        Step::Transfer(transfer) => transfer::run(scope, live, plan, transfer, helper_image).await?,
        Step::Delete { object, .. } if object.known_kind() == Some(PERSISTENT_VOLUME_CLAIM) => {
            let claims = scope.api.of(PERSISTENT_VOLUME_CLAIM, object.namespace.as_deref().unwrap_or_default());
            // It may have got its storage since the plan was made.
            if let Some(claim) = claims.get(&object.name).await?.filter(is_unbound) {
                scope.step(format!("Deleting the PVC {}, which has never had storage", claim.name()));
                delete(&claims, &claim, Cascade::Foreground).await?;
            }
        }
        Step::Delete { .. } | Step::DeletePods { .. } => remove(scope, live, step).await?,
        // With real claims, each of them is a step of its own.
        Step::GrowEach { .. } => {}
    }
    Ok(())
}

/// A StatefulSet that owns its claims goes before its pods. All else goes side by side.
pub(crate) async fn remove_all(scope: &Scope<'_>, live: &Live, steps: &[Step]) -> Result<(), Stop> {
    let (of_pods, of_objects): (Vec<_>, Vec<_>) =
        steps.iter().partition(|step| matches!(step, Step::DeletePods { .. }));
    for steps in [of_objects, of_pods] {
        crate::all(steps.into_iter().map(|step| remove(scope, live, step))).await?;
    }
    Ok(())
}

/// Takes a step that deletes. It deletes only the very object that the plan was made with.
pub(crate) async fn remove(scope: &Scope<'_>, live: &Live, step: &Step) -> Result<(), Stop> {
    match step {
        Step::Delete { object, cascade } => match live.objects.get(object) {
            Some(object) => delete(&live.catalog.collection(&scope.api, object), object, *cascade).await,
            None => Ok(()),
        },
        Step::DeletePods { namespace, selector } => {
            let labels =
                Vec::from_iter(selector.iter().map(|(key, value)| format!("{key}={}", value.text()))).join(",");
            let (collection, mut pods) = (scope.api.of(POD, namespace.as_deref().unwrap_or_default()), Vec::new());
            collection.each(&labels, |pod| pods.push(pod)).await?;
            crate::all(pods.iter().map(|pod| delete(&collection, pod, Cascade::Foreground))).await.map(drop)
        }
        _ => Ok(()),
    }
}

/// Unless it is in the background, it returns once the object is gone.
pub(crate) async fn delete(collection: &Collection<'_>, object: &Object, cascade: Cascade) -> Result<(), Stop> {
    let (name, uid) = (object.name(), object.metadata("uid"));
    let propagation = match cascade {
        Cascade::Background => PropagationPolicy::Background,
        // It owns nothing, and would only have to wait for the garbage collector.
        Cascade::Foreground if object.is(POD) || object.pod_template().is_null() => PropagationPolicy::Background,
        Cascade::Foreground => PropagationPolicy::Foreground,
        Cascade::Orphan => PropagationPolicy::Orphan,
    };
    // A second deletion could take along what the first one spares.
    if !object.is_deleted() {
        collection.delete_with(name, uid, propagation).await?;
    }
    let grace = object.pod_template().dig(&["spec", "terminationGracePeriodSeconds"]).as_int().unwrap_or_default();
    let start = Instant::now();
    while cascade != Cascade::Background
        && collection.get_metadata(name).await?.is_some_and(|found| found.metadata("uid") == uid)
    {
        if start.elapsed() > DELETION_PATIENCE + Duration::from_secs(grace.unsigned_abs()) {
            let error =
                Diagnostic::error(Code::WaitTimeout, format!("{} is deleted, but does not go away", object.id()));
            return Err(error
                .help("a finalizer or a node that does not answer may hold it; run the same command again later")
                .into());
        }
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(50), Duration::from_secs(2))).await;
    }
    Ok(())
}
