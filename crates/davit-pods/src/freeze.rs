//! Freezing without a cluster: snapshots that are named after their content, or MutableMaps for the operator.

use std::collections::BTreeSet;

use davit_document::{Code, Diagnostic, Map, Node, Report, Text, text};
use davit_object::kinds::{self, JOB, Kind, MUTABLE_MAP, POD};
use davit_object::marks::{HASH_OF, KEEP};
use davit_object::names::hex;
use davit_object::{Object, Owner, Role};
use foldhash::{HashMap, HashSet};
use sha2::{Digest, Sha256};

use crate::marks::{FREEZE, USES_MAPS, source_label};
use crate::ordinals;
use crate::pins::{self, Pins};
use crate::sites::{ConfigKind, ConfigRef, rename};

const HASH_BYTES: usize = 5;
/// Leaves room for the hash in a name of 253 characters.
const STEM_LENGTH: usize = 242;
/// Kinds in which no field can name a ConfigMap or a Secret, or only those of a pod template.
const SILENT_KINDS: [Kind; 15] = [
    kinds::CONFIG_MAP,
    kinds::CRON_JOB,
    kinds::DAEMON_SET,
    kinds::DEPLOYMENT,
    kinds::HTTP_ROUTE,
    kinds::HORIZONTAL_POD_AUTOSCALER,
    kinds::JOB,
    kinds::NETWORK_POLICY,
    kinds::PERSISTENT_VOLUME_CLAIM,
    kinds::POD,
    kinds::POD_DISRUPTION_BUDGET,
    kinds::ROLE_BINDING,
    kinds::SECRET,
    kinds::SERVICE,
    kinds::STATEFUL_SET,
];

#[derive(Clone, Copy, PartialEq)]
pub enum Freeze {
    Hash,
    Maps,
    Off,
}

/// A ConfigMap or Secret in its namespace.
type Key = (Text, ConfigRef);

/// Knows the hash of each ConfigMap and Secret that can be frozen.
pub struct Freezer {
    mode: Freeze,
    hashes: HashMap<Key, Text>,
}

/// In which forms the pods read the ConfigMaps and Secrets.
#[derive(Default)]
struct Reads {
    as_map: HashSet<Key>,
    as_snapshot: HashSet<Key>,
}

/// Of a ConfigMap, a Secret or one of the operator's maps. Snapshots' names hang on it, so it never changes.
/// An exported chart works out the same in its templates.
pub fn content_hash(object: &Node) -> Text {
    salted_hash(object, None)
}

/// The `salt` counts only for a Secret.
pub fn salted_hash(object: &Node, salt: Option<&str>) -> Text {
    let data = object.get("spec").present().unwrap_or(object.get("data"));
    let mut digest = Sha256::new();
    let mut add = |text: &str| {
        [&text!("{}", text.len()), ":", text].into_iter().for_each(|part| digest.update(part));
    };
    salt.filter(|_| object.get("kind").text() == kinds::SECRET.name).into_iter().for_each(&mut add);
    add(object.get("type").text());
    for (field, map) in
        [("data", data), ("binaryData", object.get("binaryData")), ("stringData", object.get("stringData"))]
    {
        let mut entries: Vec<(&str, &str)> = map.entries().map(|(key, value)| (key, value.text())).collect();
        entries.sort_unstable();
        entries.into_iter().flat_map(|(key, value)| [field, key, value]).for_each(&mut add);
    }
    hex(&digest.finalize()[..HASH_BYTES])
}

impl Freezer {
    /// With `has_external_secrets` the cluster provides the Secrets, so they keep their names.
    pub fn new<'a>(
        objects: impl IntoIterator<Item = &'a Object>,
        mode: Freeze,
        has_external_secrets: bool,
        salt: Option<&str>,
    ) -> Self {
        let entry = |object: &Object| {
            let key =
                key_of(object).filter(|(_, config)| config.kind != ConfigKind::Secret || !has_external_secrets)?;
            Some((key, salted_hash(&object.body, salt)))
        };
        Freezer { mode, hashes: objects.into_iter().filter(|_| mode != Freeze::Off).filter_map(entry).collect() }
    }

    /// A workload as [`Freezer::freeze`] will leave it.
    pub fn preview(&self, workload: &Object) -> Object {
        let mut frozen = workload.clone();
        self.repoint(&mut frozen, &mut Reads::default());
        frozen
    }

    /// Freezes what the pods among `objects` read. Objects keep their positions, and further ones come last.
    pub fn freeze(&self, objects: &mut Vec<Object>, report: &mut Report) {
        let mut reads = Reads::default();
        objects.iter_mut().for_each(|object| self.repoint(object, &mut reads));
        let mentioned = self.mentioned_elsewhere(objects);
        let further: Vec<Object> =
            objects.iter_mut().flat_map(|object| self.replace(object, &reads, &mentioned, report)).collect();
        objects.extend(further);
        if !reads.as_map.is_empty() {
            report.add(crate::operator_needed("MutableMaps work only in a cluster that runs davit's operator"));
        }
    }

    fn repoint(&self, object: &mut Object, reads: &mut Reads) {
        if self.hashes.is_empty() || object.pod_template().is_null() {
            return;
        }
        // These cannot be pinned once they exist, so they must not depend on a map that may come after them.
        let takes_maps = self.mode == Freeze::Maps && !object.is(JOB) && !object.is(POD);
        let (namespace, mut maps) = (Text::from(object.namespace().unwrap_or_default()), Pins::new());
        let mut snapshots_of = |configs: BTreeSet<ConfigRef>| {
            let mut snapshots = Pins::new();
            for config in configs {
                let key = (namespace.clone(), config.clone());
                let Some(hash) = self.hashes.get(&key) else { continue };
                if takes_maps && config.kind == ConfigKind::ConfigMap && can_be_map(&config.name) {
                    reads.as_map.insert(key);
                    maps.insert(config, hash.clone());
                } else {
                    reads.as_snapshot.insert(key);
                    snapshots.insert(config.clone(), text!("{}-{hash}", stem(&config.name)));
                }
            }
            snapshots
        };
        let snapshots = snapshots_of(pins::named(object.pod_template()));
        if let Some(template) = object.pod_template_mut() {
            rename(template, |name| snapshots.get(name).cloned());
        }
        // Only now does a name that the template had as well show as a replica's own.
        let of_replicas = snapshots_of(ordinals::names(object));
        if let Some(template) = object.pod_template_mut().filter(|_| !of_replicas.is_empty()) {
            pins::set_for_replicas(template, of_replicas);
        }
        if !maps.is_empty() {
            pins::annotate(&mut object.body, USES_MAPS, &pins::to_text(&maps));
        }
    }

    /// Makes of `object` what its readers need, and returns the further copies that this takes.
    fn replace(
        &self,
        object: &mut Object,
        reads: &Reads,
        mentioned: &HashSet<Text>,
        report: &mut Report,
    ) -> Vec<Object> {
        let mut further = Vec::new();
        let Some((key, hash)) = key_of(object).and_then(|key| self.hashes.get_key_value(&key)) else { return further };
        let (as_map, as_snapshot) = (reads.as_map.contains(key), reads.as_snapshot.contains(key));
        if (as_map || as_snapshot) && mentioned.contains(object.name()) {
            let message =
                "an object that is not a pod refers to this by name, so davit also writes it without the hash";
            let note = Diagnostic::note(Code::PlainCopyKept, message);
            report.add(note.at(object.body.span, format!("{} `{}`", object.kind(), object.name())));
            further.push(object.clone());
        }
        if as_map && as_snapshot {
            let mut copy = object.clone();
            make_snapshot(&mut copy, hash);
            further.push(copy);
        }
        if as_map {
            make_map(object);
        } else if as_snapshot {
            make_snapshot(object, hash);
        }
        further
    }

    /// davit cannot know every field of every kind, so any text that equals a name counts.
    fn mentioned_elsewhere(&self, objects: &[Object]) -> HashSet<Text> {
        fn search(node: &Node, names: &HashSet<&str>, found: &mut HashSet<Text>) {
            found.extend(node.as_str().filter(|text| names.contains(text)).map(Text::from));
            let children = node.entries().filter(|(key, _)| !matches!(*key, "metadata" | "backend" | "selector"));
            children.map(|(_, child)| child).chain(node.items()).for_each(|child| search(child, names, found));
        }
        let names = self.hashes.keys().map(|(_, config)| config.name.as_str()).collect();
        let mut found = HashSet::default();
        for object in objects.iter().filter(|object| !SILENT_KINDS.iter().any(|kind| object.is(*kind))) {
            search(&object.body, &names, &mut found);
        }
        found
    }
}

/// None unless it is a ConfigMap or Secret that may be frozen.
fn key_of(object: &Object) -> Option<Key> {
    let kind = ConfigKind::of(object.kind()).filter(|kind| object.is(kind.kind()))?;
    // The cluster fills in a token, and anything with the label has made its own choice.
    let is_exempt = object.label(FREEZE).is_some()
        || object.role == Role::VolumeKey
        || matches!(object.owner, Owner::Converter(_))
        || object.body.get("type").text() == "kubernetes.io/service-account-token";
    (!is_exempt).then(|| (object.namespace().unwrap_or_default().into(), ConfigRef::new(kind, object.name())))
}

/// The operator refuses a name that could be a snapshot's.
fn can_be_map(name: &str) -> bool {
    let is_number = |end: &str| end.len() == 5 && end.starts_with('0') && end.bytes().all(|byte| byte.is_ascii_digit());
    name.len() <= STEM_LENGTH && !name.rsplit_once('-').is_some_and(|(_, end)| is_number(end))
}

/// As much of a name as fits before a hash.
fn stem(name: &str) -> &str {
    name.get(..STEM_LENGTH).unwrap_or(name).trim_end_matches(['.', '-'])
}

pub fn make_snapshot(object: &mut Object, hash: &str) {
    let (name, span) = (Text::from(object.name()), object.body.span);
    let placed = |text: &str| Node::from(text).at(span);
    object.set_hashed_name(stem(&name), hash);
    let metadata = object.body.branch("metadata");
    metadata.branch("labels").set(HASH_OF, placed(&source_label(&name)));
    // Without the last, Argo CD would show each old snapshot as out of sync.
    for (key, value) in KEEP.iter().chain(&[("argocd.argoproj.io/compare-options", "IgnoreExtraneous")]) {
        if metadata.dig(&["annotations", key]).is_null() {
            metadata.branch("annotations").set(key, placed(value));
        }
    }
    object.body.set("immutable", Node::from(true).at(span));
}

fn make_map(object: &mut Object) {
    let body = &mut object.body;
    let map = Map::of("apiVersion", MUTABLE_MAP.api_version)
        .with("kind", MUTABLE_MAP.name)
        .with("metadata", body.remove("metadata"))
        .with("spec", body.remove("data").unwrap_or(Map::new().into()))
        .with("binaryData", body.remove("binaryData"));
    *body = Node::from(map).at(body.span);
}
