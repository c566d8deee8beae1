//! The groups of a comparison as a rollout.

use std::collections::HashMap;

use davit_document::Text;
use davit_object::kinds::{self, POD, SERVICE};
use davit_object::{Object, Role};

use super::comparison::Comparison;
use super::entry::Action;
use super::steps::applying;
use crate::Operation;
use crate::objects::claims::volume_name;
use crate::objects::managed_fields::without_managed_fields;
use crate::operation::{CachedName, Duty, Rollout, RolloutGroup};
use crate::planner::names::note_cached_names;

/// Operations on a claim, which go with the first workload that mounts it.
pub(super) type ForClaims = Vec<(Text, Vec<Operation>)>;

/// `uploads` come before a workload is applied, and `marks` after.
pub(super) fn rollout(comparison: &Comparison, uploads: ForClaims, marks: ForClaims) -> Rollout {
    let (release, state) = (comparison.request.release, comparison.state);
    let mut rollout = Rollout::new(comparison.request.options.waiting, release, state);
    let mut tasks = HashMap::new();
    for (position, entry) in comparison.entries.iter().filter(|(_, entry)| entry.object.role != Role::Backup) {
        let operations = applying(entry, comparison.state);
        tasks.extend((!operations.is_empty()).then(|| (*position, rollout.add(operations))));
    }
    let [uploads, marks] = [uploads, marks]
        .map(|list| Vec::from_iter(list.into_iter().map(|(claim, operations)| (claim, rollout.add(operations)))));
    let stages = |positions: &mut dyn Iterator<Item = &usize>| {
        let mut changed = Vec::from_iter(positions.filter(|position| tasks.contains_key(position)));
        let wave = |position: &&usize| wave(&comparison.entries[position].object);
        changed.sort_by_key(wave);
        let waves = changed.chunk_by(|one, next| wave(one) == wave(next));
        Vec::from_iter(waves.map(|positions| Vec::from_iter(positions.iter().map(|position| tasks[position]))))
    };
    rollout.common = stages(&mut comparison.groups.common.iter());
    for group in &comparison.groups.list {
        let entry = &comparison.entries[&group.workload];
        let of_claims = |list: &[(Text, usize)]| {
            let own = list.iter().filter(|(claim, _)| volume_name(&entry.object, claim).is_some());
            Vec::from_iter(own.map(|(_, task)| vec![*task]))
        };
        let own = stages(&mut [group.workload].iter());
        let stages = [stages(&mut group.objects.iter()), of_claims(&uploads), own, of_claims(&marks)].concat();
        rollout.groups.push(RolloutGroup {
            workload: entry.object.clone(),
            live: entry.live.map(without_managed_fields),
            services: group.services.iter().copied().cloned().collect(),
            needs: group.needs.clone(),
            is_changed: !stages.is_empty(),
            stages,
            duty: match entry.action {
                Action::Skip => Duty::Skip,
                Action::Share => Duty::Await,
                _ => Duty::Repair,
            },
            cached_name: CachedName::No,
        });
    }
    let new = comparison.entries.values().filter(|entry| entry.action == Action::Create && entry.object.is(SERVICE));
    note_cached_names(release, state, &new.map(|entry| entry.object.name()).collect(), &mut rollout.groups);
    rollout
}

fn wave(object: &Object) -> u8 {
    match object.known_kind() {
        Some(kinds::NAMESPACE | kinds::CUSTOM_RESOURCE_DEFINITION) => 0,
        // Only somebody who may escalate can bind a Role that does not exist yet.
        Some(kinds::ROLE_BINDING | kinds::CLUSTER_ROLE_BINDING) => 2,
        Some(POD) => 3,
        _ => 1,
    }
}
