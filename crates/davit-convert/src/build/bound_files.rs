//! A bound file or folder of the project to a ConfigMap or Secret.

use std::path::Path;

use davit_document::{Code, Disk, Map, Node, Report, Text, is_secret_file, text};
use davit_object::Role;
use davit_object::marks::FOLLOWS;
use davit_object::names::{LABEL_LENGTH, data_key, legal_name};
use davit_pods::{ConfigKind, Freeze};

use super::claims::whole_volume;
use super::files::{self, data_fields, live_if, not_reloaded, volume_source};
use super::first_use::{self, volume_owner};
use super::helper::helper;
use super::host_names::Rewriter;
use super::inputs::PodInputs;
use super::security::{User, numeric_user};
use crate::labels::ServiceLabel as Label;
use crate::plan::{FileStore, Mount, Plan, Service, ask, files_in, labelled};

pub(super) struct Bind<'p> {
    pub(super) service: &'p Service<'p>,
    pub(super) mount: &'p Mount,
    pub(super) source: &'p Path,
    pub(super) store: FileStore,
    /// Whether the container gets a copy that it may write to.
    pub(super) is_copy: bool,
}

/// The top of a ConfigMap's volume has links and hidden folders. A folder in it has plain files.
const PLAIN_FILES: &str = "files";
const FOLLOW: &str = include_str!("follow.sh");

/// Adds the init container that brings the project's version of a writable file into its volume.
pub(super) fn follow(
    plan: &Plan,
    disk: &Disk,
    (service, mount): (&Service, &Mount),
    inputs: &mut PodInputs,
    rewriter: &mut Rewriter,
    report: &mut Report,
) -> Option<()> {
    let own = &plan.volumes[mount.volume()?];
    let (source, mount) =
        (&own.bind().filter(|_| own.follows_project)?.path, &Mount { read_only: true, ..mount.clone() });
    let bind = Bind { service, mount, source, store: FileStore::Config, is_copy: false };
    let (project, file) = volume(plan, disk, &bind, inputs, rewriter, report)?;
    let (uid, gid) = volume_owner(plan, own).map_or((0, 0), User::ids);
    let mounts =
        [whole_volume(&own.identity.base_name), vec![Map::of("name", &project).with("mountPath", "/davit-project")]];
    let container = helper(plan, &text!("{FOLLOWS}{project}"), FOLLOW, &[file?, text!("{uid}:{gid}")], None)
        .with("securityContext", first_use::security(plan, own, service.pod, inputs))
        .with("volumeMounts", mounts.concat());
    inputs.preparations.push(container.into());
    Some(())
}

/// The name of the pod's volume, and the path in it that the container mounts.
pub(super) fn volume(
    plan: &Plan,
    disk: &Disk,
    bind: &Bind,
    inputs: &mut PodInputs,
    rewriter: &mut Rewriter,
    report: &mut Report,
) -> Option<(Text, Option<Text>)> {
    let Bind { service, mount, source, store, is_copy } = *bind;
    let is_file = disk.is_file(source);
    let base = if is_file { source.parent()? } else { source };
    let refuse = |cause: String| report.add(ask(&mount.target, &cause, &["claim", "ignore"]).at(mount.span, ""));
    // Only a label gets a source outside the project this far.
    let limit = if disk.leads_out_of(source, &plan.project.folder) { source } else { &plan.project.folder };
    let paths = files_in(disk, source, limit).map_err(refuse).ok()?;
    let mut read = Vec::new();
    for path in &paths {
        let inner = path.strip_prefix(base).ok()?.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        read.push((path, inner, files::read_file(disk, path, mount.span, report)?));
    }
    let stated = if store == FileStore::Secret { ConfigKind::Secret } else { ConfigKind::ConfigMap };
    let mut secret =
        read.iter().filter(|(_, inner, (bytes, _))| files::holds_secret(plan, inner, bytes, mount.span, report));
    let is_labelled = labelled(service, &mount.target) == Some("config");
    let kind = if !is_labelled && secret.next().is_some() { ConfigKind::Secret } else { stated };
    let freeze = (Label::BindFreeze, mount.target.as_str());
    let is_live = service.labels.is_off(freeze);
    if is_live && (is_file || is_copy) {
        let help =
            "Kubernetes updates only a mounted folder, and only if it is read-only and has no other mount inside";
        report.add(not_reloaded(service).at(service.labels.span(freeze), "").help(help));
    }
    // A mount of that folder would be left empty by a change in place.
    let never_changes = !is_live && plan.freeze() != Freeze::Off && !plan.options.has_external_secrets;
    let folder =
        (plan.settings.is_auto && never_changes && !is_file && !is_copy && !read.is_empty()).then_some(PLAIN_FILES);
    let (mut contents, mut items) = (Vec::new(), Vec::new());
    for (path, inner, (bytes, is_executable)) in read {
        let name = format!("`{}`", disk.name(path));
        if kind == ConfigKind::ConfigMap && is_secret_file(&inner, &bytes) {
            let warning =
                service.warning(Code::SecretInConfig, "this file seems to hold a secret, but becomes a ConfigMap");
            report.add(warning.at(mount.span, &name).help("label the service `davit.bind.TARGET: secret`"));
        }
        let bytes = files::translate(rewriter, &service.into(), stated, bytes, &name, mount.span, report);
        if files::is_hashed(plan, kind, is_live) {
            inputs.config_hash.add(&bytes);
        }
        items.push(
            Map::of("key", data_key(&inner))
                .with("path", folder.map_or(inner.clone(), |folder| format!("{folder}/{inner}")))
                .with("mode", is_executable.then_some(0o755_i64)),
        );
        contents.push((data_key(&inner), bytes));
    }
    let file = items.first().filter(|_| is_file).and_then(|item| item.get("path")).map(|path| Text::from(path.text()));
    let object = text!("{}-{}", service.identity.name, legal_name(&mount.target, LABEL_LENGTH));
    let identity = live_if(&service.identity.at(mount.span), is_live);
    let mut config = identity.object(kind.kind(), &object, Role::Other, data_fields(kind, contents));
    config.is_from_files = true;
    inputs.objects.push(config);
    let volume = inputs.volumes.add(&text!("{}{}", service.name(), mount.target), volume_source(kind, &object, items));
    if is_copy {
        return Some((writable_copy(plan, service, &volume, kind, inputs), file));
    }
    if !mount.read_only {
        report.add(
            (service.warning(
                Code::BindReadOnly,
                "this bind mount is writable under Compose, but read-only in the cluster",
            ))
            .at(mount.span, "")
            .help(
                "if the container only reads it, add `:ro`; if it keeps data there, mount a named volume at its folder",
            )
            .help("the label `davit.bind.TARGET: copy` lets it write, but each new pod starts with a fresh copy"),
        );
    }
    Some((volume, file.or(folder.map(Text::from))))
}

fn writable_copy(plan: &Plan, service: &Service, original: &str, kind: ConfigKind, inputs: &mut PodInputs) -> Text {
    // The image's user is unknown, so all may write. MySQL, though, passes over such a file of its own.
    const COPY: &str = r#"cd /from && for f in * .[!.]*; do [ ! -e "$f" ] || cp -RL "$f" /to/ || exit; done; chmod -R a+w /to/* /to/.[!.]* 2>/dev/null; find /to -name '*.cnf' -exec chmod go-w {} +; true"#;
    let source = Map::of("emptyDir", Map::of("medium", (kind == ConfigKind::Secret).then_some("Memory")));
    let copy = inputs.volumes.add(&text!("{original}-copy"), source);
    let mounts =
        [(original, "/from"), (&copy, "/to")].map(|(name, path)| Map::of("name", name).with("mountPath", path));
    let container = helper(plan, &text!("copy-{original}"), COPY, &[], numeric_user(service));
    inputs.preparations.push(container.with("volumeMounts", Node::list(mounts)).into());
    copy
}
