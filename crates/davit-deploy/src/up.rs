//! `up`: the order of its stages.

use std::collections::BTreeSet;
use std::time::Duration;

use davit_document::{Node, Text};
use davit_object::kinds::{JOB, POD};
use davit_object::{Object, Release, Role};

use crate::application::Scope;
use crate::catalog::Catalog;
use crate::claims::{self, Claims};
use crate::consent::{Consent, NAMES_SHOWN, advise, agree, name_list};
use crate::deployed::selects;
use crate::health::{has_ended, has_failed, is_ready, is_ready_when_running, is_stuck};
use crate::identity::service_of;
use crate::live::Live;
use crate::plan::{Action, Groups, Plan, Request, deleted_by};
use crate::preparation::{mark_claims, move_data, take_over};
use crate::revision::{Draft, Status};
use crate::rollback::rollback;
use crate::stop::refuse;
use crate::volumes::{Folders, rescue};
use crate::{Event, Stop, rollout, steps};

pub struct UpOptions {
    /// Empty for all.
    pub services: Vec<String>,
    pub waiting: Waiting,
    pub consent: Consent,
    pub rolls_back_on_failure: bool,
    /// Whether the content of bound folders is copied into their volumes.
    pub uploads: bool,
    /// For the pods that copy data.
    pub helper_image: Text,
}

#[derive(Clone, Copy)]
pub struct Waiting {
    /// If not, only dependencies are waited for.
    pub until_ready: bool,
    pub timeout: Option<Duration>,
}

/// Marks the objects. It fails for what the cluster or the release lacks.
pub(crate) async fn prepare(
    scope: &Scope<'_>,
    mut release: Release,
    options: &UpOptions,
) -> Result<(Release, Catalog), Stop> {
    let catalog = Catalog::discover(&scope.api, &release.objects).await?;
    for object in &mut release.objects {
        scope.identity.mark(object, catalog.is_namespaced(object));
    }
    Groups::new(&release, &options.services)?;
    Ok((release, catalog))
}

pub(crate) async fn up(
    scope: &Scope<'_>,
    mut release: Release,
    catalog: Catalog,
    options: &UpOptions,
) -> Result<(), Stop> {
    let live = Live::read(scope, &release.objects, catalog).await?;
    refuse(live.environment_mismatch(&scope.identity).filter(|_| !options.consent.to_another_environment))?;
    let folders = Folders::read(&mut release, &live, options).await;
    let request = Request { release: &release, services: &options.services, rollback_to: None };
    let errors = match deploy(scope, &live, request, &folders, options).await? {
        Err(Stop::Failed(errors)) if options.rolls_back_on_failure => errors,
        outcome => return outcome,
    };
    // The evidence is shown first, since the rollback removes it.
    errors.into_iter().for_each(|error| scope.console.message(error));
    let whole = UpOptions {
        services: Vec::new(),
        helper_image: options.helper_image.clone(),
        consent: Consent { to_questions: true, ..Consent::default() },
        ..*options
    };
    rollback(scope, None, &whole).await?;
    Err(Stop::Failed(Vec::new()))
}

/// The inner error is that of a new release that has failed, which a rollback may mend.
pub(crate) async fn deploy(
    scope: &Scope<'_>,
    live: &Live,
    request: Request<'_>,
    folders: &Folders,
    options: &UpOptions,
) -> Result<Result<(), Stop>, Stop> {
    let outlines = claims::outlines(&scope.identity, live, &request.release.objects);
    let mut plan = Plan::new(&scope.identity, request, live, &outlines)?;
    let draft = Draft::of(&plan, live);
    agree(scope, live, &plan, options.consent).await?;
    advise(scope, &plan);
    let rescued = rescue(scope, live, &plan, options).await?;
    let uploads = folders.decide(scope, live, &mut plan, options, &rescued).await?;
    take_over(scope, live, &plan).await?;
    move_data(scope, live, &plan, options).await?;

    let history = &live.history;
    if let Some(latest) = history
        .latest()
        .filter(|latest| latest.status() == Status::Applied && !latest.holds(&draft) && runs_well(&plan, live))
    {
        history.set_status(scope, latest.number, Status::Succeeded).await?;
    }
    let number = history.record(scope, &draft, &describe(&plan), request.rollback_to).await?;
    let outcome = async {
        let rolled_out = rollout::roll_out(scope, live, &plan, &uploads, options.waiting).await;
        // A StatefulSet's new claims exist only now.
        let marked = mark_claims(scope, &plan, &Claims::of(&claims::read(scope).await?)).await;
        rolled_out.and(marked)
    };
    if let Err(stop) = outcome.await {
        // What has failed matters more than whether that can be noted.
        drop(history.set_status(scope, number, Status::Failed).await);
        let has_run_before =
            history.latest().is_some_and(|latest| latest.number == number && latest.status() == Status::Succeeded);
        return if has_run_before { Err(stop) } else { Ok(Err(stop)) };
    }
    prune(scope, live, &plan, &draft).await?;
    history.trim(scope, Some((&draft, number))).await?;
    history
        .set_status(scope, number, if options.waiting.until_ready { Status::Succeeded } else { Status::Applied })
        .await?;
    plan.changes
        .leftovers
        .data_notes()
        .into_iter()
        .filter(|_| request.is_whole())
        .for_each(|note| scope.console.message(note));
    let summary = format!("Revision {number} is {}", if options.waiting.until_ready { "ready" } else { "applied" });
    scope.console.event(Event::Done { summary, revision: Some(number) });
    Ok(Ok(()))
}

/// `up: migrate, web`
fn describe(plan: &Plan) -> String {
    let description = plan.request.rollback_to.map_or("up".into(), |number| format!("rollback to {number}"));
    let changed = plan
        .entries
        .values()
        .filter(|entry| matches!(entry.action, Action::Create | Action::Update | Action::Recreate));
    let names = Vec::from_iter(BTreeSet::from_iter(changed.filter_map(|entry| service_of(&entry.object))));
    match names.len() {
        0 => description,
        1..=NAMES_SHOWN => format!("{description}: {}", names.join(", ")),
        count => format!("{description}: {count} services"),
    }
}

async fn prune(scope: &Scope<'_>, live: &Live, plan: &Plan<'_>, draft: &Draft) -> Result<(), Stop> {
    if plan.pruning(live, draft, [].iter()).is_empty() {
        return Ok(());
    }
    let mut pods = Vec::new();
    scope.api.of(POD, scope.namespace()).each("", |pod| pods.push(pod)).await?;
    let steps = plan.pruning(live, draft, pods.iter());
    let pruned = steps
        .iter()
        .filter_map(deleted_by)
        .filter(|id| live.objects.get(id).is_some_and(|object| !object.has_hashed_name()));
    let pruned = Vec::from_iter(pruned.cloned());
    if !pruned.is_empty() {
        scope.step(format!("Pruning {}", name_list(pruned).replace('`', "")));
    }
    steps::remove_all(scope, live, &steps).await
}

/// Whether what an earlier run applied without waiting has become ready.
fn runs_well(plan: &Plan, live: &Live) -> bool {
    let is_well = |workload: &&Object| match workload.is(JOB) {
        true => (has_ended(workload) || is_ready_when_running(workload)) && !has_failed(workload),
        false => {
            let count = |node: &Node| node.as_int().unwrap_or_default();
            let wanted = count(workload.spec().get("replicas"));
            ["readyReplicas", "updatedReplicas"].iter().all(|key| count(workload.status().get(key)) >= wanted)
        }
    };
    let workloads =
        plan.sides.current.iter().copied().filter(|object| object.role == Role::Workload && object.is_from_server());
    let mut broken = live.all(POD).filter(|pod| !has_ended(pod) && !is_ready(pod) && is_stuck(pod));
    workloads.clone().all(|workload| is_well(&workload))
        && !broken.any(|pod| workloads.clone().any(|workload| selects(workload, pod)))
}
