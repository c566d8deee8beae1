//! The Secrets with which APPUiO Cloud opens its encrypted volumes.

use davit_document::{Diagnostic, Map, Text, text};

use super::Builder;
use crate::naming::Identity;
use crate::plan::Volume;

/// Past this many replicas, keys are looked for only while there are any.
const REPLICAS_CHECKED: i64 = 100;

impl Builder<'_> {
    /// `replicas` is set for a claim template, whose claims are `claim` and a number.
    pub(super) fn luks_keys(&mut self, volume: &Volume, claim: &str, owner: &Identity, replicas: Option<i64>) {
        let class = volume.labels.text("storageClass").map(Text::as_str);
        if !self.plan.settings.target.needs_luks_keys || !matches!(class, Some("ssd-encrypted" | "bulk-encrypted")) {
            return;
        }
        for ordinal in 0.. {
            let name = if replicas.is_some() { text!("{claim}-{ordinal}-luks-key") } else { text!("{claim}-luks-key") };
            let suffix = self.plan.options.environment.as_ref().map(|environment| format!("_{environment}"));
            let variable = name.replace('-', "_") + &suffix.unwrap_or_default();
            let mut variables = self.plan.project.variables.iter();
            let key = variables.find(|(known, value)| known.eq_ignore_ascii_case(&variable) && !value.is_empty());
            let is_needed = ordinal < replicas.unwrap_or(1).clamp(1, REPLICAS_CHECKED);
            match key {
                Some((_, key)) => {
                    // Without its key a claim is as good as deleted, so the key is kept as the claim is.
                    let annotations = Map::from_iter(self.plan.style.claim_annotations.iter().copied());
                    let labels =
                        owner.labels.clone().with("davit.dev/keep", (!annotations.is_empty()).then_some("true"));
                    let fields = (self.plan.style.secret)(Map::of("luksKey", key));
                    let object = self.plan.naming.object(
                        "Secret",
                        &name,
                        &Identity { labels, span: volume.identity.span, ..owner.clone() },
                        annotations,
                        fields,
                    );
                    self.objects.add(object, self.report);
                }
                None if !is_needed => return,
                // k8ify made only the first, so the others may have been made by hand.
                None => {
                    let message = format!("the key of an encrypted volume comes from `{variable}`, which is not set");
                    let diagnostic = if ordinal == 0 {
                        Diagnostic::error("variable-required", message)
                    } else {
                        Diagnostic::warning("variable-unset", message)
                    };
                    self.report.add(
                        diagnostic
                            .at(volume.labels.span("storageClass"), "")
                            .help("set it in the shell or in a `--shell-env-file`"),
                    );
                }
            }
            if replicas.is_none() {
                return;
            }
        }
    }
}
