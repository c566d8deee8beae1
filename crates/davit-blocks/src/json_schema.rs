//! The JSON Schema of a block file. A key that no render has is only a warning, so a block may have any.

use std::collections::{BTreeMap, BTreeSet};

use davit_document::{Map, Node, parse_single};
use davit_object::schema::Type;

use crate::render::{CONTAINER_VOCABULARY, RENDERS};

pub fn json_schema() -> Node {
    let mut schema = parse_single(include_str!("json_schema.yaml")).unwrap_or_default();
    let definitions = schema.branch("definitions");
    let renders = Node::list(RENDERS.iter().map(|render| render.name));
    definitions.branch("entry").branch("properties").branch("render").set("enum", renders);

    let mut users: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for render in RENDERS {
        render.keys().for_each(|key| users.entry(key).or_default().extend([render.name]));
    }
    for (key, renders) in users {
        let description = format!("For {}.", Vec::from_iter(renders).join(", "));
        definitions.branch("block").branch("properties").branch(key).set("description", description);
    }
    for key in Type::CONTAINER.fields().iter().map(|field| field.name).chain(CONTAINER_VOCABULARY) {
        let properties = definitions.branch("container").branch("properties");
        properties.set(key, properties.get(key).is_null().then(Map::new));
    }
    schema
}
