//! The Secrets with which APPUiO Cloud opens its encrypted volumes.

use davit_document::{Code, Diagnostic, Map, Report, text};
use davit_object::kinds::SECRET;
use davit_object::marks::VOLUME_KEY_SUFFIX;
use davit_object::{Object, Role};

use crate::labels::VolumeLabel::StorageClass;
use crate::naming::Identity;
use crate::plan::{Plan, Volume};

/// Past this many replicas, keys are looked for only while there are any.
const REPLICAS_CHECKED: i64 = 100;

/// `replicas` is set for a claim template, whose PersistentVolumeClaims are `claim` and a number.
pub(super) fn keys(
    plan: &Plan,
    volume: &Volume,
    claim: &str,
    user: &Identity,
    replicas: Option<i64>,
    report: &mut Report,
) -> Vec<Object> {
    let is_encrypted = matches!(volume.labels.text(StorageClass), Some("ssd-encrypted" | "bulk-encrypted"));
    let mut secrets = Vec::new();
    if !plan.settings.target.needs_luks_keys || !is_encrypted {
        return secrets;
    }
    for ordinal in 0..replicas.map_or(1, |_| i64::MAX) {
        let name = replicas.map_or(claim.into(), |_| text!("{claim}-{ordinal}")) + VOLUME_KEY_SUFFIX;
        let suffix = plan.options.environment.as_ref().map(|environment| format!("_{environment}"));
        let variable = name.replace('-', "_") + &suffix.unwrap_or_default();
        let mut variables = plan.project.variables.iter();
        match variables.find(|(known, value)| known.eq_ignore_ascii_case(&variable) && !value.is_empty()) {
            Some((_, key)) => secrets.push(secret(plan, volume, &name, user, key)),
            None if ordinal >= replicas.unwrap_or(1).clamp(1, REPLICAS_CHECKED) => break,
            None => {
                let message = format!("the key of an encrypted volume comes from `{variable}`, which is not set");
                // k8ify made only the first, so the others may have been made by hand.
                let diagnostic = match ordinal {
                    0 => Diagnostic::error(Code::VariableRequired, message),
                    _ => Diagnostic::warning(Code::VariableUnset, message),
                };
                let help = "set it in the shell or in a `--shell-env-file`";
                report.add(diagnostic.at(volume.labels.span(StorageClass), "").help(help));
            }
        }
    }
    secrets
}

/// Without its key the data is lost, so the key is kept as the PersistentVolumeClaim is.
fn secret(plan: &Plan, volume: &Volume, name: &str, user: &Identity, key: &str) -> Object {
    let annotations = Map::from_iter(plan.style.claim_annotations.iter().copied());
    let labelled = user.with_label("davit.dev/keep", (!annotations.is_empty()).then_some("true"));
    let identity = Identity { owner: volume.identity.owner.clone(), span: volume.identity.span, ..labelled };
    identity.annotated_object(SECRET, name, Role::VolumeKey, annotations, (plan.style.secret)(Map::of("luksKey", key)))
}
