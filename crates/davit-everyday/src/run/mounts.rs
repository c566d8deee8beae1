//! The folders of this machine that the pod of `run` mounts, and what `--volume` adds.
//!
//! A bound folder that has no PVC is lent: the pod gets a copy in an emptyDir, so nothing stays in the cluster.

use std::path::{Path, PathBuf};

use davit_archive::{read_folder, read_one};
use davit_deploy::Stop;
use davit_document::limits::LARGE_FOLDER_BYTES;
use davit_document::{Code, Diagnostic, Map, Node, Text, text};
use davit_object::kinds::POD;
use davit_object::release::{Bind, Volume};
use davit_object::{Object, Release, Role};
use davit_plan::objects::claims::volume_name;
use davit_plan::objects::status::has_ended;
use davit_plan::state::Member;
use davit_plan::{ClusterState, Identity};
use davit_volume::Content;

use crate::Running;

const GIT: &str = ".git";

/// One `--volume`.
#[derive(Clone)]
pub struct ExtraMount {
    pub source: MountSource,
    pub target: Text,
    pub is_read_only: bool,
}

#[derive(Clone)]
pub enum MountSource {
    Path(PathBuf),
    Volume(Text),
    Anonymous,
}

/// The volumes that [`Running::lend_folders`] has taken out of the release.
#[derive(Default)]
pub struct LentFolders(Vec<Volume>);

pub(super) struct Folder {
    pub(super) local: PathBuf,
    /// The pod's volume, and the folder in that.
    pub(super) volume: (Text, &'static str),
    pub(super) start: Start,
    /// Whether the program may write to it.
    pub(super) is_writable: bool,
    /// The paths in it that the pod has from elsewhere or not at all, from its top.
    pub(super) left_out: Vec<Text>,
}

/// Where the files come from that the program finds.
pub(super) enum Start {
    Upload(Content),
    /// The image has the same source code at this path.
    Image(Text),
    /// Its PVC has them. Another pod may write there too.
    Claim {
        has_other_writer: bool,
    },
}

impl Running<'_> {
    /// Has the converted pod of `service` mount an emptyDir for each small bound folder that has no PVC.
    pub fn lend_folders(&mut self, service: &str) -> Result<LentFolders, Stop> {
        if self.release.volumes.iter().all(|volume| volume.bind().is_none()) {
            return Ok(LentFolders::default());
        }
        let (state, identity) = (self.block_on(self.scope().read_running())?, &self.scope().identity);
        let application = self.application;
        let Release { objects, services, volumes, .. } = &mut self.release;
        let name = services.iter().find(|own| own.name == service).map(|own| &own.workload.name);
        let is_it =
            |object: &&mut Object| object.role == Role::Workload && name.is_some_and(|name| object.name() == name);
        let Some(workload) = objects.iter_mut().find(is_it) else { return Ok(LentFolders::default()) };
        let is_small = |volume: &Volume, bind: &Bind| {
            let survey = || application.block_on(Content::of_bind(volume, bind).survey(false));
            !bind.has_content || survey().is_ok_and(|survey| survey.bytes <= LARGE_FOLDER_BYTES)
        };
        let is_lent = |volume: &mut Volume| {
            let claim = &volume.claims[0];
            let bind = volume.bind().filter(|bind| bind.is_uploaded && bind.is_in_project && !bind.is_file);
            volume_name(workload, claim).is_some()
                && state.claim(identity, claim).is_none()
                && bind.is_some_and(|bind| is_small(volume, bind))
        };
        let lent = Vec::from_iter(volumes.extract_if(.., is_lent));
        for Volume { base_name, .. } in &lent {
            let spec = workload.body.branch("spec");
            retain(spec, "volumeClaimTemplates", |template| template.dig(&["metadata", "name"]).text() != base_name);
            if let Some(pod) = workload.pod_template_mut().map(|template| template.branch("spec")) {
                retain(pod, "volumes", |volume| volume.get("name").text() != base_name);
                pod.push("volumes", empty_dir(base_name));
            }
        }
        let is_gone =
            |object: &Object| lent.iter().any(|volume| volume.claims.iter().any(|name| name == object.name()));
        objects.retain(|object| object.role != Role::Claim || !is_gone(object));
        Ok(LentFolders(lent))
    }
}

fn retain(parent: &mut Node, key: &str, keep: impl Fn(&Node) -> bool) {
    if let Some(list) = parent.remove(key) {
        parent.set(key, Node::list(list.items().iter().filter(|item| keep(item)).cloned()));
    }
}

fn empty_dir(name: &str) -> Node {
    Map::of("name", name).with("emptyDir", Map::new()).into()
}

/// A pod's `spec` and the program's container, while they get their mounts.
pub(super) struct Mounts<'a> {
    pub(super) spec: &'a mut Node,
    pub(super) container: &'a mut Node,
    pub(super) folders: Vec<Folder>,
}

impl Mounts<'_> {
    /// The bound folders that are volumes.
    pub(super) fn add_binds(&mut self, release: &Release, lent: &LentFolders, state: &ClusterState) {
        let volumes = lent.0.iter().map(|volume| (volume, true));
        for (volume, is_lent) in volumes.chain(release.volumes.iter().map(|volume| (volume, false))) {
            let Some(bind) = volume.bind().filter(|bind| bind.is_uploaded && !bind.is_file) else { continue };
            let is_writable = writes_to(self.container, &volume.base_name);
            let writes = |pod: &Object| {
                let mut names = volume.claims.iter().filter_map(|claim| volume_name(pod, claim));
                let containers = || pod.spec().get("containers").items().iter();
                !has_ended(pod)
                    && !pod.is_deleted()
                    && names.any(|name| containers().any(|container| writes_to(container, name)))
            };
            let start = match is_lent {
                true if bind.has_content => Start::Upload(Content::of_bind(volume, bind)),
                true => Start::Upload(Content::new(true, |_| Ok(()))),
                false if is_writable => Start::Claim { has_other_writer: state.all(POD).any(writes) },
                false => continue,
            };
            self.folders.push(Folder {
                local: bind.path.clone(),
                volume: (volume.base_name.clone(), volume.data_folder.unwrap_or_default()),
                start,
                is_writable,
                left_out: [&bind.mount_points[..], &bind.nested, &Vec::from_iter(bind.is_project.then(|| GIT.into()))]
                    .concat(),
            });
        }
    }

    /// A container's own files are gone when it ends, so the program gets a copy of them.
    pub(super) fn add_source_code(&mut self, member: &Member) {
        for code in member.service.iter().flat_map(|service| &service.source_code).filter(|code| !code.is_read_only) {
            self.lend(&code.path, Start::Image(code.target.clone()), Map::of("mountPath", &code.target));
        }
    }

    pub(super) fn add_extra(
        &mut self,
        ExtraMount { source, target, is_read_only }: &ExtraMount,
        (identity, release, state): (&Identity, &Release, &ClusterState),
    ) -> Result<(), Stop> {
        let replaced = |mount: &Node| mount.get("mountPath").text() == target;
        retain(self.container, "volumeMounts", |mount| !replaced(mount));
        let mount = Map::of("mountPath", target).with_any("readOnly", *is_read_only);
        match source {
            MountSource::Anonymous => drop(self.mount(Map::of("emptyDir", Map::new()), mount)),
            MountSource::Path(path) if path.is_file() => {
                let (file, name) = (path.clone(), path.file_name().unwrap_or_default().to_string_lossy().into_owned());
                let mount = mount.with("subPath", name.as_str());
                let content = Content::new(true, move |sink| read_one(&file, name.as_bytes(), true, sink));
                self.lend(path.parent().unwrap_or(path), Start::Upload(content), mount);
            }
            MountSource::Path(path) if path.exists() && !path.is_dir() => {
                let message =
                    format!("`{}` is a socket or a device, which cannot be copied into a pod", path.display());
                return Err(Diagnostic::error(Code::CannotCopy, message).into());
            }
            MountSource::Path(path) => {
                let folder = path.clone();
                let read = move |sink: &mut davit_archive::Sink| match folder.exists() {
                    true => read_folder(&folder, &|_| false, sink),
                    false => Ok(()),
                };
                self.lend(path, Start::Upload(Content::new(true, read)), mount);
            }
            MountSource::Volume(name) => {
                let is_deployed = |volume: &&Volume| state.claim(identity, &volume.claims[0]).is_some();
                let found = release.volumes.iter().filter(is_deployed).find(|volume| volume.name == name);
                let volume = found.ok_or_else(|| {
                    Diagnostic::error(Code::UndefinedVolume, format!("there is no volume `{name}` in the cluster"))
                        .help("`davit volumes list` shows them; a folder of this machine starts with `./`")
                })?;
                let (claim, mount) =
                    (Map::of("claimName", &volume.claims[0]), mount.with("subPath", volume.data_folder));
                let volumes = self.spec.get("volumes").items().iter();
                // The kubelet cannot mount one claim as two volumes.
                match volumes
                    .into_iter()
                    .find(|own| own.dig(&["persistentVolumeClaim", "claimName"]).text() == volume.claims[0])
                {
                    Some(own) => {
                        self.container.push("volumeMounts", mount.with("name", own.get("name").clone()).into())
                    }
                    None => drop(self.mount(Map::of("persistentVolumeClaim", claim), mount)),
                }
            }
        }
        Ok(())
    }

    /// Returns the name of the pod's new volume.
    fn mount(&mut self, source: Map, mount: Map) -> Text {
        let name = text!("davit-mount-{}", self.spec.get("volumes").items().len());
        self.spec.push("volumes", source.with("name", &name).into());
        self.container.push("volumeMounts", mount.with("name", &name).into());
        name
    }

    fn lend(&mut self, local: &Path, start: Start, mount: Map) {
        let is_writable = !mount.contains("readOnly");
        let volume = (self.mount(Map::of("emptyDir", Map::new()), mount), "");
        let left_out = Vec::from_iter(matches!(start, Start::Image(_)).then(|| GIT.into()));
        self.folders.push(Folder { local: local.into(), volume, start, is_writable, left_out });
    }

    /// The runtime makes an empty file or folder wherever one mount lies inside another.
    pub(super) fn finish(mut self) -> Vec<Folder> {
        let mounts = self.container.get("volumeMounts").items();
        for folder in &mut self.folders {
            let own = mounts.iter().filter(|mount| mount.get("name").text() == folder.volume.0);
            for top in own.filter(|mount| mount.get("subPath").text() == folder.volume.1) {
                let inside = |mount: &Node| {
                    let path =
                        Path::new(mount.get("mountPath").text()).strip_prefix(top.get("mountPath").text()).ok()?;
                    Some(Text::from(path.to_str()?))
                        .filter(|path| !path.is_empty() && mount.get("name") != top.get("name"))
                };
                folder.left_out.extend(mounts.iter().filter_map(inside));
            }
        }
        self.folders
    }
}

fn writes_to(container: &Node, volume: &str) -> bool {
    let mut mounts = container.get("volumeMounts").items().iter();
    mounts.any(|mount| mount.get("name").text() == volume && !mount.get("readOnly").is_true())
}
