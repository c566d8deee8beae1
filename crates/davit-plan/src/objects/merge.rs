//! Which files of a bound folder can be brought into a volume that the cluster has written to.

use std::collections::{BTreeMap, BTreeSet};

/// The checksum of each file and link, by its path.
pub type Files = BTreeMap<Vec<u8>, String>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Merge {
    /// Only the user has changed or added these.
    pub updated: Vec<Vec<u8>>,
    /// The user has deleted these. They stay, since a checkout may just lack data that another one has uploaded.
    pub kept: Vec<Vec<u8>>,
    /// The cluster has changed these, and the user has changed them or their neighbours. Such files may belong together.
    pub conflicts: Vec<Vec<u8>>,
}

fn folder(path: &[u8]) -> &[u8] {
    &path[..path.iter().rposition(|byte| *byte == b'/').unwrap_or(0)]
}

fn changed<'f>(uploaded: &'f Files, local: &'f Files) -> impl Iterator<Item = &'f Vec<u8>> {
    local.keys().filter(|path| uploaded.get(*path) != local.get(*path))
}

/// The paths whose content in the cluster decides. A volume may hold far more than those.
pub fn deciding_paths<'f>(uploaded: &'f Files, local: &'f Files) -> BTreeSet<&'f Vec<u8>> {
    let folders = BTreeSet::from_iter(changed(uploaded, local).map(|path| folder(path)));
    let neighbours = uploaded.keys().filter(|path| folders.contains(folder(path)) || !local.contains_key(*path));
    changed(uploaded, local).chain(neighbours).collect()
}

impl Merge {
    /// `uploaded` is the folder as it was last copied. `present` has those of the [`deciding_paths`] that the volume has.
    pub fn of(uploaded: &Files, local: &Files, present: &Files) -> Self {
        let differs = |path: &&Vec<u8>| present.get(*path) != local.get(*path);
        let updated = Vec::from_iter(changed(uploaded, local).filter(differs).cloned());
        let folders = BTreeSet::from_iter(updated.iter().map(|path| folder(path)));
        let is_conflict = |path: &&Vec<u8>| {
            folders.contains(folder(path)) && present.get(*path) != uploaded.get(*path) && differs(path)
        };
        let conflicts = deciding_paths(uploaded, local).into_iter().filter(is_conflict).cloned().collect();
        let kept =
            uploaded.keys().filter(|path| !local.contains_key(*path) && present.contains_key(*path)).cloned().collect();
        Merge { updated, kept, conflicts }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_user_alone_has_changed_is_updated() {
        let files = |list: &str| {
            Files::from_iter(
                list.split_whitespace()
                    .map(|file| file.split_once('=').unwrap())
                    .map(|(path, sum)| (path.into(), sum.into())),
            )
        };
        let names = |paths: Vec<Vec<u8>>| String::from_utf8(paths.join(&b' ')).unwrap();
        for (uploaded, local, present, right) in [
            ("a=1 b=1", "a=2 b=1 c=1", "a=1 b=1 cache=1", ["a c", "", ""]),
            ("a=1 data/b=1", "a=2 data/b=1", "a=1 data/b=7", ["a", "", ""]),
            ("a=1 b=1", "a=2 b=1", "a=1 b=7", ["a", "", "b"]),
            ("a=1 b=1", "a=2 b=1", "a=1", ["a", "", "b"]),
            ("a=1", "a=2", "a=7", ["a", "", "a"]),
            ("", "a=2", "a=7", ["a", "", "a"]),
            ("a=1 b=1", "a=1", "a=7 b=1", ["", "b", ""]),
            // An interrupted run has brought `a` in.
            ("a=1 b=1", "a=2 b=2", "a=2 b=1", ["b", "", ""]),
        ] {
            let Merge { updated, kept, conflicts } = Merge::of(&files(uploaded), &files(local), &files(present));
            assert_eq!([updated, kept, conflicts].map(names), right, "{uploaded} / {local} / {present}");
        }
    }
}
