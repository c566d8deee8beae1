//! A [`ChangeSet`] as messages, for a user who applies the manifests with `kubectl`.

use std::collections::BTreeSet;

use davit_document::{Code, Diagnostic, Report, Span, quoted_list};
use davit_object::ObjectId;

use crate::change_set::{ChangeSet, Finding, Leftovers};
use crate::kubectl::commands;
use crate::steps::{Cascade, Step};

/// More names than this are only counted.
const NAMES_SHOWN: usize = 20;

impl ChangeSet {
    /// Adds findings to `diagnostic`, each with its place and its advice.
    pub fn explain<'f>(findings: impl Iterator<Item = &'f Finding> + Clone, diagnostic: Diagnostic) -> Diagnostic {
        let advice: BTreeSet<&String> = findings.clone().flat_map(|finding| &finding.advice).collect();
        let placed = findings.fold(diagnostic, |diagnostic, finding| match finding.span {
            Span::NOWHERE => diagnostic.help(&finding.change),
            span => diagnostic.at(span, &finding.change),
        });
        advice.into_iter().fold(placed, Diagnostic::help)
    }

    /// With `is_accepted`, the user has said that they take the steps.
    pub fn report(&self, is_accepted: bool, helper_image: &str, report: &mut Report) {
        for span in &self.needs_server_side {
            let message = "plain `kubectl apply` confuses ports that have the same number";
            let warning = Diagnostic::warning(Code::NeedsServerSideApply, message).at(*span, "its ports change");
            report.add(warning.help("use `kubectl apply --server-side`, or `kubectl replace` for this Service"));
        }
        if !self.findings.is_empty() {
            report.add(self.unsafe_change(is_accepted).steps(commands(&self.steps, helper_image)));
        }
        if self.findings.is_empty() || is_accepted {
            report_leftovers(&self.leftovers, report);
        }
    }

    fn unsafe_change(&self, is_accepted: bool) -> Diagnostic {
        let message = "applying these manifests over the previous ones would fail, or leave data behind";
        let severity = if is_accepted { Diagnostic::note } else { Diagnostic::error };
        let help = match (is_accepted, self.steps.is_empty()) {
            (true, true) => None,
            (true, false) => {
                Some("before you apply, run these commands unless you already have. None of them deletes data:")
            }
            (false, true) => {
                Some("if that is what you want, or the previous manifests run nowhere, pass `--accept-changes`")
            }
            (false, false) => Some(
                "in each cluster that runs the previous manifests, run these commands in order, and stop if one fails.\n\
                 None of them deletes data. Then convert with `--accept-changes`, and apply:",
            ),
        };
        let keys =
            self.steps.iter().filter_map(|step| if let Step::RequireSecret(key) = step { Some(key) } else { None });
        let advice = keys.map(|key| {
            format!("first create the Secret `{}`, with the value of its variable under `luksKey`", key.name)
        });
        advice
            .fold(ChangeSet::explain(self.findings.iter(), severity(Code::UnsafeChange, message)), Diagnostic::help)
            .maybe_help(help.map(String::from))
    }
}

fn report_leftovers(leftovers: &Leftovers, report: &mut Report) {
    for (config, span) in &leftovers.still_read {
        let message = format!("the {} `{}` is no longer generated, but a pod still reads it", config.kind, config.name);
        let warning = Diagnostic::warning(Code::ReferenceLeftOver, message).at(*span, "");
        report.add(warning.help("keep it in the cluster, or change the name that the pod reads"));
    }
    for (map, span) in &leftovers.maps_in_the_way {
        let message = "while a MutableMap of this name exists, pods get its snapshot and not this ConfigMap";
        let step = Step::Delete { object: map.clone(), cascade: Cascade::Background };
        let warning = Diagnostic::warning(Code::MapInTheWay, message).at(*span, "");
        report.add(warning.help("apply, run this command, and apply once more:").steps(commands(&[step], "")));
    }
    if !leftovers.steps.is_empty() {
        let note =
            Diagnostic::note(Code::ObjectsLeftOver, "some objects are no longer generated, but stay in the cluster");
        report.add(note.help("once the new ones run, delete them:").steps(commands(&leftovers.steps, "")));
    }
    if !leftovers.snapshots.is_empty() {
        let note =
            Diagnostic::note(Code::SnapshotsLeftOver, "the earlier configuration stays in the cluster, for a rollback");
        report.add(note.help("`davit snapshots prune` deletes the old snapshots that nothing uses"));
    }
    leftovers.data_notes().into_iter().for_each(|note| report.add(note));
}

impl Leftovers {
    /// The notes about what stays because it holds data.
    pub fn data_notes(&self) -> Vec<Diagnostic> {
        let list = |ids: &[ObjectId], name: fn(&ObjectId) -> String| {
            let more =
                ids.len().checked_sub(NAMES_SHOWN).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
            (!ids.is_empty()).then(|| quoted_list(ids.iter().take(NAMES_SHOWN).map(name)) + &more.unwrap_or_default())
        };
        let help = "delete them by hand, and only once you no longer need their data";
        let claims = list(&self.unused_claims, |claim| claim.name.to_string()).map(|names| {
            let message = format!("these PersistentVolumeClaims are no longer used, and keep their data: {names}");
            Diagnostic::note(Code::ClaimsLeftOver, message).help(help)
        });
        let others = list(&self.with_data, ObjectId::to_string).map(|names| {
            let message = format!("these objects are no longer generated, but deleting them may delete data: {names}");
            Diagnostic::note(Code::DataLeftOver, message).help(help)
        });
        claims.into_iter().chain(others).collect()
    }
}
