//! `up`, and `rollback`, which is `up` with a release from a revision.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use davit_changes::Remedy;
use davit_document::{Code, Diagnostic, Map, Node, Severity, Text, quoted_list};
use davit_object::kinds::{JOB, POD};
use davit_object::{Object, ObjectId, Release, Role, quantity};

use crate::application::Scope;
use crate::catalog::Catalog;
use crate::claims::{self, Claims, Marking, named_claims};
use crate::health::{has_ended, has_failed, is_ready, is_stuck};
use crate::identity::{is_singleton, service_of};
use crate::live::Live;
use crate::plan::{Action, Groups, Plan, Request, deleted_by};
use crate::revision::{Draft, History, Status};
use crate::stop::refuse;
use crate::{Event, Stop, rollout, steps, transfer};

/// More names than this are only counted.
const NAMES_SHOWN: usize = 12;

pub struct UpOptions {
    /// Empty for all.
    pub services: Vec<String>,
    pub waiting: Waiting,
    pub consent: Consent,
    pub rolls_back_on_failure: bool,
    /// For the pods that copy data.
    pub helper_image: Text,
}

#[derive(Clone, Copy)]
pub struct Waiting {
    /// If not, only dependencies are waited for.
    pub until_ready: bool,
    pub timeout: Option<Duration>,
}

/// What the user has agreed to beforehand.
#[derive(Clone, Copy, Default)]
pub struct Consent {
    pub to_unsafe_changes: bool,
    pub to_another_environment: bool,
    /// Yes to each question.
    pub to_questions: bool,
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

pub(crate) async fn up(scope: &Scope<'_>, release: Release, catalog: Catalog, options: &UpOptions) -> Result<(), Stop> {
    let live = Live::read(scope, &release.objects, catalog).await?;
    refuse(live.environment_mismatch(&scope.identity).filter(|_| !options.consent.to_another_environment))?;
    let request = Request { release: &release, services: &options.services, rollback_to: None };
    let errors = match deploy(scope, &live, request, options).await? {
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

pub(crate) async fn rollback(scope: &Scope<'_>, number: Option<u32>, options: &UpOptions) -> Result<(), Stop> {
    let history = History::read(scope).await?;
    history.summaries(&scope.identity)?;
    let revision = history.choose(&scope.identity, number)?;
    let (mut release, catalog) = prepare(scope, history.open(revision)?, options).await?;
    let live = Live::read(scope, &release.objects, catalog).await?;
    release.objects.iter_mut().for_each(|object| keep_grown_sizes(object, &live));
    scope.step(format!("Rolling back to revision {}", revision.number));
    let note = Diagnostic::note(Code::DataStays, "a rollback runs no Job, and the data in volumes stays as it is");
    scope
        .console
        .message(note.help("if a later migration has changed a database, the earlier program must work with that"));
    let request = Request { release: &release, services: &[], rollback_to: Some(revision.number) };
    deploy(scope, &live, request, options).await?
}

/// The inner error is that of a new release that has failed, which a rollback may mend.
async fn deploy(
    scope: &Scope<'_>,
    live: &Live,
    request: Request<'_>,
    options: &UpOptions,
) -> Result<Result<(), Stop>, Stop> {
    let outlines = claims::outlines(&scope.identity, live, &request.release.objects);
    let plan = Plan::new(&scope.identity, request, live, &outlines)?;
    let draft = Draft::of(&plan, live);
    agree(scope, live, &plan, options.consent).await?;
    advise(scope, &plan);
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
        let rolled_out = rollout::roll_out(scope, live, &plan, options.waiting).await;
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

/// Stops unless the plan can be carried out, and the user wants that.
async fn agree(scope: &Scope<'_>, live: &Live, plan: &Plan<'_>, consent: Consent) -> Result<(), Stop> {
    let (refusal, accepted): (Vec<_>, Vec<_>) = plan
        .unsafe_change(consent.to_unsafe_changes)
        .into_iter()
        .partition(|message| message.severity == Severity::Error);
    refuse(plan.obstacles(&scope.identity, live).into_iter().chain(refusal))?;
    for (code, message, question) in questions(plan) {
        if !consent.to_questions && !scope.console.confirm(Diagnostic::warning(code, &message), question).await {
            return Err(Diagnostic::error(code, message).help("nothing has been changed; `--yes` agrees to it").into());
        }
    }
    accepted.into_iter().for_each(|note| scope.console.message(note));
    Ok(())
}

/// Each with its code, what it is about, and how it is asked.
pub(crate) fn questions(plan: &Plan) -> Vec<(Code, String, &'static str)> {
    let mut taken = Vec::from_iter(plan.takeover.objects.values());
    taken.sort_by_key(|object| object.role != Role::Workload);
    let takeover = (!taken.is_empty()).then(|| {
        let list = name_list(taken.iter().map(|object| object.id()));
        (
            Code::Takeover,
            format!("`davit up` did not make these objects, and would take them over with their data: {list}"),
            "Take them over?",
        )
    });
    let pruning = plan.replaces_everything().map(|workloads| {
        let message =
            format!("this would remove every workload that the application has now: {}", name_list(workloads));
        (Code::PrunesEverything, message, "Remove them?")
    });
    takeover.into_iter().chain(pruning).collect()
}

pub(crate) fn name_list(ids: impl IntoIterator<Item = ObjectId>) -> String {
    let ids = Vec::from_iter(ids);
    let more = ids.len().checked_sub(NAMES_SHOWN).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    quoted_list(ids.iter().take(NAMES_SHOWN)) + &more.unwrap_or_default()
}

/// Says what the run leaves as it is, although the user may expect otherwise.
pub(crate) fn advise(scope: &Scope<'_>, plan: &Plan) {
    for entry in plan.entries.values().filter(|entry| entry.action == Action::Share && entry.differs()) {
        let message = "this singleton differs from the one that runs, and a ref never changes a singleton";
        let warning = Diagnostic::warning(Code::SingletonDiffers, message)
            .at(entry.object.body.span, entry.object.id().to_string());
        scope.console.message(
            warning.help("to change it for all refs, run `davit up` without `--ref`; it can name just that service"),
        );
    }
    let deleted: HashSet<&ObjectId> = plan.removals().filter_map(deleted_by).collect();
    let left = Vec::from_iter(
        plan.takeover.neighbours.iter().map(|workload| workload.id()).filter(|id| !deleted.contains(id)),
    );
    if !left.is_empty() && (!plan.takeover.objects.is_empty() || plan.sides.current.is_empty()) {
        let message = format!(
            "these workloads were deployed without `davit up` and are in no service of this project, so they stay: {}",
            name_list(left)
        );
        let help = "if one of them is a service that you have renamed, its data has not been copied; take it over under its old name first";
        scope.console.message(Diagnostic::warning(Code::WorkloadsLeftAlone, message).help(help));
    }
}

/// The objects that are wanted get their labels when they are applied.
async fn take_over(scope: &Scope<'_>, live: &Live, plan: &Plan<'_>) -> Result<(), Stop> {
    let wanted: HashSet<ObjectId> = plan.entries.values().map(|entry| entry.object.id()).collect();
    let others = plan.takeover.objects.iter().filter(|(id, object)| !wanted.contains(id) && object.role != Role::Claim);
    let label = async |(_, object): (_, &&Object)| {
        let changes = Map::of("metadata", Map::of("labels", scope.identity.labels(is_singleton(object))));
        live.catalog.collection(&scope.api, object).patch(object.name(), changes).await
    };
    Ok(crate::all(others.map(label)).await.map(drop)?)
}

/// The claims say how they were mounted until all data is in its new place, and from then on how they are to be.
async fn move_data(scope: &Scope<'_>, live: &Live, plan: &Plan<'_>, options: &UpOptions) -> Result<(), Stop> {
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

async fn mark_claims(scope: &Scope<'_>, plan: &Plan<'_>, claims: &Claims<'_>) -> Result<(), Stop> {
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
        true => has_ended(workload) && !has_failed(workload),
        false => {
            let count = |node: &Node| node.as_int().unwrap_or_default();
            let wanted = count(workload.spec().get("replicas"));
            ["readyReplicas", "updatedReplicas"].iter().all(|key| count(workload.status().get(key)) >= wanted)
        }
    };
    let workloads =
        plan.sides.current.iter().copied().filter(|object| object.role == Role::Workload && object.is_from_server());
    let selects = |workload: &Object, pod: &Object| {
        let selector = workload.spec().dig(&["selector", "matchLabels"]);
        !selector.is_blank() && selector.entries().all(|(key, value)| pod.label(key) == value.as_str())
    };
    let mut broken = live.all(POD).filter(|pod| !has_ended(pod) && !is_ready(pod) && is_stuck(pod));
    workloads.clone().all(|workload| is_well(&workload))
        && !broken.any(|pod| workloads.clone().any(|workload| selects(workload, pod)))
}

/// A volume cannot shrink, so one that has grown since a revision keeps its size in a rollback.
fn keep_grown_sizes(object: &mut Object, live: &Live) {
    const SIZE: [&str; 4] = ["spec", "resources", "requests", "storage"];
    let Some(running) = live.objects.get(&object.id()) else { return };
    let keep = |claim: &mut Node, grown: &Node| {
        let is_smaller = |size: &&mut Node| quantity::parse(size.text()) < quantity::parse(grown.dig(&SIZE).text());
        claim.dig_mut(&SIZE).filter(is_smaller).into_iter().for_each(|size| *size = grown.dig(&SIZE).clone());
    };
    if object.role == Role::Claim {
        keep(&mut object.body, &running.body);
    }
    let name = |template: &Node| Text::from(template.dig(&["metadata", "name"]).text());
    for template in object.body.dig_mut(&["spec", "volumeClaimTemplates"]).into_iter().flat_map(Node::items_mut) {
        if let Some(grown) =
            running.spec().get("volumeClaimTemplates").items().iter().find(|grown| name(grown) == name(template))
        {
            keep(template, grown);
        }
    }
}
