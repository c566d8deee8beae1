//! Drops the warnings and notes that a service's `davit.allow` names.

use std::collections::HashMap;

use davit_document::{Diagnostic, Report, Severity, did_you_mean};

use crate::plan::{Member, Plan};

pub(crate) fn silence(plan: &Plan, report: &mut Report) {
    let mut allowing: HashMap<&str, Vec<&Member>> = HashMap::new();
    for member in plan.members.iter().chain(&plan.converted) {
        member.labels.words("allow").for_each(|code| allowing.entry(code).or_default().push(member));
    }
    // The loader's messages come before there are services, so their place tells whose they are.
    let is_about = |diagnostic: &Diagnostic, member: &Member| match &diagnostic.service {
        Some(service) => service == member.key(),
        None => diagnostic.points_into(member.service.keys.span),
    };
    let mut slips = Vec::new();
    for member in plan.members.iter().filter(|member| member.labels.get("allow").is_some()) {
        let given = || {
            report
                .diagnostics
                .iter()
                .filter(|diagnostic| is_about(diagnostic, member))
                .map(|diagnostic| diagnostic.code)
        };
        for code in member.labels.words("allow").filter(|code| !given().any(|given| given == *code)) {
            let warning = member
                .warning("label-ignored", format!("no message has the code `{code}`"))
                .at(member.labels.span("allow"), "");
            slips.extend(
                did_you_mean(code, given().filter(|given| !member.labels.words("allow").any(|code| code == *given)))
                    .map(|hint| warning.help(hint)),
            );
        }
    }
    report.diagnostics.append(&mut slips);
    report.diagnostics.retain(|diagnostic| {
        let mut members = allowing.get(diagnostic.code).into_iter().flatten();
        diagnostic.severity == Severity::Error || !members.any(|member| is_about(diagnostic, member))
    });
}
