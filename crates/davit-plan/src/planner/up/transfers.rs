//! Brings data to its new place, before anything is applied.
//!
//! The claim that gets the data notes how far a transfer has come. So the next run goes on with one that was cut short, and
//! never repeats one that has ended. The claims say how they were mounted until all data is in its new place, and from then on
//! how they are to be.

use std::collections::HashSet;

use davit_changes::{Action, Cascade, Phase, Remedy, Step, Transfer};
use davit_document::{Code, Diagnostic, Map, Node, Text};
use davit_object::kinds::{PERSISTENT_VOLUME_CLAIM, POD};
use davit_object::marks::{COPY_OF, NEEDED_SIZE, TRANSFER, UPLOAD};
use davit_object::names::short_hash;
use davit_object::{Object, ObjectId, Role};

use super::comparison::{Comparison, deleted_by};
use super::steps::deletion;
use crate::objects::claims::{Claims, named_claims};
use crate::objects::size;
use crate::objects::status::has_ended;
use crate::objects::transfer_note::TransferNote;
use crate::operation::{ClaimUsers, Stages, Task};
use crate::planner::expected_claims::{ExpectedClaims, Marking};
use crate::{ClusterState, Operation};

fn target(transfer: &Transfer) -> ObjectId {
    ObjectId::new(PERSISTENT_VOLUME_CLAIM, transfer.namespace.as_deref(), transfer.claims()[1])
}

/// How far an earlier run has come. That is void if a workload has run on the data since.
fn progress<'s>(state: &'s ClusterState, transfer: &Transfer) -> Option<TransferNote<'s>> {
    let ([source, _], claims) = (transfer.claims(), state.claims());
    let note = TransferNote::on(state.objects.get(&target(transfer))?)?;
    let mut running = state.workloads().filter(|workload| !has_ended(workload));
    (!running.any(|workload| claims.mounted_by(workload).any(|claim| claim.name() == source))).then_some(note)
}

fn layout(comparison: &Comparison, claims: &Claims, claim: &str) -> Text {
    short_hash(claims.annotations(comparison.identity, &comparison.workloads_after()).remove(claim).unwrap_or_default())
}

fn mounted<'c>(comparison: &Comparison, claims: &Claims<'c>) -> HashSet<&'c str> {
    comparison.entries.values().flat_map(|entry| claims.mounted_by(&entry.object)).map(Object::name).collect()
}

/// A copy leaves its source whole, but data that was being moved can be found only in its new place.
pub(super) fn abandoned_moves(comparison: &Comparison, claims: &Claims) -> Vec<Diagnostic> {
    let planned: HashSet<&str> = comparison.transfers().flat_map(Transfer::claims).collect();
    let mounted = mounted(comparison, claims);
    let is_abandoned = |claim: &&Object| {
        let is_finished = |note: &TransferNote| note.is_done && note.layout == layout(comparison, claims, claim.name());
        let is_open = TransferNote::on(claim).is_some_and(|note| note.is_move && !is_finished(&note));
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

pub(super) fn prepare(comparison: &Comparison, claims: &mut ExpectedClaims, stages: &mut Stages) {
    let (state, existing) = (comparison.state, &comparison.existing);
    if comparison.transfers().next().is_none()
        && comparison.removals().filter_map(deleted_by).any(|id| state.objects.contains_key(id))
    {
        let findings = comparison.changes.findings.iter().filter(|finding| finding.remedy == Remedy::Recreate);
        stages.then(findings.fold(Task::default(), |task, finding| {
            task.announced(format!("Creating an object again, since {}", finding.change))
        }));
    }
    let going: HashSet<&ObjectId> =
        comparison.removals().chain(&comparison.changes.leftovers.steps).filter_map(deleted_by).collect();
    let is_going =
        |object: &&Object| object.role == Role::Workload && object.is_from_server() && going.contains(&object.id());
    stages.side_by_side(claims.mark_all(&Marking {
        workloads: existing.current.iter().chain(&existing.unpruned).copied().filter(is_going).collect(),
        external: HashSet::new(),
        in_transfer: comparison.transfers().flat_map(Transfer::claims).collect(),
        left_out: HashSet::new(),
        retires: &|_| false,
    }));
    // Deletions that follow each other stop their pods side by side.
    let go_together = |one: &Step, next: &Step| {
        [one, next].iter().all(|step| matches!(step, Step::Delete { cascade: Cascade::Foreground, .. }))
    };
    for steps in comparison.preparation[comparison.discards..].chunk_by(go_together) {
        stages.side_by_side(steps.iter().map(|step| operations(comparison, step, claims)));
    }
    stages.side_by_side(mark_claims(comparison, claims));
    clear(comparison, claims, stages);
}

fn operations(comparison: &Comparison, step: &Step, claims: &mut ExpectedClaims) -> Vec<Operation> {
    let state = comparison.state;
    let operation = match step {
        Step::RequireSecret(key) => {
            let mut wanted = comparison.entries.values().map(|entry| &entry.object);
            wanted
                .find(|object| object.id() == *key && !state.objects.contains_key(key))
                .cloned()
                .map(Operation::CreateMissing)
        }
        Step::CreateClaim(claim) => {
            let mut copy = claim.clone();
            // It says the same about its data as the original.
            if let Some(original) = claim.annotation(COPY_OF).and_then(|name| claims.get(name)) {
                copy.body.branch("metadata").branch("annotations").set(UPLOAD, original.annotation(UPLOAD));
                size::raise(&mut copy, original.annotation(NEEDED_SIZE).map_or(0, size::parse));
            }
            claims.create(copy)
        }
        Step::Grow { claim, size } => {
            state.objects.get(claim).map(|claim| Operation::Grow { claim: claim.clone(), size: size.clone() })
        }
        Step::CheckTransfer(transfer) => {
            progress(state, transfer).is_none().then(|| Operation::CheckTransfer(transfer.clone()))
        }
        Step::Transfer(transfer) => return transferring(comparison, transfer, claims),
        Step::Delete { .. } | Step::DeletePods { .. } => deletion(step, state),
        // The gate tries each deletion, and real claims grow one by one.
        Step::CheckDelete(_) | Step::GrowEach { .. } => None,
    };
    Vec::from_iter(operation)
}

fn transferring(comparison: &Comparison, transfer: &Transfer, claims: &mut ExpectedClaims) -> Vec<Operation> {
    let phase = match progress(comparison.state, transfer) {
        Some(TransferNote { is_done: true, .. }) => return Vec::new(),
        Some(_) => Phase::Resume,
        None => Phase::Run,
    };
    let ([source, name], is_move) = (transfer.claims(), !matches!(transfer.action, Action::Copy { .. }));
    let layout = layout(comparison, &comparison.state.claims(), name);
    let mut note = |is_done| {
        let annotations = Map::of(TRANSFER, TransferNote { is_move, is_done, layout: &layout }.to_text());
        claims.mark_id(&target(transfer), Map::of("annotations", annotations))
    };
    // A program that still writes would leave the copy behind.
    let unused = Operation::RequireUnused(ClaimUsers { claims: vec![source.into()], with_readers: true });
    let run = Operation::Transfer { transfer: transfer.clone(), phase };
    [Some(unused), note(false), Some(run), note(true)].into_iter().flatten().collect()
}

/// Removes the notes of all transfers, and the pods of earlier ones. Once a workload has run again, they would no longer be true.
fn clear(comparison: &Comparison, claims: &mut ExpectedClaims, stages: &mut Stages) {
    let identity = comparison.identity;
    let pods = comparison
        .state
        .all(POD)
        .filter(|pod| pod.label(TRANSFER).is_some() && identity.controls(pod) && !pod.is_deleted());
    stages.side_by_side(pods.map(|pod| Operation::delete(pod, Cascade::Foreground)));
    let all = claims.all();
    let mounted = mounted(comparison, &all);
    let is_over = |claim: &&Object| {
        TransferNote::on(claim)
            .is_some_and(|note| mounted.contains(claim.name()) || (identity.controls(claim) && !note.is_move))
    };
    let (over, no_note) =
        (Vec::from_iter(all.all().filter(is_over).map(Object::id)), Map::from_iter([(TRANSFER, Node::default())]));
    stages.side_by_side(over.iter().filter_map(|id| claims.mark_id(id, Map::of("annotations", no_note.clone()))));
}

/// Has the claims say whose they are, and how the workloads of the release mount them.
pub(super) fn mark_claims(comparison: &Comparison, expected: &mut ExpectedClaims) -> Vec<Operation> {
    let (objects, claims) = (&comparison.request.release.objects, expected.all());
    let of_templates = objects.iter().flat_map(|object| claims.of_templates(object));
    let made: HashSet<&str> = Claims::of(objects).all().chain(of_templates).map(Object::name).collect();
    let external = objects.iter().flat_map(named_claims).filter(|name| !made.contains(name)).collect();
    let copied: HashSet<&str> = comparison.transfers().flat_map(Transfer::claims).collect();
    let (left_out, live) = (comparison.existing.untouched.iter(), comparison.state.claims());
    let left_out =
        left_out.filter(|object| comparison.identity.controls(object)).flat_map(|object| live.mounted_by(object));
    let retires = |claim: &Object| comparison.request.has_all_services() || copied.contains(claim.name());
    let mut workloads = comparison.workloads_after();
    workloads.retain(|workload| !comparison.existing.shared.values().any(|shared| std::ptr::eq(*shared, *workload)));
    let left_out = left_out.map(Object::name).collect();
    expected.mark_all(&Marking { workloads, external, in_transfer: HashSet::new(), left_out, retires: &retires })
}
