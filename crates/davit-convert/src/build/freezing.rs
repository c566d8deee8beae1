//! Freezes the finished objects, and renames each Job that this changes.

use std::collections::HashMap;
use std::ops::Range;

use davit_blocks::Object;
use davit_blocks::names::short_hash;
use davit_document::{Node, Report, Text, Value, text};
use davit_pods::marks::FREEZE;
use davit_pods::{Freeze, Holder};

use super::Builder;
use crate::naming::Identity;
use crate::plan::Plan;

/// A Job cannot be changed, so a changed one has to be a new one.
pub(super) fn name_job(job: &mut Object, service: &str) {
    let name = text!("{service}-{}", short_hash(job.spec().to_json()));
    job.body.branch("metadata").set("name", name);
}

/// The owner of a ConfigMap or Secret, with the label that opts out where `is_live`.
pub(super) fn holder_identity(owner: &Identity, is_live: bool) -> Identity {
    Identity { labels: owner.labels.clone().with(FREEZE, is_live.then_some("false")), ..owner.clone() }
}

impl Builder<'_> {
    /// Whether a change of a file must show in `davit.dev/config-hash`, since no name shows it.
    pub(super) fn hashes_file(&self, holder: Holder, is_live: bool) -> bool {
        let is_provided = holder == Holder::Secret && self.plan.options.has_external_secrets;
        self.plan.settings.freeze == Freeze::Off && !is_live && !is_provided
    }
}

/// The objects of the pods come first, those that they wait for before them. Then come those of the `converters`.
pub(crate) fn freeze(objects: &mut Vec<Object>, converters: Range<usize>, plan: &Plan, report: &mut Report) {
    let is_foreign = |position, holder| {
        converters.contains(&position) || (holder == Holder::Secret && plan.options.has_external_secrets)
    };
    let changed = davit_pods::freeze(objects, is_foreign, plan.settings.freeze, report);
    let mut renamed = HashMap::new();
    for (position, object) in objects[..converters.start].iter_mut().enumerate() {
        let waits_for_renamed = !renamed.is_empty() && follow_jobs(object, &renamed);
        if object.kind() == "Job" && (waits_for_renamed || changed.contains(&position)) {
            let old = Text::from(object.name());
            name_job(object, old.rsplit_once('-').map_or(&old, |(service, _)| service));
            renamed.insert(old, Text::from(object.name()));
        }
    }
}

fn follow_jobs(object: &mut Object, renamed: &HashMap<Text, Text>) -> bool {
    fn replace(node: &mut Node, renamed: &HashMap<Text, Text>, changed: &mut bool) {
        node.for_each_child(|child| replace(child, renamed, changed));
        let (job, state) = node.text().split_at(node.text().find(':').unwrap_or(node.text().len()));
        if let Some(job) = renamed.get(job) {
            (node.value, *changed) = (Value::Text(text!("{job}{state}")), true);
        }
    }
    let place = match object.kind() {
        "Role" => object.body.get_mut("rules"),
        _ => object.pod_template_mut().and_then(|template| template.dig_mut(&["spec", "initContainers"])),
    };
    let mut changed = false;
    place.into_iter().for_each(|node| replace(node, renamed, &mut changed));
    changed
}
