//! The objects in the cluster that are not yet the application's: which it may take over, and which are in its way.

use std::collections::{BTreeMap, HashSet};

use davit_document::{Code, Diagnostic, Span, Text};
use davit_object::kinds::POD;
use davit_object::marks::{HASH_OF, K8IFY_SERVICE, NAME, PROJECT};
use davit_object::names::{NAME_LENGTH, legal_name};
use davit_object::{Object, ObjectId, Release, Role};

use crate::objects::identity::{Ownership, is_converted, is_singleton};
use crate::{ClusterState, Identity, Refused, refuse};

/// Knows the objects that `davit convert` or k8ify has made for a release's services, under the same ref.
pub(super) struct Predecessors<'a> {
    identity: &'a Identity,
    /// As either of them writes them into a label.
    services: HashSet<Text>,
    snapshots: HashSet<&'a str>,
}

impl<'a> Predecessors<'a> {
    pub(super) fn of(identity: &'a Identity, release: &'a Release) -> Self {
        let names =
            release.services.iter().flat_map(|service| [service.name.clone(), legal_name(&service.name, NAME_LENGTH)]);
        let snapshots = release.objects.iter().filter_map(|object| object.label(HASH_OF)).collect();
        Predecessors { identity, services: names.collect(), snapshots }
    }

    pub(super) fn include(&self, object: &Object) -> bool {
        let service = object.label(K8IFY_SERVICE).or(object.label(NAME));
        let is_known = service.is_some_and(|name| self.services.contains(name))
            || object.label(HASH_OF).is_some_and(|source| self.snapshots.contains(source));
        is_known && self.identity.has_converted(object)
    }
}

#[derive(Default)]
pub(super) struct Takeover<'a> {
    /// They become the application's.
    pub(super) objects: BTreeMap<ObjectId, &'a Object>,
    /// Workloads that were deployed beside those. Each may be a service that has been renamed or removed, or another
    /// project's, so its data is followed but it is never pruned.
    pub(super) neighbours: Vec<&'a Object>,
}

impl<'a> Takeover<'a> {
    /// `wanted` are the objects of `release` that are to be applied.
    pub(super) fn new(
        identity: &Identity,
        release: &Release,
        wanted: &[&Object],
        state: &'a ClusterState,
    ) -> Result<Self, Refused> {
        let (mut takeover, mut errors) = (Takeover::default(), Vec::new());
        let (predecessors, claims) = (Predecessors::of(identity, release), state.claims());
        for object in wanted {
            let same_name = state.objects.get(&object.id());
            if identity.slug.is_some() && is_singleton(object) {
                let can_share = |found: &Object| match identity.ownership(found) {
                    Ownership::Unmarked | Ownership::Managed(_) => {
                        found.label(PROJECT).is_none() && (is_converted(found) || !is_converted(object))
                    }
                    ownership => ownership == Ownership::Singleton,
                };
                let of_others =
                    claims.of_templates(object).filter(|claim| identity.ownership(claim) == Ownership::OtherProject);
                let obstacles = same_name.filter(|found| !can_share(found)).into_iter().chain(of_others);
                errors.extend(obstacles.map(|found| in_the_way(found, identity.ownership(found), object.body.span)));
                continue;
            }
            let is_own = same_name.is_some_and(|found| identity.controls(found));
            // A StatefulSet would mount the claims of its name, whoever has left them there.
            let of_templates = claims.of_templates(object).filter(|_| !is_own);
            for found in same_name.into_iter().chain(of_templates) {
                match identity.ownership(found) {
                    _ if identity.controls(found) => {}
                    // One without labels of its own cannot be known by them, and a claim is only ever mounted.
                    Ownership::Unmarked
                        if identity.has_converted(found) || !is_converted(object) || found.role == Role::Claim =>
                    {
                        takeover.objects.insert(found.id(), found);
                    }
                    ownership => errors.push(in_the_way(found, ownership, object.body.span)),
                }
            }
        }
        refuse(errors)?;
        let unmarked = || state.objects.values().filter(|object| identity.ownership(object) == Ownership::Unmarked);
        let is_in_scope = |object: &&Object| object.role != Role::Claim && !object.is(POD);
        let earlier = unmarked().filter(is_in_scope).filter(|object| predecessors.include(object));
        takeover.objects.extend(earlier.map(|object| (object.id(), object)));
        let others = unmarked().filter(|object| object.role == Role::Workload && identity.has_converted(object));
        takeover.neighbours = others
            .filter(|object| !predecessors.include(object) && !takeover.objects.contains_key(&object.id()))
            .collect();
        Ok(takeover)
    }
}

fn in_the_way(found: &Object, ownership: Ownership, span: Span) -> Diagnostic {
    let elsewhere = "choose another namespace with `-n`, or another name";
    let (cause, help) = match ownership {
        Ownership::Managed(program) => (
            format!("{program} manages it"),
            format!("{program} would undo what davit changes; deploy through it with `davit convert`, or {elsewhere}"),
        ),
        Ownership::OtherProject => {
            let project = found.label(PROJECT).unwrap_or_default();
            let help = format!(
                "if this is that project in a folder of another name, pass `-p {project}`; or else {elsewhere}"
            );
            (format!("it belongs to the project `{project}`"), help)
        }
        Ownership::OtherRef | Ownership::Singleton => {
            ("it belongs to another ref of this project".into(), format!("choose another ref, or {elsewhere}"))
        }
        _ => (
            "davit did not make it for this application".into(),
            format!("delete it if it is no longer needed, or {elsewhere}"),
        ),
    };
    Diagnostic::error(Code::ObjectInTheWay, format!("{} exists already, and {cause}", found.id()))
        .at(span, "")
        .help(help)
}
