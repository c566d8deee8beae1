//! Drops the warnings and notes that a service's `davit.allow` names.

use std::collections::HashMap;

use davit_document::{Code, Diagnostic, Report, Severity, did_you_mean};

use crate::labels::ServiceLabel::Allow;
use crate::plan::{Plan, Service};

pub(crate) fn silence(plan: &Plan, report: &mut Report) {
    let mut allowing: HashMap<&str, Vec<&Service>> = HashMap::new();
    for service in plan.services.iter().chain(&plan.converted) {
        for code in service.labels.words(Allow) {
            allowing.entry(code).or_default().push(service);
            let given = report.diagnostics.iter().filter(|diagnostic| is_about(diagnostic, service));
            let is_allowed = |given: &&str| service.labels.words(Allow).any(|code| code == *given);
            let unsilenced = given.map(|diagnostic| diagnostic.code.name()).filter(|given| !is_allowed(given));
            if !Code::all().iter().any(|known| known.name() == code)
                && let Some(hint) = did_you_mean(code, unsilenced)
            {
                let warning = service.warning(Code::LabelIgnored, format!("no message has the code `{code}`"));
                report.add(warning.at(service.labels.span(Allow), "").help(hint));
            }
        }
    }
    report.retain_unprinted(|diagnostic| {
        let mut services = allowing.get(diagnostic.code.name()).into_iter().flatten();
        diagnostic.severity == Severity::Error || !services.any(|service| is_about(diagnostic, service))
    });
}

/// The loader's messages come before there are services, so their place tells whose they are.
fn is_about(diagnostic: &Diagnostic, service: &Service) -> bool {
    match &diagnostic.service {
        Some(name) => name == service.name(),
        None => diagnostic.points_into(service.compose.keys.span),
    }
}
