//! `down`: removes an application, and its data only if the user says so.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use davit_changes::{Cascade, Current, Step};
use davit_document::{Code, Diagnostic, Text, quoted_list, shell_word};
use davit_object::kinds::{CONFIG_MAP, CUSTOM_RESOURCE_DEFINITION, NAMESPACE, POD, SECRET};
use davit_object::marks::{ENVIRONMENT, HTTPS, REF, VOLUME_KEY_SUFFIX};
use davit_object::{Object, ObjectId, Release, Role};
use jiff::Timestamp;

use super::expected_claims::{ExpectedClaims, Marking};
use super::lifecycle::shares_pod;
use super::networks;
use super::pausing::after_killed_run;
use super::up::deletion;
use crate::objects::claims::{Claims, outlines};
use crate::objects::identity::{Ownership, is_singleton, service_of};
use crate::objects::records::{PreviewMark, variables_id};
use crate::objects::scale::Cause;
use crate::objects::status::{has_ended, owner_of, selects};
use crate::operation::Task;
use crate::order::{dependents_first, in_order};
use crate::refused::name_list;
use crate::{ClusterState, Event, Identity, Operation, Plan, Refused, State};

#[derive(Default)]
pub struct DownOptions {
    /// Empty for all.
    pub services: Vec<String>,
    pub removes_volumes: bool,
    /// In place of each service's own time to stop, in seconds.
    pub grace: Option<u32>,
    /// The claims that the Compose file now calls external, whatever their labels say.
    pub external_claims: Vec<Text>,
    pub helper_image: Text,
    /// With this, only a preview is removed that has ended by then.
    pub if_expired_by: Option<Timestamp>,
}

pub fn down(identity: &Identity, state: &ClusterState, options: &DownOptions) -> Result<Plan, Refused> {
    // Another run may have given it more time since it was listed.
    let end = super::preview::mark_of(identity, state).expires;
    if options.if_expired_by.is_some_and(|now| end.is_none_or(|end| end > now)) {
        return Ok(Plan::default());
    }
    state.check_environment(identity)?;
    let release = state.history.latest().and_then(|revision| state.history.open(revision).ok()).unwrap_or_default();
    let (has_other_refs, is_whole) = (state.has_other_refs(identity), options.services.is_empty());
    let (chosen, pod_mates) = with_pod_mates(&release, &options.services);
    let is_removable = |object: &&Object| match identity.ownership(object) {
        Ownership::Own => true,
        Ownership::Singleton => !has_other_refs,
        _ => false,
    };
    // Several services may read one ConfigMap or Secret, and mount one claim.
    let is_chosen = |object: &Object| {
        let is_shared = object.is(CONFIG_MAP) || object.is(SECRET) || object.role == Role::Claim;
        is_whole || (!is_shared && service_of(object).is_some_and(|name| chosen.contains(name)))
    };
    let is_own = |object: &&Object| is_removable(object) && is_chosen(object);
    let mut own = Vec::from_iter(state.objects.values().filter(is_own));
    let gone = outlines(identity, &state.objects, &[]);
    if !is_whole {
        let claims = state.claims();
        let users = own.iter().copied().chain(gone.iter().filter(is_own));
        let mounted = users.flat_map(|object| claims.mounted_by(object)).filter(is_removable);
        own.extend(BTreeMap::from_iter(mounted.map(|claim| (claim.id(), claim))).into_values());
    }
    let leftovers = davit_changes::compare(&Current { objects: own.clone(), ..Current::default() }, &[]).leftovers;
    // A run that was killed while it made a StatefulSet again has left that one's pods without it.
    let is_orphan =
        |pod: &&Object| owner_of(pod).is_none() && gone.iter().filter(is_own).any(|workload| selects(workload, pod));
    let orphans = Vec::from_iter(state.all(POD).filter(is_orphan));
    let Data { removable, held } =
        Data::find(identity, state, &[&own[..], &orphans].concat(), &leftovers.with_data, options);
    let records = records_to_remove(identity, state, options, &held);
    // `volumes import` makes claims also for an application that `up` has never run.
    let is_held = |object: &&Object| held.iter().any(|other| other.id() == object.id());
    if own.iter().all(|object| is_held(object) || object.is_deleted())
        && state.history.latest().is_none()
        && records.is_empty()
    {
        return Ok(nothing_to_remove(identity));
    }

    let (mut plan, mut claims) = (Plan::default(), ExpectedClaims::of(identity, state));
    plan.questions.extend(shares_pod(pod_mates.into_iter(), "remove"));
    (plan.helper_image, plan.outlasts_lost_nodes) = (options.helper_image.clone(), true);
    plan.before.side_by_side(claims.end_used_rescues(state));
    plan.before.side_by_side(after_killed_run(identity, state).into_iter().filter(|_| !options.removes_volumes));
    let workloads = Vec::from_iter(state.workloads().filter(is_own));
    let external = options.external_claims.iter().map(Text::as_str).collect();
    let marking = Marking {
        workloads: state.workloads().filter(is_removable).collect(),
        external,
        in_transfer: HashSet::new(),
        left_out: HashSet::new(),
        retires: &|_| false,
    };
    plan.before.side_by_side(claims.mark_all(&marking));
    remove_in_order((state, &release), &workloads, &leftovers.steps, options.grace, &mut plan);
    plan.before.side_by_side(orphans.into_iter().map(|pod| Operation::delete(pod, Cascade::Foreground)));
    // A key goes after its claim, which the storage driver may need it for.
    for is_key in [false, true].into_iter().filter(|_| options.removes_volumes) {
        let objects = removable.iter().filter(|object| (object.role == Role::VolumeKey) == is_key);
        plan.before.side_by_side(objects.map(|object| Operation::delete(object, Cascade::Foreground)));
    }
    // The main copy keeps its certificates, since an ACME server gives one host only a few in a week.
    let is_of_preview = |secret: &&Object| {
        secret.label(HTTPS) == Some(&identity.project) && secret.label(REF) == identity.slug.as_deref()
    };
    let certificates = state
        .all(SECRET)
        .filter(|_| is_whole && options.removes_volumes && identity.slug.is_some())
        .filter(is_of_preview);
    plan.before.side_by_side(certificates.map(|secret| Operation::delete(secret, Cascade::Background)));
    let revisions = state.history.outdated(None).filter(|_| is_whole);
    plan.before.then(Vec::from_iter(revisions.cloned().map(Operation::DeleteRevision)));
    if is_whole {
        networks::link(identity, &Release::default(), state, &mut plan);
    }
    // Until a preview's mark is gone, `down --expired` finds it again.
    plan.before.then(Vec::from_iter(records.into_iter().map(|record| Operation::delete(record, Cascade::Background))));

    let note = |objects: &[&Object], text: &str| {
        (!objects.is_empty()).then(|| {
            Diagnostic::note(
                Code::DataLeftOver,
                format!("{text}: {}", name_list(objects.iter().map(|object| object.id()))),
            )
        })
    };
    let kept = note(&removable, "these keep their data for the next `davit up`").filter(|_| !options.removes_volumes);
    let kept = kept.map(|note| note.help(format!("`{}` deletes them", deleting(identity, &options.services))));
    let notes = kept
        .into_iter()
        .chain(note(&held, "these stay, since something else uses them or may"))
        .chain(other_refs(identity, state).filter(|_| is_whole));
    plan.closing_notes.extend(notes);
    let removed = if is_whole { identity.to_string() } else { quoted_list(chosen) };
    plan.done = Some(Event::Done { summary: format!("Removed {removed}"), revision: None });
    Ok(plan)
}

/// The generated values stay for as long as any data that may need them, and so do those that a ref's singletons read.
fn records_to_remove<'s>(
    identity: &Identity,
    state: &'s ClusterState,
    options: &DownOptions,
    held: &[&Object],
) -> Vec<&'s Object> {
    let is_shared = identity.slug.is_none() && state.has_other_refs(identity);
    let is_own = |object: &&Object| identity.ownership(object) == Ownership::Own || identity.slug.is_none();
    let keeps_data =
        held.iter().copied().filter(is_own).any(|own| own.role == Role::Claim) || !options.external_claims.is_empty();
    let variables = Some(variables_id(identity)).filter(|_| !is_shared && !keeps_data);
    let ids = variables.into_iter().chain([PreviewMark::id(identity)]);
    ids.filter(|_| options.removes_volumes && options.services.is_empty())
        .filter_map(|id| state.objects.get(&id))
        .collect()
}

/// The `named` services and those that share a pod with one of them. Also gives the latter alone.
fn with_pod_mates<'r>(release: &'r Release, named: &'r [String]) -> (BTreeSet<&'r str>, Vec<&'r str>) {
    let mut chosen = BTreeSet::from_iter(named.iter().map(String::as_str));
    let (own, others): (Vec<_>, Vec<_>) =
        release.services.iter().partition(|service| chosen.contains(service.name.as_str()));
    let mates = others.into_iter().filter(|other| own.iter().any(|service| service.workload == other.workload));
    let mates = Vec::from_iter(mates.map(|service| service.name.as_str()));
    chosen.extend(&mates);
    (chosen, mates)
}

pub fn nothing_to_remove(identity: &Identity) -> Plan {
    let message = format!("`davit up` has made nothing for {identity} in the namespace `{}`", identity.namespace);
    let help = "`davit down` removes only what `davit up` has made or taken over";
    Plan { closing_notes: vec![Diagnostic::note(Code::NotRunning, message).help(help)], ..Plan::default() }
}

/// The command that removes these services, or else all, with their volumes.
pub(super) fn deleting(identity: &Identity, services: &[impl AsRef<str>]) -> String {
    let names = String::from_iter(services.iter().map(|name| format!(" {}", shell_word(name.as_ref()))));
    identity.command(&format!("down -v{names}"))
}

/// The application's objects that hold data.
struct Data<'a> {
    removable: Vec<&'a Object>,
    /// Not even `-v` removes these.
    held: Vec<&'a Object>,
}

impl<'a> Data<'a> {
    fn find(
        identity: &Identity,
        state: &'a ClusterState,
        own: &[&'a Object],
        with_data: &[ObjectId],
        options: &DownOptions,
    ) -> Self {
        let claims = Claims::of(state.objects.values());
        let own_ids: HashSet<ObjectId> = own.iter().map(|object| object.id()).collect();
        let of_templates = own
            .iter()
            .flat_map(|object| claims.of_templates(object))
            .filter(|claim| identity.ownership(claim) == Ownership::Unmarked);
        let mut found: BTreeMap<ObjectId, &Object> = own
            .iter()
            .copied()
            .filter(|object| object.role == Role::Claim)
            .chain(of_templates)
            .map(|claim| (claim.id(), claim))
            .collect();
        found.retain(|id, _| !options.external_claims.contains(&id.name));
        found.extend(
            with_data.iter().filter_map(|id| state.objects.get_key_value(id)).map(|(id, object)| (id.clone(), object)),
        );

        let is_other_user = |object: &&Object| {
            let runs_pods = object.role == Role::Workload || object.is(POD);
            runs_pods && owner_of(object).is_none() && !object.is_deleted() && !own_ids.contains(&object.id())
        };
        let mounted: HashSet<ObjectId> = state
            .objects
            .values()
            .filter(is_other_user)
            .flat_map(|user| claims.mounted_by(user))
            .map(Object::id)
            .collect();
        // The deployment without a ref has left it there for its next `up`.
        let is_of_base = |object: &Object| {
            identity.slug.is_some() && is_singleton(object) && object.annotation(ENVIRONMENT).is_some()
        };
        // Deleting either would take along what others have put there.
        let is_held = |object: &&Object| {
            mounted.contains(&object.id())
                || is_of_base(object)
                || object.is(NAMESPACE)
                || object.is(CUSTOM_RESOURCE_DEFINITION)
        };
        let (held, mut removable): (Vec<_>, Vec<_>) = found.into_values().partition(is_held);
        let going: HashSet<&str> = removable.iter().map(|object| object.name()).collect();
        let staying: HashSet<&str> = claims.all().map(Object::name).filter(|name| !going.contains(name)).collect();
        let is_needed =
            |key: &Object| key.name().strip_suffix(VOLUME_KEY_SUFFIX).is_some_and(|claim| staying.contains(claim));
        removable.extend(own.iter().filter(|object| object.role == Role::VolumeKey && !is_needed(object)));
        Data { removable, held }
    }
}

/// Stops each service before those that it depends on, as Compose does, and then deletes all else.
fn remove_in_order(
    (state, release): (&ClusterState, &Release),
    workloads: &[&Object],
    steps: &[Step],
    grace: Option<u32>,
    plan: &mut Plan,
) {
    let (mut of_workloads, mut others) = (HashMap::<ObjectId, Vec<Operation>>::new(), Vec::new());
    for steps in steps.chunk_by(|_, next| matches!(next, Step::DeletePods { .. })) {
        let mut operations = Vec::from_iter(steps.iter().filter_map(|step| deletion(step, state)));
        match operations.first_mut() {
            Some(Operation::Delete { object, cascade }) if object.role == Role::Workload => {
                *cascade = if *cascade == Cascade::Orphan { Cascade::Orphan } else { Cascade::Foreground };
                of_workloads.insert(object.id(), operations);
            }
            _ => others.push(operations),
        }
    }
    for wave in dependents_first(in_order(release, workloads)) {
        let mut by_service: BTreeMap<&str, Vec<Operation>> = BTreeMap::new();
        for workload in wave.iter().map(|own| own.workload) {
            let service = service_of(workload).unwrap_or(workload.base_name());
            let stop = (grace.is_some() && !has_ended(workload)).then(|| Operation::Stop {
                workloads: vec![workload.clone()],
                services: Vec::new(),
                cause: Cause::User,
                grace,
            });
            let removal = of_workloads.remove(&workload.id()).unwrap_or_default();
            by_service.entry(service).or_default().extend(stop.into_iter().chain(removal));
        }
        plan.before.side_by_side(by_service.into_iter().map(|(name, operations)| {
            let event = |state| vec![Event::Service { name: name.into(), state, detail: String::new() }];
            Task { operations, at_start: event(State::Stopping), at_end: event(State::Removed) }
        }));
    }
    plan.before.side_by_side(others);
}

fn other_refs(identity: &Identity, state: &ClusterState) -> Option<Diagnostic> {
    let others = state
        .objects
        .values()
        .filter(|object| object.role == Role::Workload && identity.ownership(object) == Ownership::OtherRef);
    let describe =
        |workload: &Object| workload.label(REF).map_or("without a ref".into(), |slug| format!("as the ref `{slug}`"));
    let refs = Vec::from_iter(BTreeSet::from_iter(others.map(describe)));
    (!refs.is_empty()).then(|| {
        Diagnostic::note(
            Code::SingletonsKept,
            format!("the project still runs {}, so its singletons stay", refs.join(", and ")),
        )
    })
}
