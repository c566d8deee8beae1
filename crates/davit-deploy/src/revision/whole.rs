//! What a revision holds: all that a run applies, and the services that it leaves out as they last ran.

use std::collections::{BTreeSet, HashSet};

use davit_object::{Object, ObjectId, Release};

use super::{Draft, Revision};
use crate::live::Live;
use crate::plan::{Groups, Plan, deleted_by};

impl Draft {
    pub(crate) fn of(plan: &Plan, live: &Live) -> Self {
        let release = plan.request.release;
        if plan.request.is_whole() && release.inactive.is_empty() {
            return Draft::new(release, &live.catalog);
        }
        let mut whole = Release { lock: release.lock.clone(), ..Release::default() };
        whole.objects.extend(plan.groups.objects().into_iter().map(|position| release.objects[position].clone()));
        whole.services.extend(plan.groups.list.iter().flat_map(|group| group.services.iter().copied().cloned()));
        let earlier = live.history.last(Revision::has_run).and_then(|revision| live.history.open(revision).ok());
        earlier.iter().for_each(|earlier| add_left_out(&mut whole, earlier, plan));
        // A rollback to it must not prune the services of which it knows nothing.
        let known: HashSet<&str> = whole.services.iter().map(|service| service.name.as_str()).collect();
        let all = release.inactive.iter().chain(release.services.iter().map(|service| &service.name));
        whole.inactive = all.filter(|name| !known.contains(name.as_str())).cloned().collect();
        Draft::new(&whole, &live.catalog)
    }
}

fn add_left_out(whole: &mut Release, earlier: &Release, plan: &Plan) {
    let Ok(groups) = Groups::new(earlier, &[]) else { return };
    let taken: HashSet<_> = whole.services.iter().map(|service| service.name.clone()).collect();
    let gone: HashSet<ObjectId> =
        whole.objects.iter().map(Object::id).chain(plan.removals().filter_map(deleted_by).cloned()).collect();
    let is_partial = !plan.request.is_whole();
    let mut positions = BTreeSet::from_iter(groups.common.iter().copied().filter(|_| is_partial));
    for group in &groups.list {
        let is_inactive = group.services.iter().any(|service| plan.request.release.inactive.contains(&service.name));
        let is_replaced = gone.contains(&earlier.objects[group.workload].id())
            || group.services.iter().any(|service| taken.contains(&service.name));
        if (is_partial || is_inactive) && !is_replaced {
            positions.extend(group.objects.iter().chain([&group.workload]));
            whole.services.extend(group.services.iter().copied().cloned());
        }
    }
    let added = Vec::from_iter(
        positions.into_iter().map(|position| &earlier.objects[position]).filter(|object| !gone.contains(&object.id())),
    );
    // What was known of their images stays too, so that no tag moves.
    let images = Vec::from_iter(
        added.iter().flat_map(|object| object.containers()).map(|container| container.get("image").text()),
    );
    let runs =
        |name: &str| images.iter().any(|image| image.split('@').next().is_some_and(|start| start.ends_with(name)));
    for (section, entries) in earlier.lock.entries() {
        for (name, entry) in entries.entries().filter(|(name, entry)| runs(entry.as_str().unwrap_or(name))) {
            if whole.lock.dig(&[section, name]).is_null() {
                whole.lock.branch(section).set(name, entry.clone());
                whole.lock.branch(section).as_map_mut().into_iter().for_each(|entries| entries.sort());
            }
        }
    }
    whole.objects.extend(added.into_iter().cloned());
}
