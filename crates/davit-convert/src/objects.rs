//! The objects made so far, of which no two have one name.

use std::collections::hash_map::Entry;

use davit_compose::Project;
use davit_document::{Code, Diagnostic, Report, Span, Text};
use davit_object::kinds::{JOB, SERVICE};
use davit_object::names::{NAME_LENGTH, legal_name};
use davit_object::{Object, Role};
use davit_pods::{ConfigRef, ordinals, pins};
use foldhash::HashMap;

use crate::naming::{Naming, collision};

#[derive(Default)]
pub(crate) struct Objects {
    list: Vec<Object>,
    positions: HashMap<(Text, Text), usize>,
}

/// Workloads of different kinds would still share their pods' labels.
fn kind_of(object: &Object) -> &str {
    if object.role == Role::Workload && !object.is(JOB) { "workload" } else { object.kind() }
}

impl Objects {
    /// An object that several pods need, such as a shared PersistentVolumeClaim, is kept once.
    pub(crate) fn add(&mut self, object: Object, report: &mut Report) {
        if object.is(SERVICE)
            && object.name() == "kubernetes"
            && object.namespace().is_none_or(|name| name == "default")
        {
            let message = "the cluster's own Service in the namespace `default` is also called `kubernetes`";
            let warning = Diagnostic::warning(Code::ClusterMustAllow, message).at(object.body.span, "");
            report.add(warning.help("choose another name, or another namespace with `-n`"));
        }
        match self.positions.entry((kind_of(&object).into(), object.name().into())) {
            Entry::Vacant(entry) => {
                entry.insert(self.list.len());
                self.list.push(object);
            }
            Entry::Occupied(entry) => {
                let first = &mut self.list[*entry.get()];
                if (&first.owner, first.role, &first.body) != (&object.owner, object.role, &object.body) {
                    report.add(collision(object.name(), first.body.span, object.body.span));
                }
                first.is_singleton |= object.is_singleton;
            }
        }
    }

    fn find(&self, kind: &str, name: &str) -> Option<&Object> {
        self.positions.get(&(kind.into(), name.into())).map(|position| &self.list[*position])
    }

    /// Under the ref `api`, `web` must not take the name that `web-api` has without a ref.
    pub(crate) fn check_against_base(&self, naming: &Naming, report: &mut Report) {
        let Some(slug) = naming.slug(false).filter(|_| naming.has_base()) else { return };
        let suffix = format!("-{slug}");
        for object in self.list.iter().filter(|object| !object.is_singleton) {
            let Some((start, end)) = object.name().rsplit_once(&suffix) else { continue };
            let without_ref = format!("{start}{end}");
            if let Some(other) = self.find(kind_of(object), &without_ref) {
                let message =
                    format!("under this ref, `{without_ref}` would replace an object that is deployed without a ref");
                report.add(
                    Diagnostic::error(Code::NameCollision, message)
                        .at(other.body.span, "with the ref, this gets that name")
                        .also(object.body.span, "without a ref, this has that name")
                        .help("choose another ref"),
                );
            }
        }
    }

    /// An override or an ordinal may name a config or secret that Compose has dropped, since no service mounts it.
    pub(crate) fn check_unwritten_files(&self, project: &Project, report: &mut Report) {
        let unmounted: HashMap<Text, Span> =
            project.unmounted.iter().map(|name| (legal_name(&name.value, NAME_LENGTH), name.span)).collect();
        for object in self.list.iter().filter(|_| !unmounted.is_empty()) {
            for ConfigRef { kind, name } in &pins::named(object.pod_template()) | &ordinals::names(object) {
                if let Some(span) = unmounted.get(&name).filter(|_| self.find(kind.name(), &name).is_none()) {
                    let message = format!("a pod reads the {} `{name}`, which davit does not write", kind.name());
                    let help = "mount it in a service too, or add the object under `x-davit.objects`";
                    let warning = Diagnostic::warning(Code::FileNotMounted, message).at(object.body.span, "");
                    report.add(warning.also(*span, "no service mounts this").help(help));
                }
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.list.len()
    }

    pub(crate) fn as_slice(&self) -> &[Object] {
        &self.list
    }

    pub(crate) fn into_list(self) -> Vec<Object> {
        self.list
    }
}
