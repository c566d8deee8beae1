//! `x-davit` on a service, merged into what davit made of it; and `x-davit.objects`.

use std::collections::HashSet;

use davit_blocks::{Library, Patch};
use davit_compose::Key;
use davit_document::{Code, Diagnostic, Disk, Map, Report, Text, key_hint, text};
use davit_object::{Object, Owner, Role};

use crate::plan::{Plan, Service};

pub(crate) const TARGETS: [&str; 4] = ["ingress", "ordinals", "service", "workload"];

/// The project's blocks.
pub(super) fn library(plan: &Plan, disk: &Disk, report: &mut Report) -> Library {
    library_for(plan, plan.naming.slug(false).map(Text::as_str), disk, report)
}

/// `$(stash.davit.suffix)` is what a name needs in order to follow the ref.
fn library_for(plan: &Plan, slug: Option<&str>, disk: &Disk, report: &mut Report) -> Library {
    let mut library = Library::new(&plan.options.blocks, disk, report);
    library.add(&mut plan.project.extensions.get(Key::XDavit).clone(), report);
    library.provide("davit", Map::of("suffix", slug.map(|slug| text!("-{slug}")).unwrap_or_default()));
    library
}

/// The overrides of a pod's workload. The parent's comes last.
pub(super) fn workload_patches(plan: &Plan, pod: usize, library: &mut Library, report: &mut Report) -> Vec<Patch> {
    let patch = |service: &Service| {
        check_targets(service, report);
        let mut patch = library.patch(service.overrides("workload")?, plan.kind(service).kind(), report)?;
        let container = |name: Option<&str>| {
            let meant = name.map_or(Some(service), |name| plan.service(name).filter(|other| other.pod == pod))?;
            Some(plan.naming.container(&meant.identity))
        };
        patch.rename(container, |name| Some(plan.volumes.get(name)?.identity.base_name.clone()));
        Some(patch)
    };
    plan.parent_first(pod).rev().filter_map(patch).collect()
}

/// Lays the overrides for `service` and `ingress` over the objects of a pod.
pub(super) fn override_network(
    plan: &Plan,
    pod: usize,
    objects: &mut [Object],
    library: &mut Library,
    report: &mut Report,
) {
    for service in plan.parent_first(pod).rev() {
        let own = Owner::Service(service.name().into());
        for (target, role, kind, help) in [
            ("service", Role::Address, "Service", "with `--compat k8ify`, only a parent with `ports` has one"),
            ("ingress", Role::Route, "Ingress", "label it `davit.expose: HOST`"),
        ] {
            let Some(used) = service.overrides(target) else { continue };
            let is_meant = |object: &&mut Object| object.role == role && (role == Role::Route || object.owner == own);
            let mut meant = objects.iter_mut().filter(is_meant).peekable();
            if meant.peek().is_none() {
                let error = Diagnostic::error(
                    Code::OverrideMisses,
                    format!("service `{}` has no {kind} to override", service.name()),
                );
                report.add(error.at(used.key_span, "").help(help));
            }
            for object in meant {
                if let Some(patch) = object.known_kind().and_then(|kind| library.patch(used, kind, report)) {
                    patch.apply(object, report);
                }
            }
        }
    }
}

fn check_targets(service: &Service, report: &mut Report) {
    let extension = service.get(Key::XDavit);
    if !extension.is_null() && extension.as_map().is_none() {
        let error = Diagnostic::error(
            Code::WrongType,
            format!("`x-davit` must be a map, but this is {}", extension.describe()),
        );
        report.add(error.at(extension.span, ""));
    }
    for (key, node) in extension.entries().filter(|(key, _)| !TARGETS.contains(key)) {
        let error = Diagnostic::error(Code::UnknownKey, format!("a service's `x-davit` has no key `{key}`"));
        report.add(error.at(node.key_span, "").help(key_hint(key, &TARGETS)));
    }
}

/// The objects of `x-davit.objects`.
pub(super) fn declared_objects(plan: &Plan, library: &mut Library, disk: &Disk, report: &mut Report) -> Vec<Object> {
    if !library.has_objects() {
        return Vec::new();
    }
    // An object that would have the same name under another ref is one for all refs.
    let (other_slug, mut scratch) =
        (text!("{}x", plan.naming.slug(false).cloned().unwrap_or_default()), Report::default());
    let elsewhere = library_for(plan, Some(&other_slug), disk, &mut scratch).objects(None, &mut scratch);
    let elsewhere: HashSet<(&str, &str)> = elsewhere.iter().map(|object| (object.kind(), object.name())).collect();
    let mut objects = library.objects(plan.naming.namespace(), report);
    for object in &mut objects {
        object.is_singleton = elsewhere.contains(&(object.kind(), object.name()));
        if plan.naming.git_ref(false).is_some() && object.is_singleton {
            let message = "this object has the same name under every ref, so each ref overwrites it for the others";
            let warning = Diagnostic::warning(Code::ObjectSharedByRefs, message).at(object.body.span, "");
            report.add(warning.help("end its name, and its selector's value, in `$(stash.davit.suffix)`"));
        }
        let own = object.body.dig(&["metadata", "labels"]).clone().into_map();
        let labels = plan.naming.labels(object.is_singleton).with_all(own);
        object.body.branch("metadata").set("labels", (!labels.is_empty()).then_some(labels));
    }
    objects
}
