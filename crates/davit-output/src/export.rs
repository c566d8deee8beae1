//! Manifests to the files of each format.

use davit_document::{Code, Diagnostic, Map, Node, Report, Sources, to_yaml};
use davit_object::{Object, OwnMark};

use crate::Destination;
use crate::chart::{self, Chart};
use crate::manifest::{Manifest, Scope, file_name};

const KUSTOMIZATION: &str = "kustomization.yaml";

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Yaml,
    Json,
    Helm,
    Kustomize,
}

pub(crate) struct NewFile<'a> {
    /// Within the output folder.
    pub(crate) name: String,
    pub(crate) text: String,
    /// Whether only its owner may read it.
    pub(crate) is_secret: bool,
    pub(crate) objects: Vec<&'a Object>,
}

/// What a file that davit wrote holds, as its name tells.
#[derive(PartialEq)]
pub(crate) enum Content {
    Object,
    List,
    /// Something that a tool needs beside the objects.
    Other,
}

impl Content {
    pub(crate) fn of(name: &str) -> Content {
        if name == KUSTOMIZATION || chart::OTHER_FILES.contains(&name) {
            Content::Other
        } else if name == chart::OBJECTS || name.ends_with(".json") {
            Content::List
        } else {
            Content::Object
        }
    }
}

impl<'a> NewFile<'a> {
    pub(crate) fn new(name: &str, text: String) -> Self {
        NewFile { name: name.into(), text, is_secret: false, objects: Vec::new() }
    }

    pub(crate) fn yaml(name: &str, scope: &Scope, remark: &str, body: impl Into<Node>) -> Self {
        let mut text = format!("{}\n{remark}", OwnMark::Yaml.line(scope));
        to_yaml(&body.into(), &mut text);
        NewFile::new(name, text)
    }

    pub(crate) fn json(name: &str, scope: &Scope, body: Map) -> Self {
        NewFile::new(name, format!("{}\n{}\n", OwnMark::Json.line(scope), &pretty(body)["{\n".len()..]))
    }

    pub(crate) fn of_object(manifest: &Manifest<'a>, destination: &Destination, scope: &Scope) -> Self {
        let object = manifest.object;
        NewFile {
            name: file_name(object, destination.like_k8ify == Some(true)),
            text: manifest.file_text(scope),
            is_secret: object.kind() == "Secret",
            objects: vec![object],
        }
    }
}

pub(crate) fn files<'a>(manifests: &[&Manifest<'a>], destination: &Destination, sources: &Sources) -> Vec<NewFile<'a>> {
    let scope = destination.scope();
    let of_objects =
        || Vec::from_iter(manifests.iter().map(|manifest| NewFile::of_object(manifest, destination, &scope)));
    match destination.format {
        Format::Yaml => of_objects(),
        Format::Kustomize => {
            let mut files = of_objects();
            let body = Map::of("apiVersion", "kustomize.config.k8s.io/v1beta1")
                .with("kind", "Kustomization")
                .with("resources", Node::list(files.iter().map(|file| file.name.as_str())));
            files.push(NewFile::yaml(KUSTOMIZATION, &scope, "", body));
            files
        }
        Format::Json => {
            let name = match &scope {
                Scope::Ref(slug) => format!("list-{slug}.json"),
                Scope::Blocks | Scope::Operator => format!("list.{scope}.json"),
                _ => "list.json".into(),
            };
            let objects: Vec<&Object> = manifests.iter().map(|manifest| manifest.object).collect();
            let is_secret = objects.iter().any(|object| object.kind() == "Secret");
            vec![NewFile { is_secret, objects, ..NewFile::json(&name, &scope, list(manifests)) }]
        }
        Format::Helm => Chart::new(manifests, destination, sources).files(),
    }
}

fn list(manifests: &[&Manifest]) -> Map {
    let items = Node::list(manifests.iter().map(|manifest| manifest.object.body.clone()));
    Map::of("apiVersion", "v1").with("kind", "List").with("items", items)
}

fn pretty(body: Map) -> String {
    // Only a key that is not text could fail, and a node has none.
    serde_json::to_string_pretty(&Node::from(body)).unwrap_or_default()
}

pub fn to_json_list(manifests: &[&Manifest]) -> String {
    pretty(list(manifests)) + "\n"
}

/// Which objects are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Secrets {
    Include,
    Omit,
    Only,
}

impl Secrets {
    pub fn select<'m, 'a>(self, manifests: &'m [Manifest<'a>], report: &mut Report) -> Vec<&'m Manifest<'a>> {
        if self == Secrets::Include {
            return manifests.iter().collect();
        }
        let (secrets, others): (Vec<_>, Vec<_>) =
            manifests.iter().partition(|manifest| manifest.object.kind() == "Secret");
        if self == Secrets::Only {
            return secrets;
        }
        let line = |manifest: &&Manifest| {
            let keys = ["data", "stringData"].into_iter().flat_map(|field| manifest.object.body.get(field).entries());
            format!("{}: {}", manifest.object.name(), Vec::from_iter(keys.map(|(key, _)| key)).join(", "))
        };
        if !secrets.is_empty() {
            let note =
                Diagnostic::note(Code::SecretsLeftOut, "the cluster must provide these Secrets, with these keys");
            report.add(secrets.iter().map(line).fold(note, Diagnostic::help));
        }
        others
    }
}
