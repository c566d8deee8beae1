//! Has a Traefik of the project read its routes from a file, in place of Docker's socket.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use davit_compose::{Content, FileMount, Mount, MountSource, Project, Protocol, Resource, Service};
use davit_document::{Code, Diagnostic, Disk, Located, Node, Report, Span, Text, text};
use davit_object::names::image_program;

use super::dynamic::{Dynamic, Server};
use super::rule::Rule;
use super::startup::{self, Mounted, Source};
use super::tree::{self, each_text, field, is_on, place, take};
use crate::images::Image;
use crate::plan::files_in;

const FOLDER: &str = "/davit-traefik/routes";
const STATIC_FILE: &str = "/davit-traefik/traefik.yaml";
pub(crate) const TRANSPORT: &str = "davit";

pub(crate) struct OwnTraefik {
    pub(crate) service: Text,
    /// The name of the config or secret that is to hold its routes.
    pub(crate) file: Text,
    /// It lacks the `servers`.
    pub(crate) routes: Node,
    pub(crate) servers: Vec<Server>,
    /// The folder that its file provider watches, if it orders certificates and that folder is davit's.
    pub(crate) watched: Option<&'static str>,
    /// A setting that lets in only some addresses, and takes them from the connection.
    pub(crate) allow_list: Option<Span>,
}

pub(super) fn convert(
    project: &mut Project,
    position: usize,
    images: &BTreeMap<Text, Image>,
    handled: &mut BTreeSet<Text>,
    disk: &Disk,
    report: &mut Report,
) -> Option<OwnTraefik> {
    let service = &project.services[position];
    let (name, image) = (service.name.value.clone(), &images[&service.name.value].name);
    let is_traefik = image_program(image) == "traefik" || name.contains("traefik");
    let version = image.rsplit_once(':').map_or("", |(_, tag)| tag.trim_start_matches('v'));
    if !is_traefik && !service.mounts.iter().any(is_socket) {
        return None;
    }
    let (source, mut settings) = startup::read(project, service, is_traefik, disk);
    let provider = Some(field(&settings, &["providers", "docker"]).clone());
    let provider = provider.filter(|provider| is_on(provider) && !is_on(field(provider, &["swarmmode"])));
    // In YAML, the key alone turns it on.
    let is_bare = field(&settings, &["providers"]).entries().any(|(key, node)| key == "docker" && node.is_null());
    let provider = provider.or(is_bare.then(Node::default))?;

    let (folder, files) = own_files(project, service, field(&settings, &["providers", "file"]), disk, report);
    let suffix = if field(&settings, &["providers", "file"]).is_blank() { "" } else { "-docker" };
    let mut dynamic =
        Dynamic { provider: &provider, project: &project.name, suffix, tree: Node::default(), servers: Vec::new() };
    project.services.iter().for_each(|other| dynamic.add(other, &images[&other.name.value], report));
    handled.extend(project.services.iter().map(|other| other.name.value.clone()));
    let Dynamic { tree: mut routes, servers, .. } = dynamic;
    if !["2.0", "2.1", "2.2", "2.3"].contains(
        &version.rsplit_once('.').filter(|(start, _)| start.contains('.')).map_or(version, |(start, _)| start),
    ) {
        // A connection that is kept would still lead to the old pod when that stops.
        let transport = place(&mut routes, &["http", "serversTransports", TRANSPORT]);
        *transport = field(&settings, &["serverstransport"]).clone();
        *place(transport, &["maxIdleConnsPerHost"]) = Node::from(-1_i64);
    }
    let trees = files.iter().filter_map(|(name, file)| match name.ends_with(".toml") {
        true => toml::from_str::<Node>(&file.text).ok(),
        false => davit_document::parse_single(&file.text),
    });
    let allow_list = allow_list(&routes)
        .or(trees.into_iter().find_map(|tree| allow_list(&tree)))
        .map(|span| span.or(service.name.span));

    let has_secret = project.services.iter().flat_map(|other| &other.labels).any(|label| {
        let sources = &report.sources;
        label.name.value.starts_with("traefik.")
            && (label.name.value.ends_with(".users")
                || sources.secrets.find(&label.value.value, sources.written(label.value.span)).next().is_some())
    });
    let renamed = |text: &str| Text::from(text.replace("@docker", &format!("{suffix}@file")));
    let file = mount(project, position, "routes", &text!("{folder}/docker-labels.yaml"), (Text::default(), has_secret));
    for (number, (name, Mounted { text, is_secret })) in files.into_iter().enumerate() {
        let name = text!("{number}-{name}");
        mount(project, position, &name, &text!("{folder}/{name}"), (renamed(&text), is_secret));
    }
    let watched = Some(FOLDER).filter(|own| folder == *own && !field(&settings, &["certificatesresolvers"]).is_blank());
    if let Source::File(is_secret) = source {
        take(place(&mut settings, &["providers"]), "docker");
        take(place(&mut settings, &["providers", "file"]), "filename");
        *place(&mut settings, &["providers", "file", "directory"]) = folder.into();
        each_text(&mut settings, "", &mut |_, text| *text = renamed(text));
        mount(project, position, "settings", STATIC_FILE, (tree::yaml(&settings).into(), is_secret));
        startup::rewrite(
            &mut project.services[position],
            source,
            &["configfile"],
            ("configFile", STATIC_FILE),
            renamed,
        );
    } else {
        let removed = ["providers.docker", "providers.file.filename", "providers.file.directory"];
        startup::rewrite(&mut project.services[position], source, &removed, (removed[2], &folder), renamed);
    }
    remove_socket(&mut project.services[position], report);
    expose_ports(project, &servers);
    Some(OwnTraefik { service: name, file, routes, servers, watched, allow_list })
}

pub(super) fn is_socket(mount: &Mount) -> bool {
    matches!(&mount.source, MountSource::Bind(path) if path.ends_with("docker.sock") || path.ends_with("podman.sock"))
}

fn remove_socket(service: &mut Service, report: &mut Report) {
    let sockets = Vec::from_iter(service.mounts.extract_if(.., |mount| is_socket(mount)));
    service
        .labels
        .retain(|label| sockets.iter().all(|socket| !label.name.value.ends_with(&format!(".bind.{}", socket.target))));
    let message = "Traefik gets the routes of this project's labels in a file, and needs no Docker socket";
    let span = sockets.first().map_or(service.name.span, |socket| socket.span);
    report.add(Diagnostic::note(Code::RoutesInFile, message).at(span, "").about(&service.name.value));
}

/// Traefik has only one file provider. Gives its folder, and the files that have to be copied there.
fn own_files(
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
fn mount(project: &mut Project, position: usize, purpose: &str, target: &str, (text, is_secret): (Text, bool)) -> Text {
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

/// A service with `expose` answers only on those ports.
fn expose_ports(project: &mut Project, servers: &[Server]) {
    for service in project.services.iter_mut().filter(|service| !service.expose.is_empty()) {
        let own = servers.iter().filter(|server| server.service == service.name.value);
        let port = |server: &Server| {
            (server.port..=server.port, if server.protocol == "udp" { Protocol::Udp } else { Protocol::Tcp })
        };
        service.expose.extend(own.map(|server| Located { value: port(server), span: server.span }));
    }
}

fn allow_list(node: &Node) -> Option<Span> {
    node.entries().find_map(|(key, child)| match key.to_ascii_lowercase().as_str() {
        "ipallowlist" | "ipwhitelist" => tree::field(child, &["ipstrategy"]).is_null().then_some(child.key_span),
        "rule" => Rule::parse(child).is_ok_and(|rule| rule.calls("clientip")).then_some(child.span),
        _ => allow_list(child),
    })
}
