//! Works out which current mount each wanted mount takes the place of.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use davit_object::ObjectId;

use crate::mounts::{Container, Mount};

type Old<'a> = &'a Mount<'a>;

#[derive(Default)]
pub(crate) struct Pairing<'a> {
    /// Each current mount with the wanted one in its place.
    pub(crate) pairs: Vec<(Old<'a>, &'a Mount<'a>)>,
    /// Wanted mounts of a new claim that any of several abandoned ones may have become.
    pub(crate) unclear: Vec<(Vec<Old<'a>>, &'a Mount<'a>)>,
    /// Current mounts that their container no longer has.
    pub(crate) dropped: Vec<(Old<'a>, &'a Container<'a>)>,
}

pub(crate) fn group<K: Hash + Eq, T>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> HashMap<K, Vec<T>> {
    let mut groups: HashMap<K, Vec<T>> = HashMap::new();
    items.into_iter().for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups
}

pub(crate) fn mounts<'a>(containers: &'a [Container<'a>]) -> impl Iterator<Item = &'a Mount<'a>> {
    containers.iter().flat_map(|container| &container.mounts)
}

fn place<'a>(container: &Container<'a>) -> (&'a str, &'a str) {
    (container.workload.base_name(), container.name())
}

/// The current containers that a wanted one may have been, and whether their names show that for sure.
fn predecessors<'a>(
    old: &'a [Container<'a>],
    new: &'a [Container<'a>],
) -> impl Fn(&Container<'a>) -> (Vec<&'a Container<'a>>, bool) {
    let by_place = group(old, |container| place(container));
    let staying: HashSet<_> = new.iter().map(place).collect();
    let gone = || old.iter().filter(|container| !container.mounts.is_empty() && !staying.contains(&place(container)));
    let by_name = group(gone(), |container| container.name());
    let by_workload = group(gone(), |container| container.workload.base_name());
    let by_image = group(gone(), |container| container.image());
    move |after| {
        let moved =
            || by_name.get(after.name()).filter(|found| found.iter().any(|before| before.image() == after.image()));
        if let Some(same) = by_place.get(&place(after)).or_else(moved) {
            let in_namespace = same.iter().filter(|before| before.workload.namespace() == after.workload.namespace());
            let in_namespace: Vec<_> = in_namespace.copied().collect();
            return (if in_namespace.is_empty() { same.clone() } else { in_namespace }, true);
        }
        let renamed = by_image.get(after.image()).or_else(|| by_workload.get(after.workload.base_name()));
        (renamed.or_else(|| by_name.get(after.name())).cloned().unwrap_or_default(), false)
    }
}

type ByClaim<'a> = HashMap<&'a ObjectId, Vec<&'a Mount<'a>>>;

/// What is known of all mounts, whatever their container.
struct Claims<'a> {
    old: ByClaim<'a>,
    wanted: ByClaim<'a>,
    /// The mounts of claims that nothing mounts any more, by the name of their volume.
    abandoned: HashMap<&'a str, Vec<Old<'a>>>,
    wanted_volumes: HashSet<&'a str>,
}

/// The mounts of the containers that a wanted one may have been.
struct Earlier<'a> {
    is_sure: bool,
    wanted_paths: HashSet<&'a str>,
    by_path: HashMap<&'a str, Vec<Old<'a>>>,
    by_volume: HashMap<&'a str, Vec<Old<'a>>>,
    /// Those of which the wanted container has neither the path nor the volume.
    vacated: Vec<Old<'a>>,
}

pub(crate) fn pair<'a>(old: &'a [Container<'a>], new: &'a [Container<'a>]) -> Pairing<'a> {
    let wanted = group(mounts(new), |mount| &mount.claim);
    let claims = Claims {
        old: group(mounts(old), |mount| &mount.claim),
        abandoned: group(mounts(old).filter(|mount| !wanted.contains_key(&mount.claim)), |mount| mount.volume),
        wanted_volumes: mounts(new).map(|mount| mount.volume).collect(),
        wanted,
    };
    let (predecessors, mut pairing) = (predecessors(old, new), Pairing::default());
    for container in new {
        let (before, is_sure) = predecessors(container);
        let own = || before.iter().flat_map(|before| &before.mounts);
        let paths: HashSet<&str> = container.mounts.iter().map(|mount| mount.path).collect();
        let volumes: HashSet<&str> = container.mounts.iter().map(|mount| mount.volume).collect();
        let earlier = Earlier {
            is_sure,
            by_path: group(own(), |mount| mount.path),
            by_volume: group(own(), |mount| mount.volume),
            vacated: own().filter(|mount| !paths.contains(mount.path) && !volumes.contains(mount.volume)).collect(),
            wanted_paths: paths,
        };
        let mut followed = HashSet::new();
        for after in &container.mounts {
            let candidates = claims.candidates(after, &earlier);
            followed.extend(candidates.iter().map(|before| &before.claim));
            let Some(before) =
                candidates.iter().find(|before| before.sub_path == after.sub_path).or(candidates.first())
            else {
                continue;
            };
            match candidates.iter().all(|other| other.claim == before.claim) {
                true => pairing.pairs.push((before, after)),
                false => pairing.unclear.push((candidates, after)),
            }
        }
        let dropped = earlier.vacated.into_iter().filter(|before| !followed.contains(&before.claim));
        let dropped = dropped.filter(|before| is_sure || container.has_mount_at(before.path));
        pairing.dropped.extend(dropped.map(|before| (before, container)));
    }
    pairing
}

impl<'a> Claims<'a> {
    /// The mounts that `after` may take the place of. The signs go from the surest to the weakest.
    fn candidates(&self, after: &Mount, earlier: &Earlier<'a>) -> Vec<Old<'a>> {
        let pick = |mounts: Option<&Vec<Old<'a>>>, is_it: &dyn Fn(&Mount) -> bool| {
            let picked: Vec<Old> = mounts.into_iter().flatten().copied().filter(|before| is_it(before)).collect();
            (!picked.is_empty()).then_some(picked)
        };
        let (at_path, of_volume) = (earlier.by_path.get(after.path), earlier.by_volume.get(after.volume));
        let is_new = !self.old.contains_key(&after.claim);
        let is_abandoned = |before: &Mount| !self.wanted.contains_key(&before.claim);
        let is_renamed = |before: &Mount| is_abandoned(before) && !self.wanted_volumes.contains(before.volume);
        let is_out_of_view =
            |before: &Mount| self.wanted[&after.claim].iter().all(|other| other.sub_path != before.sub_path);
        let by_path = pick(at_path, &|before| earlier.is_sure || is_abandoned(before));
        // The data belongs to the volume, whichever service mounts it now.
        let by_name = || {
            let own = pick(of_volume, &|before| is_new && is_abandoned(before));
            own.or_else(|| pick(self.abandoned.get(after.volume), &|_| is_new))
        };
        pick(at_path, &|before| before.claim == after.claim)
            .or_else(|| {
                pick(at_path, &|before| before.volume == after.volume && (earlier.is_sure || is_abandoned(before)))
            })
            // Where the name says one thing and the path another, both count.
            .or_else(|| [by_name(), by_path].into_iter().flatten().reduce(|one, other| [one, other].concat()))
            .or_else(|| pick(of_volume, &|before| !earlier.wanted_paths.contains(before.path)))
            .or_else(|| pick(self.old.get(&after.claim), &is_out_of_view))
            .or_else(|| pick(Some(&earlier.vacated), &|before| is_new && is_renamed(before)))
            .unwrap_or_default()
    }
}
