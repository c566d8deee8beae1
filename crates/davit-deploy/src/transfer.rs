//! Runs the pods that copy or move a volume's data.
//!
//! A transfer's pod has a name that follows from the transfer, and the claim that gets the data notes how far it has
//! come. So the next run goes on with a transfer that was cut short, and never repeats one that has ended.

use std::collections::HashSet;
use std::time::Duration;

use davit_changes::{Action, Cascade, Phase, Transfer};
use davit_document::{Code, Diagnostic, Map, Node, Text, text};
use davit_object::kinds::{PERSISTENT_VOLUME_CLAIM, POD};
use davit_object::marks::TRANSFER;
use davit_object::names::short_hash;
use davit_object::{Object, ObjectId, Role};
use tokio::time::sleep;

use crate::application::Scope;
use crate::claims::{Claims, named_claims};
use crate::health::has_ended;
use crate::live::Live;
use crate::plan::Plan;
use crate::secrets::Secrets;
use crate::single_pod::await_pod;
use crate::{Identity, Stop, steps};

const TICK: Duration = Duration::from_millis(500);

/// The value of [`TRANSFER`] on a claim: `copy` or `move`, `started` or `done`, and a hash of how it is to be mounted.
struct Note<'a> {
    is_move: bool,
    is_done: bool,
    layout: &'a str,
}

impl<'a> Note<'a> {
    fn on(claim: &'a Object) -> Option<Self> {
        let mut words = claim.annotation(TRANSFER)?.split(' ');
        Some(Note { is_move: words.next()? == "move", is_done: words.next()? == "done", layout: words.next()? })
    }

    fn to_text(&self) -> Text {
        text!(
            "{} {} {}",
            if self.is_move { "move" } else { "copy" },
            if self.is_done { "done" } else { "started" },
            self.layout
        )
    }
}

/// The claim that has the data, and the one that gets it.
pub(crate) fn claims_of(transfer: &Transfer) -> [&str; 2] {
    match &transfer.action {
        Action::Copy { from, to } => [&from.claim, &to.claim],
        Action::MoveIn(claim) | Action::MoveOut(claim) => [claim, claim],
    }
}

pub(crate) fn describe(transfer: &Transfer) -> String {
    match &transfer.action {
        Action::Copy { from, to } => format!("the data of the PVC {} to {}", from.claim, to.claim),
        Action::MoveIn(claim) => format!("the data of the PVC {claim} into its folder `data`"),
        Action::MoveOut(claim) => format!("the data of the PVC {claim} to its root"),
    }
}

fn namespace(transfer: &Transfer) -> &str {
    transfer.namespace.as_deref().unwrap_or_default()
}

/// How far an earlier run has come. That is void if a workload has run on the data since.
fn progress<'l>(live: &'l Live, transfer: &Transfer) -> Option<Note<'l>> {
    let ([source, target], claims) = (claims_of(transfer), Claims::of(live.objects.values()));
    let note =
        Note::on(live.objects.get(&ObjectId::new(PERSISTENT_VOLUME_CLAIM, transfer.namespace.as_deref(), target))?)?;
    let mut running = live.objects.values().filter(|object| object.role == Role::Workload && !has_ended(object));
    (!running.any(|workload| claims.mounted_by(workload).any(|claim| claim.name() == source))).then_some(note)
}

fn layout(identity: &Identity, plan: &Plan, claims: &Claims, claim: &str) -> Text {
    short_hash(claims.annotations(identity, &plan.workloads_after()).remove(claim).unwrap_or_default())
}

/// A copy leaves its source whole, but data that was being moved can be found only in its new place.
pub(crate) fn abandoned_moves(identity: &Identity, plan: &Plan, claims: &Claims) -> Vec<Diagnostic> {
    let planned: HashSet<&str> = plan.transfers().flat_map(claims_of).collect();
    let mounted: HashSet<&str> =
        plan.entries.values().flat_map(|entry| claims.mounted_by(&entry.object)).map(Object::name).collect();
    let is_abandoned = |claim: &&Object| {
        let is_finished = |note: &Note| note.is_done && note.layout == layout(identity, plan, claims, claim.name());
        let is_open = Note::on(claim).is_some_and(|note| note.is_move && !is_finished(&note));
        is_open && mounted.contains(claim.name()) && !planned.contains(claim.name())
    };
    let error = |claim: &Object| {
        let message = format!("an earlier run was cut short while it moved the data within the PVC `{}`", claim.name());
        Diagnostic::error(Code::UnsafeChange, message).help(
            "finish that first: run `davit up --accept-changes` with the Compose file of that run. No data is lost",
        )
    };
    claims.all().filter(is_abandoned).map(error).collect()
}

/// Fails unless the transfer can be made. The services still run.
pub(crate) async fn check(scope: &Scope<'_>, live: &Live, transfer: &Transfer, image: &str) -> Result<(), Stop> {
    if progress(live, transfer).is_some() {
        return Ok(());
    }
    scope.step(format!("Checking that davit can bring {}", describe(transfer)));
    let pod = run_pod(scope, transfer, image, Phase::Check).await?;
    steps::delete(&scope.api.of(POD, namespace(transfer)), &pod, Cascade::Background).await
}

pub(crate) async fn run(
    scope: &Scope<'_>,
    live: &Live,
    plan: &Plan<'_>,
    transfer: &Transfer,
    image: &str,
) -> Result<(), Stop> {
    let phase = match progress(live, transfer) {
        Some(Note { is_done: true, .. }) => return Ok(()),
        Some(_) => Phase::Resume,
        None => Phase::Run,
    };
    let ([source, claim], is_move) = (claims_of(transfer), !matches!(transfer.action, Action::Copy { .. }));
    await_unmounted(scope, namespace(transfer), source).await?;
    scope.step(format!("{} {}", if is_move { "Moving" } else { "Copying" }, describe(transfer)));
    let layout = layout(&scope.identity, plan, &Claims::of(live.objects.values()), claim);
    let note = async |is_done| {
        let annotations = Map::of(TRANSFER, Note { is_move, is_done, layout: &layout }.to_text());
        let claims = scope.api.of(PERSISTENT_VOLUME_CLAIM, namespace(transfer));
        claims.patch(claim, Map::of("metadata", Map::of("annotations", annotations))).await
    };
    note(false).await?;
    run_pod(scope, transfer, image, phase).await?;
    Ok(note(true).await.map(drop)?)
}

/// Removes the pods and notes of all transfers. Once a workload has run again, they would no longer be true.
pub(crate) async fn clear(scope: &Scope<'_>, live: &Live, plan: &Plan<'_>, claims: &Claims<'_>) -> Result<(), Stop> {
    let is_own = |object: &Object| scope.identity.controls(object);
    let has_pods =
        plan.transfers().next().is_some() || live.all(POD).any(|pod| is_own(pod) && pod.label(TRANSFER).is_some());
    if has_pods {
        let (collection, mut pods) = (scope.api.of(POD, scope.namespace()), Vec::new());
        collection.each(TRANSFER, |pod| pods.push(pod)).await?;
        crate::all(
            pods.iter().filter(|pod| is_own(pod)).map(|pod| steps::delete(&collection, pod, Cascade::Foreground)),
        )
        .await?;
    }
    let mounted: HashSet<&str> =
        plan.entries.values().flat_map(|entry| claims.mounted_by(&entry.object)).map(Object::name).collect();
    for claim in claims.all() {
        if Note::on(claim).is_some_and(|note| mounted.contains(claim.name()) || (is_own(claim) && !note.is_move)) {
            let annotations = Map::from_iter([(TRANSFER, Node::default())]);
            let collection = live.catalog.collection(&scope.api, claim);
            collection.patch(claim.name(), Map::of("metadata", Map::of("annotations", annotations))).await?;
        }
    }
    Ok(())
}

/// A program that still writes would leave the copy behind.
async fn await_unmounted(scope: &Scope<'_>, namespace: &str, claim: &str) -> Result<(), Stop> {
    loop {
        let mut users = Vec::new();
        scope.api.of(POD, namespace).each(&text!("!{TRANSFER}"), |pod| users.push(pod)).await?;
        users.retain(|pod| !has_ended(pod) && named_claims(pod).any(|name| name == claim));
        if let Some(pod) = users.iter().find(|pod| !pod.is_deleted()) {
            let message =
                format!("the data of the PVC `{claim}` cannot be copied or moved while {} mounts it", pod.id());
            return Err(Diagnostic::error(Code::ClaimInUse, message)
                .help("stop that pod, and run the same command again")
                .into());
        } else if users.is_empty() {
            return Ok(());
        }
        sleep(TICK).await;
    }
}

/// Returns the pod once it has succeeded.
async fn run_pod(scope: &Scope<'_>, transfer: &Transfer, image: &str, phase: Phase) -> Result<Object, Stop> {
    let is_check = phase == Phase::Check;
    let pods = scope.api.of(POD, namespace(transfer));
    let name = text!("davit-{}-{}", if is_check { "check" } else { "copy" }, short_hash(describe(transfer)));
    let is_of_use =
        |pod: &Object| phase == Phase::Resume && !pod.is_deleted() && pod.status().get("phase").text() != "Failed";
    let pod = match pods.get(&name).await? {
        Some(pod) if is_of_use(&pod) => pod,
        earlier => {
            if let Some(pod) = earlier {
                steps::delete(&pods, &pod, Cascade::Foreground).await?;
            }
            let metadata = Map::of("name", &name).with("labels", scope.identity.labels(false).with(TRANSFER, "true"));
            let spec = transfer.pod(image, security(scope, transfer, image).await.into(), phase);
            pods.create(metadata, Map::of("spec", spec.with("terminationGracePeriodSeconds", 1_i64))).await?
        }
    };
    let Some(said) = await_pod(scope, &pod, |_| false).await? else { return Ok(pod) };
    let container = pod.containers().next().map(|container| container.get("name").text()).unwrap_or_default();
    let log = pods.last_lines(&name, container, 20).await.unwrap_or_default();
    steps::delete(&pods, &pod, Cascade::Background).await?;
    let outcome = if is_check {
        "no service has been stopped"
    } else {
        "no data is lost, and the same command goes on from here"
    };
    let error = Diagnostic::error(Code::TransferFailed, format!("davit cannot bring {}", describe(transfer)));
    Err(error.output(Secrets::of([].iter()).quote(&format!("{said}\n{log}"))).help(outcome).into())
}

/// Root alone can keep the owners of all files, and only the cluster knows whether it allows root.
async fn security(scope: &Scope<'_>, transfer: &Transfer, image: &str) -> Map {
    let Some(as_user) = &transfer.as_user else { return davit_object::helper::as_root() };
    let trial = Map::of("spec", Transfer::trial_pod(image, davit_object::helper::as_root().into()));
    match scope.api.of(POD, namespace(transfer)).dry_run().create(Map::of("generateName", "davit-trial-"), trial).await
    {
        Err(error) if error.has_status(400) || error.has_status(403) => as_user.clone(),
        _ => davit_object::helper::as_root(),
    }
}
