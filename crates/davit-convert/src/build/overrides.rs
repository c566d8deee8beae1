//! `x-davit` on a service, merged into what davit made of it; and `x-davit.objects`.

use std::collections::HashSet;

use davit_blocks::{Library, Object, Patch};
use davit_document::{Diagnostic, Disk, Map, Node, Report, Text, key_hint, text};

use super::Builder;
use crate::plan::{Member, Plan};

pub(crate) const TARGETS: [&str; 4] = ["ingress", "ordinals", "service", "workload"];

pub(super) fn written<'a>(member: &Member<'a>, target: &str) -> Option<&'a Node> {
    member.get("x-davit").get(target).present()
}

/// The project's blocks. `$(stash.davit.suffix)` is what a name needs in order to follow the ref.
pub(super) fn library(plan: &Plan, slug: Option<&str>, disk: &Disk, report: &mut Report) -> Library {
    let mut library = Library::new(&plan.options.blocks, disk, report);
    library.add(&mut plan.project.extensions.get("x-davit").clone(), report);
    library.provide("davit", Map::of("suffix", slug.map(|slug| text!("-{slug}")).unwrap_or_default()));
    library
}

impl Builder<'_> {
    /// Comes before the pod is drafted, since its account decides who may read a Job.
    pub(super) fn read_workload_overrides(&mut self, pod: usize) {
        let plan = self.plan;
        for member in plan.lead_first(pod).rev() {
            self.check_targets(member);
            let Some(mut patch) = self.patch(member, "workload", plan.pods[pod].kind.name()) else { continue };
            let container = |name: Option<&str>| {
                let meant = name.map_or(Some(member), |name| plan.member(name).filter(|other| other.pod == pod))?;
                Some(plan.naming.container(&meant.identity))
            };
            patch.rename(container, |name| Some(plan.volumes.get(name)?.identity.legal.clone()));
            self.draft.patches.push(patch);
        }
    }

    /// The account that an override gives the pod.
    pub(super) fn overridden_account(&self) -> Option<Node> {
        self.draft.patches.iter().rev().find_map(|patch| patch.pod_field("serviceAccountName")).cloned()
    }

    pub(super) fn override_workload(&mut self, object: &mut Object) {
        std::mem::take(&mut self.draft.patches).into_iter().for_each(|patch| patch.apply(object, self.report));
    }

    /// Runs once the pod's objects are made, of which the first is at `start`.
    pub(super) fn override_network(&mut self, pod: usize, start: usize) {
        let plan = self.plan;
        let lead = plan.lead(pod);
        for member in plan.lead_first(pod).rev() {
            for (target, kinds, owner) in
                [("service", ["Service"; 2], member), ("ingress", ["Ingress", "HTTPRoute"], lead)]
            {
                let Some(used) = written(member, target) else { continue };
                let is_meant = |object: &Object| {
                    kinds.contains(&object.kind()) && (target == "ingress" || object.name() == owner.identity.name)
                };
                let positions: Vec<usize> =
                    (start..self.objects.list().len()).filter(|at| is_meant(&self.objects.list()[*at])).collect();
                if positions.is_empty() {
                    let help = if target == "ingress" {
                        "label it `davit.expose: HOST`"
                    } else {
                        "under k8ify's names, only a parent with `ports` has one"
                    };
                    let error = Diagnostic::error("override-misses", format!("`{}` has no {}", member.key(), kinds[0]));
                    self.report.add(error.at(used.key_span, "").help(help));
                }
                for position in positions {
                    let kind = Text::from(self.objects.list()[position].kind());
                    if let Some(patch) = self.patch(member, target, &kind) {
                        patch.apply(&mut self.objects.list_mut()[position], self.report);
                    }
                }
            }
        }
    }

    fn patch(&mut self, member: &Member, target: &str, kind: &str) -> Option<Patch> {
        self.library.patch(written(member, target)?, kind, self.report)
    }

    fn check_targets(&mut self, member: &Member) {
        let extension = member.get("x-davit");
        if !extension.is_null() && extension.as_map().is_none() {
            let error =
                Diagnostic::error("wrong-type", format!("`x-davit` is a map, but this is {}", extension.describe()));
            self.report.add(error.at(extension.span, ""));
        }
        for (key, node) in extension.entries().filter(|(key, _)| !TARGETS.contains(key)) {
            let help = key_hint(key, &TARGETS);
            self.report.add(
                Diagnostic::error("unknown-key", format!("a service's `x-davit` has no key `{key}`"))
                    .at(node.key_span, "")
                    .help(help),
            );
        }
    }

    pub(super) fn further_objects(&mut self) {
        let plan = self.plan;
        for node in plan.converted.iter().filter_map(|member| member.get("x-davit").present()) {
            self.report.add(
                Diagnostic::error("override-misses", "a service with a converter has nothing to override")
                    .at(node.key_span, ""),
            );
        }
        if !self.library.has_objects() {
            return;
        }
        // An object that would have the same name under another ref is one for all refs.
        let mut scratch = Report::default();
        let mut elsewhere = library(
            plan,
            Some(&text!("{}x", plan.naming.slug(false).cloned().unwrap_or_default())),
            self.disk,
            &mut scratch,
        );
        let elsewhere = elsewhere.objects(None, &mut scratch);
        let elsewhere: HashSet<(&str, &str)> = elsewhere.iter().map(|object| (object.kind(), object.name())).collect();
        for mut object in self.library.objects(plan.naming.namespace().map(Text::as_str), self.report) {
            object.singleton = elsewhere.contains(&(object.kind(), object.name()));
            if plan.naming.preview(false).is_some() && object.singleton {
                self.report.add(
                    Diagnostic::warning(
                        "object-shared-by-refs",
                        "this object has one name under every ref, so each replaces the others'",
                    )
                    .at(object.body.span, "")
                    .help("end its name, and its selector's value, in `$(stash.davit.suffix)`"),
                );
            }
            let mut labels = plan.naming.resource(object.name(), object.singleton, object.body.span).labels;
            labels.extend(object.body.dig(&["metadata", "labels"]).clone().into_map());
            object.body.branch("metadata").set("labels", (!labels.is_empty()).then_some(labels));
            self.objects.add(object, self.report);
        }
    }
}
