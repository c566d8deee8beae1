//! The objects made so far, of which no two have one name.

use std::collections::hash_map::Entry;
use std::ops::Range;

use davit_blocks::Object;
use davit_blocks::names::{NAME_LENGTH, legal_name};
use davit_document::{Diagnostic, Report, Span, Text};
use davit_pods::{Reference, ordinals, pins};
use foldhash::HashMap;

use crate::naming::Naming;
use crate::plan::Plan;

#[derive(Default)]
pub(crate) struct Objects {
    list: Vec<Object>,
    positions: HashMap<(Text, Text), usize>,
    /// Each pod and the position of its first object, in the order of building.
    pod_starts: Vec<(usize, usize)>,
    /// The positions of what converters printed.
    pub(crate) of_converters: Range<usize>,
    pub(crate) exposes_secrets: bool,
}

impl Objects {
    /// The same object from the same place, such as a shared claim, is kept once.
    pub(crate) fn add(&mut self, object: Object, report: &mut Report) {
        if object.kind() == "Service"
            && object.name() == "kubernetes"
            && object.namespace().is_none_or(|name| name == "default")
        {
            let warning = Diagnostic::warning(
                "cluster-must-allow",
                "in the namespace `default`, the cluster's own Service has this name",
            );
            report.add(warning.at(object.body.span, "").help("choose another name, or another namespace with `-n`"));
        }
        self.register(key(object.kind(), object.name()), object, report);
    }

    pub(crate) fn reserve(&mut self, more: usize) {
        self.list.reserve(more);
        self.positions.reserve(more);
    }

    pub(crate) fn append(&mut self, other: Objects, report: &mut Report) {
        let mut keys: Vec<_> = other.positions.into_iter().collect();
        keys.sort_unstable_by_key(|(_, position)| *position);
        let mut starts = other.pod_starts.into_iter().peekable();
        for ((key, position), object) in keys.into_iter().zip(other.list) {
            while let Some((pod, _)) = starts.next_if(|(_, start)| *start == position) {
                self.start_pod(pod);
            }
            self.register(key, object, report);
        }
    }

    fn register(&mut self, key: (Text, Text), object: Object, report: &mut Report) {
        match self.positions.entry(key) {
            Entry::Vacant(entry) => {
                entry.insert(self.list.len());
                self.list.push(object);
            }
            Entry::Occupied(entry) => {
                let first = &mut self.list[*entry.get()];
                if first.body.span != object.body.span || first.body != object.body {
                    report.add(collision(object.name(), first.body.span, object.body.span));
                }
                first.singleton |= object.singleton;
            }
        }
    }

    /// Under the ref `api`, `web` must not take the name that `web-api` has without a ref.
    pub(crate) fn check_against_base(&self, naming: &Naming, report: &mut Report) {
        let Some(slug) = naming.slug(false).filter(|_| naming.has_base()) else { return };
        let suffix = format!("-{slug}");
        for object in self.list.iter().filter(|object| !object.singleton) {
            let Some((start, end)) = object.name().rsplit_once(&suffix) else { continue };
            let base_name = format!("{start}{end}");
            if let Some(&position) = self.positions.get(&key(object.kind(), &base_name)) {
                let message =
                    format!("under this ref, `{base_name}` would replace an object that is deployed without one");
                report.add(
                    Diagnostic::error("name-collision", message)
                        .at(self.list[position].body.span, "with the ref, this gets the name")
                        .also(object.body.span, "that this has without it")
                        .help("choose another ref"),
                );
            }
        }
    }

    /// An override or an ordinal may name a config or secret that Compose has dropped, since no service mounts it.
    pub(crate) fn check_unwritten_files(&self, plan: &Plan, report: &mut Report) {
        let unmounted: HashMap<Text, Span> =
            plan.project.unmounted.iter().map(|name| (legal_name(&name.value, NAME_LENGTH), name.span)).collect();
        for object in self.list.iter().filter(|_| !unmounted.is_empty()) {
            for Reference { holder, name } in &pins::named(object.pod_template()) | &ordinals::names(object) {
                let Some(span) = unmounted.get(&name) else { continue };
                if !self.positions.contains_key(&key(holder.kind(), &name)) {
                    let message = format!("a pod reads the {} `{name}`, which davit does not write", holder.kind());
                    let help = "mount it in a service too, or add the object under `x-davit.objects`";
                    let warning = Diagnostic::warning("file-not-mounted", message).at(object.body.span, "");
                    report.add(warning.also(*span, "no service mounts this").help(help));
                }
            }
        }
    }

    /// Changes names, so nothing may be added after it.
    pub(crate) fn freeze(&mut self, plan: &Plan, report: &mut Report) {
        crate::build::freeze(&mut self.list, self.of_converters.clone(), plan, report);
    }

    pub(crate) fn start_pod(&mut self, pod: usize) {
        self.pod_starts.push((pod, self.list.len()));
    }

    /// The objects that were first needed for a pod.
    pub(crate) fn of_pod(&self, pod: usize) -> &[Object] {
        let mut starts = self.pod_starts.iter().skip_while(|(other, _)| *other != pod).map(|(_, start)| *start);
        &self.list[starts.next().unwrap_or(self.list.len())..starts.next().unwrap_or(self.list.len())]
    }

    pub(crate) fn list(&self) -> &[Object] {
        &self.list
    }

    pub(crate) fn list_mut(&mut self) -> &mut [Object] {
        &mut self.list
    }

    pub(crate) fn into_list(self) -> Vec<Object> {
        self.list
    }
}

/// Workloads of different kinds would still share their pods' labels.
fn key(kind: &str, name: &str) -> (Text, Text) {
    let is_workload = matches!(kind, "Deployment" | "StatefulSet" | "DaemonSet" | "CronJob");
    (if is_workload { "workload" } else { kind }.into(), name.into())
}

pub(crate) fn collision(name: &str, first: Span, second: Span) -> Diagnostic {
    Diagnostic::error("name-collision", format!("two things would both be called `{name}` in Kubernetes"))
        .also(first, "this one")
        .at(second, "and this one")
        .help("rename one; Kubernetes names have only lower-case letters, digits and `-`")
}
