//! Which of the changes that the program of `run` has made to a folder are made on this machine too.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use davit_document::Text;
use davit_object::names::hex;
use md5::{Digest, Md5};

const FOLDER: &str = "folder";

/// By path from the folder's top: a checksum of each file and link, or [`FOLDER`].
pub(super) type Sums = BTreeMap<String, Text>;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Changes {
    pub(super) folders: Vec<String>,
    pub(super) files: Vec<String>,
    /// Files that this machine has in another version than the program had. Both are kept.
    pub(super) conflicts: Vec<String>,
    /// Each folder comes after what was in it.
    pub(super) removed: Vec<String>,
}

/// Reads what the action `sums` prints. A pod must not be able to name a path outside the folder.
pub(super) fn read_sums(printed: &str) -> Sums {
    let is_plain = |path: &str| Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    // A changed file whose name is no plain text is not found later, which is an error and no silent loss.
    let lines = printed.split('\n').filter_map(|line| line.split_once("  ./"));
    lines.filter(|(_, path)| !path.is_empty() && is_plain(path)).map(|(sum, path)| (path.into(), sum.into())).collect()
}

/// None if nothing is there. What lies behind a link, or cannot be read, equals nothing in a pod.
pub(super) fn local_sum(top: &Path, path: &str) -> Option<Text> {
    let is_behind_link = Path::new(path).ancestors().skip(1).any(|part| part != "" && top.join(part).is_symlink());
    let path = top.join(path);
    let kind = path.symlink_metadata().ok()?.file_type();
    let sum = |bytes: &[u8]| hex(&Md5::digest(bytes));
    let found = match kind {
        _ if is_behind_link => None,
        _ if kind.is_dir() => Some(FOLDER.into()),
        _ if kind.is_file() => std::fs::read(&path).ok().map(|bytes| sum(&bytes)),
        _ => (path.read_link().ok())
            .map(|target| format!("link{}", sum(&[target.as_os_str().as_encoded_bytes(), b"\n"].concat())).into()),
    };
    Some(found.unwrap_or("other".into()))
}

impl Changes {
    /// A file of this machine is replaced or removed only if it is the very one that the program has started with.
    pub(super) fn between(before: &Sums, after: &Sums, local: impl Fn(&str) -> Option<Text>) -> Self {
        let mut changes = Changes::default();
        for (path, sum) in after.iter().filter(|(path, sum)| before.get(*path) != Some(sum)) {
            let (here, was) = (local(path), before.get(path));
            let is_unchanged = here.as_ref() == was;
            let list = match here {
                Some(here) if here == *sum => continue,
                Some(here) if !is_unchanged || (here == FOLDER && *sum != FOLDER) => &mut changes.conflicts,
                _ if *sum == FOLDER => &mut changes.folders,
                _ => &mut changes.files,
            };
            list.push(path.clone());
        }
        let is_removed = |(path, sum): &(&String, &Text)| {
            let is_gone = after.get(*path).is_none_or(|now| *now == FOLDER && **sum != FOLDER);
            is_gone && local(path).as_ref() == Some(sum)
        };
        changes.removed.extend(before.iter().rev().filter(is_removed).map(|(path, _)| path.clone()));
        changes
    }

    /// For changes that are not known to be whole: nothing of this machine is replaced or removed.
    pub(super) fn only_adding(mut self, local: impl Fn(&str) -> Option<Text>) -> Self {
        for list in [&mut self.files, &mut self.folders] {
            self.conflicts.extend(list.extract_if(.., |path| local(path).is_some()));
        }
        Changes { removed: Vec::new(), ..self }
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &String> {
        self.files.iter().chain(&self.conflicts).chain(&self.removed)
    }

    /// Whether this machine has the same files as the pod had wherever something changes. If not, mixing them could destroy a database.
    pub(super) fn fit(&self, before: &Sums, local: impl Fn(&str) -> Option<Text>) -> bool {
        let changed = std::collections::HashSet::<_>::from_iter(self.paths().map(|path| Path::new(path).parent()));
        let mut beside =
            before.iter().filter(|(path, sum)| **sum != FOLDER && changed.contains(&Path::new(path).parent()));
        self.conflicts.is_empty() && beside.all(|(path, sum)| local(path).as_ref() == Some(sum))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From `path=sum path=sum`.
    fn sums(text: &str) -> Sums {
        text.split_whitespace()
            .filter_map(|pair| pair.split_once('='))
            .map(|(path, sum)| (path.into(), sum.into()))
            .collect()
    }

    fn words(text: &str) -> Vec<String> {
        text.split_whitespace().map(String::from).collect()
    }

    #[test]
    fn no_local_change_is_overwritten_or_removed() {
        let before = sums("same=1 edited=1 both=1 gone=1 gone-but-edited=1 old=folder old/a=1 only-here=1 turned=1");
        let after = sums("same=1 edited=2 both=2 new=2 taken=2 agreed=2 dir=folder only-here=1 turned=folder");
        let here = sums(
            "same=1 edited=1 both=3 gone=1 gone-but-edited=3 old=folder old/a=1 only-here=3 taken=3 agreed=2 turned=1",
        );
        let expected = Changes {
            folders: words("dir turned"),
            files: words("edited new"),
            conflicts: words("both taken"),
            removed: words("turned old/a old gone"),
        };
        let local = |path: &str| here.get(path).cloned();
        assert_eq!(Changes::between(&before, &after, local), expected);
        let conflicts = words("both taken edited turned");
        let added = Changes { folders: words("dir"), files: words("new"), conflicts, removed: Vec::new() };
        assert_eq!(expected.only_adding(local), added);
    }

    #[test]
    fn changes_fit_only_beside_the_same_files() {
        let (before, after) = (sums("db/a=1 db/b=1 other/c=1"), sums("db/a=2 db/b=1 other/c=1"));
        let fits = |here: &str| {
            let here = sums(here);
            let local = |path: &str| here.get(path).cloned();
            Changes::between(&before, &after, local).fit(&before, local)
        };
        assert_eq!([fits("db/a=1 db/b=1"), fits("db/a=1 db/b=0"), fits("")], [true, false, false]);
    }

    #[test]
    fn a_pod_cannot_name_a_path_outside_the_folder() {
        let printed = "folder  .\n1  ./a  b\n2  ./../x\n3  .//etc/x\nfolder  ./d\n";
        assert_eq!(Vec::from_iter(read_sums(printed).into_keys()), ["a  b", "d"]);
    }
}
