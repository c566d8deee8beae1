//! Follows the data of each mount from the current objects to the wanted ones.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use davit_document::{Node, quoted_list, text};
use davit_object::kinds::SECRET;
use davit_object::marks::{COPY_OF, DATA_FOLDER, NESTED_FOLDERS, VOLUME_KEY_SUFFIX};
use davit_object::{Object, ObjectId};

use crate::change_set::{Finding, Remedy};
use crate::mounts::{self, Mount, Source};
use crate::pairing::{self, group};
use crate::sides::Sides;
use crate::steps::{Need, Step};
use crate::transfer::{Action, Folder, Transfer};

type Found = (Finding, Vec<Need>);
type Pair<'a> = (&'a Mount<'a>, &'a Mount<'a>);

/// How the folder that a mount shows changes within its claim.
#[derive(Clone, Copy, PartialEq)]
enum Shift {
    None,
    IntoDataFolder,
    OutOfDataFolder,
    Other,
}

fn shift((before, after): &Pair) -> Shift {
    let within = |inner: &str| text!("{DATA_FOLDER}/{inner}").trim_end_matches('/').to_owned();
    match (before.sub_path, after.sub_path) {
        (before, after) if before == after => Shift::None,
        (before, after) if within(before) == after => Shift::IntoDataFolder,
        (before, after) if within(after) == before => Shift::OutOfDataFolder,
        _ => Shift::Other,
    }
}

struct Data<'a> {
    sides: &'a Sides<'a>,
    /// The mounts of each claim.
    old: HashMap<&'a ObjectId, Vec<&'a Mount<'a>>>,
    wanted: HashMap<&'a ObjectId, Vec<&'a Mount<'a>>>,
}

/// Also gives the claims that were mounted and no longer are.
pub(crate) fn compare(sides: &Sides) -> (Vec<Found>, Vec<ObjectId>) {
    let old = mounts::containers(sides.current_and_kept(), sides);
    let new = mounts::containers(sides.wanted.iter().copied(), sides);
    let by_claim = |containers| group(pairing::mounts(containers), |mount| &mount.claim);
    let data = Data { sides, old: by_claim(&old), wanted: by_claim(&new) };
    let pairing = pairing::pair(&old, &new);
    let has_data = |before: &Mount| !before.ordinals_with_data(sides).is_empty();

    let mut pairs: BTreeMap<&ObjectId, Vec<Pair>> = BTreeMap::new();
    for pair in pairing.pairs.into_iter().filter(|(before, _)| has_data(before)) {
        pairs.entry(&pair.1.claim).or_default().push(pair);
    }
    let mut found = Vec::new();
    for (claim, mounts) in BTreeMap::from_iter(&data.wanted) {
        let pairs = pairs.remove(claim).unwrap_or_default();
        found.extend(data.split_off(mounts[0], &pairs).map_or_else(|| data.follow(&pairs), |split| vec![split]));
    }
    for (candidates, after) in
        pairing.unclear.iter().filter(|(candidates, _)| candidates.iter().any(|before| has_data(before)))
    {
        let claims = quoted_list(BTreeSet::from_iter(candidates.iter().map(|before| &before.claim.name)));
        let change = format!(
            "davit cannot tell which data belongs in the new PVC `{}`: it could be that of {claims}",
            after.claim.name
        );
        let advice = "rename one service or volume at a time, so that davit can tell which data to copy";
        found.push((Finding::new(after.span, Remedy::Accept, change).advise(advice), Vec::new()));
    }
    for (before, container) in pairing.dropped.iter().filter(|(before, _)| has_data(before)) {
        let (claim, path) = (&before.claim.name, before.path);
        let change =
            format!("this no longer mounts the PVC `{claim}`, so what it writes to `{path}` is lost with the pod");
        found.push((Finding::new(container.workload.body.span, Remedy::Accept, change), Vec::new()));
    }
    (found, data.unused_claims())
}

impl<'a> Data<'a> {
    /// `pairs` are those of one wanted claim. What the first of them needs is done for the whole claim.
    fn follow(&self, pairs: &[Pair<'a>]) -> Vec<Found> {
        let Some(first @ (before, after)) =
            pairs.iter().find(|(before, after)| before.claim == after.claim).or(pairs.first())
        else {
            return Vec::new();
        };
        let is_alike = |pair: &Pair| pair.0.claim == before.claim && shift(pair) == shift(first);
        if before.claim.namespace != after.claim.namespace {
            let finding = Finding::new(after.span, Remedy::Accept, "in another namespace, this volume starts empty");
            return vec![(
                finding.advise("the data stays in the old namespace; restore a backup in the new one"),
                Vec::new(),
            )];
        }
        let is_copied = !self.old.contains_key(&after.claim) && !self.wanted.contains_key(&before.claim);
        let is_moved = before.claim == after.claim
            && matches!(shift(first), Shift::IntoDataFolder | Shift::OutOfDataFolder)
            && pairs.iter().filter(|pair| pair.0.claim == before.claim).all(is_alike);
        let migration = if is_copied { Some(self.copy(first)) } else { is_moved.then(|| self.move_within(first)) };
        let is_unchanged = |pair: &Pair| pair.0.claim == pair.1.claim && shift(pair) == Shift::None;
        let is_carried = |pair: &Pair| migration.is_some() && is_alike(pair) && shift(pair) != Shift::Other;
        let others: Vec<Found> =
            pairs.iter().filter(|pair| !is_unchanged(pair) && !is_carried(pair)).map(shows_other_data).collect();
        migration.into_iter().chain(others).chain(self.joins_replicas(first)).chain(parts_replicas(first)).collect()
    }

    /// Replicas that had a claim each now share the first one's.
    fn joins_replicas(&self, (before, after): &Pair) -> Option<Found> {
        let others = before.ordinals_with_data(self.sides).into_iter().map(|ordinal| before.claim_of(ordinal));
        let others = Vec::from_iter(others.filter(|claim| *claim != after.claim && !after.is_per_replica()));
        let names = quoted_list(others.iter().map(|claim| &claim.name));
        let change = format!("all replicas now share the PVC `{}`, and none mounts {names}", after.claim.name);
        let advice = "to keep a PVC for each replica, label the volume `davit.shared: \"false\"`";
        (before.claim == after.claim && !others.is_empty())
            .then(|| (Finding::new(after.span, Remedy::Accept, change).advise(advice), Vec::new()))
    }

    fn stop_users(&self, claim: &ObjectId) -> Vec<Need> {
        self.old[claim].iter().map(|mount| Need::Remove(self.sides.id(mount.workload))).collect()
    }

    fn copy(&self, pair @ (before, after): &Pair) -> Found {
        let change = format!(
            "the data is in the PVC `{}`, but this mount would now use `{}`",
            before.claim.name, after.claim.name
        );
        let (mut finding, needs) = (Finding::new(after.span, Remedy::Migrate, change), self.stop_users(&before.claim));
        if matches!(after.source, Source::External) {
            let advice = format!(
                "davit copies nothing into an external PVC; make sure that `{}` has the data",
                after.claim.name
            );
            return (Finding { remedy: Remedy::Accept, ..finding }.advise(advice), needs);
        }
        if before.volume != after.volume {
            let (old, new) = (before.volume, after.volume);
            finding = finding.advise(format!("davit takes `{new}` to be `{old}` with a new name; if it is meant to start empty, remove `{old}` in a release of its own first"));
        }
        let is_in_folder =
            self.old[&before.claim].iter().all(|mount| mount.sub_path.split('/').next() == Some(DATA_FOLDER));
        let folders = match shift(pair) {
            Shift::IntoDataFolder => ["", DATA_FOLDER],
            Shift::OutOfDataFolder => [DATA_FOLDER, ""],
            Shift::None | Shift::Other => [if is_in_folder { DATA_FOLDER } else { "" }; 2],
        };
        self.copy_folder(pair, folders, (finding, needs))
    }

    /// A bound folder that was a part of another's claim gets one of its own. `pairs` are those of that new claim.
    fn split_off(&self, after: &'a Mount<'a>, pairs: &[Pair]) -> Option<Found> {
        let nested: Node = serde_json::from_str(after.workload.annotation(NESTED_FOLDERS)?).ok()?;
        let (mut place, mut before) = (String::from(nested.get(after.volume).as_str()?), None);
        // The folder around it may be new too.
        for _ in nested.entries() {
            let (outer, path) = place.split_once('/')?;
            let mounts = self
                .old
                .values()
                .flatten()
                .filter(|mount| mount.volume == outer && mount.claim.namespace == after.claim.namespace);
            before = mounts
                .min_by_key(|mount| &mount.claim)
                .filter(|mount| !mount.ordinals_with_data(self.sides).is_empty());
            match nested.get(outer).as_str().filter(|_| before.is_none()) {
                Some(further) => place = format!("{further}/{path}"),
                None => break,
            }
        }
        let (before, path) = (*before?, place.split_once('/')?.1);
        let is_new = !self.old.contains_key(&after.claim)
            && !self.old.values().flatten().any(|mount| mount.volume == after.volume);
        if !is_new || pairs.iter().any(|(earlier, _)| earlier.claim != before.claim) {
            return None;
        }
        let change = format!(
            "this was the folder `{path}` of the PVC `{}`, and is now the PVC `{}`",
            before.claim.name, after.claim.name
        );
        let found = (Finding::new(after.span, Remedy::Migrate, change), self.stop_users(&before.claim));
        Some(self.copy_folder(&(before, after), [&format!("{DATA_FOLDER}/{path}"), DATA_FOLDER], found))
    }

    /// Adds the steps that copy the first of `folders` in the old claims to the second in the new ones.
    fn copy_folder(&self, (before, after): &Pair, folders: [&str; 2], (mut finding, mut needs): Found) -> Found {
        let (sources, mut copied) = (before.ordinals_with_data(self.sides), BTreeSet::new());
        for ordinal in after.ordinals() {
            let is_one_to_one = before.is_per_replica() && after.is_per_replica();
            let Some(&source) = sources.iter().find(|source| !is_one_to_one || **source == ordinal) else { continue };
            let (from, to) = (before.claim_of(source), after.claim_of(ordinal));
            if self.holds_other_data(&to, &from) {
                let change = format!(
                    "the data is in the PVC `{}`, but this mount would now use `{}`, which exists already and may hold older data",
                    from.name, to.name
                );
                let advice = "give the volume a name that it has not had before; davit then copies the current data, and both PVCs stay";
                return (Finding::new(after.span, Remedy::Refuse, change).advise(advice), Vec::new());
            }
            let key = ObjectId::new(SECRET, to.namespace.as_deref(), &text!("{}{VOLUME_KEY_SUFFIX}", to.name));
            if self.sides.is_wanted(&key) {
                needs.push(Need::Prepare(Step::RequireSecret(key)));
            }
            needs.extend(
                after.manifest(ordinal).map(|claim| Need::Prepare(Step::CreateClaim(marked_as_copy(claim, &from)))),
            );
            let (from, to) = (
                Folder { claim: from.name, path: folders[0].into() },
                Folder { claim: to.name, path: folders[1].into() },
            );
            needs.push(Need::Transfer(Transfer::new(Action::Copy { from, to }, before, source)));
            copied.insert(source);
        }
        if copied.len() < sources.len() {
            finding = finding.advise(format!(
                "the service now has fewer replicas, so only their part of volume `{}` is copied. The data of the removed replicas stays in its old PVCs",
                before.volume
            ));
        }
        (finding, needs)
    }

    /// A claim that was made for this very copy does not count: an earlier attempt may have stopped.
    fn holds_other_data(&self, claim: &ObjectId, source: &ObjectId) -> bool {
        let real = self.sides.claims.as_ref().and_then(|real| real.get(claim));
        real.is_some_and(|real| real.body.dig(&["metadata", "annotations", COPY_OF]).text() != source.name)
    }

    fn move_within(&self, pair @ (before, after): &Pair) -> Found {
        let is_inward = shift(pair) == Shift::IntoDataFolder;
        let (root, folder) = ("at its root", "in its folder `data`");
        let (from, to) = if is_inward { (root, folder) } else { (folder, root) };
        let change =
            format!("the PVC `{}` has its data {from}, but the container would look for it {to}", before.claim.name);
        // An external claim takes over only the one that it names.
        let ordinals = if after.is_per_replica() { before.ordinals_with_data(self.sides) } else { vec![0] };
        let transfer = |ordinal: u32| {
            let claim = before.claim_of(ordinal).name;
            Need::Transfer(Transfer::new(
                if is_inward { Action::MoveIn(claim) } else { Action::MoveOut(claim) },
                before,
                ordinal,
            ))
        };
        let needs = self.stop_users(&before.claim).into_iter().chain(ordinals.into_iter().map(transfer));
        (Finding::new(after.span, Remedy::Migrate, change), needs.collect())
    }

    fn unused_claims(&self) -> Vec<ObjectId> {
        let claims = |mount: &Mount, ordinals: Vec<u32>| {
            Vec::from_iter(ordinals.into_iter().map(|ordinal| mount.claim_of(ordinal)))
        };
        let is_kept = |mount: &Mount| self.sides.current.kept.iter().any(|kept| std::ptr::eq(*kept, mount.workload));
        let before = self.old.values().flatten().filter(|mount| !is_kept(mount));
        let before: BTreeSet<_> = before.flat_map(|mount| claims(mount, mount.ordinals())).collect();
        let after: BTreeSet<_> =
            self.wanted.values().flatten().flat_map(|mount| claims(mount, mount.ordinals())).collect();
        let exists = |claim: &ObjectId| self.sides.claims.as_ref().is_none_or(|real| real.contains_key(claim));
        (&before - &after).into_iter().filter(exists).collect()
    }
}

/// Replicas that shared the first one's claim now get one each.
fn parts_replicas((before, after): &Pair) -> Option<Found> {
    let change =
        format!("only the first replica keeps the PVC `{}`; each of the others gets its own", before.claim.name);
    (before.claim == after.claim && !before.is_per_replica() && after.ordinals().len() > 1)
        .then(|| (Finding::new(after.span, Remedy::Accept, change), Vec::new()))
}

fn shows_other_data((before, after): &Pair) -> Found {
    let (path, old, new) = (after.path, &before.claim.name, &after.claim.name);
    let change = match before.claim == after.claim {
        true => {
            format!("`{path}` showed `/{}` of the PVC `{old}`, and now shows `/{}`", before.sub_path, after.sub_path)
        }
        false => format!(
            "`{path}` showed `/{}` of the PVC `{old}`, and now shows `/{}` of `{new}`",
            before.sub_path, after.sub_path
        ),
    };
    (Finding::new(after.span, Remedy::Accept, change), Vec::new())
}

fn marked_as_copy(mut claim: Object, source: &ObjectId) -> Object {
    claim.body.branch("metadata").branch("annotations").set(COPY_OF, &source.name);
    claim
}
