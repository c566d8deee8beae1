//! The claims as they will be at some point of a plan, and the operations that create and mark them.

use std::collections::{BTreeMap, HashMap, HashSet};

use davit_changes::claim_of_template;
use davit_document::{Code, Diagnostic, Map, Node, Text, text};
use davit_object::kinds::{PERSISTENT_VOLUME_CLAIM, SECRET};
use davit_object::marks::{ENVIRONMENT, MOUNTED_BY, PROJECT, REF, SINGLETON, UPLOAD, VOLUME_KEY_SUFFIX};
use davit_object::{Object, ObjectId, Role};

use crate::objects::claims::{Claims, RETIRED, named_claims, outlines_on, volume_name};
use crate::objects::identity::{Identity, Ownership, is_singleton};
use crate::objects::managed_fields::without_managed_fields;
use crate::objects::placement::pod_spec;
use crate::objects::size;
use crate::objects::upload_record::UploadRecord;
use crate::operation::VolumeClaim;
use crate::{ClusterState, Operation, Refused};

pub(super) struct ExpectedClaims<'a> {
    identity: &'a Identity,
    claims: BTreeMap<ObjectId, Object>,
}

impl<'a> ExpectedClaims<'a> {
    pub(super) fn of(identity: &'a Identity, state: &ClusterState) -> Self {
        let claims = state.all(PERSISTENT_VOLUME_CLAIM).map(|claim| (claim.id(), without_managed_fields(claim)));
        ExpectedClaims { identity, claims: claims.collect() }
    }

    pub(super) fn all(&self) -> Claims<'_> {
        Claims::of(self.claims.values())
    }

    fn id(&self, name: &str) -> ObjectId {
        ObjectId::new(PERSISTENT_VOLUME_CLAIM, Some(&self.identity.namespace), name)
    }

    pub(super) fn get(&self, name: &str) -> Option<&Object> {
        self.claims.get(&self.id(name))
    }

    pub(super) fn forget(&mut self, id: &ObjectId) {
        self.claims.remove(id);
    }

    /// For a claim that is applied, or that a StatefulSet makes.
    pub(super) fn expect(&mut self, claim: &Object) {
        let known = self.claims.entry(claim.id()).or_insert_with(|| claim.clone());
        merge(known, claim.body.get("metadata"));
    }

    /// Nothing if it is there by then.
    pub(super) fn create(&mut self, mut claim: Object) -> Option<Operation> {
        self.identity.mark(&mut claim, true);
        if self.claims.contains_key(&claim.id()) {
            return None;
        }
        self.expect(&claim);
        Some(Operation::CreateMissing(claim))
    }

    /// Creates it as the release's `objects` have it, with its key, the login for the helper image, and room for `bytes` of data.
    pub(super) fn create_for_data(
        &mut self,
        objects: &[Object],
        wanted: &VolumeClaim,
        bytes: u64,
        record: Option<UploadRecord>,
    ) -> Result<Vec<Operation>, Refused> {
        if self.get(&wanted.name).is_some() {
            return Ok(Vec::new());
        }
        let Some(mut claim) = manifest(objects, wanted) else {
            let error = Diagnostic::error(Code::ClaimNotBound, format!("the PVC `{}` does not exist", wanted.name));
            return Err(error.help("davit does not create an `external` volume").into());
        };
        let needed = size::needed(bytes, size::of(&claim));
        size::raise(&mut claim, needed);
        claim.body.branch("metadata").branch("annotations").set(UPLOAD, record.map(|record| record.to_json()));
        let logins = wanted.workload.iter().flat_map(|workload| pod_spec(workload).get("imagePullSecrets").items());
        let names = Vec::from_iter(
            logins.map(|login| login.get("name").text().into()).chain([text!("{}{VOLUME_KEY_SUFFIX}", wanted.name)]),
        );
        let secrets =
            objects.iter().filter(|object| object.is(SECRET) && names.iter().any(|name| name == object.name()));
        let secrets = Vec::from_iter(secrets.cloned().map(|mut secret| {
            self.identity.mark(&mut secret, true);
            Operation::CreateMissing(secret)
        }));
        Ok(secrets.into_iter().chain(self.create(claim)).collect())
    }

    pub(super) fn mark(&mut self, name: &str, metadata: Map) -> Option<Operation> {
        self.mark_id(&self.id(name), metadata)
    }

    pub(super) fn mark_id(&mut self, id: &ObjectId, metadata: Map) -> Option<Operation> {
        let claim = self.claims.get_mut(id)?;
        let operation = Operation::Mark { object: claim.clone(), metadata: metadata.clone() };
        merge(claim, &metadata.into());
        Some(operation)
    }

    pub(super) fn mark_all(&mut self, marking: &Marking) -> Vec<Operation> {
        let patches = marking.patches(self.identity, &self.all());
        let patches = Vec::from_iter(patches.into_iter().map(|(claim, metadata)| (claim.id(), metadata)));
        patches.into_iter().filter_map(|(id, metadata)| self.mark_id(&id, metadata)).collect()
    }

    /// From then on, the claim never gets the data of a pod again.
    pub(super) fn end_rescue(&mut self, name: &str) -> Option<Operation> {
        self.get(name).filter(|claim| UploadRecord::rescued_pod(claim).is_some())?;
        self.mark(name, UploadRecord::rescued().to_metadata())
    }

    /// For a run that was cut short just after it had started a service on such a claim.
    pub(super) fn end_used_rescues(&mut self, state: &ClusterState) -> Vec<Operation> {
        let rescuing = state.all(PERSISTENT_VOLUME_CLAIM).filter(|claim| UploadRecord::rescued_pod(claim).is_some());
        let used = rescuing.filter(|claim| state.workloads().any(|user| volume_name(user, claim.name()).is_some()));
        used.filter_map(|claim| self.end_rescue(claim.name())).collect()
    }
}

fn merge(claim: &mut Object, metadata: &Node) {
    for field in ["labels", "annotations"] {
        for (key, value) in metadata.get(field).entries() {
            let entries = claim.body.branch("metadata").branch(field);
            entries.remove(key);
            entries.set(key, value.clone());
        }
    }
}

fn manifest(objects: &[Object], wanted: &VolumeClaim) -> Option<Object> {
    let own = objects.iter().find(|object| object.role == Role::Claim && object.name() == wanted.name);
    own.cloned().or_else(|| {
        let workload =
            wanted.workload.as_ref().filter(|workload| named_claims(workload).all(|name| name != wanted.name))?;
        let name = volume_name(workload, &wanted.name)?;
        let mut templates = workload.spec().get("volumeClaimTemplates").items().iter();
        Some(from_template(
            workload,
            templates.find(|template| template.dig(&["metadata", "name"]).text() == name)?,
            &wanted.name,
        ))
    })
}

pub(super) fn from_template(workload: &Object, template: &Node, name: &str) -> Object {
    let mut claim = claim_of_template(workload, template, name);
    claim.body.branch("metadata").set("namespace", workload.namespace());
    claim.is_singleton = workload.is_singleton || is_singleton(workload);
    claim
}

/// What the claims are to say from now on.
pub(super) struct Marking<'a> {
    pub(super) workloads: Vec<&'a Object>,
    /// They are no longer the application's, if they ever were.
    pub(super) external: HashSet<&'a str>,
    /// They get an outline although they may be somebody else's, since their data is about to be copied or moved.
    pub(super) in_transfer: HashSet<&'a str>,
    /// They keep the outline that they have.
    pub(super) left_out: HashSet<&'a str>,
    /// Whether the outline of a claim that none of the workloads mounts is retired.
    pub(super) retires: &'a dyn Fn(&Object) -> bool,
}

impl Marking<'_> {
    /// Only for the claims that do not say so yet.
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
            (!metadata.is_empty()).then_some((claim, metadata))
        };
        claims.all().filter_map(patch).collect()
    }
}
