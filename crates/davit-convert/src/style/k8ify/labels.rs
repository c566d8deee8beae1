//! Gives the labels that are spelled `k8ify.` the effect that they have in k8ify, and no other.

use davit_compose::Label;
use davit_document::{Diagnostic, Located, Report, Text};

use crate::labels::table::Owner;
use crate::labels::{find_spec, own_key, parse_flag};

/// The patterns of the label table that are davit's own.
const UNKNOWN_TO_K8IFY: [&str; 28] = [
    "PROBE.port",
    "allow",
    "bind",
    "claimOrder",
    "expose.PORT.path",
    "expose.class",
    "expose.gateway",
    "expose.path",
    "expose.tls",
    "exposePlain",
    "exposePlain.PORT.nodePort",
    "exposePlain.externalTrafficPolicy",
    "exposePlain.nodePort",
    "exposePlain.type",
    "fillFromImage",
    "freeze",
    "fsGroup",
    "imagePullPolicy",
    "imagePullSecretName",
    "kind",
    "mountFolder",
    "partOrder",
    "servicePerReplica",
    "resolveUnready",
    "rewriteHosts",
    "schedule",
    "subPath",
    "timeZone",
];

pub(super) fn as_k8ify_reads(labels: &mut Vec<Label>, owner: Owner, name: &str, report: &mut Report) {
    let mut implied = Vec::new();
    labels.retain(|label| {
        let Some(key) = label.name.value.strip_prefix("k8ify.") else { return true };
        // Whatever stands below these turns them on.
        let switch = match key.split('.').collect::<Vec<_>>()[..] {
            ["exposePlain", port, _, ..] if port.parse::<u16>().is_ok() => Some(format!("k8ify.exposePlain.{port}")),
            ["readiness", _, ..] => Some("k8ify.readiness".into()),
            _ => None,
        };
        let pattern = find_spec(owner, key).map(|spec| spec.pattern);
        if pattern == Some("exposePlain.PORT") && parse_flag(&label.value.value) == Some(false) {
            let error = Diagnostic::error("bad-label", "k8ify opens this port although the label says `false`");
            report.add(
                error.at(label.name.span, "").help("write `true` to keep it open, or remove the label to close it"),
            );
        }
        let is_davits = pattern.is_some_and(|pattern| {
            UNKNOWN_TO_K8IFY.contains(&pattern) || pattern.starts_with("bind.") || pattern.starts_with("volumes.")
        });
        if is_davits {
            let warning = Diagnostic::warning("k8ify-defect", "as in k8ify, the value of this label is not read");
            report.add(warning.at(label.name.span, "").help("spelled `davit.`, it is").about(name));
        }
        implied.extend(
            switch.filter(|_| is_davits || pattern.is_none()).map(|switch| (Text::from(switch), label.name.span)),
        );
        !is_davits
    });
    for (switch, span) in implied {
        let key = own_key(&switch).unwrap_or_default();
        let turns_it_on =
            |other: &str| (other == key || other.starts_with(&format!("{key}."))) && find_spec(owner, other).is_some();
        if !labels.iter().filter_map(|label| own_key(&label.name.value)).any(turns_it_on) {
            labels
                .push(Label { name: Located { value: switch, span }, value: Located { value: Text::default(), span } });
        }
    }
}
