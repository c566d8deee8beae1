//! The files that a Traefik of the project has, and those that davit gives it.

use std::collections::BTreeSet;
use std::path::Path;

use davit_compose::{Content, FileMount, Project, Resource, Service};
use davit_document::{Code, Diagnostic, Disk, Located, Node, Report, Text, text};

use super::startup::{self, Mounted};
use super::tree::field;
use crate::plan::files_in;

pub(super) const FOLDER: &str = "/davit-traefik/routes";

/// Traefik has only one file provider. Gives its folder, and the files that have to be copied there.
pub(super) fn of_provider(
    project: &Project,
    service: &Service,
    provider: &Node,
    disk: &Disk,
    report: &mut Report,
) -> (Text, Vec<(Text, Mounted)>) {
    let base_name = |path: &str| Text::from(path.rsplit('/').next().unwrap_or_default());
    let read = |path: &str| Some((base_name(path), startup::mounted(project, service, path, disk)?));
    if let Some(folder) = field(provider, &["directory"]).as_str().map(|folder| folder.trim_end_matches('/')) {
        let bound = startup::bound(project, service, folder, disk);
        let in_bound = bound.iter().flat_map(|top| {
            let files = files_in(disk, top, &project.folder).unwrap_or_default().into_iter();
            files.filter_map(move |file| {
                Some(text!("{folder}/{}", file.strip_prefix(top).ok()?.to_str()?.replace('\\', "/")))
            })
        });
        let targets = service.configs.iter().chain(&service.secrets).map(|mount| &mount.target);
        let targets = targets.chain(service.mounts.iter().map(|mount| &mount.target));
        let paths = BTreeSet::from_iter(
            in_bound.chain(targets.filter(|target| Path::new(target).starts_with(folder)).cloned()),
        );
        let is_read = |path: &&Text| [".yml", ".yaml", ".toml"].iter().any(|ending| path.ends_with(ending));
        let files = Vec::from_iter(paths.iter().filter(is_read).filter_map(|path| read(path)));
        // The files of an image or a volume stay where they are.
        return if bound.is_some() && !files.is_empty() { (FOLDER.into(), files) } else { (folder.into(), Vec::new()) };
    }
    let named = field(provider, &["filename"]);
    let file = named.as_str().and_then(read);
    if file.is_none() && !named.is_blank() {
        let error =
            Diagnostic::error(Code::RouteNotCarried, "Traefik's file provider has a file that davit cannot read");
        let help = "mount that file from the project's folder, or name its folder in `providers.file.directory`";
        report.add(error.at(named.span.or(service.name.span), "").help(help));
    }
    (FOLDER.into(), Vec::from_iter(file))
}

/// Gives the service a further config or secret, and returns its name.
pub(super) fn mount(
    project: &mut Project,
    position: usize,
    purpose: &str,
    target: &str,
    (text, is_secret): (Text, bool),
) -> Text {
    let service = &mut project.services[position];
    let (source, span) = (text!("{}-davit-{purpose}", service.name.value), service.name.span);
    let (mounts, resources) = match is_secret {
        true => (&mut service.secrets, &mut project.secrets),
        false => (&mut service.configs, &mut project.configs),
    };
    mounts.push(FileMount { source: source.clone(), target: target.into(), mode: None, uid: None, gid: None, span });
    let content = Some(Located { value: Content::Text(text), span });
    resources
        .insert(source.clone(), Resource { span, external: None, labels: Vec::new(), content, keys: Node::default() });
    source
}

/// `NAME@docker` becomes `NAME`, the `suffix` and `@file`. An email address or a URL stays as it is.
pub(super) fn renamed(text: &str, suffix: &str) -> Text {
    let mut pieces = text.split("@docker");
    let start = Text::from(pieces.next().unwrap_or_default());
    pieces.fold(start, |so_far, rest| match rest.starts_with(|c: char| c.is_alphanumeric() || ".-_:/".contains(c)) {
        true => text!("{so_far}@docker{rest}"),
        false => text!("{so_far}{suffix}@file{rest}"),
    })
}
