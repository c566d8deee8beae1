//! Reports the keys that have no meaning in Kubernetes.

pub(crate) mod table;

use davit_compose::{Key, Project};
use davit_document::{Code, Diagnostic, Node, Report, Span};

use self::table::{Row, SECTIONS, Support};

impl Support {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Support::Carried => "carried",
            Support::Approximated => "approximated",
            Support::Harmless | Support::Lost => "no meaning",
        }
    }
}

/// The rows of a wanted support for the keys that the user wrote in `keys`, with each one's value.
pub(crate) fn written<'n>(
    rows: &'static [Row],
    keys: &'n Node,
    is_wanted: fn(Support) -> bool,
) -> Vec<(&'static Row, &'n Node)> {
    let mut found = Vec::new();
    for (key, node) in keys.entries().filter(|(_, node)| node.key_span != Span::NOWHERE) {
        let first = rows.partition_point(|(path, ..)| *path < key);
        let of_key = rows[first..].iter().take_while(|(path, ..)| is_under(path, key));
        for row in of_key.filter(|(_, support, _)| is_wanted(*support)) {
            follow(node, row.0.split('.').skip(1), &mut |node| found.push((row, node)));
        }
    }
    found
}

fn is_under(path: &str, key: &str) -> bool {
    path.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn follow<'n, 'p>(node: &'n Node, mut path: impl Iterator<Item = &'p str> + Clone, visit: &mut dyn FnMut(&'n Node)) {
    match path.next() {
        _ if node.is_null() => {}
        None => visit(node),
        Some("*") => node.children().for_each(|child| follow(child, path.clone(), visit)),
        Some(key) => follow(node.get(key), path, visit),
    }
}

pub(crate) fn report_left_out(project: &Project, report: &mut Report) {
    for service in &project.services {
        left_out(table::SERVICE, &service.keys)
            .into_iter()
            .for_each(|message| report.add(message.about(&service.name.value)));
    }
    let resources = [&project.volumes, &project.networks, &project.secrets, &project.configs];
    for ((_, rows), resources) in SECTIONS[1..].iter().zip(resources) {
        resources
            .values()
            .flat_map(|resource| left_out(rows, &resource.keys))
            .for_each(|diagnostic| report.add(diagnostic));
    }
}

fn left_out(rows: &'static [Row], keys: &Node) -> Vec<Diagnostic> {
    let is_default =
        |path: &str, node: &Node| node.is_blank() || (path == Key::Driver && matches!(node.text(), "local" | "bridge"));
    let diagnose = |((path, support, why), node): (&Row, &Node)| match support {
        _ if is_default(path, node) => None,
        Support::Harmless => Some(
            Diagnostic::note(
                Code::KeyHasNoMeaning,
                "these keys have no meaning in Kubernetes, so davit leaves them out",
            )
            .at(node.key_span, *why),
        ),
        _ => {
            let key = path.rsplit('.').next().unwrap_or(path);
            Some(
                Diagnostic::warning(Code::KeyNotCarried, format!("`{key}` is not carried over"))
                    .at(node.key_span, "")
                    .help(*why),
            )
        }
    };
    written(rows, keys, |support| matches!(support, Support::Harmless | Support::Lost))
        .into_iter()
        .filter_map(diagnose)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_has_a_row_and_every_row_a_key() {
        for (section, rows) in SECTIONS {
            let mut with_rows: Vec<&str> =
                rows.iter().filter_map(|(path, ..)| (!path.contains('.')).then_some(*path)).collect();
            assert!(rows.is_sorted_by_key(|(path, ..)| *path), "{section} is searched by halving");
            let mut keys: Vec<&str> = davit_compose::keys(section).map(Key::name).collect();
            keys.sort();
            with_rows.sort();
            assert_eq!(with_rows, keys, "{section}");
            for word in rows.iter().flat_map(|(path, ..)| path.split('.')).filter(|word| *word != "*") {
                assert!(word.parse::<Key>().is_ok(), "Compose has no key `{word}`");
            }
        }
    }
}
