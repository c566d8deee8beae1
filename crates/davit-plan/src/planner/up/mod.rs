//! `up`, `diff` and `rollback`.
//!
//! ```text
//! before:   try the new pods ─ rescue the data of pods ─ take over ─ copy or move data ─ place disks ─ record the revision
//! rollout:  for each workload, once its dependencies are met: its objects ─ uploads ─ itself
//! then:     mark the new claims ─ prune ─ note the revision's status ─ move tags ─ check disks and routes
//! ```

mod backups;
mod checks;
mod comparison;
mod entry;
mod existing;
mod hosts;
mod namespace;
mod placement;
mod prune;
mod recreation;
mod request;
mod rescue;
mod revision;
mod rollout;
mod safety;
mod secret_values;
mod steps;
mod storage;
mod takeover;
mod transfers;
mod unbound;
mod uploads;
mod variables;

use std::collections::HashSet;

use davit_document::{Code, Diagnostic, Map, Text};
use davit_object::marks::NEEDED_SIZE;
use davit_object::release::Volume;
use davit_object::{ObjectId, Release, Role};
use davit_pods::ordinals;

use self::comparison::{Comparison, deleted_by};
use self::entry::{Action, Entry};
pub use self::hosts::has_new_hosts;
pub use self::namespace::create_namespace;
use self::placement::Placement;
pub use self::request::{Folder, Recreation, Request, UpOptions};
pub(super) use self::steps::deletion;
pub use self::storage::{claims_of_one_off, provide_storage, update_folders};
pub use self::uploads::{folder_is_data, folders_to_read, size_claims, unfollowed_files};
use super::expected_claims::{ExpectedClaims, from_template};
use super::pausing::after_killed_run;
use super::{generated, networks, preview};
use crate::objects::claims::{claims_of_replica, outlines};
use crate::objects::identity::is_singleton;
use crate::objects::secrets::Secrets;
use crate::objects::size;
use crate::operation::Task;
use crate::order::Groups;
use crate::state::Catalog;
use crate::{ClusterState, Identity, Operation, Plan, Refused};

/// Gives the objects their namespace and their marks. It fails for a kind or a service that does not exist.
pub fn mark_release(
    identity: &Identity,
    release: &mut Release,
    catalog: &Catalog,
    services: &[String],
) -> Result<(), Refused> {
    catalog.check(&release.objects)?;
    release.objects.iter_mut().for_each(|object| identity.mark(object, catalog.is_namespaced(object)));
    Groups::new(release, services).map(drop)
}

/// Brings the resources of davit's own lasting pods within the namespace's rules.
pub fn fit_own_pods(identity: &Identity, release: &mut Release, state: &ClusterState) {
    let limits = state.limits(identity).at_any_time();
    for object in release.objects.iter_mut().filter(|object| matches!(object.role, Role::Backup | Role::Https)) {
        limits.fit_pod(object.pod_template_mut().map(|template| template.branch("spec")));
    }
}

pub fn up(identity: &Identity, request: Request, state: &ClusterState) -> Result<Plan, Refused> {
    if !request.options.consent.to_another_environment {
        state.check_environment(identity)?;
    }
    let outlines = outlines(identity, &state.objects, &request.release.objects);
    let mut comparison = Comparison::new(identity, request, state, &outlines)?;
    let (mut plan, mut claims) = (with_concerns(&comparison), ExpectedClaims::of(identity, state));
    plan.before.side_by_side(claims.end_used_rescues(state));
    plan.before.side_by_side(after_killed_run(identity, state));
    networks::link(identity, request.release, state, &mut plan);
    let trials = Placement::new(&comparison).trials();
    placement::try_first(&mut comparison, trials, &mut plan.before);
    for step in &comparison.preparation[..comparison.discards] {
        deleted_by(step).into_iter().for_each(|id| claims.forget(id));
        plan.before.side_by_side(steps::discarding(step, state));
    }
    let rescued = rescue::plan(&comparison, &mut claims, &mut plan)?;
    let uploads = uploads::decide(&comparison, &rescued, &mut claims, &mut plan);
    for upload in uploads.iter().filter(|upload| upload.is_certain && !request.options.skips_uploads) {
        comparison.run_jobs_again(&upload.claim.name);
    }
    comparison.schedule_recreation();
    let mut uploading = comparison.renew_anonymous_volumes(&mut plan);
    plan.before.side_by_side(taking_over(&comparison));
    transfers::prepare(&comparison, &mut claims, &mut plan.before);
    let (placement, filled) = (Placement::new(&comparison), uploads.iter().map(|upload| upload.claim.name.clone()));
    placement.provide_disks(&filled.collect(), &mut claims, &mut plan.before)?;
    revision::record(&comparison, &mut plan)?;
    placement.gather(&mut plan.before);
    let creates_singleton = comparison.entries.values().any(|entry| entry.is_applied() && is_singleton(&entry.object));
    plan.before.side_by_side((identity.slug.is_some() && !creates_singleton).then_some(Operation::UnlockSingletons));

    keep_needed_sizes(&mut comparison, &claims);
    for upload in &uploads {
        uploading.push((upload.claim.name.clone(), upload.operations(&comparison, &mut claims, &mut plan)?));
    }
    let names = Vec::from_iter(claims.all().all().map(|claim| Text::from(claim.name())));
    let used = names.into_iter().filter_map(|name| Some((name.clone(), vec![claims.end_rescue(&name)?])));
    plan.rollout = rollout::rollout(&comparison, uploading, used.collect());
    expect_new_claims(&comparison, &mut claims);
    plan.before.side_by_side(announce_new_claims(&comparison, &claims));
    plan.after.side_by_side(transfers::mark_claims(&comparison, &mut claims));
    plan.after.side_by_side(comparison.mark_rolled_back_jobs());
    let tags = request.options.tags.iter().filter(|_| identity.slug.is_none());
    plan.on_success.then(Vec::from_iter(tags.cloned().map(Operation::MoveTag)));
    let checks = checks::at_the_end(&comparison, &plan);
    plan.on_success.side_by_side(checks);
    generated::keep(identity, request.release, state, false, &mut plan);
    preview::note_end(identity, request.options.expiry, state, &mut plan)?;
    Ok(plan)
}

/// A plan without operations, with what the user is told and asked.
fn with_concerns(comparison: &Comparison) -> Plan {
    let (request, existing) = (comparison.request, &comparison.existing);
    let replaced = comparison.replaced_snapshots().into_iter();
    let mut plan = Plan {
        obstacles: comparison.obstacles(),
        risks: comparison
            .unsafe_change()
            .into_iter()
            .chain(variables::emptied(comparison))
            .chain(hosts::in_use(comparison))
            .collect(),
        questions: comparison.questions().into_iter().chain(hosts::may_be_in_use(comparison)).collect(),
        advice: comparison.advice(),
        closing_notes: if request.has_all_services() { comparison.changes.leftovers.data_notes() } else { Vec::new() },
        taken_over: comparison.takeover.objects.keys().cloned().collect(),
        replaced_snapshots: replaced.map(|(old, new)| (old.clone(), new.clone())).collect(),
        helper_image: request.options.helper_image.clone(),
        secrets: Secrets::of(
            request.release.objects.iter().chain(existing.current.iter().chain(&existing.earlier).copied()),
        ),
        ..Plan::default()
    };
    if let Some(number) = request.rollback_to {
        plan.before.then(Task::default().announced(format!("Rolling back to revision {number}")));
        plan.questions.extend(secret_values::changed(comparison));
        let note = Diagnostic::note(Code::DataStays, "a rollback runs no Job, and the data in volumes stays as it is");
        plan.advice
            .push(note.help("if a later migration has changed a database, the earlier program must work with that"));
    }
    plan
}

/// The objects that are wanted get their labels when they are applied.
fn taking_over(comparison: &Comparison) -> Vec<Operation> {
    let wanted: HashSet<ObjectId> = comparison.entries.values().map(|entry| entry.object.id()).collect();
    let others =
        comparison.takeover.objects.iter().filter(|(id, object)| !wanted.contains(id) && object.role != Role::Claim);
    let labels = |object| Map::of("labels", comparison.identity.labels(is_singleton(object)));
    others.map(|(_, object)| Operation::Mark { object: (*object).clone(), metadata: labels(object) }).collect()
}

/// A claim that has been created with room for its data must not be applied with less.
fn keep_needed_sizes(comparison: &mut Comparison, claims: &ExpectedClaims) {
    for entry in comparison
        .entries
        .values_mut()
        .filter(|entry| entry.object.role == Role::Claim && entry.action == Action::Create)
    {
        let needed = claims.get(entry.object.name()).and_then(|claim| claim.annotation(NEEDED_SIZE));
        size::raise(&mut entry.object, needed.map_or(0, size::parse));
    }
}

/// Those that the rollout applies, and those that its StatefulSets make.
fn expect_new_claims(comparison: &Comparison, claims: &mut ExpectedClaims) {
    for Entry { object, .. } in comparison.entries.values().filter(|entry| entry.action != Action::Share) {
        if object.role == Role::Claim {
            claims.expect(object);
        }
        for (template, name) in ordinals::range(object).flat_map(|ordinal| claims_of_replica(object, ordinal)) {
            if claims.get(&name).is_none() {
                claims.expect(&from_template(object, template, &name));
            }
        }
    }
}

/// Nothing else would tell the user of the default size before the disk is full.
fn announce_new_claims(comparison: &Comparison, claims: &ExpectedClaims) -> Vec<Task> {
    let announce = |(volume, name): (&Volume, &Text)| {
        let claim = claims.get(name).filter(|_| comparison.state.claim(comparison.identity, name).is_none())?;
        Some(Task::default().announced(format!("The new volume {} gets {}", volume.name, size::text(size::of(claim)))))
    };
    let volumes = comparison.request.release.volumes.iter();
    volumes.filter_map(|volume| announce((volume, volume.claims.first()?))).collect()
}
