//! The PersistentVolumeClaims that really exist, and the marks that davit puts on them.
//!
//! A claim outlives its workload. So it carries the labels of its application, which a claim template cannot be given
//! later, and an outline of the workloads that mount it. The check for unsafe changes then works after `down` too, and
//! after a run that was killed with a workload deleted.

use std::collections::{BTreeMap, HashMap, HashSet};

use davit_changes::outline;
use davit_cluster::Error;
use davit_document::{Map, Node, Text, text};
use davit_object::kinds::PERSISTENT_VOLUME_CLAIM;
use davit_object::marks::{ENVIRONMENT, MOUNTED_BY, PROJECT, REF, SERVICE, SINGLETON};
use davit_object::{Object, Role};

use crate::Identity;
use crate::application::Scope;
use crate::identity::{Ownership, is_singleton, service_of};
use crate::live::Live;

/// All annotations of an object may take 256 KiB.
const OUTLINES_KEPT: usize = 40;
const RETIRED: &str = "retired";

pub(crate) struct Claims<'a> {
    by_name: BTreeMap<(&'a str, &'a str), &'a Object>,
}

/// Those that the pods of a workload mount by name.
pub(crate) fn named_claims(workload: &Object) -> impl Iterator<Item = &str> {
    let volumes = workload.pod_template().dig(&["spec", "volumes"]).items().iter();
    volumes.filter_map(|volume| volume.dig(&["persistentVolumeClaim", "claimName"]).as_str())
}

impl<'a> Claims<'a> {
    pub(crate) fn of(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let claims = objects.into_iter().filter(|object| object.role == Role::Claim);
        Claims { by_name: claims.map(|claim| ((claim.namespace().unwrap_or_default(), claim.name()), claim)).collect() }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &'a Object> {
        self.by_name.values().copied()
    }

    /// Those that a StatefulSet's templates stand for, also for replicas that it no longer has.
    pub(crate) fn of_templates(&self, workload: &Object) -> impl Iterator<Item = &'a Object> + use<'a> {
        let (namespace, mut found) = (workload.namespace().unwrap_or_default(), Vec::new());
        for template in workload.spec().get("volumeClaimTemplates").items() {
            let prefix = text!("{}-{}-", template.dig(&["metadata", "name"]).text(), workload.name());
            let from_there = self.by_name.range((namespace, prefix.as_str())..);
            let row = from_there.map_while(|((own, name), claim)| {
                Some((name.strip_prefix(prefix.as_str()).filter(|_| *own == namespace)?, *claim))
            });
            found.extend(row.filter(|(ordinal, _)| ordinal.parse::<u32>().is_ok()).map(|(_, claim)| claim));
        }
        found.into_iter()
    }

    pub(crate) fn mounted_by(&self, workload: &Object) -> impl Iterator<Item = &'a Object> + use<'a> {
        let namespace = workload.namespace().unwrap_or_default();
        let named =
            Vec::from_iter(named_claims(workload).filter_map(|name| self.by_name.get(&(namespace, name)).copied()));
        self.of_templates(workload).chain(named)
    }

    /// The value of [`MOUNTED_BY`] for each claim that any of `workloads` mounts, by its name.
    pub(crate) fn annotations(&self, identity: &Identity, workloads: &[&Object]) -> HashMap<&'a str, String> {
        let mut users: HashMap<&str, BTreeMap<&str, &Object>> = HashMap::new();
        let is_of_project = |workload: &&&Object| identity.ownership(workload) != Ownership::OtherRef;
        for workload in workloads.iter().filter(is_of_project) {
            for claim in self.mounted_by(workload) {
                users.entry(claim.name()).or_default().insert(workload.base_name(), workload);
            }
        }
        let marked = |workload: &Object| {
            let mut body = outline(workload).body;
            body.branch("metadata").set("labels", identity.labels(is_singleton(workload)));
            body.branch("metadata").set("annotations", Map::of(SERVICE, service_of(workload)));
            body
        };
        let annotation =
            |users: BTreeMap<&str, &Object>| Node::list(users.into_values().take(OUTLINES_KEPT).map(marked)).to_json();
        users.into_iter().map(|(claim, users)| (claim, annotation(users))).collect()
    }
}

/// The outlines on a claim that are of this application.
fn outlines_on(identity: &Identity, claim: &Object) -> Vec<Object> {
    let bodies: Vec<Node> =
        claim.annotation(MOUNTED_BY).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    let is_own = |outline: &Object| matches!(identity.ownership(outline), Ownership::Own | Ownership::Singleton);
    bodies.into_iter().map(Object::from).filter(is_own).collect()
}

/// Whether an outline is of a workload that has left the project.
pub(crate) fn is_retired(outline: &Object) -> bool {
    outline.body.get(RETIRED).is_true()
}

/// The outlines of the application's workloads that are gone. A retired one counts only once its claim is `wanted` again.
pub(crate) fn outlines(identity: &Identity, live: &Live, wanted: &[Object]) -> Vec<Object> {
    let claims = Claims::of(live.objects.values());
    let mounted: HashSet<&str> =
        wanted.iter().flat_map(|workload| claims.mounted_by(workload)).map(Object::name).collect();
    let of_claim = |claim: &Object| {
        let is_mounted = mounted.contains(claim.name());
        outlines_on(identity, claim).into_iter().filter(move |outline| is_mounted || !is_retired(outline))
    };
    let mut outlines = Vec::from_iter(claims.all().flat_map(of_claim));
    outlines.sort_by_key(is_retired);
    let workloads = live.objects.values().filter(|object| object.role == Role::Workload);
    let mut known: HashSet<Text> = workloads.map(|workload| workload.base_name().into()).collect();
    outlines.retain(|outline| known.insert(outline.name().into()));
    outlines
}

/// What the claims are to say from now on.
pub(crate) struct Marking<'a> {
    pub(crate) workloads: Vec<&'a Object>,
    /// They are no longer the application's, if they ever were.
    pub(crate) external: HashSet<&'a str>,
    /// They get an outline although they may be somebody else's, since their data is about to be copied or moved.
    pub(crate) in_transfer: HashSet<&'a str>,
    /// They keep the outline that they have.
    pub(crate) left_out: HashSet<&'a str>,
    /// Whether the outline of a claim that none of the workloads mounts is retired.
    pub(crate) retires: &'a dyn Fn(&Object) -> bool,
}

impl Marking<'_> {
    /// Writes only to the claims that do not say so yet.
    pub(crate) async fn write(&self, scope: &Scope<'_>, claims: &Claims<'_>) -> Result<(), Error> {
        let patches = self.patches(&scope.identity, claims).into_iter();
        let send = async |(claim, patch): (&Object, Map)| {
            scope
                .api
                .of(PERSISTENT_VOLUME_CLAIM, claim.namespace().unwrap_or_default())
                .patch(claim.name(), patch)
                .await
        };
        crate::all(patches.map(send)).await.map(drop)
    }

    fn patches<'c>(&self, identity: &Identity, claims: &Claims<'c>) -> Vec<(&'c Object, Map)> {
        let mut outlines = claims.annotations(identity, &self.workloads);
        let own_workloads =
            self.workloads.iter().filter(|workload| identity.ownership(workload) != Ownership::OtherRef);
        let of_templates: HashMap<&str, bool> = own_workloads
            .flat_map(|workload| claims.of_templates(workload).map(|claim| (claim.name(), is_singleton(workload))))
            .collect();
        let patch = |claim: &'c Object| {
            let is_unmarked = identity.ownership(claim) == Ownership::Unmarked;
            let of_template =
                of_templates.get(claim.name()).copied().filter(|_| is_unmarked || identity.controls(claim));
            let is_released = identity.controls(claim) && self.external.contains(claim.name());
            let is_own = !is_released && (identity.controls(claim) || of_template.is_some());
            let (mut labels, mut annotations) = (Vec::new(), Vec::new());
            if is_own || is_released {
                let singleton = of_template.unwrap_or(is_singleton(claim));
                let own = if is_own { identity.labels(singleton) } else { Map::new() };
                labels.extend(
                    [PROJECT, REF, SINGLETON].map(|key| (key, own.get(key).map(|value| value.text().to_owned()))),
                );
                annotations
                    .push((ENVIRONMENT, identity.environment_of(singleton).filter(|_| is_own).map(Text::to_string)));
            }
            let is_recorded = is_own || self.in_transfer.contains(claim.name());
            let is_shared = identity.ownership(claim) == Ownership::Singleton && !identity.controls(claim);
            match outlines.remove(claim.name()).filter(|_| is_recorded) {
                Some(_) if self.left_out.contains(claim.name()) && claim.annotation(MOUNTED_BY).is_some() => {}
                Some(outline) => annotations.push((MOUNTED_BY, Some(outline))),
                None if !is_shared && (self.retires)(claim) => {
                    let retired = |outline: Object| outline.body.into_map().with(RETIRED, true);
                    let outlines = Node::list(outlines_on(identity, claim).into_iter().map(retired));
                    annotations
                        .extend((!outlines.is_blank()).then(|| (MOUNTED_BY, is_own.then(|| outlines.to_json()))));
                }
                None => {}
            }
            let changed = |field: &str, entries: Vec<(&str, Option<String>)>| -> Map {
                let differs = |(key, value): &(&str, Option<String>)| {
                    claim.body.dig(&["metadata", field, key]).as_str() != value.as_deref()
                };
                entries.into_iter().filter(differs).collect()
            };
            let metadata = Map::new()
                .with_any("labels", changed("labels", labels))
                .with_any("annotations", changed("annotations", annotations));
            (!metadata.is_empty()).then(|| (claim, Map::of("metadata", metadata)))
        };
        claims.all().filter_map(patch).collect()
    }
}

/// Those in the application's namespace, as they are now.
pub(crate) async fn read(scope: &Scope<'_>) -> Result<Vec<Object>, Error> {
    let mut claims = Vec::new();
    scope.api.of(PERSISTENT_VOLUME_CLAIM, scope.namespace()).each("", |claim| claims.push(claim)).await?;
    Ok(claims)
}
