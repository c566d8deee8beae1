//! Says which line gave each field of an object its value.

use davit_document::{Diagnostic, Node, Report, Sources, Span, Value, did_you_mean};

use crate::Object;

/// A line for each field of the object called `KIND/NAME`. A Job or a snapshot may be named without its hash.
pub fn provenance(objects: &[Object], wanted: &str, report: &mut Report) -> Option<String> {
    let reference = |object: &Object| format!("{}/{}", object.kind().to_lowercase(), object.name());
    let has_hash = |object: &&Object| {
        matches!(object.kind(), "Job" | "ConfigMap" | "Secret")
            && reference(object).rsplit_once('-').is_some_and(|(start, _)| start.eq_ignore_ascii_case(wanted))
    };
    let Some(object) =
        objects.iter().find(|object| reference(object).eq_ignore_ascii_case(wanted)).or(objects.iter().find(has_hash))
    else {
        let known: Vec<String> = objects.iter().map(reference).collect();
        let hint = did_you_mean(wanted, known.iter().map(String::as_str));
        let list = format!("there are {}", known[..known.len().min(20)].join(", "));
        report
            .add(Diagnostic::error("undefined-object", format!("no object is `{wanted}`")).help(hint.unwrap_or(list)));
        return None;
    };
    // Values are left out, since any of them may be secret.
    let rows = leaves(&object.body);
    let width = rows.iter().map(|(path, _)| path.chars().count()).max().unwrap_or(0);
    let line = |(path, node): (String, &Node)| {
        format!("{path:width$}  {}\n", origin(node.span, object.body.span, &report.sources))
    };
    Some(rows.into_iter().map(line).collect())
}

/// Each value that holds no other, with its path. An item of a list goes by its name where it has one.
pub fn leaves(node: &Node) -> Vec<(String, &Node)> {
    let mut rows = Vec::new();
    collect(node, String::new(), &mut rows);
    rows
}

fn collect<'n>(node: &'n Node, path: String, rows: &mut Vec<(String, &'n Node)>) {
    match &node.value {
        Value::Map(map) if !map.is_empty() => {
            for (key, child) in map.iter() {
                collect(child, if path.is_empty() { key.into() } else { format!("{path}.{key}") }, rows);
            }
        }
        Value::List(items) if !items.is_empty() => {
            for (position, item) in items.iter().enumerate() {
                let name = item.get("mountPath").as_str().or(item.get("name").as_str());
                collect(item, format!("{path}[{}]", name.map_or(position.to_string(), str::to_owned)), rows);
            }
        }
        _ => rows.push((path, node)),
    }
}

fn origin(field: Span, object: Span, sources: &Sources) -> String {
    let place = sources.place(field.or(object)).unwrap_or_default();
    if field.or(object) == object { format!("davit, for {place}") } else { place }
}
