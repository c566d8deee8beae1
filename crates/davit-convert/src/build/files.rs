//! `secrets` and `configs` to Secrets and ConfigMaps, each mounted as one file.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_compose::{Content, FileMount, Key, Resource};
use davit_document::{Code, Diagnostic, Disk, Map, Node, Report, Span, Text, is_secret_file, text};
use davit_object::names::data_key;
use davit_object::{Object, Owner, Role};
use davit_pods::marks::FREEZE;
use davit_pods::{ConfigKind, Freeze};
use sha2::{Digest, Sha256};

use super::connections::Connections;
use super::host_names::{Reader, Rewriter};
use super::inputs::PodInputs;
use super::mentions::Site;
use super::security::is_not_root;
use crate::labels::{self, FileLabel};
use crate::naming::Identity;
use crate::plan::{Plan, Service, existing_name, external_expected};

/// The project's secrets and configs. Each is read, and reported on, once.
pub(super) struct Files<'p> {
    plan: &'p Plan<'p>,
    pub(super) disk: &'p Disk,
    /// The `extra_hosts` of all who mount each. One object serves them all, so none of those names is rewritten in it.
    pinned: HashMap<(ConfigKind, &'p str), Node>,
    /// Also by whether its readers are singletons. None if it has an error.
    read: HashMap<(ConfigKind, Text, bool), Option<File>>,
}

/// A secret or config that has its object.
struct File {
    /// That of its object. A config that holds a secret value is a Secret.
    kind: ConfigKind,
    object: Text,
    key: Text,
    is_executable: bool,
    /// Whether the pod mounts its folder, in which the kubelet replaces the file when it changes.
    is_in_folder: bool,
    /// None if a change of it is not to show in the pod's annotation.
    digest: Option<Vec<u8>>,
    connections: Connections,
}

/// Every path at which a container mounts something.
pub(super) struct MountPaths<'p>(BTreeSet<&'p Path>);

impl<'p> MountPaths<'p> {
    pub(super) fn of(service: &'p Service) -> Self {
        let files = file_mounts(service).map(|(_, mount)| &mount.target);
        MountPaths(service.mounts.iter().map(|mount| &mount.target).chain(files).map(Path::new).collect())
    }

    /// Whether anything but `own` is mounted at or under `folder`.
    pub(super) fn has_other_in(&self, folder: &str, own: &str) -> bool {
        let mut inside = self.0.range(Path::new(folder)..).take_while(|path| path.starts_with(folder));
        inside.any(|path| *path != Path::new(own))
    }
}

fn file_mounts<'p>(service: &Service<'p>) -> impl Iterator<Item = (ConfigKind, &'p FileMount)> + use<'p> {
    let secrets = service.compose.secrets.iter().map(|mount| (ConfigKind::Secret, mount));
    secrets.chain(service.compose.configs.iter().map(|mount| (ConfigKind::ConfigMap, mount)))
}

/// It comes before any pod is drafted, since one service's secret may stand in the command of another.
pub(super) fn mark_secrets(plan: &Plan, disk: &Disk, report: &mut Report) {
    for source in BTreeSet::from_iter(
        plan.services.iter().flat_map(|service| &service.compose.secrets).map(|mount| &mount.source),
    ) {
        let found =
            plan.project.secrets.get(source).and_then(|secret| content(disk, source, secret, &mut Report::default()));
        found
            .iter()
            .for_each(|(bytes, _)| report.sources.secrets.mark(source, str::from_utf8(bytes).unwrap_or_default()));
    }
}

impl<'p> Files<'p> {
    pub(super) fn new(plan: &'p Plan<'p>, disk: &'p Disk) -> Self {
        let mut pinned: HashMap<_, Node> = HashMap::new();
        for service in &plan.services {
            for (host, _) in service.get(Key::ExtraHosts).entries() {
                for (kind, mount) in file_mounts(service) {
                    pinned.entry((kind, mount.source.as_str())).or_default().set(host, true);
                }
            }
        }
        Files { plan, disk, pinned, read: HashMap::new() }
    }

    pub(super) fn mounts(
        &mut self,
        service: &Service,
        paths: &MountPaths,
        inputs: &mut PodInputs,
        rewriter: &mut Rewriter,
        report: &mut Report,
    ) -> Vec<Node> {
        let mut mounts = Vec::new();
        for (kind, mount) in file_mounts(service) {
            let key = (kind, mount.source.clone(), service.is_singleton());
            if !self.read.contains_key(&key) {
                let (file, object) = self.read(service, kind, &mount.source, report).unzip();
                inputs.objects.extend(object.flatten());
                self.read.insert(key.clone(), file);
            }
            let Some(file) = &self.read[&key] else { continue };
            file.digest.iter().for_each(|digest| inputs.config_hash.add(digest));
            rewriter.connections.include(&file.connections);
            let mode = mode(service, mount, file, inputs.has_fs_group, report);
            let (folder, name) = mount.target.rsplit_once('/').unwrap_or_default();
            if file.is_in_folder && (folder.is_empty() || paths.has_other_in(folder, &mount.target)) {
                let error = Diagnostic::error(
                    Code::LabelConflict,
                    "with `davit.mountFolder`, a file needs a folder of its own",
                );
                report
                    .add(error.at(mount.span, "").help("give it a `target` in a folder where nothing else is mounted"));
            }
            let item = Map::of("key", &file.key)
                .with("path", if file.is_in_folder { name } else { &file.key })
                .with("mode", mode);
            let prefix = if kind == ConfigKind::Secret { "secret" } else { "config" };
            let volume = inputs
                .volumes
                .add(&text!("{prefix}-{}", mount.source), volume_source(file.kind, &file.object, vec![item]));
            let fields = match file.is_in_folder {
                true => Map::of("name", volume).with("mountPath", folder),
                false => Map::of("name", volume).with("mountPath", &mount.target).with("subPath", &file.key),
            };
            mounts.push(Node::from(fields.with("readOnly", true)).at(mount.span));
        }
        mounts
    }

    /// Also gives its object, unless that is external.
    fn read(
        &self,
        user: &Service,
        kind: ConfigKind,
        source: &str,
        report: &mut Report,
    ) -> Option<(File, Option<Object>)> {
        let plan = self.plan;
        let (resource, owner) = match kind {
            ConfigKind::Secret => (plan.project.secrets.get(source)?, Owner::Secret(source.into())),
            ConfigKind::ConfigMap => (plan.project.configs.get(source)?, Owner::Config(source.into())),
        };
        let labels = labels::read(&resource.labels, None, report);
        let (is_live, is_in_folder) = (labels.is_off(FileLabel::Freeze), labels.is_on(FileLabel::MountFolder));
        if is_live && !is_in_folder {
            let help = "label it `davit.mountFolder: \"true\"` too, which hides the image's other files in its folder";
            report.add(not_reloaded(user).at(labels.span(FileLabel::Freeze), "").help(help));
        }
        if let Some(external) = &resource.external {
            let (object, key) = (existing_name(&external.value), data_key(&external.value));
            report.add(external_expected(resource.span, format!("a {} `{object}` with the key `{key}`", kind.name())));
            let connections = Connections::default();
            return Some((
                File { kind, object, key, is_executable: false, is_in_folder, digest: None, connections },
                None,
            ));
        }
        let (bytes, is_executable) = content(self.disk, source, resource, report)?;
        let pinned = self.pinned.get(&(kind, source)).unwrap_or(user.get(Key::ExtraHosts));
        let reader = Reader { rewrites: !labels.is_off(FileLabel::RewriteHosts), pinned, ..user.into() };
        let mut rewriter = Rewriter::new(plan);
        let bytes = super::own_traefik::routes(plan, user, source, &mut rewriter, report).unwrap_or_else(|| {
            translate(&mut rewriter, &reader, kind, bytes, &format!("`{source}`"), resource.span, report)
        });
        let place = resource.content.as_ref().map_or(resource.span, |content| content.span);
        let name = match resource.content.as_ref().map(|content| &content.value) {
            Some(Content::File(path)) => self.disk.name(path),
            _ => source.into(),
        };
        let is_config = kind == ConfigKind::ConfigMap;
        let kind = if holds_secret(plan, &name, &bytes, place, report) { ConfigKind::Secret } else { kind };
        let (key, digest) = (data_key(source), is_hashed(plan, kind, is_live).then(|| Sha256::digest(&bytes).to_vec()));
        let fields = Node::from(data_fields(kind, [(key.clone(), bytes)])).at(place).into_map();
        let is_name_taken = is_config && kind == ConfigKind::Secret && plan.project.secrets.contains_key(source);
        let name = if is_name_taken { text!("{source}-config") } else { source.into() };
        let identity = live_if(&plan.naming.identity(owner, &name, reader.is_singleton, resource.span), is_live);
        let mut object = identity.object(kind.kind(), &identity.name, Role::Other, fields);
        object.is_from_files =
            matches!(resource.content.as_ref().map(|content| &content.value), Some(Content::File(_)));
        let connections = rewriter.connections;
        Some((
            File { kind, object: identity.name, key, is_executable, is_in_folder, digest, connections },
            Some(object),
        ))
    }
}

fn mode(service: &Service, mount: &FileMount, file: &File, has_fs_group: bool, report: &mut Report) -> i64 {
    let mode = mount.mode.unwrap_or(if file.is_executable { 0o555 } else { 0o444 });
    if !(0..=0o777).contains(&mode) {
        let error = Diagnostic::error(Code::BadValue, "Kubernetes takes only modes from 0 to 0777");
        report.add(error.at(mount.span, "").help("write it in octal, with its leading zero: `0440`"));
    }
    let owner = [&mount.uid, &mount.gid].into_iter().flatten().find(|id| id.value != "0").map(|id| id.span);
    let reader = (is_not_root(service) && !has_fs_group).then_some(mount.span);
    if let Some(place) = owner.or(reader).filter(|_| mode & 0o004 == 0) {
        let message = "this file belongs to root in the cluster, and its mode lets no other user read it";
        let help = "let everyone read it (`mode: 0444`), or label the service `davit.fsGroup` with a group that may";
        report.add(service.warning(Code::KeyNotCarried, message).at(place, "").help(help));
    }
    mode
}

pub(super) fn content(disk: &Disk, source: &str, resource: &Resource, report: &mut Report) -> Option<(Vec<u8>, bool)> {
    let error = match &resource.content {
        Some(content) => match &content.value {
            Content::File(path) => return read_file(disk, path, content.span, report),
            Content::Text(text) => return Some((text.as_bytes().to_vec(), false)),
            Content::Unset(variable) => Diagnostic::error(
                Code::VariableRequired,
                format!("`{source}` comes from `{variable}`, which is not set"),
            )
            .at(content.span, "")
            .help("set it in the shell or in `.env`"),
        },
        // The loader has reported that it has no source.
        None if resource.keys.get(Key::Driver).is_null() => return None,
        None => Diagnostic::error(
            Code::MissingKey,
            format!("`{source}` comes from a driver, and Kubernetes has no such drivers"),
        )
        .at(resource.span, "")
        .help("mark it `external: true`, and create it in the cluster"),
    };
    report.add(error);
    None
}

/// A file's bytes, and whether it is executable.
pub(super) fn read_file(disk: &Disk, path: &Path, named_at: Span, report: &mut Report) -> Option<(Vec<u8>, bool)> {
    let bytes = disk.read(path).map_err(|error| report.add(disk.unreadable(path, &error).at(named_at, "")));
    disk.note_read(path, named_at);
    Some((bytes.ok()?, disk.is_executable(path)))
}

/// Whether a file has to be in a Secret. `place` is where its content is written, or where it is named.
pub(super) fn holds_secret(plan: &Plan, path: &str, bytes: &[u8], place: Span, report: &Report) -> bool {
    let has_value = |text| report.sources.secrets.find(text, report.sources.written(place)).next().is_some();
    plan.style.has_safe_defaults && (is_secret_file(path, bytes) || as_text(bytes).is_some_and(has_value))
}

/// A file's bytes with the cluster's host names.
pub(super) fn translate(
    rewriter: &mut Rewriter,
    reader: &Reader,
    kind: ConfigKind,
    bytes: Vec<u8>,
    name: &str,
    span: Span,
    report: &mut Report,
) -> Vec<u8> {
    let site = if kind == ConfigKind::Secret { Site::SecretFile } else { Site::File };
    let translated = as_text(&bytes).and_then(|text| rewriter.translate(reader, text, site, name, span, report));
    translated.map_or(bytes, String::into_bytes)
}

/// With the label that keeps a ConfigMap or Secret from being frozen, if `is_live`.
pub(super) fn live_if(identity: &Identity, is_live: bool) -> Identity {
    identity.with_label(FREEZE, is_live.then_some("false"))
}

/// Whether a change of a file must show in `davit.dev/config-hash`, since no name shows it.
pub(super) fn is_hashed(plan: &Plan, kind: ConfigKind, is_live: bool) -> bool {
    let is_provided = kind == ConfigKind::Secret && plan.options.has_external_secrets;
    plan.freeze() == Freeze::Off && !is_live && !is_provided
}

pub(super) fn not_reloaded(service: &Service) -> Diagnostic {
    service.warning(Code::NotReloaded, "a running pod will not see a change of this file, and is not restarted for it")
}

pub(super) fn volume_source(kind: ConfigKind, object: &str, items: Vec<Map>) -> Map {
    match kind {
        ConfigKind::Secret => Map::of("secret", Map::of("secretName", object).with_any("items", items)),
        ConfigKind::ConfigMap => Map::of("configMap", Map::of("name", object).with_any("items", items)),
    }
}

/// The fields of an object that holds these files.
pub(super) fn data_fields(kind: ConfigKind, files: impl IntoIterator<Item = (Text, Vec<u8>)>) -> Map {
    let (mut data, mut binary) = (Map::new(), Map::new());
    for (key, bytes) in files {
        match (kind, as_text(&bytes)) {
            (ConfigKind::ConfigMap, Some(text)) => data.set(&key, text),
            (ConfigKind::ConfigMap, None) => binary.set(&key, BASE64_STANDARD.encode(bytes)),
            (ConfigKind::Secret, _) => data.set(&key, BASE64_STANDARD.encode(bytes)),
        }
    }
    Map::new().with_any("data", data).with_any("binaryData", binary)
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}
