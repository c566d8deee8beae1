//! Pins in a pod template: which names stand for which snapshots.
//!
//! A name in the template itself is replaced, and noted in an annotation. A name that only one replica gets is noted in
//! the annotation that gives it. Either way the next `kubectl apply` puts back the user's text, which frees the pin.

use std::collections::{BTreeMap, BTreeSet};

use davit_document::{Node, Text};

use crate::marks::PINS;
use crate::ordinals::record;
use crate::sites::{Reference, references, rename};

/// For each name as the user wrote it, that of its snapshot.
pub type Pins = BTreeMap<Reference, Text>;

/// From `configmap/foo=foo-00036,…`.
pub fn parse(text: &str) -> Pins {
    let pin = |entry: &str| {
        let (reference, snapshot) = entry.trim().split_once('=')?;
        Some((Reference::parse(reference)?, snapshot.into()))
    };
    text.split(',').filter_map(pin).collect()
}

pub fn to_text(pins: &Pins) -> String {
    pins.iter().map(|(reference, snapshot)| format!("{reference}={snapshot}")).collect::<Vec<_>>().join(",")
}

/// Sets an annotation of an object or a template. An empty value removes it.
pub fn annotate(owner: &mut Node, key: &str, value: &str) {
    if !value.is_empty() {
        owner.branch("metadata").branch("annotations").set(key, value);
    } else if let Some(annotations) = owner.dig_mut(&["metadata", "annotations"]) {
        annotations.remove(key);
    }
}

pub fn annotation<'n>(owner: &'n Node, key: &str) -> &'n str {
    owner.dig(&["metadata", "annotations", key]).text()
}

/// The names in the template itself.
pub fn named(template: &Node) -> BTreeSet<Reference> {
    references(template).into_iter().map(|(reference, _)| reference).collect()
}

fn noted_in_force(template: &Node) -> Pins {
    let (mut pins, named) = (parse(annotation(template, PINS)), named(template));
    pins.retain(|reference, snapshot| named.contains(&Reference::new(reference.holder, snapshot.clone())));
    pins
}

/// The pins that davit set and that still hold.
pub fn in_force(template: &Node) -> Pins {
    let mut pins = record::read(template);
    pins.extend(noted_in_force(template));
    pins
}

/// Pins the names of the template itself.
pub fn set(template: &mut Node, pins: &Pins) {
    let (mut noted, named) = (noted_in_force(template), named(template));
    rename(template, |reference| pins.get(reference).cloned());
    noted.extend(pins.clone().into_iter().filter(|(reference, _)| named.contains(reference)));
    annotate(template, PINS, &to_text(&noted));
}

/// Pins names that the annotations for ordinals give.
pub fn set_for_replicas(template: &mut Node, pins: Pins) {
    let mut recorded = record::read(template);
    if !pins.is_empty() {
        recorded.extend(pins);
        record::write(template, &recorded);
    }
}

/// Moves pins that are in force to other snapshots.
pub fn advance(template: &mut Node, newer: &Pins) {
    let noted = noted_in_force(template);
    let freed = noted.iter().filter(|(reference, _)| newer.contains_key(reference));
    let freed: Pins =
        freed.map(|(source, pin)| (Reference::new(source.holder, pin.clone()), source.name.clone())).collect();
    rename(template, |reference| freed.get(reference).cloned());
    set(template, newer);
    let recorded = record::read(template);
    set_for_replicas(template, newer.clone().into_iter().filter(|(source, _)| recorded.contains_key(source)).collect());
}
