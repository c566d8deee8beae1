//! `secrets` and `configs` to Secrets and ConfigMaps, each mounted as one file.

use std::collections::HashMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_blocks::names::data_key;
use davit_compose::{Content, FileMount, Resource};
use davit_document::{Diagnostic, Map, Node, Span, Text, text};
use davit_pods::Holder;
use sha2::{Digest, Sha256};

use super::Builder;
use super::freezing::holder_identity;
use super::host_names::{Reader, Site};
use crate::host_text::Certainty;
use crate::labels::Labels;
use crate::labels::table::Owner;
use crate::plan::{Member, Plan, existing_name};

/// A secret or config that has its object.
#[derive(Clone)]
pub(super) struct SharedFile {
    object: Text,
    key: Text,
    executable: bool,
    /// Whether the pod mounts its folder, in which the kubelet replaces the file when it changes.
    in_folder: bool,
    /// None if a change of it is not to show in the pod's annotation.
    digest: Option<Vec<u8>>,
    dialled: HashMap<usize, Certainty>,
}

pub(super) fn volume_source(holder: Holder, object: &str, items: Vec<Map>) -> Map {
    match holder {
        Holder::Secret => Map::of("secret", Map::of("secretName", object).with_any("items", items)),
        Holder::ConfigMap => Map::of("configMap", Map::of("name", object).with_any("items", items)),
    }
}

/// The fields of an object that holds these files.
pub(super) fn holder_fields(holder: Holder, files: impl IntoIterator<Item = (Text, Vec<u8>)>) -> Map {
    let (mut data, mut binary) = (Map::new(), Map::new());
    for (key, bytes) in files {
        match (holder, as_text(&bytes)) {
            (Holder::ConfigMap, Some(text)) => data.set(&key, text),
            (Holder::ConfigMap, None) => binary.set(&key, BASE64_STANDARD.encode(bytes)),
            (Holder::Secret, _) => data.set(&key, BASE64_STANDARD.encode(bytes)),
        }
    }
    Map::new().with_any("data", data).with_any("binaryData", binary)
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

fn mounts<'p>(member: &Member<'p>) -> impl Iterator<Item = (Holder, &'p FileMount)> + use<'p> {
    let secrets = member.service.secrets.iter().map(|mount| (Holder::Secret, mount));
    secrets.chain(member.service.configs.iter().map(|mount| (Holder::ConfigMap, mount)))
}

fn has_other_mount_in(member: &Member, own: &FileMount, folder: &str) -> bool {
    let files = mounts(member).filter(|(_, other)| other.target != own.target).map(|(_, other)| &other.target);
    files.chain(member.mounts.iter().map(|other| &other.target)).any(|target| Path::new(target).starts_with(folder))
}

pub(super) fn not_reloaded(member: &Member) -> Diagnostic {
    member.warning("not-reloaded", "a running pod will not see a change of this file, and is not restarted for it")
}

/// One object serves all its readers, so a name in it is rewritten only if none of them pins that name.
pub(super) fn pinned_hosts(plan: &Plan) -> HashMap<(&'static str, Text), Node> {
    let mut pinned: HashMap<_, Node> = HashMap::new();
    for member in &plan.members {
        for (host, _) in member.get("extra_hosts").entries() {
            for (holder, mount) in mounts(member) {
                pinned.entry((holder.kind(), mount.source.clone())).or_default().set(host, true);
            }
        }
    }
    pinned
}

impl<'p> Builder<'p> {
    pub(super) fn file_mounts(&mut self, member: &'p Member<'p>) -> Vec<Node> {
        mounts(member).filter_map(|(holder, mount)| self.file_mount(member, holder, mount)).collect()
    }

    fn file_mount(&mut self, member: &Member, holder: Holder, mount: &'p FileMount) -> Option<Node> {
        let cached = (holder.kind(), mount.source.as_str(), member.identity.singleton);
        if !self.shared_files.contains_key(&cached) {
            let file = self.shared_file(member, holder, &mount.source);
            self.shared_files.insert(cached, file);
        }
        let file = self.shared_files[&cached].clone()?;
        file.digest.iter().for_each(|digest| self.draft.depends_on_content(digest));
        file.dialled.into_iter().for_each(|(member, certainty)| self.draft.dial(member, certainty));
        let mode = mount.mode.unwrap_or(if file.executable { 0o555 } else { 0o444 });
        if !(0..=0o777).contains(&mode) {
            let error = Diagnostic::error("bad-value", "Kubernetes takes only modes from 0 to 0777");
            self.report.add(error.at(mount.span, "").help("write it in octal, with its leading zero: `0440`"));
        }
        let owner = [&mount.uid, &mount.gid].into_iter().flatten().find(|id| id.value != "0").map(|id| id.span);
        let reader = || (super::security::is_not_root(member) && !self.has_fs_group(member)).then_some(mount.span);
        if let Some(place) = (mode & 0o004 == 0).then(|| owner.or_else(reader)).flatten() {
            self.report.add(
                (member.warning("key-not-carried", "the owner of a file is not carried over: it belongs to root"))
                    .at(place, "")
                    .help("let everyone read it (`mode: 0444`), or label the service `davit.fsGroup` with a group that may"),
            );
        }
        let (folder, name) = mount.target.rsplit_once('/').unwrap_or_default();
        if file.in_folder && (folder.is_empty() || has_other_mount_in(member, mount, folder)) {
            let error =
                Diagnostic::error("label-conflict", "with `davit.mountFolder`, a file needs a folder of its own");
            self.report
                .add(error.at(mount.span, "").help("give it a `target` in a folder where nothing else is mounted"));
        }
        let item =
            Map::of("key", &file.key).with("path", if file.in_folder { name } else { &file.key }).with("mode", mode);
        let prefix = if holder == Holder::Secret { "secret" } else { "config" };
        let volume =
            self.draft.volume(&text!("{prefix}-{}", mount.source), volume_source(holder, &file.object, vec![item]));
        let fields = match file.in_folder {
            true => Map::of("name", volume).with("mountPath", folder),
            false => Map::of("name", volume).with("mountPath", &mount.target).with("subPath", file.key),
        };
        Some(Node::from(fields.with("readOnly", true)).at(mount.span))
    }

    fn shared_file(&mut self, user: &Member, holder: Holder, source: &str) -> Option<SharedFile> {
        let project = self.plan.project;
        let resource = if holder == Holder::Secret { &project.secrets } else { &project.configs }.get(source)?;
        let labels = Labels::read(&resource.labels, Owner::File, source, self.report);
        let (is_live, in_folder) = (labels.flag("freeze") == Some(false), labels.is_on("mountFolder"));
        if is_live && !in_folder {
            let help = "label it `davit.mountFolder: \"true\"` too, which hides the image's other files in its folder";
            self.report.add(not_reloaded(user).at(labels.span("freeze"), "").help(help));
        }
        if let Some(external) = &resource.external {
            let (object, key) = (existing_name(&external.value), data_key(&external.value));
            let note = Diagnostic::note("external-expected", "the namespace must have these already");
            self.report.add(note.at(resource.span, format!("a {} `{object}` with the key `{key}`", holder.kind())));
            return Some(SharedFile {
                object,
                key,
                executable: false,
                in_folder,
                digest: None,
                dialled: HashMap::new(),
            });
        }
        let (bytes, executable) = self.content(source, resource)?;
        let pinned =
            self.shared.pinned_for_files.get(&(holder.kind(), source.into())).unwrap_or(user.get("extra_hosts"));
        let reader = Reader { rewrites: labels.flag("rewriteHosts") != Some(false), pinned, ..user.into() };
        let dialled_so_far = std::mem::take(&mut self.draft.dialled);
        let bytes = self.translate_file(&reader, holder, bytes, &format!("`{source}`"), resource.span);
        let dialled = std::mem::replace(&mut self.draft.dialled, dialled_so_far);
        let identity = holder_identity(&self.plan.naming.resource(source, reader.singleton, resource.span), is_live);
        let (key, digest) =
            (data_key(source), self.hashes_file(holder, is_live).then(|| Sha256::digest(&bytes).to_vec()));
        let place = resource.content.as_ref().map_or(resource.span, |content| content.span);
        let fields = Node::from(holder_fields(holder, [(key.clone(), bytes)])).at(place);
        self.add(holder.kind(), &identity.name, &identity, fields.into_map());
        Some(SharedFile { object: identity.name, key, executable, in_folder, digest, dialled })
    }

    fn content(&mut self, source: &str, resource: &Resource) -> Option<(Vec<u8>, bool)> {
        let error = match &resource.content {
            Some(content) => match &content.value {
                Content::File(path) => return self.read_file(path, content.span),
                Content::Text(text) => return Some((text.as_bytes().to_vec(), false)),
                Content::Unset(variable) => Diagnostic::error(
                    "variable-required",
                    format!("`{source}` comes from `{variable}`, which is not set"),
                )
                .at(content.span, "")
                .help("set it in the shell or in `.env`"),
            },
            // The loader has reported that it has no source.
            None if resource.keys.get("driver").is_null() => return None,
            None => Diagnostic::error("missing-key", format!("`{source}` comes from a driver, which Kubernetes lacks"))
                .at(resource.span, "")
                .help("mark it `external: true`, and create it in the cluster"),
        };
        self.report.add(error);
        None
    }

    /// A file's bytes, and whether it is executable.
    pub(super) fn read_file(&mut self, path: &Path, named_at: Span) -> Option<(Vec<u8>, bool)> {
        let bytes =
            self.disk.read(path).map_err(|error| self.report.add(self.disk.unreadable(path, &error).at(named_at, "")));
        Some((bytes.ok()?, self.disk.is_executable(path)))
    }

    pub(super) fn translate_file(
        &mut self,
        reader: &Reader,
        holder: Holder,
        bytes: Vec<u8>,
        name: &str,
        span: Span,
    ) -> Vec<u8> {
        let site = if holder == Holder::Secret { Site::SecretFile } else { Site::File };
        as_text(&bytes)
            .and_then(|text| self.translate(reader, text, site, name, span))
            .map_or(bytes, String::into_bytes)
    }
}
