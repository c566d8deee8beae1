//! `down`: removes an application, and its data only if the user says so.

use std::collections::{BTreeMap, HashMap, HashSet};

use davit_changes::{Cascade, Current, Step};
use davit_document::{Code, Diagnostic, Text};
use davit_object::kinds::{CUSTOM_RESOURCE_DEFINITION, NAMESPACE, POD};
use davit_object::marks::{ENVIRONMENT, REF, VOLUME_KEY_SUFFIX};
use davit_object::{Object, ObjectId, Role};

use crate::application::Scope;
use crate::catalog::Catalog;
use crate::claims::{Claims, Marking};
use crate::consent::name_list;
use crate::health::owner_of;
use crate::identity::{Ownership, is_singleton, service_of};
use crate::live::Live;
use crate::plan::{Groups, deleted_by};
use crate::stop::refuse;
use crate::{Event, Identity, State, Stop, steps};

pub struct DownOptions {
    pub removes_volumes: bool,
    /// Whether the user has agreed to that beforehand.
    pub is_confirmed: bool,
    /// The claims that the Compose file now calls external, whatever their labels say.
    pub external_claims: Vec<Text>,
}

pub(crate) async fn down(scope: &Scope<'_>, options: &DownOptions) -> Result<(), Stop> {
    let identity = &scope.identity;
    let mut live = Live::read(scope, &[], Catalog::usual()).await?;
    refuse(live.environment_mismatch(identity))?;
    live.search_all_kinds(scope).await?;
    let has_other_refs = live.has_other_refs(identity);
    let is_own = |object: &&Object| match identity.ownership(object) {
        Ownership::Own => true,
        Ownership::Singleton => !has_other_refs,
        _ => false,
    };
    let own = Vec::from_iter(live.objects.values().filter(is_own));
    let leftovers = davit_changes::compare(&Current { objects: own.clone(), ..Current::default() }, &[]).leftovers;
    let Data { removable, held } = Data::find(identity, &live, &own, &leftovers.with_data, options);
    // `volumes import` makes claims also for an application that `up` has never run.
    let is_held = |object: &&Object| held.iter().any(|other| other.id() == object.id());
    if own.iter().all(is_held) && live.history.latest().is_none() {
        report_nothing(scope);
        return Ok(());
    }
    if options.removes_volumes && !removable.is_empty() {
        confirm(scope, &removable, options).await?;
    }

    let workloads = Vec::from_iter(own.iter().copied().filter(|object| object.role == Role::Workload));
    let external = options.external_claims.iter().map(Text::as_str).collect();
    let marking = Marking {
        workloads: workloads.clone(),
        external,
        in_transfer: HashSet::new(),
        left_out: HashSet::new(),
        retires: &|_| false,
    };
    marking.write(scope, &Claims::of(live.objects.values())).await?;
    let others = stop_workloads(scope, &live, &workloads, leftovers.steps).await?;
    steps::remove_all(scope, &live, &others).await?;
    if options.removes_volumes {
        // A key goes after its claim, which the storage driver may need it for.
        let (keys, rest): (Vec<_>, Vec<_>) = removable.iter().partition(|object| object.role == Role::VolumeKey);
        for objects in [rest, keys] {
            let step = |object: &&Object| Step::Delete { object: object.id(), cascade: Cascade::Foreground };
            steps::remove_all(scope, &live, &Vec::from_iter(objects.into_iter().map(step))).await?;
        }
    }
    live.history.trim(scope, None).await?;

    let note = |objects: &[&Object], text: &str| {
        (!objects.is_empty()).then(|| {
            Diagnostic::note(
                Code::DataLeftOver,
                format!("{text}: {}", name_list(objects.iter().map(|object| object.id()))),
            )
        })
    };
    let kept = note(&removable, "these keep their data for the next `davit up`").filter(|_| !options.removes_volumes);
    let kept = kept.map(|note| note.help("`davit down -v` deletes them"));
    let notes = kept
        .into_iter()
        .chain(note(&held, "these stay, since something else uses them or may"))
        .chain(other_refs(identity, &live));
    notes.for_each(|note| scope.console.message(note));
    scope.console.event(Event::Done { summary: format!("Removed {identity}"), revision: None });
    Ok(())
}

pub(crate) fn report_nothing(scope: &Scope<'_>) {
    let message =
        format!("`davit up` has made nothing for {} in the namespace `{}`", scope.identity, scope.namespace());
    let help = "`davit down` removes only what `davit up` has made or taken over";
    scope.console.message(Diagnostic::note(Code::NotRunning, message).help(help));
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
        live: &'a Live,
        own: &[&'a Object],
        with_data: &[ObjectId],
        options: &DownOptions,
    ) -> Self {
        let claims = Claims::of(live.objects.values());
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
            with_data.iter().filter_map(|id| live.objects.get_key_value(id)).map(|(id, object)| (id.clone(), object)),
        );

        let is_other_user = |object: &&Object| {
            let runs_pods = object.role == Role::Workload || object.is(POD);
            runs_pods && owner_of(object).is_none() && !object.is_deleted() && !own_ids.contains(&object.id())
        };
        let mounted: HashSet<ObjectId> = live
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

async fn confirm(scope: &Scope<'_>, objects: &[&Object], options: &DownOptions) -> Result<(), Stop> {
    let line = |object: &&Object| {
        let size = object.spec().dig(&["resources", "requests", "storage"]).as_str();
        format!("{}{}", object.id(), size.map(|size| format!(" ({size})")).unwrap_or_default())
    };
    let message = |severity: fn(Code, &'static str) -> Diagnostic| {
        severity(Code::DeletesData, "`-v` deletes these for good, with all their data").output(objects.iter().map(line))
    };
    if options.is_confirmed {
        scope.console.message(message(Diagnostic::note));
    } else if !scope.console.confirm(message(Diagnostic::warning), "Delete them?").await {
        return Err(message(Diagnostic::error).help("nothing has been changed; `--yes` agrees to it").into());
    }
    Ok(())
}

/// Stops each service before those that it depends on, as Compose does. Returns the other steps.
async fn stop_workloads(
    scope: &Scope<'_>,
    live: &Live,
    workloads: &[&Object],
    steps: Vec<Step>,
) -> Result<Vec<Step>, Stop> {
    let (depths, by_id) =
        (depths(live), HashMap::<_, _>::from_iter(workloads.iter().map(|workload| (workload.id(), *workload))));
    let (mut waves, mut others) = (BTreeMap::<usize, Vec<(&Object, Vec<Step>)>>::new(), Vec::new());
    for steps in steps.chunk_by(|_, next| matches!(next, Step::DeletePods { .. })) {
        let Some(workload) = deleted_by(&steps[0]).and_then(|id| by_id.get(id)) else {
            others.extend_from_slice(steps);
            continue;
        };
        let waited = |step: &Step| match step.clone() {
            Step::Delete { object, cascade: Cascade::Background } => {
                Step::Delete { object, cascade: Cascade::Foreground }
            }
            other => other,
        };
        let depth = depths.get(workload.base_name()).copied().unwrap_or(usize::MAX);
        waves.entry(depth).or_default().push((workload, steps.iter().map(waited).collect()));
    }
    for wave in waves.values().rev() {
        let mut by_service: BTreeMap<&str, Vec<Step>> = BTreeMap::new();
        for (workload, steps) in wave {
            by_service
                .entry(service_of(workload).unwrap_or(workload.base_name()))
                .or_default()
                .extend_from_slice(steps);
        }
        let stop = async |(name, steps): (&&str, &Vec<Step>)| {
            let show =
                |state| scope.console.event(Event::Service { name: (*name).into(), state, detail: String::new() });
            show(State::Stopping);
            steps::remove_all(scope, live, steps).await.map(|()| show(State::Removed))
        };
        futures::future::try_join_all(by_service.iter().map(stop)).await?;
    }
    Ok(others)
}

/// By the base name of its workload, how long the longest chain of a service's dependencies was in the last revision.
fn depths(live: &Live) -> HashMap<Text, usize> {
    let release = live.history.latest().and_then(|revision| live.history.open(revision).ok()).unwrap_or_default();
    let Ok(groups) = Groups::new(&release, &[]) else { return HashMap::new() };
    groups.list.iter().map(|group| release.objects[group.workload].base_name().into()).zip(groups.depths()).collect()
}

fn other_refs(identity: &Identity, live: &Live) -> Option<Diagnostic> {
    let others = live
        .objects
        .values()
        .filter(|object| object.role == Role::Workload && identity.ownership(object) == Ownership::OtherRef);
    let describe =
        |workload: &Object| workload.label(REF).map_or("without a ref".into(), |slug| format!("as the ref `{slug}`"));
    let refs = Vec::from_iter(std::collections::BTreeSet::from_iter(others.map(describe)));
    (!refs.is_empty()).then(|| {
        Diagnostic::note(
            Code::SingletonsKept,
            format!("the project still runs {}, so its singletons stay", refs.join(", and ")),
        )
    })
}
