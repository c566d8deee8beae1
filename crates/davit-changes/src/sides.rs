//! The two sides of a comparison, and which object on one is which on the other.

use std::collections::{BTreeMap, HashMap};

use davit_document::Text;
use davit_object::{Object, ObjectId, Role};

/// Each object may be as davit wrote it, or as an API server returns it.
#[derive(Default)]
pub struct Current<'a> {
    /// What the wanted objects take the place of.
    pub objects: Vec<&'a Object>,
    /// Objects whose data is followed, but which are not left over, such as a singleton that another ref still needs.
    pub kept: Vec<&'a Object>,
    /// The PersistentVolumeClaims that really exist. If that is not known, each replica is taken to have its own.
    pub claims: Option<Vec<&'a Object>>,
}

pub(crate) struct Sides<'a> {
    pub(crate) current: &'a Current<'a>,
    pub(crate) wanted: &'a [&'a Object],
    pub(crate) claims: Option<BTreeMap<ObjectId, &'a Object>>,
    /// Where an API server has put the objects that name no namespace.
    default_namespace: Option<&'a str>,
    by_name: HashMap<(Text, Text), Vec<&'a Object>>,
}

/// The same in every namespace. A workload stays the same one when its kind or its hash changes.
fn name_of(object: &Object) -> (Text, Text) {
    match object.role {
        Role::Workload => (Text::default(), object.base_name().into()),
        _ => (object.kind().into(), object.name().into()),
    }
}

impl<'a> Sides<'a> {
    pub(crate) fn new(current: &'a Current<'a>, wanted: &'a [&'a Object]) -> Self {
        let mut by_name: HashMap<_, Vec<&Object>> = HashMap::new();
        wanted.iter().for_each(|object| by_name.entry(name_of(object)).or_default().push(object));
        let names_none = |before: &Object| {
            by_name.get(&name_of(before)).into_iter().flatten().any(|after| after.namespace().is_none())
        };
        let from_server =
            || current.objects.iter().filter(|before| before.is_from_server() && before.namespace().is_some());
        // If everything is renamed, no object has a successor that could tell.
        let telling = from_server().find(|before| names_none(before)).or_else(|| from_server().next());
        let default_namespace = telling.and_then(|before| before.namespace());
        let claims = current.claims.as_ref().map(|claims| claims.iter().map(|claim| (claim.id(), *claim)).collect());
        Sides { current, wanted, claims, default_namespace, by_name }
    }

    /// With the namespace that it is known to end up in.
    pub(crate) fn id(&self, object: &Object) -> ObjectId {
        let id = object.id();
        let default = self.default_namespace.filter(|_| id.known_kind().is_none_or(|kind| kind.is_namespaced));
        ObjectId { namespace: id.namespace.or(default.map(Text::from)), ..id }
    }

    pub(crate) fn is_wanted(&self, id: &ObjectId) -> bool {
        let mut same_name = self.by_name.get(&(id.kind.clone(), id.name.clone())).into_iter().flatten();
        same_name.any(|after| self.id(after) == *id)
    }

    /// The wanted object that `before` becomes. One that names no namespace may be in any, so it counts in each.
    pub(crate) fn successor(&self, before: &Object) -> Option<&'a Object> {
        let id = self.id(before);
        let rank = |after: &'a Object| {
            let other = self.id(after);
            let may_be_there = other.namespace == id.namespace || other.namespace.is_none() || id.namespace.is_none();
            let is_related = other.group == id.group || before.role == Role::Workload;
            (may_be_there && is_related).then_some(((other.namespace != id.namespace, other.kind != id.kind), after))
        };
        let ranked = self.by_name.get(&name_of(before))?.iter().filter_map(|after| rank(after));
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, after)| after)
    }

    /// Each current object that has a successor, with it.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&'a Object, &'a Object)> {
        self.current.objects.iter().filter_map(|before| Some((*before, self.successor(before)?)))
    }

    pub(crate) fn current_and_kept(&self) -> impl Iterator<Item = &'a Object> + Clone {
        self.current.objects.iter().chain(&self.current.kept).copied()
    }

    /// The ordinals of the claims `PREFIX-N` that really exist, each with its claim.
    pub(crate) fn real_ordinals(&self, prefix: &ObjectId) -> Option<BTreeMap<u32, &'a Object>> {
        let from_there = self.claims.as_ref()?.range(prefix..);
        let related = from_there.map_while(|(id, claim)| {
            Some((id.name.strip_prefix(prefix.name.as_str()).filter(|_| id.namespace == prefix.namespace)?, *claim))
        });
        Some(related.filter_map(|(rest, claim)| Some((rest.strip_prefix('-')?.parse().ok()?, claim))).collect())
    }
}
