//! What stands behind each mount of each service.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use davit_compose::{Key, MountSource};
use davit_document::{Code, Diagnostic, Disk, Report, Span, Text};

use super::{Plan, Service, anonymous, binds};
use crate::labels::{Labels, ServiceLabel as Label, VolumeLabel};

#[derive(Clone)]
pub(crate) struct Mount {
    pub(crate) source: VolumeSource,
    pub(crate) target: Text,
    pub(crate) read_only: bool,
    pub(crate) subpath: Option<Text>,
    /// Whether the subpath is known to be a file.
    pub(crate) is_file: bool,
    /// Whether `nocopy` keeps the image's files out of a new volume.
    pub(crate) no_copy: bool,
    pub(crate) span: Span,
}

#[derive(Clone)]
pub(crate) enum VolumeSource {
    /// A key of [`Plan::volumes`].
    Volume(Text),
    /// The anonymous volume that the service `owner` has at `path`.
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
    let (mut bound, folders) = binds::decide(plan, disk, report);
    plan.volumes.extend(folders.into_volumes());
    for &id in order {
        let service = &plan.services[id];
        let binds::Bound { mut mounts, source_code } = std::mem::take(&mut bound[id]);
        let is_in_source_code = |path: &str| source_code.iter().any(|folder| Path::new(path).starts_with(folder));
        let is_left_out = |mount: &&davit_compose::Mount| {
            matches!(mount.source, MountSource::Anonymous) && is_in_source_code(&mount.target)
        };
        let written = service.compose.mounts.iter().filter(|mount| !is_left_out(mount));
        mounts.extend(written.filter_map(|mount| own(plan, service, mount, report)));
        // As written, whatever stands behind them.
        let positions: HashMap<&Text, usize> =
            service.compose.mounts.iter().map(|mount| &mount.target).zip(0..).collect();
        mounts.sort_by_key(|mount| positions.get(&mount.target).copied().unwrap_or(usize::MAX));
        let inherited = inherited_mounts(plan, service).filter(|mount| !positions.contains_key(&mount.target));
        let mut inherited: Vec<Mount> = inherited.collect();
        inherited.sort_by(|a, b| a.target.cmp(&b.target));
        inherited.dedup_by(|a, b| a.target == b.target);
        mounts.append(&mut inherited);
        mounts.extend(shared_memory(service).filter(|mount| !positions.contains_key(&mount.target)));
        mounts.extend(
            anonymous::of_image(plan, service, &mounts).into_iter().filter(|mount| !is_in_source_code(&mount.target)),
        );
        let anonymous = anonymous::volumes(plan, service, &mounts);
        let mut defaults = Labels::default();
        defaults.fill(VolumeLabel::Size, service.labels.get(Label::VolumesSize));
        defaults.fill(VolumeLabel::StorageClass, service.labels.get(Label::VolumesStorageClass));
        plan.volumes.extend(anonymous);
        for (position, key) in
            mounts.iter().enumerate().filter_map(|(position, mount)| Some((position, mount.volume()?)))
        {
            let Some(volume) = plan.volumes.get_mut(key) else { continue };
            volume.labels.fill_from(&defaults);
            volume.uses.push((id, position));
        }
        (plan.services[id].mounts, plan.services[id].source_code) = (mounts, source_code);
    }
    plan.volumes.retain(|_, volume| !volume.uses.is_empty() || volume.bind().is_none());
}

fn own(plan: &Plan, service: &Service, mount: &davit_compose::Mount, report: &mut Report) -> Option<Mount> {
    if mount.subpath.as_ref().is_some_and(|path| path.starts_with('/') || path.split('/').any(|part| part == "..")) {
        report.add(Diagnostic::error(Code::BadValue, "a `subpath` must stay inside its volume").at(mount.span, ""));
    }
    let source = match &mount.source {
        MountSource::Volume(_) | MountSource::Bind(_) if service.labels.is_on(Label::VolumesEphemeral) => {
            VolumeSource::Scratch { owner: service.id, path: mount.target.clone() }
        }
        // The loader has reported an undefined one.
        MountSource::Volume(key) => VolumeSource::Volume(plan.volumes.get_key_value(key)?.0.clone()),
        MountSource::Anonymous if anonymous::is_kept(plan, service, &mount.target) => {
            VolumeSource::Volume(anonymous::key(service, &mount.target))
        }
        MountSource::Anonymous if anonymous::is_scratch(service, &mount.target) => {
            VolumeSource::Scratch { owner: service.id, path: mount.target.clone() }
        }
        MountSource::Anonymous => {
            let is_drive = mount.target.find(':') == Some(2);
            let cause = if is_drive { "Compose reads a name of one letter as a Windows drive" } else { "" };
            report.add(
                (service.warning(Code::AnonymousVolume, "an anonymous volume becomes an emptyDir, so its data is lost whenever the pod is replaced"))
                    .at(mount.span, cause)
                    .help("to keep its data, give the volume a name or pass `--auto`")
                    .help("the emptyDir also hides what the image has there, unless you label the service `davit.fillFromImage: \"true\"`"),
            );
            VolumeSource::Scratch { owner: service.id, path: mount.target.clone() }
        }
        MountSource::Tmpfs { bytes } => VolumeSource::Memory { bytes: *bytes },
        MountSource::Bind(_) => return None,
        MountSource::Image(_) | MountSource::Other => {
            let warning = service.warning(Code::KeyNotCarried, "a mount of this type is not carried over");
            report.add(warning.at(mount.span, "").help("use a named volume, or build the files into the image"));
            return None;
        }
    };
    Some(Mount::new(source, mount))
}

impl Mount {
    /// The key of the volume behind it, if there is one.
    pub(crate) fn volume(&self) -> Option<&Text> {
        if let VolumeSource::Volume(key) = &self.source { Some(key) } else { None }
    }

    pub(super) fn new(source: VolumeSource, written: &davit_compose::Mount) -> Self {
        let davit_compose::Mount { target, read_only, subpath, no_copy, span, .. } = written.clone();
        Mount { source, target, read_only, subpath, is_file: false, no_copy, span }
    }

    /// One that the Compose file does not list.
    pub(super) fn implied(source: VolumeSource, target: &str, span: Span) -> Self {
        Mount { source, target: target.into(), read_only: false, subpath: None, is_file: false, no_copy: false, span }
    }
}

/// Each service that `volumes_from` names, with that item.
pub(super) fn volumes_from<'p, 'a>(
    plan: &'p Plan<'a>,
    service: &Service<'a>,
) -> impl Iterator<Item = (&'p Service<'a>, &'a davit_document::Node)> {
    let items = service.get(Key::VolumesFrom).items().iter().filter(|item| !item.text().starts_with("container:"));
    items.filter_map(|item| Some((plan.service(item.text().split(':').next()?)?, item)))
}

fn inherited_mounts<'p>(plan: &'p Plan, service: &'p Service) -> impl Iterator<Item = Mount> {
    volumes_from(plan, service).flat_map(|(source, item)| {
        let mounts = source.mounts.iter().filter(|mount| !matches!(mount.source, VolumeSource::Memory { .. }));
        mounts.map(|mount| Mount {
            read_only: mount.read_only || item.text().ends_with(":ro"),
            span: item.span,
            ..mount.clone()
        })
    })
}

fn shared_memory(service: &Service) -> Option<Mount> {
    let size = service.get(Key::ShmSize);
    let source = VolumeSource::Memory { bytes: Some(size.as_int().filter(|bytes| *bytes > 0)?) };
    Some(Mount::implied(source, "/dev/shm", size.span))
}
