//! What stands behind each mount of each service.

use std::collections::HashMap;
use std::path::PathBuf;

use davit_compose::MountSource;
use davit_document::{Diagnostic, Disk, Report, Span, Text};

use super::{Member, Plan, binds};

#[derive(Clone)]
pub(crate) struct Mount {
    pub(crate) backing: Backing,
    pub(crate) target: Text,
    pub(crate) read_only: bool,
    pub(crate) subpath: Option<Text>,
    pub(crate) span: Span,
}

#[derive(Clone)]
pub(crate) enum Backing {
    /// A key of [`Plan::volumes`].
    Volume(Text),
    /// The anonymous volume that the member `owner` has at `path`.
    Scratch {
        owner: usize,
        path: Text,
    },
    Memory {
        bytes: Option<i64>,
    },
    /// A file or folder of the project.
    Files {
        path: PathBuf,
        store: FileStore,
    },
    Host(PathBuf),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileStore {
    Config,
    Secret,
    /// A ConfigMap, copied to where the container may write.
    Copy,
}

pub(super) fn resolve(plan: &mut Plan, order: &[usize], disk: &Disk, report: &mut Report) {
    let mut bound = binds::decide(plan, disk, report);
    for &id in order {
        let member = &plan.members[id];
        let mut mounts = std::mem::take(&mut bound[id]);
        mounts.extend(member.service.mounts.iter().filter_map(|mount| own(plan, member, mount, report)));
        // As written, whatever stands behind them.
        let positions: HashMap<&Text, usize> =
            member.service.mounts.iter().map(|mount| &mount.target).zip(0..).collect();
        mounts.sort_by_key(|mount| positions[&mount.target]);
        let inherited = borrowed(plan, member).filter(|mount| !positions.contains_key(&mount.target));
        let mut inherited: Vec<Mount> = inherited.collect();
        inherited.sort_by(|a, b| a.target.cmp(&b.target));
        inherited.dedup_by(|a, b| a.target == b.target);
        mounts.append(&mut inherited);
        mounts.extend(shared_memory(member).filter(|mount| !positions.contains_key(&mount.target)));
        let defaults = member.labels.subset("volumes.");
        for key in mounts.iter().filter_map(Mount::volume) {
            plan.volumes.get_mut(key).into_iter().for_each(|volume| volume.labels.fill_from(defaults.clone()));
        }
        plan.members[id].mounts = mounts;
    }
}

fn own(plan: &Plan, member: &Member, mount: &davit_compose::Mount, report: &mut Report) -> Option<Mount> {
    if mount.subpath.as_ref().is_some_and(|path| path.starts_with('/') || path.split('/').any(|part| part == "..")) {
        report.add(Diagnostic::error("bad-value", "a `subpath` must stay inside its volume").at(mount.span, ""));
    }
    let backing = match &mount.source {
        MountSource::Volume(_) | MountSource::Bind(_) if member.labels.is_on("volumes.ephemeral") => {
            Backing::Scratch { owner: member.id, path: mount.target.clone() }
        }
        // The loader has reported an undefined one.
        MountSource::Volume(key) => Backing::Volume(plan.volumes.get_key_value(key)?.0.clone()),
        MountSource::Anonymous => {
            let is_drive = mount.target.find(':') == Some(2);
            let cause = if is_drive { "Compose reads a name of one letter as a Windows drive" } else { "" };
            report.add(
                (member.warning("anonymous-volume", "an anonymous volume becomes an emptyDir, which each rollout empties"))
                    .at(mount.span, cause)
                    .help("give it a name to keep its data")
                    .help("it also hides what the image has there, unless you label the service `davit.fillFromImage: \"true\"`"),
            );
            Backing::Scratch { owner: member.id, path: mount.target.clone() }
        }
        MountSource::Tmpfs { bytes } => Backing::Memory { bytes: *bytes },
        MountSource::Bind(_) => return None,
        MountSource::Image(_) | MountSource::Other => {
            let warning = member.warning("key-not-carried", "a mount of this type is not carried over");
            report.add(warning.at(mount.span, "").help("use a named volume, or build the files into the image"));
            return None;
        }
    };
    Some(Mount::new(backing, mount))
}

impl Mount {
    /// The key of the volume behind it, if there is one.
    pub(crate) fn volume(&self) -> Option<&Text> {
        if let Backing::Volume(key) = &self.backing { Some(key) } else { None }
    }

    pub(super) fn new(backing: Backing, written: &davit_compose::Mount) -> Self {
        let davit_compose::Mount { target, read_only, subpath, span, .. } = written.clone();
        Mount { backing, target, read_only, subpath, span }
    }
}

/// Each service that `volumes_from` names, with that item.
pub(super) fn lenders<'p, 'a>(
    plan: &'p Plan<'a>,
    member: &Member<'a>,
) -> impl Iterator<Item = (&'p Member<'a>, &'a davit_document::Node)> {
    let items = member.get("volumes_from").items().iter().filter(|item| !item.text().starts_with("container:"));
    items.filter_map(|item| Some((plan.member(item.text().split(':').next()?)?, item)))
}

fn borrowed<'p>(plan: &'p Plan, member: &'p Member) -> impl Iterator<Item = Mount> {
    lenders(plan, member).flat_map(|(lender, item)| {
        let lent = lender.mounts.iter().filter(|mount| !matches!(mount.backing, Backing::Memory { .. }));
        lent.map(|mount| Mount {
            read_only: mount.read_only || item.text().ends_with(":ro"),
            span: item.span,
            ..mount.clone()
        })
    })
}

fn shared_memory(member: &Member) -> Option<Mount> {
    let size = member.get("shm_size");
    let backing = Backing::Memory { bytes: Some(size.as_int().filter(|bytes| *bytes > 0)?) };
    Some(Mount { backing, target: "/dev/shm".into(), read_only: false, subpath: None, span: size.span })
}
