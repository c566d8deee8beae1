//! Finds passwords that interpolation has put outside a Secret.

use davit_compose::Project;
use davit_document::{Code, Diagnostic, Node, Report, Sources, Span, Text};
use davit_object::Object;

/// Reports each place, for output that is meant to be committed. Returns whether there is any.
pub(crate) fn check(project: &Project, objects: &[Object], is_for_git: bool, report: &mut Report) -> bool {
    let is_used =
        |(name, value): &(&Text, &Text)| is_password(name) && !value.is_empty() && report.sources.mention(name);
    let passwords: Vec<(&Text, &Text)> = project.variables.iter().filter(is_used).collect();
    let mut found = Vec::new();
    for object in objects.iter().filter(|object| !passwords.is_empty() && object.kind() != "Secret") {
        search(&object.body, &passwords, &report.sources, &mut found);
    }
    found.sort();
    found.dedup();
    for (span, name) in found.iter().filter(|_| is_for_git) {
        let help = "in a command, let a shell read it: `sh -c '… \"$$NAME\"'`; in a file, use `secrets`";
        let warning = Diagnostic::warning(
            Code::SecretInManifest,
            "a password ends up in a manifest that is not a Secret, and would be committed with it",
        );
        report.add(warning.at(*span, format!("from `{name}`")).help(help));
    }
    !found.is_empty()
}

/// Narrower than what messages mask, since `KEYCLOAK_VERSION` must not get a warning.
fn is_password(name: &str) -> bool {
    let last = name.rsplit('_').next().unwrap_or(name).to_ascii_uppercase();
    last.ends_with("PASSWORD") || ["PASS", "PASSWD", "PW", "SECRET", "TOKEN", "KEY"].contains(&last.as_str())
}

/// The value alone would not do, since a password such as `postgres` is in the image's name too.
fn search<'v>(node: &Node, passwords: &[(&'v Text, &Text)], sources: &Sources, found: &mut Vec<(Span, &'v Text)>) {
    let names = |name: &str| {
        let after_dollars = sources.written(node.span).split('$').skip(1);
        after_dollars.map(|rest| rest.trim_start_matches('{')).any(|rest| rest.starts_with(name))
    };
    let own = passwords.iter().filter(|(name, value)| node.text().contains(value.as_str()) && names(name));
    found.extend(own.map(|(name, _)| (node.span, *name)));
    node.children().for_each(|child| search(child, passwords, sources, found));
}
