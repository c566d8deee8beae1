//! Finds passwords that interpolation has put outside a Secret.

use davit_blocks::Object;
use davit_document::{Diagnostic, Node, Report, Sources, Span, Text};

use crate::plan::Plan;

/// Reports each place, for output that is meant to be committed. Returns whether there is any.
pub(crate) fn check(plan: &Plan, objects: &[Object], report: &mut Report) -> bool {
    let is_used =
        |(name, value): &(&Text, &Text)| is_password(name) && !value.is_empty() && report.sources.mention(name);
    let passwords: Vec<(&Text, &Text)> = plan.project.variables.iter().filter(is_used).collect();
    let mut found = Vec::new();
    for object in objects.iter().filter(|object| !passwords.is_empty() && object.kind() != "Secret") {
        search(&object.body, &passwords, &report.sources, &mut found);
    }
    found.sort();
    found.dedup();
    for (span, name) in found.iter().filter(|_| plan.options.is_for_git) {
        let help = "in a command, let a shell read it: `sh -c '… \"$$NAME\"'`; in a file, use `secrets`";
        let warning = Diagnostic::warning("secret-in-manifest", "a secret's value is in what you would commit");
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
    let children = node.entries().map(|(_, child)| child).chain(node.items());
    children.for_each(|child| search(child, passwords, sources, found));
}
