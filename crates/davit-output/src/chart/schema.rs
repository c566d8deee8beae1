//! The JSON Schema of a chart's values. A key that would have no effect is not in it, so Helm refuses that.

use davit_document::{Map, Node, parse_single};

/// `values` are the chart's own, and `file_keys` those that it leaves unset.
pub(super) fn of(values: &Node, file_keys: &Node) -> Map {
    let definitions = parse_single(include_str!("schema.yaml"));
    let defined = |name: &str| Map::of("$ref", format!("#/definitions/{name}"));
    let claims = |claims: &Node| closed(claims.entries().map(|(name, _)| (name, defined("claim"))));
    let service = |own: &Node| {
        closed(own.entries().map(|(key, value)| (key, if key == "storage" { claims(value) } else { defined(key) })))
    };
    let files = |section: &str| {
        let keys = |own: &Node| closed(own.entries().map(|(key, _)| (key, defined("file"))));
        closed(file_keys.get(section).entries().map(|(name, own)| (name, keys(own))))
    };
    let properties = [
        ("services", closed(values.get("services").entries().map(|(name, own)| (name, service(own))))),
        ("volumes", claims(values.get("volumes"))),
        ("configs", files("configs")),
        ("secrets", files("secrets")),
        ("overrides", defined("overrides")),
        ("salt", Map::of("type", "string")),
        // A parent chart hands these down.
        ("global", Map::of("type", "object")),
        ("enabled", Map::of("type", "boolean")),
    ];
    let mut schema = Map::of("$schema", "http://json-schema.org/draft-07/schema#");
    schema.extend(closed(properties));
    schema.with("definitions", definitions)
}

fn closed<'k>(properties: impl IntoIterator<Item = (&'k str, Map)>) -> Map {
    Map::of("type", "object").with("additionalProperties", false).with("properties", Map::from_iter(properties))
}
