//! Says which line gave each field of an object its value.

use davit_document::{Code, Diagnostic, Node, Report, Sources, Span, Value, did_you_mean};

use crate::Object;

/// A line for each field of the object called `KIND/NAME`. A Job or a snapshot may be named without its hash.
pub fn provenance(objects: &[Object], wanted: &str, report: &mut Report) -> Option<String> {
    let called = |object: &Object, name: &str| format!("{}/{name}", object.kind().to_lowercase());
    let find = |name: fn(&Object) -> &str| {
        objects.iter().find(|object| called(object, name(object)).eq_ignore_ascii_case(wanted))
    };
    let Some(object) = find(Object::name).or_else(|| find(Object::base_name)) else {
        let known: Vec<String> = objects.iter().map(|object| called(object, object.name())).collect();
        let hint = did_you_mean(wanted, known.iter().map(String::as_str));
        let list = format!("there are {}", known[..known.len().min(20)].join(", "));
        report.add(
            Diagnostic::error(Code::UndefinedObject, format!("there is no object `{wanted}`"))
                .help(hint.unwrap_or(list)),
        );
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
