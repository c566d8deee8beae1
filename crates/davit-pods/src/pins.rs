//! Pins in a pod template: which names stand for which snapshots.
//!
//! A name in the template itself is replaced, and noted in an annotation. A name that only one replica gets is noted in
//! the annotation that gives it. Either way the next `kubectl apply` puts back the user's text, which frees the pin.

use std::collections::{BTreeMap, BTreeSet};

use davit_document::{Node, Text};

use crate::marks::PINS;
use crate::ordinals::record;
use crate::sites::{ConfigRef, config_refs, rename};

/// For each name as the user wrote it, that of its snapshot.
pub type Pins = BTreeMap<ConfigRef, Text>;

/// From `configmap/foo=foo-00036,…`.
pub fn parse(text: &str) -> Pins {
    let pin = |entry: &str| {
        let (config, snapshot) = entry.trim().split_once('=')?;
        Some((ConfigRef::parse(config)?, snapshot.into()))
    };
    text.split(',').filter_map(pin).collect()
}

pub fn to_text(pins: &Pins) -> String {
    pins.iter().map(|(config, snapshot)| format!("{config}={snapshot}")).collect::<Vec<_>>().join(",")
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
pub fn named(template: &Node) -> BTreeSet<ConfigRef> {
    config_refs(template).into_iter().map(|(config, _)| config).collect()
}

fn noted_in_force(template: &Node) -> Pins {
    let (mut pins, named) = (parse(annotation(template, PINS)), named(template));
    pins.retain(|config, snapshot| named.contains(&ConfigRef::new(config.kind, snapshot.clone())));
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
    rename(template, |config| pins.get(config).cloned());
    noted.extend(pins.clone().into_iter().filter(|(config, _)| named.contains(config)));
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
    let freed = noted.iter().filter(|(config, _)| newer.contains_key(config));
    let freed: Pins =
        freed.map(|(source, pin)| (ConfigRef::new(source.kind, pin.clone()), source.name.clone())).collect();
    rename(template, |config| freed.get(config).cloned());
    set(template, newer);
    let recorded = record::read(template);
    set_for_replicas(template, newer.clone().into_iter().filter(|(source, _)| recorded.contains_key(source)).collect());
}
