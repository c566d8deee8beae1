//! Compares two outputs: what Kubernetes would refuse, what would strand data, and what is left over.

mod claims;
mod kubectl;

use std::collections::{BTreeSet, HashMap};

use davit_blocks::Object;
use davit_document::{Diagnostic, Report, Span};
use davit_pods::marks::HASH_OF;
use davit_pods::{Holder, Reference};

use self::kubectl::Kubectl;
use crate::Destination;

/// The changes that need more than `kubectl apply`, and the commands for them.
struct Migration<'a> {
    kubectl: Kubectl<'a>,
    changes: Vec<(Span, String)>,
    advice: BTreeSet<String>,
    /// Commands that fail if it is too early to stop anything.
    checks: Vec<String>,
    /// Objects to delete first, pods and all, as `kind/name`.
    removals: BTreeSet<String>,
    data_steps: Vec<String>,
    /// StatefulSets to delete while their pods run on.
    releases: BTreeSet<String>,
}

pub(crate) struct Outputs<'a> {
    pub(crate) old: Vec<&'a Object>,
    /// Old objects that stay for other refs. Their data is followed, but they are not left over.
    pub(crate) kept: Vec<&'a Object>,
    pub(crate) new: Vec<&'a Object>,
}

pub(crate) fn report(Outputs { old, kept, new }: &Outputs, destination: &Destination, report: &mut Report) {
    let namespace = |objects: &[&Object]| objects.iter().find_map(|object| object.namespace()).map(str::to_owned);
    let (old_namespace, new_namespace) = (namespace(old), namespace(new));
    let owns_claims = |object: &&&Object| {
        object.spec().dig(&["persistentVolumeClaimRetentionPolicy", "whenDeleted"]).text() == "Delete"
    };
    let claim_owners = &old
        .iter()
        .chain(kept)
        .filter(owns_claims)
        .map(|object| (reference(object), object.spec().dig(&["selector", "matchLabels"])))
        .collect();
    let kubectl = Kubectl { namespace: old_namespace.as_deref(), helper_image: destination.helper_image, claim_owners };
    let mut migration = Migration {
        kubectl,
        changes: Vec::new(),
        advice: BTreeSet::new(),
        checks: Vec::new(),
        removals: BTreeSet::new(),
        data_steps: Vec::new(),
        releases: BTreeSet::new(),
    };
    let successors: HashMap<(&str, &str), &Object> = new.iter().map(|object| (identity(object), *object)).collect();
    let referred: HashMap<_, _> = new.iter().flat_map(|object| davit_pods::references(object.pod_template())).collect();
    let stays = |object: &&&Object| successors.contains_key(&identity(object));
    let may_return_to: HashMap<_, _> =
        old.iter().filter(stays).flat_map(|object| davit_pods::references(object.pod_template())).collect();
    let sources: BTreeSet<&str> = new.iter().filter_map(|object| object.label(HASH_OF)).collect();
    let (mut leftovers, mut has_old_snapshots) = (BTreeSet::new(), false);
    for before in old {
        let after = successors.get(&identity(before));
        if let Some(after) = after {
            migration.compare(before, after);
            warn_of_port_merge(before, after, report);
        }
        if after.is_some_and(|after| reference(after) == reference(before)) || before.kind() == "PersistentVolumeClaim"
        {
            continue;
        }
        let is_a_map_now = before.kind() == "ConfigMap" && successors.contains_key(&("MutableMap", before.name()));
        let held = Holder::of(before.kind()).map(|holder| Reference::new(holder, before.name()));
        let reader = held.as_ref().and_then(|held| referred.get(held));
        let is_needed =
            |source| sources.contains(source) || held.as_ref().is_some_and(|held| may_return_to.contains_key(held));
        if before.label(HASH_OF).is_some_and(is_needed) {
            has_old_snapshots = true;
        } else if let Some(span) = reader.filter(|_| !is_a_map_now) {
            let message =
                format!("the {} `{}` is no longer generated, but a pod still reads it", before.kind(), before.name());
            report.add(
                Diagnostic::warning("reference-left-over", message)
                    .at(*span, "")
                    .help("keep it in the cluster, or refer to its successor"),
            );
        } else if let Some(map) =
            successors.get(&("ConfigMap", before.name())).filter(|_| before.kind() == "MutableMap")
        {
            let message = "while a MutableMap of its name exists, pods get its snapshot and not this ConfigMap";
            let warning = Diagnostic::warning("map-in-the-way", message).at(map.body.span, "");
            let step = kubectl.delete(&BTreeSet::from([reference(before)]), "");
            report.add(warning.help("apply, take this step, and apply once more:").steps([step]));
        } else {
            leftovers.insert(reference(before));
        }
    }
    let (old_uses, new_uses) = (claims::uses(old), claims::uses(new));
    migration.follow_data(&claims::uses(&[&old[..], kept].concat()), &new_uses, &successors);
    if let Some(used) = new_uses.first().filter(|_| old_namespace != new_namespace && !old_uses.is_empty()) {
        migration.changes.push((used.span, "in another namespace, every volume starts empty".into()));
        migration.advice.insert("the claims stay in the old namespace; restore a backup into the new ones".into());
    }
    let verdict = migration.into_diagnostic(destination.accept_changes);
    let stops = verdict.is_some() && !destination.accept_changes;
    verdict.into_iter().for_each(|diagnostic| report.add(diagnostic));
    if stops {
        return;
    }
    if !leftovers.is_empty() {
        let note =
            Diagnostic::note("objects-left-over", "some objects are no longer generated, but stay in the cluster");
        report.add(note.help("once the new ones run, delete them:").steps(kubectl.remove(&leftovers, "")));
    }
    if has_old_snapshots {
        let note =
            Diagnostic::note("snapshots-left-over", "the earlier configuration stays in the cluster, for a rollback");
        report.add(note.help("`davit snapshots prune` deletes the old snapshots that nothing uses"));
    }
    let abandoned = claims::abandoned(&old_uses, &new_uses);
    if !abandoned.is_empty() {
        let message = format!("these claims are no longer used, and keep their data: {}", abandoned.join(", "));
        report.add(
            Diagnostic::note("claims-left-over", message)
                .help("delete a claim by hand, and only once its data is safe"),
        );
    }
}

/// Plain `kubectl apply` tells ports apart by their numbers alone.
fn warn_of_port_merge(before: &Object, after: &Object, report: &mut Report) {
    let has_twins = |service: &Object| {
        let mut numbers = BTreeSet::new();
        !service.spec().get("ports").items().iter().all(|port| numbers.insert(port.get("port").as_int()))
    };
    if after.kind() == "Service"
        && before.spec().get("ports") != after.spec().get("ports")
        && (has_twins(before) || has_twins(after))
    {
        let warning =
            Diagnostic::warning("needs-server-side-apply", "plain `kubectl apply` mixes up ports that have one number");
        report.add(
            warning
                .at(after.body.span, "its ports change")
                .help("use `kubectl apply --server-side`, or `kubectl replace` for this Service"),
        );
    }
}

/// A workload stays the same one when its kind changes.
fn identity(object: &Object) -> (&str, &str) {
    match object.kind() {
        "Job" => (
            "workload",
            object.body.dig(&["metadata", "labels", "app.kubernetes.io/instance"]).as_str().unwrap_or(object.name()),
        ),
        _ if object.is_workload() => ("workload", object.name()),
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
            "Job" if before.name() == after.name() && before.pod_template() != after.pod_template() => {
                self.replace(before, after.body.span, "a Job cannot be changed, only made anew".into());
            }
            "Secret"
                if after.is_volume_key()
                    && ["data", "stringData"].iter().any(|field| before.body.get(field) != after.body.get(field)) =>
            {
                self.changes.push((after.body.span, format!("the key in `{}` changes", after.name())));
                self.advice.insert("a volume opens only with the key that it was made with".into());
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
        let first = self.kubectl.remove(&self.removals, " --cascade=foreground");
        let last = (!releases.is_empty()).then(|| self.kubectl.delete(&releases, " --cascade=orphan"));
        let steps: Vec<String> = self.checks.into_iter().chain(first).chain(self.data_steps).chain(last).collect();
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
            (true, false) => "if you have not yet, take these steps before you apply; none deletes a claim:",
            (false, true) => "if that is meant, or the previous output runs nowhere, pass `--accept-changes`",
            (false, false) => {
                "wherever the previous output runs, take these steps in order and stop if one fails; none deletes a claim.\n\
                 Then convert with `--accept-changes`, and apply:"
            }
        };
        Some(diagnostic.help(help).steps(steps))
    }
}
