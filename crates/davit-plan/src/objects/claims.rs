//! The PersistentVolumeClaims that really exist, and the marks that davit puts on them.
//!
//! A claim outlives its workload. So it carries the labels of its application, which a claim template cannot be given
//! later, and an outline of the workloads that mount it. The check for unsafe changes then works after `down` too, and
//! after a run that was killed with a workload deleted.

use std::collections::{BTreeMap, HashMap, HashSet};

use davit_changes::outline;
use davit_document::{Map, Node, Text, text};
use davit_object::marks::{MOUNTED_BY, SERVICE};
use davit_object::{Object, ObjectId, Role};

use super::identity::{Identity, Ownership, is_singleton, service_of};

/// All annotations of an object may take 256 KiB.
const OUTLINES_KEPT: usize = 40;
pub(crate) const RETIRED: &str = "retired";

pub struct Claims<'a> {
    by_name: BTreeMap<(&'a str, &'a str), &'a Object>,
}

/// Those that the pods of a workload mount by name.
pub fn named_claims(workload: &Object) -> impl Iterator<Item = &str> {
    let volumes = workload.pod_template().dig(&["spec", "volumes"]).items().iter();
    volumes.filter_map(|volume| volume.dig(&["persistentVolumeClaim", "claimName"]).as_str())
}

impl<'a> Claims<'a> {
    pub fn of(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let claims = objects.into_iter().filter(|object| object.role == Role::Claim);
        Claims { by_name: claims.map(|claim| ((claim.namespace().unwrap_or_default(), claim.name()), claim)).collect() }
    }

    pub fn all(&self) -> impl Iterator<Item = &'a Object> {
        self.by_name.values().copied()
    }

    /// Those that a StatefulSet's templates stand for, also for replicas that it no longer has.
    pub fn of_templates(&self, workload: &Object) -> impl Iterator<Item = &'a Object> + use<'a> {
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
    pub fn annotations(&self, identity: &Identity, workloads: &[&Object]) -> HashMap<&'a str, String> {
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
pub(crate) fn outlines_on(identity: &Identity, claim: &Object) -> Vec<Object> {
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
pub(crate) fn outlines(identity: &Identity, objects: &BTreeMap<ObjectId, Object>, wanted: &[Object]) -> Vec<Object> {
    let claims = Claims::of(objects.values());
    let mounted: HashSet<&str> =
        wanted.iter().flat_map(|workload| claims.mounted_by(workload)).map(Object::name).collect();
    let of_claim = |claim: &Object| {
        let is_mounted = mounted.contains(claim.name());
        outlines_on(identity, claim).into_iter().filter(move |outline| is_mounted || !is_retired(outline))
    };
    let mut outlines = Vec::from_iter(claims.all().flat_map(of_claim));
    outlines.sort_by_key(is_retired);
    let workloads = objects.values().filter(|object| object.role == Role::Workload);
    let mut known: HashSet<Text> = workloads.map(|workload| workload.base_name().into()).collect();
    outlines.retain(|outline| known.insert(outline.name().into()));
    outlines
}

/// The pod's name for the volume behind which this claim stands.
pub fn volume_name<'w>(workload: &'w Object, claim: &str) -> Option<&'w str> {
    let mut volumes = workload.pod_template().dig(&["spec", "volumes"]).items().iter();
    let named = volumes.find(|volume| volume.dig(&["persistentVolumeClaim", "claimName"]).text() == claim);
    let start = claim.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok()).map(|(start, _)| start);
    let mut templates = workload
        .spec()
        .get("volumeClaimTemplates")
        .items()
        .iter()
        .map(|template| template.dig(&["metadata", "name"]).text());
    named
        .map(|volume| volume.get("name").text())
        .or_else(|| templates.find(|name| start == Some(&text!("{name}-{}", workload.name()))))
}

/// Each claim template of a StatefulSet, with the name of its claim for this replica.
pub fn claims_of_replica(workload: &Object, ordinal: u32) -> impl Iterator<Item = (&Node, Text)> {
    let name =
        move |template: &Node| text!("{}-{}-{ordinal}", template.dig(&["metadata", "name"]).text(), workload.name());
    workload.spec().get("volumeClaimTemplates").items().iter().map(move |template| (template, name(template)))
}

pub fn is_unbound(claim: &Object) -> bool {
    ["volumeName", "dataSource", "dataSourceRef"].iter().all(|key| claim.spec().get(key).is_blank())
}

pub(crate) fn is_shared_across_nodes(claim: &Object) -> bool {
    claim.spec().get("accessModes").items().iter().any(|mode| mode.text().ends_with("Many"))
}
