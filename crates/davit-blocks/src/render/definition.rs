//! What a render is, and how it turns a block into an object.

use davit_document::{Map, Node, Report, Text, did_you_mean};
use davit_object::merge::{merge, settle};
use davit_object::schema::Type;

use super::block::{Block, put};
use super::container::VOCABULARY as CONTAINER_VOCABULARY;
use super::{network, pod};

pub(super) type Path = &'static [&'static str];

pub(crate) struct Render {
    pub(crate) name: &'static str,
    pub(crate) kind: &'static str,
    pub(super) api_version: &'static str,
    /// The minor version of Kubernetes before which it had another API version, and that one.
    pub(super) earlier: Option<(u32, &'static str)>,
    /// The maps whose fields a block may have as its own keys. The first that has a field gets it.
    pub(super) places: &'static [Path],
    /// The keys that `translate` takes, for hints.
    pub(super) vocabulary: &'static [&'static str],
    pub(super) translate: fn(&mut Block, &mut Node),
    pub(super) defaults: fn(&mut Node),
}

/// These hold other fields, which a block may set by its own keys too.
const NESTED: [&str; 4] = ["metadata", "spec", "template", "jobTemplate"];

/// Fields that are the render's or the cluster's to set.
const NOT_KEYS: [&str; 3] = ["apiVersion", "kind", "status"];

impl Render {
    /// The whole object, and the keys of the block that it has no use for.
    pub(crate) fn object(&self, block: Node, report: &mut Report) -> (Node, Map) {
        let (body, unused, minor) = self.convert(block, true, report);
        let earlier = self.earlier.filter(|(since, _)| minor.is_some_and(|minor| minor < *since));
        let head = [("apiVersion", earlier.map_or(self.api_version, |(_, version)| version)), ("kind", self.kind)];
        let mut object: Map = head.into_iter().filter(|(_, value)| !value.is_empty()).collect();
        object.set("metadata", Map::new());
        object.extend(body.into_map());
        let mut object = Node::from(object);
        settle(&mut object);
        (self.defaults)(&mut object);
        if self.kind == "Ingress" && earlier.is_some() {
            network::to_beta_ingress(object.branch("spec"));
        }
        (object, unused)
    }

    /// Only what the block states, with its tags.
    pub(crate) fn partial(&self, block: Node, report: &mut Report) -> (Node, Map) {
        let (body, unused, _) = self.convert(block, false, report);
        (body, unused)
    }

    fn convert(&self, block: Node, is_whole: bool, report: &mut Report) -> (Node, Map, Option<u32>) {
        let mut block = Block::new(block, is_whole, report);
        let mut body = Node::from(Map::new());
        if self.kind.is_empty() {
            return (std::mem::take(&mut block.keys).into(), Map::new(), None);
        }
        block.read_version();
        put(&mut body, &["metadata", "name"], block.text("name"));
        put(&mut body, &["metadata", "labels"], block.text_map("labels"));
        put(&mut body, &["metadata", "annotations"], block.text_map("annotations"));
        (self.translate)(&mut block, &mut body);
        let (root, mut unused) = (Type::of_kind(self.api_version, self.kind), Map::new());
        let mut nested = Vec::new();
        for (key, node) in std::mem::take(&mut block.keys) {
            let has_field = |path: &&Path| type_at(root, path).fields().iter().any(|field| field.name == key);
            match self.places().find(has_field).filter(|_| !NOT_KEYS.contains(&key.as_str())) {
                Some(path) => {
                    let path = [*path, &[key.as_str()]].concat();
                    if NESTED.contains(&key.as_str()) {
                        let mut layer = Node::from(Map::new());
                        put(&mut layer, &path, node);
                        nested.push(layer);
                    } else {
                        put(&mut body, &path, node);
                    }
                }
                None => drop(unused.insert(key, node)),
            }
        }
        nested.into_iter().for_each(|layer| merge(&mut body, layer, root));
        (body, unused, block.minor)
    }

    fn places(&self) -> impl Iterator<Item = &Path> {
        const TOP: &Path = &[].as_slice();
        const METADATA: &Path = &["metadata"].as_slice();
        [TOP].into_iter().chain(self.places).chain([METADATA])
    }

    fn has_pod(&self) -> bool {
        let root = Type::of_kind(self.api_version, self.kind);
        self.places.iter().any(|path| type_at(root, path).name() == "PodSpec")
    }

    /// The keys that it has a use for.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &'static str> {
        let root = Type::of_kind(self.api_version, self.kind);
        let fields = self.places().flat_map(move |path| type_at(root, path).fields()).map(|field| field.name);
        let of_pod = if self.has_pod() { &pod::VOCABULARY[..] } else { &[] };
        let own = self.vocabulary.iter().chain(of_pod).copied().chain(["version"]);
        fields.filter(|name| !NOT_KEYS.contains(name)).chain(own)
    }

    pub(crate) fn hint(&self, key: &Text) -> Option<String> {
        let of_container = self.has_pod()
            && Type::CONTAINER
                .fields()
                .iter()
                .map(|field| field.name)
                .chain(CONTAINER_VOCABULARY)
                .any(|known| known == key);
        let slip = || did_you_mean(key, self.keys().filter(|known| known != key));
        of_container.then(|| "it is a key of a container; put it under `containers_dict.NAME`".into()).or_else(slip)
    }
}

fn type_at(root: Type, path: &[&str]) -> Type {
    path.iter().fold(root, |of, key| of.child(key))
}
