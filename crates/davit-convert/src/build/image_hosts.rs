//! Host names in an image's `ENV`, `ENTRYPOINT` and `CMD`. Where one has changed, the container gets a copy that follows.

use davit_document::{Code, Located, Report, Text};

use super::host_names::Rewriter;
use super::mentions::Site;
use crate::plan::Service;

type Words = Vec<Located<Text>>;

/// The image's variables with their new values, unless the service sets them itself.
pub(super) fn variables<'s>(
    service: &'s Service,
    rewriter: &mut Rewriter,
    report: &mut Report,
) -> Vec<(&'s Text, Text)> {
    let Some(facts) = &service.image.facts else { return Vec::new() };
    let is_own =
        |name: &Text| service.compose.environment.iter().any(|own| own.name.value == *name && own.value.is_some());
    let span = service.image.span().or(service.identity.span);
    for (name, hosts) in &facts.withheld {
        let is_replaced = match name.as_str() {
            "ENTRYPOINT" => service.compose.entrypoint.is_some(),
            "CMD" => service.command_line().next().is_some(),
            "HEALTHCHECK" => true,
            _ => is_own(name),
        };
        let mut is_renamed = |host: &&Text| {
            rewriter.translate(&service.into(), host, Site::Variable, "HOST", span, &mut Report::default()).is_some()
        };
        if let Some(host) = hosts.iter().filter(|_| !is_replaced).find(&mut is_renamed) {
            let warning = service
                .warning(Code::HostNotRewritten, "the image holds a host name that has changed, beside a password");
            let help = "the lock holds no password, so davit cannot rewrite it; set that value in the Compose file";
            report.add(warning.at(span, format!("its `{name}` holds `{host}`")).help(help));
        }
    }
    let inherited = facts.variables.iter().filter(|(name, _)| !is_own(name));
    let follow = |(name, value): (&'s Text, &Text)| {
        Some((name, rewriter.translate(&service.into(), value, Site::Variable, name, span, report)?.into()))
    };
    inherited.filter_map(follow).collect()
}

/// The image's entry point and command, each if the container has to be given it. They are not yet rewritten.
pub(super) fn command(
    service: &Service,
    rewriter: &mut Rewriter,
    report: &mut Report,
) -> (Option<Words>, Option<Words>) {
    let Some(facts) = service.image.facts.as_ref().filter(|_| service.compose.entrypoint.is_none()) else {
        return (None, None);
    };
    let span = service.image.span().or(service.identity.span);
    let located = |words: &[Text]| Vec::from_iter(words.iter().map(|word| Located { value: word.clone(), span }));
    let entrypoint = located(&facts.entrypoint);
    let command = service.compose.command.clone().unwrap_or_else(|| located(&facts.command));
    let mut found = Report::default();
    let rewritten = rewriter.command(service, "the image's command", entrypoint.iter().chain(&command), &mut found);
    let mut changes = entrypoint.iter().chain(&command).zip(&rewritten).map(|(old, new)| old.value != new.value);
    let needs_entrypoint = changes.by_ref().take(entrypoint.len()).fold(false, |any, changed| any | changed);
    // Kubernetes drops the image's command once it is given an entry point.
    let needs_command = service.compose.command.is_none() && (needs_entrypoint || changes.any(|changed| changed));
    if !needs_entrypoint && !needs_command && service.compose.command.is_none() {
        report.diagnostics.append(&mut found.diagnostics);
    }
    (needs_entrypoint.then_some(entrypoint), (needs_command && !command.is_empty()).then_some(command))
}
