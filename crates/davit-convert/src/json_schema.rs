//! The JSON Schema of `x-davit` in a Compose file. It says nothing of Compose's own keys.

use davit_document::{Node, parse_single};

pub fn json_schema() -> Node {
    let mut schema = parse_single(include_str!("json_schema.yaml")).unwrap_or_default();
    let mut of_blocks = davit_blocks::json_schema();
    schema.set("definitions", of_blocks.remove("definitions"));
    for (key, property) in of_blocks.get("properties").entries() {
        schema.branch("properties").branch("x-davit").branch("properties").set(key, property.clone());
    }
    schema
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_has_the_keys_that_davit_reads() {
        let keys = |owner: &Node| {
            let mut keys = Vec::from_iter(
                owner.dig(&["properties", "x-davit", "properties"]).entries().map(|(key, _)| key.to_owned()),
            );
            keys.sort();
            keys
        };
        assert_eq!(keys(&json_schema()), crate::options::PROJECT_KEYS);
        for (name, own) in [("acme", crate::build::ACME_KEYS), ("backup", crate::build::BACKUP_KEYS)] {
            let listed = json_schema().dig(&["properties", "x-davit", "properties", name, "properties"]).clone();
            assert_eq!(Vec::from_iter(listed.entries().map(|(key, _)| key)), own);
        }
        assert_eq!(
            keys(json_schema().dig(&["properties", "services", "additionalProperties"])),
            crate::build::OVERRIDE_TARGETS
        );
    }
}
