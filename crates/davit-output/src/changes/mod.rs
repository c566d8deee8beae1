//! Compares two outputs: what Kubernetes would refuse, what would strand data, and what is left over.

mod claims;
mod kubectl;

use std::collections::{BTreeSet, HashMap};

use davit_blocks::Object;
use davit_document::{Diagnostic, Report, Span};

use self::kubectl::Kubectl;
use crate::Destination;

const WORKLOADS: [&str; 5] = ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"];

/// The changes that need more than `kubectl apply`, and the commands for them.
struct Migration<'a> {
    kubectl: Kubectl<'a>,
    changes: Vec<(Span, String)>,
    advice: BTreeSet<String>,
    /// Objects to delete first, pods and all, as `kind/name`.
    removals: BTreeSet<String>,
    data_steps: Vec<String>,
    /// StatefulSets to delete while their pods run on.
    releases: BTreeSet<String>,
}

pub(crate) fn report(old: &[&Object], new: &[&Object], destination: &Destination, report: &mut Report) {
    let namespace = |objects: &[&Object]| objects.iter().find_map(|object| object.namespace()).map(str::to_owned);
    let (old_namespace, new_namespace) = (namespace(old), namespace(new));
    let kubectl = Kubectl { namespace: old_namespace.as_deref(), helper_image: destination.helper_image };
    let mut migration = Migration {
        kubectl,
        changes: Vec::new(),
        advice: BTreeSet::new(),
        removals: BTreeSet::new(),
        data_steps: Vec::new(),
        releases: BTreeSet::new(),
    };
    let successors: HashMap<(&str, &str), &Object> = new.iter().map(|object| (identity(object), *object)).collect();
    let mut leftovers = BTreeSet::new();
    for before in old {
        let after = successors.get(&identity(before));
        after.into_iter().for_each(|after| migration.compare(before, after));
        if after.is_none_or(|after| reference(after) != reference(before)) && before.kind() != "PersistentVolumeClaim" {
            leftovers.insert(reference(before));
        }
    }
    let (old_uses, new_uses) = (claims::uses(old), claims::uses(new));
    migration.follow_data(&old_uses, &new_uses);
    if let Some(used) = new_uses.first().filter(|_| old_namespace != new_namespace && !old_uses.is_empty()) {
        migration.changes.push((used.span, "in another namespace, every volume starts empty".into()));
        migration.advice.insert("the claims stay in the old namespace; restore a backup into the new ones".into());
    }
    if !leftovers.is_empty() {
        let note =
            Diagnostic::note("objects-left-over", "some objects are no longer generated, but stay in the cluster");
        report.add(note.help("once the new ones run, delete them:").steps([kubectl.delete(&leftovers, "")]));
    }
    let abandoned = claims::abandoned(&old_uses, &new_uses);
    if !abandoned.is_empty() {
        let message = format!("these claims are no longer used, and keep their data: {}", abandoned.join(", "));
        report.add(
            Diagnostic::note("claims-left-over", message)
                .help("delete a claim by hand, and only once its data is safe"),
        );
    }
    migration.into_diagnostic(destination.accept_changes).into_iter().for_each(|diagnostic| report.add(diagnostic));
}

/// A workload stays the same one when its kind changes.
fn identity(object: &Object) -> (&str, &str) {
    match object.kind() {
        "Job" => (
            "workload",
            object.body.dig(&["metadata", "labels", "app.kubernetes.io/instance"]).as_str().unwrap_or(object.name()),
        ),
        kind if WORKLOADS.contains(&kind) => ("workload", object.name()),
        kind => (kind, object.name()),
    }
}

fn reference(object: &Object) -> String {
    format!("{}/{}", object.kind().to_ascii_lowercase(), object.name())
}

impl Migration<'_> {
    fn compare(&mut self, before: &Object, after: &Object) {
        let has_address = |service: &Object| service.spec().get("clusterIP").text() != "None";
        let differs = |field: &&str| before.spec().get(field) != after.spec().get(field);
        match after.kind() {
            kind if kind != before.kind() => {
                self.replace(before, after.body.span, format!("this {} becomes a {kind}", before.kind()))
            }
            "Service" if has_address(before) != has_address(after) => {
                let verb = if has_address(after) { "gains" } else { "loses" };
                self.replace(before, after.body.span, format!("the Service `{}` {verb} its address", after.name()));
            }
            "PersistentVolumeClaim" => self.compare_claim(before, after),
            "Deployment" | "StatefulSet" | "DaemonSet" => {
                if let Some(field) = ["selector", "serviceName", "podManagementPolicy"].into_iter().find(differs) {
                    self.replace(before, after.body.span, format!("its `{field}` changes, which Kubernetes refuses"));
                }
                self.compare_templates(before, after);
            }
            _ => {}
        }
    }

    fn replace(&mut self, object: &Object, span: Span, change: String) {
        self.changes.push((span, change));
        self.removals.insert(reference(object));
    }

    fn into_diagnostic(self, accepted: bool) -> Option<Diagnostic> {
        if self.changes.is_empty() {
            return None;
        }
        let releases = &self.releases - &self.removals;
        let first = (!self.removals.is_empty()).then(|| self.kubectl.delete(&self.removals, " --cascade=foreground"));
        let last = (!releases.is_empty()).then(|| self.kubectl.delete(&releases, " --cascade=orphan"));
        let steps: Vec<String> = first.into_iter().chain(self.data_steps).chain(last).collect();
        let message = "applying this over the previous output would fail, or leave data behind";
        let mut diagnostic = if accepted {
            Diagnostic::note("unsafe-change", message)
        } else {
            Diagnostic::error("unsafe-change", message)
        };
        diagnostic =
            self.changes.into_iter().fold(diagnostic, |diagnostic, (span, change)| diagnostic.at(span, change));
        diagnostic = self.advice.into_iter().fold(diagnostic, Diagnostic::help);
        let help = match (accepted, steps.is_empty()) {
            (true, true) => return Some(diagnostic),
            (true, false) => {
                "wherever the previous output runs, take these steps before you apply; none deletes a claim:"
            }
            (false, true) => "if the previous output runs nowhere, pass `--accept-changes`",
            (false, false) => {
                "wherever the previous output runs, take these steps in order and stop if one fails; none deletes a claim.\n\
                 Then convert with `--accept-changes`, and apply:"
            }
        };
        Some(diagnostic.help(help).steps(steps))
    }
}
