//! A bound file or folder of the project to a ConfigMap or Secret.

use std::path::{Path, PathBuf};

use davit_blocks::OwnMark;
use davit_blocks::names::{LABEL_LENGTH, data_key, legal_name};
use davit_document::{Map, Node, ReadError, Text, limits, text};
use davit_pods::Holder;

use super::Builder;
use super::files::{holder_fields, not_reloaded, volume_source};
use super::freezing::holder_identity;
use crate::plan::{FileStore, Member, Mount, ask};

/// Why a folder cannot be carried.
type Obstacle = String;

impl Builder<'_> {
    /// The name of the pod's volume, and the path of the file in it if the bind is one.
    pub(super) fn bound_files(
        &mut self,
        member: &Member,
        mount: &Mount,
        source: &Path,
        store: FileStore,
    ) -> Option<(Text, Option<Text>)> {
        let is_file = self.disk.is_file(source);
        let base = if is_file { source.parent()? } else { source };
        let paths = self.files_in(source);
        let paths = paths
            .map_err(|cause| self.report.add(ask(&mount.target, &cause, &["claim", "ignore"]).at(mount.span, "")))
            .ok()?;
        let holder = if store == FileStore::Secret { Holder::Secret } else { Holder::ConfigMap };
        let label = format!("bind.{}.freeze", mount.target);
        let (is_live, is_copy) =
            (member.labels.flag(&label) == Some(false), store == FileStore::Copy || has_mount_inside(member, mount));
        if is_live && (is_file || is_copy) {
            let help = "only a folder is kept up to date, and only one that is neither copied nor has a mount inside";
            self.report.add(not_reloaded(member).at(member.labels.span(&label), "").help(help));
        }
        let (mut files, mut items) = (Vec::new(), Vec::new());
        for path in &paths {
            let (bytes, executable) = self.read_file(path, mount.span)?;
            let name = format!("`{}`", self.disk.name(path));
            let inner = path.strip_prefix(base).ok()?.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
            if holder == Holder::ConfigMap && looks_secret(&inner, &bytes) {
                let warning =
                    member.warning("secret-in-config", "this seems to hold a secret, but becomes a ConfigMap");
                self.report.add(warning.at(mount.span, &name).help("label the service `davit.bind.TARGET: secret`"));
            }
            let bytes = self.translate_file(&member.into(), holder, bytes, &name, mount.span);
            if self.hashes_file(holder, is_live) {
                self.draft.depends_on_content(&bytes);
            }
            items.push(
                Map::of("key", data_key(&inner))
                    .with("path", inner.as_str())
                    .with("mode", executable.then_some(0o755_i64)),
            );
            files.push((data_key(&inner), bytes));
        }
        let file =
            items.first().filter(|_| is_file).and_then(|item| item.get("path")).map(|path| Text::from(path.text()));
        let object = text!("{}-{}", member.identity.name, legal_name(&mount.target, LABEL_LENGTH));
        let owner = crate::naming::Identity { span: mount.span, ..holder_identity(&member.identity, is_live) };
        self.add(holder.kind(), &object, &owner, holder_fields(holder, files));
        let purpose = text!("{}{}", member.key(), mount.target);
        let volume = self.draft.volume(&purpose, volume_source(holder, &object, items));
        if is_copy {
            return Some((self.writable_copy(member, &volume, holder), file));
        }
        if !mount.read_only {
            self.report.add(
                (member.warning("bind-read-only", "this bind is writable in Compose, but read-only in the cluster").at(mount.span, ""))
                    .help("if the container only reads it, add `:ro`; if it keeps data there, mount a named volume at its folder")
                    .help("the label `davit.bind.TARGET: copy` lets it write, but each new pod starts afresh"),
            );
        }
        Some((volume, file))
    }

    /// Every file at or under `source`, sorted.
    fn files_in(&self, source: &Path) -> Result<Vec<PathBuf>, Obstacle> {
        let refuse = |path: &Path, cause: &str| format!("`{}` {cause}", self.disk.name(path));
        let (mut files, mut bytes, mut pending) = (Vec::new(), 0, vec![source.to_owned()]);
        for _ in 0..limits::BOUND_FILES {
            let Some(path) = pending.pop() else { return Ok(files) };
            if path != source && self.is_left_out(&path) {
                continue;
            }
            let unreadable = |error| refuse(&path, &format!("cannot be read: {}", ReadError::from(error)));
            let metadata = self.disk.metadata(&path).map_err(unreadable)?;
            if self.disk.leads_out_of(&path, &self.plan.project.folder) {
                return Err(refuse(&path, "is a link that leads out of the project folder"));
            } else if path.file_name().is_some_and(|name| name.to_str().is_none_or(|name| name.starts_with(".."))) {
                return Err(refuse(&path, "has a name that Kubernetes does not allow in a volume"));
            } else if metadata.is_dir() {
                pending.extend(self.disk.list(&path).map_err(unreadable)?.into_iter().rev());
                continue;
            }
            bytes += metadata.len();
            if bytes > limits::DATA_BYTES as u64 {
                return Err(refuse(
                    source,
                    "is larger than the 1 MiB that a ConfigMap holds; build it into the image, or decide",
                ));
            }
            files.push(path);
        }
        Err(refuse(source, &format!("has more than the limit of {} files and folders", limits::BOUND_FILES)))
    }

    /// davit's own output would grow with each run, and bring its Secrets along.
    fn is_left_out(&self, path: &Path) -> bool {
        let is_manifest = || {
            !self.disk.leads_out_of(path, &self.plan.project.folder)
                && self
                    .disk
                    .read(path)
                    .is_ok_and(|bytes| str::from_utf8(&bytes).ok().and_then(OwnMark::scope).is_some())
        };
        path.ends_with(".git")
            || path.ends_with(davit_blocks::STAGING_FOLDER)
            || (path.extension().is_some_and(|extension| extension == "yaml") && is_manifest())
    }

    fn writable_copy(&mut self, member: &Member, original: &str, holder: Holder) -> Text {
        // The image's user is unknown, so all may write. MySQL, though, passes over such a file of its own.
        const COPY: &str = r#"cd /from && for f in * .[!.]*; do [ ! -e "$f" ] || cp -RL "$f" /to/ || exit; done; chmod -R a+w /to/* /to/.[!.]* 2>/dev/null; find /to -name '*.cnf' -exec chmod go-w {} +; true"#;
        let copy = self.draft.volume(
            &text!("{original}-copy"),
            Map::of("emptyDir", Map::of("medium", (holder == Holder::Secret).then_some("Memory"))),
        );
        let mounts =
            [(original, "/from"), (&copy, "/to")].map(|(name, path)| Map::of("name", name).with("mountPath", path));
        let container = self.helper(&text!("copy-{original}"), COPY, &[], super::security::numeric_user(member));
        self.draft.preparations.push(container.with("volumeMounts", Node::list(mounts)).into());
        copy
    }
}

/// The runtime can make no mount point in a read-only volume, so such a folder has to be a copy.
pub(super) fn has_mount_inside(member: &Member, mount: &Mount) -> bool {
    let files = member.service.secrets.iter().chain(&member.service.configs).map(|other| &other.target);
    let mut targets = member.mounts.iter().map(|other| &other.target).chain(files);
    targets.any(|target| *target != mount.target && Path::new(target).starts_with(&mount.target))
}

fn looks_secret(path: &str, bytes: &[u8]) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    matches!(name, ".env" | "acme.json")
        || name.ends_with("htpasswd")
        || bytes.windows(16).any(|part| part == b"PRIVATE KEY-----")
}
