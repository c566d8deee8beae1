//! The chart's table of Kubernetes' types is made from the one that davit has.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use crate::support::{repository, repository_file};

const HEADER: &str = "{{/*
Made from crates/davit-object/src/schema/kubernetes.txt, which stems from Kubernetes' OpenAPI (Apache-2.0), by the test
in crates/davit/tests/cli/helm/library_schema.rs. Do not edit.
`[a+b]T` is a list whose items are told apart by `a` and `b`. A field whose type is \"\" is copied as it is.
*/}}
";

/// The server fills these in, as davit's own schema knows.
const DEFAULTED: [(&str, &str); 2] =
    [("rbac.v1.RoleRef", "apiGroup"), ("batch.v1.PodFailurePolicyOnPodConditionsPattern", "status")];

/// The kinds that `renders` names, and every type within them.
fn types(schema: &str, renders: &str) -> BTreeMap<String, Value> {
    let rows: HashMap<&str, &str> = schema.lines().filter_map(|line| line.split_once(' ')).collect();
    let mut pending = Vec::from_iter(rows.keys().copied().filter(|name| renders.contains(&format!("\"{name}\""))));
    let mut types = BTreeMap::new();
    while let Some(name) = pending.pop() {
        let (mut fields, mut required) = (BTreeMap::new(), Vec::new());
        // The row of a kind only names its type.
        let row = rows.get(rows[name]).unwrap_or(&rows[name]);
        for (written, of) in row.split(' ').filter_map(|field| field.split_once(':')) {
            let (field, item) = (written.trim_end_matches('!'), of.rsplit(']').next().unwrap());
            required.extend((field != written && !DEFAULTED.contains(&(name, field))).then_some(field));
            pending.extend((rows.contains_key(item) && !types.contains_key(item)).then_some(item));
            let is_kept = rows.contains_key(item) || ["text", "bool", "int-or-text", "{}text"].contains(&of);
            fields.insert(
                field,
                if is_kept {
                    of
                } else if ["int32", "int64"].contains(&of) {
                    "int"
                } else {
                    ""
                },
            );
        }
        types.insert(name.to_owned(), json!({"fields": fields, "required": required}));
    }
    types
}

#[test]
#[ignore = "needs the test programs; run tools/test"]
fn the_types_of_the_chart_are_those_of_davit() {
    let types = types(
        &repository_file("crates/davit-object/src/schema/kubernetes.txt"),
        &repository_file("charts/davit/templates/_renders.tpl"),
    );
    let define = |(name, row)| format!("{{{{- define \"davit.type.{name}\" }}}}{row}{{{{ end }}}}\n");
    let (path, fresh) = ("charts/davit/templates/_schema.tpl", String::from_iter(types.into_iter().map(define)));
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(repository().join(path), format!("{HEADER}{fresh}")).unwrap();
    }
    assert!(
        repository_file(path).strip_prefix(HEADER) == Some(&fresh),
        "{path} is stale; run `UPDATE=1 cargo test --workspace --test cli -- --ignored helm::library_schema`"
    );
}
