//! The bound folders that become volumes: where one volume ends and the next begins, and what each is called.
//!
//! With `--auto`, each folder that is written to has a volume of its own, which is also mounted inside the folders around
//! it. So all see the same data, and no name depends on the other bind mounts.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use davit_document::{Disk, Text, text};
use davit_object::names::{legal_name, short_hash};
use davit_object::release::{self, Origin};

use super::bind_source::{Found, has_content};
use super::binds::Bind;
use super::{Mount, Plan, Volume, VolumeSource};
use crate::labels::{Labels, ServiceLabel as Label, VolumeLabel};
use crate::options::Binds;

const DISTINCT_LENGTH: usize = 42;

/// What has made a bind mount a volume.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Claim {
    /// A label, or `--binds carry` without `--auto`. A folder inside such a one is a part of its volume.
    Labelled,
    Automatic,
    /// A small file that the program may rewrite. It follows the project until then.
    Following,
}

pub(super) struct Folders {
    /// For the source of each bind mount, the folder at the top of its volume.
    tops: HashMap<PathBuf, PathBuf>,
    /// By that folder, each with its key.
    volumes: BTreeMap<PathBuf, (Text, Volume)>,
}

/// With `/` between its parts, on every system.
fn below(path: &Path, folder: &Path) -> Text {
    let parts = path.strip_prefix(folder).into_iter().flatten().map(|part| part.to_string_lossy());
    Vec::from_iter(parts).join("/").into()
}

impl Folders {
    pub(super) fn new(plan: &Plan, claimed: &[(&Bind, Claim)], all: &[Bind], disk: &Disk) -> Self {
        let sources = |is_it: &dyn Fn(&Bind, Claim) -> bool| -> HashSet<&Path> {
            claimed.iter().filter(|(bind, claim)| is_it(bind, *claim)).map(|(bind, _)| bind.source).collect()
        };
        let labelled = sources(&|_, claim| claim == Claim::Labelled);
        let following = sources(&|_, claim| claim == Claim::Following);
        let written = sources(&|bind, _| !bind.mount.read_only && bind.found != Found::File);
        let top = |source: &Path| {
            let outermost = source.ancestors().filter(|folder| labelled.contains(folder)).last();
            outermost
                .or_else(|| source.ancestors().find(|folder| written.contains(folder)))
                .unwrap_or(source)
                .to_owned()
        };
        let label =
            |bind: &Bind| bind.service.labels.text((Label::BindName, bind.mount.target.as_str())).map(Text::from);
        let names: HashMap<&Path, Text> = all.iter().filter_map(|bind| Some((bind.source, label(bind)?))).collect();
        let tops = HashMap::from_iter(claimed.iter().map(|(bind, _)| (bind.source.to_owned(), top(bind.source))));
        let mut by_top: BTreeMap<&Path, Vec<&Bind>> = BTreeMap::new();
        claimed.iter().for_each(|(bind, _)| by_top.entry(&tops[bind.source]).or_default().push(bind));
        let volume = |(top, binds): (&&Path, &Vec<&Bind>)| {
            let is_labelled = labelled.contains(top);
            let (key, mut volume) = volume(plan, top, binds, is_labelled, names.get(top), disk);
            if following.contains(top) {
                volume.follow_project();
            }
            (top.to_path_buf(), (key, volume))
        };
        let mut folders = Folders { volumes: by_top.iter().map(volume).collect(), tops: HashMap::new() };
        for top in by_top.keys() {
            let Some(outer) = top.ancestors().skip(1).find(|folder| by_top.contains_key(folder)) else { continue };
            let (path, base_name) = (below(top, outer), folders.volumes[outer].1.identity.base_name.clone());
            if let Some((_, Volume { origin: Origin::Bind(bind), .. })) = folders.volumes.get_mut(outer) {
                bind.nested.push(path.clone());
            }
            folders
                .volumes
                .get_mut(*top)
                .into_iter()
                .for_each(|(_, inner)| inner.inside = Some(text!("{base_name}/{path}")));
        }
        // A service that is not active is among the users of each volume that it would mount.
        for (bind, _) in claimed.iter().filter(|(bind, _)| !bind.is_active) {
            for (top, (_, volume)) in &mut folders.volumes {
                if top.starts_with(bind.source) || *top == tops[bind.source] {
                    volume.inactive_users.push(bind.service.name().into());
                }
            }
        }
        Folders { tops, ..folders }
    }

    /// The mount of the folder's own volume, and those of the volumes inside it.
    pub(super) fn mounts(&self, bind: &Bind) -> Vec<Mount> {
        let top = &self.tops[bind.source];
        let is_whole_file = bind.found == Found::File && bind.source == top;
        let subpath = below(bind.source, top.parent().filter(|_| is_whole_file).unwrap_or(top));
        let own = Mount {
            subpath: Some(subpath).filter(|path| !path.is_empty()),
            is_file: bind.found == Found::File,
            ..Mount::new(VolumeSource::Volume(self.volumes[top].0.clone()), bind.mount)
        };
        let inside =
            self.volumes.range(bind.source.to_owned()..).take_while(|(folder, _)| folder.starts_with(bind.source));
        let nested = inside.filter(|(folder, (_, volume))| *folder != top && !volume.is_file()).filter_map(
            |(folder, (key, _))| {
                let target = text!("{}/{}", bind.mount.target.trim_end_matches('/'), below(folder, bind.source));
                let mut between =
                    Path::new(&target).ancestors().take_while(|path| *path != Path::new(&bind.mount.target));
                let is_covered = between
                    .any(|path| bind.service.compose.mounts.iter().any(|mount| Path::new(&mount.target) == path));
                (!is_covered).then(|| Mount { target, ..Mount::new(VolumeSource::Volume(key.clone()), bind.mount) })
            },
        );
        [own].into_iter().chain(nested).collect()
    }

    pub(super) fn into_volumes(self) -> impl Iterator<Item = (Text, Volume)> {
        self.volumes.into_values()
    }
}

/// `binds` mount the folder `top` or a part of it.
fn volume(
    plan: &Plan,
    top: &Path,
    binds: &[&Bind],
    is_labelled: bool,
    given_name: Option<&Text>,
    disk: &Disk,
) -> (Text, Volume) {
    let mut labels = Labels::default();
    for bind in binds.iter().rev() {
        for (own, of_bind) in [
            (VolumeLabel::Size, Label::BindSize),
            (VolumeLabel::Shared, Label::BindShared),
            (VolumeLabel::Backup, Label::BindBackup),
            (VolumeLabel::StorageClass, Label::BindStorageClass),
        ] {
            labels.fill(own, bind.service.labels.get((of_bind, bind.mount.target.as_str())));
        }
    }
    let project = &plan.project.folder;
    let whole = binds.iter().filter(|bind| bind.source == top);
    let keeps_name = is_labelled || (plan.settings.binds == Some(Binds::Carry) && top.starts_with(project));
    let (key, name) = match whole.clone().map(|bind| bind.mount.written_source.clone()).min().flatten() {
        _ if keeps_name => labelled_names(top, project),
        written => automatic_names(plan, written.unwrap_or_else(|| relative(top, project))),
    };
    let last = binds.iter().rfind(|bind| bind.is_active).unwrap_or(&binds[0]);
    let identity =
        plan.naming.volume(&key, given_name.unwrap_or(&name), last.service.is_singleton(), binds[0].mount.span);
    let origin = Origin::Bind(release::Bind {
        path: top.into(),
        is_file: whole.clone().any(|bind| bind.found == Found::File),
        is_project: false,
        is_in_project: whole.clone().all(|bind| !matches!(bind.found, Found::Outside | Found::System)),
        has_content: has_content(top, disk),
        is_uploaded: !is_labelled,
        nested: Vec::new(),
        mount_points: Vec::new(),
    });
    (key, Volume::new(identity, labels, origin, plan))
}

/// The key of the volume, and what its claim is named after.
fn labelled_names(top: &Path, project: &Path) -> (Text, Text) {
    // The rest of an outside path would differ from one machine to the next.
    let outside_name = || Path::new(top.file_name().unwrap_or_default());
    let name = top.strip_prefix(project).unwrap_or_else(|_| outside_name()).to_string_lossy();
    let name = if name.is_empty() { "project" } else { &name };
    (if top.starts_with(project) { text!("./{name}") } else { top.to_string_lossy().into() }, name.into())
}

/// Likewise, from the path as it is written, which is the same on every machine.
fn automatic_names(plan: &Plan, written: Text) -> (Text, Text) {
    let plain = if written == "." { Some("project") } else { written.strip_prefix("./") };
    let is_taken = |name: &str| {
        let name = legal_name(name, usize::MAX);
        plan.project.declared_volumes.iter().any(|key| legal_name(key, usize::MAX) == name)
    };
    let name = match plain.filter(|path| path.is_ascii() && !path.contains('$') && !is_taken(path)) {
        Some(path) => path.into(),
        None => distinct_name(&written),
    };
    (written, name)
}

/// The last words of `text` and its hash, so that no other text gets this name.
pub(super) fn distinct_name(text: &str) -> Text {
    let words = text.rsplit(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = short_hash(text);
    for word in words {
        if name.len() + word.len() >= DISTINCT_LENGTH {
            break;
        }
        name = text!("{word}-{name}");
    }
    name
}

/// `./data` or `../data`
fn relative(path: &Path, project: &Path) -> Text {
    let (steps, common) =
        project.ancestors().enumerate().find(|(_, folder)| path.starts_with(folder)).unwrap_or((0, project));
    let start = if steps == 0 { ".".into() } else { vec![".."; steps].join("/") };
    text!("{start}/{}", below(path, common)).trim_end_matches('/').into()
}
