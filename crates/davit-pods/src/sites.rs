//! The one list of places where a pod refers to a ConfigMap or a Secret.

use std::fmt;

use ConfigKind::{ConfigMap, Secret};
use davit_document::{Node, Span, Text, Value};
use davit_object::kinds::{self, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ConfigKind {
    ConfigMap,
    Secret,
}

/// A ConfigMap or Secret, as a pod names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConfigRef {
    pub kind: ConfigKind,
    pub name: Text,
}

/// A path leads through every item of each list on its way.
type Site = (ConfigKind, &'static [&'static str]);

const IN_CONTAINER: &[Site] = &[
    (ConfigMap, &["env", "valueFrom", "configMapKeyRef", "name"]),
    (Secret, &["env", "valueFrom", "secretKeyRef", "name"]),
    (ConfigMap, &["envFrom", "configMapRef", "name"]),
    (Secret, &["envFrom", "secretRef", "name"]),
];

const IN_VOLUME: &[Site] = &[
    (ConfigMap, &["configMap", "name"]),
    (Secret, &["secret", "secretName"]),
    (ConfigMap, &["projected", "sources", "configMap", "name"]),
    (Secret, &["projected", "sources", "secret", "name"]),
    (Secret, &["azureFile", "secretName"]),
    (Secret, &["csi", "nodePublishSecretRef", "name"]),
    (Secret, &["flexVolume", "secretRef", "name"]),
    (Secret, &["iscsi", "secretRef", "name"]),
];

const IN_POD: [(&str, &[Site]); 5] = [
    ("initContainers", IN_CONTAINER),
    ("containers", IN_CONTAINER),
    ("ephemeralContainers", IN_CONTAINER),
    ("volumes", IN_VOLUME),
    ("imagePullSecrets", &[(Secret, &["name"])]),
];

impl ConfigKind {
    pub fn kind(self) -> Kind {
        if self == Secret { kinds::SECRET } else { kinds::CONFIG_MAP }
    }

    pub fn name(self) -> &'static str {
        self.kind().name
    }

    /// From a kind, in any case.
    pub fn of(kind: &str) -> Option<ConfigKind> {
        [ConfigMap, Secret].into_iter().find(|known| known.name().eq_ignore_ascii_case(kind))
    }
}

impl ConfigRef {
    pub fn new(kind: ConfigKind, name: impl Into<Text>) -> Self {
        ConfigRef { kind, name: name.into() }
    }

    /// From `configmap/NAME` or `secret/NAME`.
    pub fn parse(text: &str) -> Option<Self> {
        let (kind, name) = text.split_once('/')?;
        Some(ConfigRef::new(ConfigKind::of(kind)?, name))
    }
}

impl fmt::Display for ConfigRef {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.kind.name().to_ascii_lowercase(), self.name)
    }
}

/// Each ConfigMap and Secret that a pod or its template names, and where it was written.
pub fn config_refs(template: &Node) -> Vec<(ConfigRef, Span)> {
    let mut found = Vec::new();
    for (list, sites) in IN_POD {
        let Some(list) = template.dig(&["spec", list]).present() else { continue };
        for (kind, path) in sites {
            visit(list, path, &mut |name| {
                found.extend(name.as_str().map(|text| (ConfigRef::new(*kind, text), name.span)));
            });
        }
    }
    found
}

pub fn rename(template: &mut Node, new_name: impl Fn(&ConfigRef) -> Option<Text>) {
    for (list, sites) in IN_POD {
        let Some(list) = template.dig_mut(&["spec", list]) else { continue };
        for (kind, path) in sites {
            visit_mut(list, path, &mut |name| {
                if let Some(text) = name.as_str().and_then(|text| new_name(&ConfigRef::new(*kind, text))) {
                    name.value = Value::Text(text);
                }
            });
        }
    }
}

fn visit(node: &Node, path: &[&str], found: &mut impl FnMut(&Node)) {
    match (&node.value, path) {
        (Value::List(items), _) => items.iter().for_each(|item| visit(item, path, found)),
        (Value::Map(_), [key, rest @ ..]) => visit(node.get(key), rest, found),
        (_, []) => found(node),
        _ => {}
    }
}

fn visit_mut(node: &mut Node, path: &[&str], found: &mut impl FnMut(&mut Node)) {
    match (&mut node.value, path) {
        (Value::List(items), _) => items.iter_mut().for_each(|item| visit_mut(item, path, found)),
        (Value::Map(map), [key, rest @ ..]) => {
            map.get_mut(key).into_iter().for_each(|child| visit_mut(child, rest, found))
        }
        (_, []) => found(node),
        _ => {}
    }
}
