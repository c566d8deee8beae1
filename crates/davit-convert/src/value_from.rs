//! `$_secretRef_:NAME:KEY` and `$_fieldRef_:PATH`: variables whose values the cluster provides.

use davit_compose::{Content, Project};
use davit_document::{Code, Diagnostic, Map, Node, Report, Span};
use davit_object::names::{POD_FIELDS, is_data_key, is_dns_name, is_pod_field};

/// Unicode keeps this character out of all text, so no file holds it by chance.
const MARK: char = '\u{fdd0}';

/// The variables that the loader must define, and what they stand for.
pub const RESERVED_VARIABLES: [(&str, &str); 3] =
    [("_ref_", "\u{fdd0}secret"), ("_secretRef_", "\u{fdd0}secret"), ("_fieldRef_", "\u{fdd0}field")];

/// The `valueFrom` of a variable, or what is wrong with it. None for plain text.
pub(crate) fn value_from(value: &str, span: Span) -> Option<Result<Map, Diagnostic>> {
    let parts: Vec<&str> = value.chars().any(|c| c == MARK).then(|| value.split(':').collect())?;
    let malformed = |help: &str| {
        Diagnostic::warning(
            Code::ReferenceMalformed,
            "this value has the wrong number of parts, so the variable is left out",
        )
        .at(span, "")
        .help(help)
    };
    let refused = |help: String| {
        Diagnostic::error(Code::BadValue, "Kubernetes would refuse this source for a variable").at(span, "").help(help)
    };
    Some(match (parts[0].strip_prefix(MARK), &parts[1..]) {
        (_, rest) if rest.is_empty() || rest.iter().any(|part| part.contains(MARK)) => Err(misplaced(span)),
        (Some("secret"), [name, key]) if is_dns_name(name) && is_data_key(key) => {
            Ok(Map::of("secretKeyRef", Map::of("name", *name).with("key", *key)))
        }
        (Some("secret"), [_]) => Err(malformed("write `$_secretRef_:SECRET:KEY`")),
        (Some("secret"), _) => Err(refused(
            "a Secret's name has lower-case letters, digits, `-` and `.`; a key may also have capitals and `_`".into(),
        )),
        (Some("field"), [path]) if is_pod_field(path) => Ok(Map::of("fieldRef", Map::of("fieldPath", *path))),
        (Some("field"), [_]) => Err(refused(format!(
            "the fields are {}, and a label or annotation such as `metadata.labels['team']`",
            POD_FIELDS.join(", ")
        ))),
        (Some("field"), _) => Err(malformed("write `$_fieldRef_:PATH`")),
        _ => Err(misplaced(span)),
    })
}

fn misplaced(span: Span) -> Diagnostic {
    Diagnostic::error(
        Code::ReferenceMisplaced,
        "`$_secretRef_` and `$_fieldRef_` work only as the whole value of a variable in `environment`",
    )
    .at(span, "")
    .help("put it in a variable of its own, such as `NAME: $_secretRef_:SECRET:KEY`")
}

/// Reports their uses outside `environment`, where nothing would resolve them.
pub(crate) fn check_placement(project: &Project, report: &mut Report) {
    if !RESERVED_VARIABLES.iter().any(|(name, _)| report.sources.mention(name)) {
        return;
    }
    project.services.iter().for_each(|service| search(&service.keys, report));
    for resource in
        [&project.volumes, &project.secrets, &project.configs].into_iter().flat_map(|section| section.values())
    {
        search(&resource.keys, report);
        if let Some(content) = &resource.content
            && matches!(&content.value, Content::Text(text) if text.contains(MARK))
        {
            report.add(misplaced(content.span));
        }
    }
}

fn search(node: &Node, report: &mut Report) {
    if node.text().contains(MARK) {
        report.add(misplaced(node.span));
    }
    let children = node.entries().filter(|(key, _)| !key.starts_with("x-")).map(|(_, child)| child);
    children.chain(node.items()).for_each(|child| search(child, report));
}
