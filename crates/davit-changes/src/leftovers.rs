//! The current objects that are no longer wanted.

use std::collections::{BTreeSet, HashMap, HashSet};

use davit_document::{Span, Text};
use davit_object::kinds::{CONFIG_MAP, MUTABLE_MAP};
use davit_object::marks::HASH_OF;
use davit_object::{Object, ObjectId, Role};
use davit_pods::{ConfigKind, ConfigRef, config_refs};

use crate::change_set::Leftovers;
use crate::sides::Sides;
use crate::steps::{Cascade, deletions};

pub(crate) fn find(sides: &Sides) -> Leftovers {
    let reads = |object: &Object| {
        let namespace = sides.id(object).namespace;
        config_refs(object.pod_template()).into_iter().map(move |(config, span)| ((namespace.clone(), config), span))
    };
    let read_now: HashMap<(Option<Text>, ConfigRef), Span> =
        sides.wanted.iter().flat_map(|object| reads(object)).collect();
    let read_before: HashSet<_> =
        sides.pairs().flat_map(|(before, _)| reads(before)).map(|(config, _)| config).collect();
    let frozen: HashSet<&str> = sides.wanted.iter().filter_map(|object| object.label(HASH_OF)).collect();
    let wanted: HashMap<ObjectId, &Object> = sides.wanted.iter().map(|object| (sides.id(object), *object)).collect();
    let (mut leftovers, mut deleted) = (Leftovers::default(), BTreeSet::new());
    for before in &sides.current.objects {
        let stays =
            sides.successor(before).is_some_and(|after| (after.kind(), after.name()) == (before.kind(), before.name()));
        // What becomes of claims is told apart, and a key is as precious as its claim.
        if stays || matches!(before.role, Role::Claim | Role::VolumeKey) {
            continue;
        }
        let id = sides.id(before);
        let same_name = |kind| wanted.get(&ObjectId::new(kind, id.namespace.as_deref(), &id.name));
        let config =
            ConfigKind::of(before.kind()).map(|kind| (id.namespace.clone(), ConfigRef::new(kind, before.name())));
        let reader = config.as_ref().and_then(|config| read_now.get(config));
        let was_read = config.as_ref().is_some_and(|config| read_before.contains(config));
        if before.label(HASH_OF).is_some_and(|source| frozen.contains(source) || was_read) {
            leftovers.snapshots.push(id);
        } else if let Some(span) = reader.filter(|_| !before.is(CONFIG_MAP) || same_name(MUTABLE_MAP).is_none()) {
            leftovers.still_read.push((id, *span));
        } else if let Some(config_map) = same_name(CONFIG_MAP).filter(|_| before.is(MUTABLE_MAP)) {
            leftovers.maps_in_the_way.push((id, config_map.body.span));
        } else if before.may_hold_data() {
            leftovers.with_data.push(id);
        } else {
            deleted.insert(id);
        }
    }
    Leftovers { steps: deletions(&deleted, Cascade::Background, sides), ..leftovers }
}
