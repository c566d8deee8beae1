//! A Helm chart. The objects stay data, so no text of the user's is ever read as a template.
//!
//! ```text
//! objects.yaml: each object, and for each service where its values go ┐
//! values.yaml, under secrets.yaml and the user's values ───────────────┴ templates ─ objects
//! ```

mod schema;
mod service;
pub(crate) mod size;

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_document::{Code, Diagnostic, Disk, Map, Node, Sources, Text, text, to_yaml};
use davit_object::marks::HASH_OF;
use davit_object::{Object, ObjectId, OwnMark, Owner, Role, release};
use davit_pods::marks::FREEZE;
use davit_pods::{ConfigKind, salted_hash};

use crate::Destination;
use crate::export::NewFile;
use crate::manifest::Manifest;

pub(crate) const OBJECTS: &str = "objects.yaml";
pub(crate) const SECRETS: &str = "secrets.yaml";
const TEMPLATES: [(&str, &str); 4] = [
    ("templates/objects.yaml", include_str!("templates/objects.yaml")),
    ("templates/_freezing.tpl", include_str!("templates/_freezing.tpl")),
    ("templates/_overrides.tpl", include_str!("templates/_overrides.tpl")),
    ("templates/_values.tpl", include_str!("templates/_values.tpl")),
];
pub(crate) const OTHER_FILES: [&str; 9] = [
    "Chart.yaml",
    "values.yaml",
    "values.schema.json",
    SECRETS,
    ".gitignore",
    TEMPLATES[0].0,
    TEMPLATES[1].0,
    TEMPLATES[2].0,
    TEMPLATES[3].0,
];

/// What the objects alone do not tell.
#[derive(Default)]
pub struct Application {
    pub name: Text,
    pub services: Vec<release::Service>,
}

pub(crate) struct Chart<'a, 'c> {
    manifests: &'c [&'c Manifest<'a>],
    destination: &'c Destination<'c>,
    sources: &'c Sources,
    by_id: HashMap<ObjectId, &'a Object>,
    by_purpose: HashMap<(&'a Owner, Role), Vec<&'a Object>>,
    /// By the id of each Secret that holds a service's variables: the keys that are in `values.yaml`.
    public_keys: HashMap<Text, HashSet<&'a str>>,
    /// Objects that exist only if values ask for them.
    spares: Vec<Object>,
    services: Map,
    values: Node,
    secrets: Node,
    /// The keys that values can set, under `configs` or `secrets` and then by object.
    file_keys: Node,
}

/// A `.helmignore` of davit's own would hide the file from `helm install FOLDER` too, which scripts rely on.
pub(crate) fn note_on_packing(files: &[NewFile], folder: &std::path::Path, disk: &Disk) -> Option<Diagnostic> {
    let ignored = String::from_utf8_lossy(&disk.read(&folder.join(".helmignore")).unwrap_or_default()).into_owned();
    let is_packed = |file: &&NewFile| {
        file.is_secret && !ignored.lines().any(|line| line.trim().trim_start_matches('/') == file.name)
    };
    let packed = Vec::from_iter(files.iter().filter(is_packed).map(|file| disk.name(&folder.join(&file.name))));
    let message = format!("`helm package` would pack the secret values in {}", davit_document::quoted_list(&packed));
    let help = format!(
        "to keep them out, add the line `{SECRETS}` to the chart's `.helmignore`, and install with `-f {SECRETS}`"
    );
    (!packed.is_empty()).then(|| Diagnostic::note(Code::ChartHoldsSecrets, message).help(help))
}

/// What values call an object.
fn id(object: &Object) -> Text {
    text!("{}/{}", object.kind().to_ascii_lowercase(), object.base_name())
}

/// Each key of a Secret, its field, and its value as text or else as `{base64: …}`.
fn secret_values(secret: &Object) -> impl Iterator<Item = (&str, &'static str, Node)> {
    let decode = |stored: &str| {
        let text = BASE64_STANDARD.decode(stored).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        text.map_or_else(|| Map::of("base64", stored).into(), Node::from)
    };
    let encoded =
        secret.body.get("data").entries().map(move |(key, value)| (key, "data", decode(value.text()).at(value.span)));
    encoded.chain(secret.body.get("stringData").entries().map(|(key, value)| (key, "stringData", value.clone())))
}

impl<'a, 'c> Chart<'a, 'c> {
    pub(crate) fn new(manifests: &'c [&'c Manifest<'a>], destination: &'c Destination, sources: &'c Sources) -> Self {
        let objects = || manifests.iter().map(|manifest| manifest.object);
        let mut by_purpose: HashMap<_, Vec<&Object>> = HashMap::new();
        objects().for_each(|object| by_purpose.entry((&object.owner, object.role)).or_default().push(object));
        let sections = ["services", "volumes", "configs", "secrets", "overrides"];
        Chart {
            manifests,
            destination,
            sources,
            by_id: objects().map(|object| (object.id(), object)).collect(),
            by_purpose,
            public_keys: HashMap::new(),
            spares: Vec::new(),
            services: Map::new(),
            values: Map::from_iter(sections.map(|section| (section, Map::new()))).into(),
            secrets: Map::new().into(),
            file_keys: Map::new().into(),
        }
    }

    pub(crate) fn files(mut self) -> Vec<NewFile<'a>> {
        let (destination, scope) = (self.destination, self.destination.scope());
        self.add_services();
        let (mut files, mut objects, mut items) = (Vec::new(), Vec::new(), Vec::new());
        let plain = self.unfrozen_configs();
        // A Job comes after those that it waits for, whose names are a part of it.
        let mut in_order = self.manifests.to_vec();
        in_order.sort_by_key(|manifest| manifest.position);
        for manifest in in_order {
            if manifest.object.role == Role::VolumeKey {
                // In a file of its own, it is compared with the next one and never removed.
                let file = NewFile::of_object(manifest, destination, &scope);
                items.push(Map::of("id", id(manifest.object)).with("file", file.name.as_str()));
                files.push(file);
            } else {
                items.push(self.item(manifest.object, &plain));
                objects.push(manifest.object);
            }
        }
        for spare in std::mem::take(&mut self.spares) {
            items.push(self.item(&spare, &plain).with("spare", true));
        }
        let model = Map::of("services", self.services).with("items", items);
        let remark = "# The objects before any values. The templates read this file as data.\n";
        files.push(NewFile { objects, ..NewFile::yaml(OBJECTS, &scope, remark, model) });

        let about = Map::of("apiVersion", "v2")
            .with("name", &destination.application.name)
            .with("type", "application")
            .with("version", "0.1.0");
        files.push(NewFile::yaml("Chart.yaml", &scope, "", about));
        files.push(NewFile::json("values.schema.json", &scope, schema::of(&self.values, &self.file_keys)));
        let mut remark = String::from("# Keep your own values in another file, and pass that with `-f`.\n");
        if !self.file_keys.is_blank() {
            let mut keys = String::from("These files can be set too:\n");
            to_yaml(&self.file_keys, &mut keys);
            remark.extend(keys.lines().map(|line| format!("# {line}\n")));
        }
        files.push(NewFile::yaml("values.yaml", &scope, &remark, self.values));
        self.secrets.set("salt", destination.salt);
        if !self.secrets.is_blank() {
            let remark = "# Do not commit this. Where it is missing, pass the same values with `-f`.\n";
            files.push(NewFile { is_secret: true, ..NewFile::yaml(SECRETS, &scope, remark, self.secrets) });
        }
        let ignored = format!("{}\n/{SECRETS}\n/*-secret.yaml\n", OwnMark::Yaml.line(&scope));
        files.push(NewFile::new(".gitignore", ignored));
        let template =
            |(name, text): (&str, &str)| NewFile::new(name, format!("{}\n{text}", OwnMark::Template.line(&scope)));
        files.extend(TEMPLATES.map(template));
        files
    }

    /// The ids of the ConfigMaps and Secrets whose change only an annotation can show to a pod.
    fn unfrozen_configs(&self) -> HashSet<Text> {
        let is_plain = |object: &&Object| {
            ConfigKind::of(object.kind()).is_some()
                && object.label(HASH_OF).is_none()
                && (object.label(FREEZE).is_none() || self.public_keys.contains_key(&id(object)))
        };
        self.manifests.iter().map(|manifest| manifest.object).filter(is_plain).map(id).collect()
    }

    fn item(&mut self, object: &Object, plain: &HashSet<Text>) -> Map {
        let (id, mut body, mut fields) = (id(object), object.body.clone(), Map::new());
        if object.kind() == "Secret" {
            let public = self.public_keys.get(&id);
            for (key, field, value) in secret_values(object) {
                if public.is_none() {
                    self.secrets.branch("secrets").branch(object.base_name()).set(key, value);
                }
                fields.set(key, public.is_none_or(|public| !public.contains(key)).then_some(field));
                body.set(field, Map::new());
            }
        } else if object.kind() == "PersistentVolumeClaim" {
            self.values.branch("volumes").set(object.name(), service::storage(&object.body));
        }
        let holds_data = ConfigKind::of(object.kind()).is_some() || object.kind() == "MutableMap";
        if holds_data && !self.public_keys.contains_key(&id) {
            let section = if object.kind() == "Secret" { "secrets" } else { "configs" };
            let sections = ["data", "binaryData", "stringData", "spec"].map(|field| object.body.get(field));
            for (key, _) in sections.into_iter().flat_map(Node::entries) {
                self.file_keys.branch(section).branch(object.base_name()).set(key, "TEXT");
            }
        }
        let configs = davit_pods::pins::named(object.pod_template());
        let reads = configs.iter().map(|config| text!("{config}")).filter(|id| plain.contains(id));
        Map::of("id", id)
            .with("stem", object.has_hashed_name().then(|| object.base_name()))
            .with("hash", holds_data.then(|| salted_hash(&object.body, self.destination.salt)))
            .with_any("required", fields)
            .with_any("reads", Node::list(reads))
            .with("object", body)
    }
}
