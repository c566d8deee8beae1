//! Has a Traefik of the project read its routes from a file, in place of Docker's socket.

use std::collections::{BTreeMap, BTreeSet};

use davit_compose::{Label, Mount, MountSource, Project, Protocol, Service};
use davit_document::{Code, Diagnostic, Disk, Located, Node, Report, Span, Text, text};
use davit_object::names::image_program;

use super::dynamic::{Dynamic, Server};
use super::files::{self, FOLDER, mount};
use super::rule::Rule;
use super::startup::{self, Mounted, Source};
use super::tree::{self, each_text, field, is_on, place, take};
use crate::images::Image;

const STATIC_FILE: &str = "/davit-traefik/traefik.yaml";
pub(crate) const TRANSPORT: &str = "davit";

pub(crate) struct OwnTraefik {
    pub(crate) service: Text,
    /// Each config or secret that is to hold routes, with those. The first lacks the `servers`.
    pub(crate) files: Vec<(Text, Node)>,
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
    if !is_traefik && !service.mounts.iter().any(is_socket) {
        return None;
    }
    let (source, mut settings) =
        startup::read(project, service, is_traefik, disk).map_err(|error| report.add(*error)).ok()?;
    let provider = Some(field(&settings, &["providers", "docker"]).clone());
    let provider = provider.filter(|provider| is_on(provider) && !is_on(field(provider, &["swarmmode"])));
    // In YAML, the key alone turns it on.
    let is_bare = field(&settings, &["providers"]).entries().any(|(key, node)| key == "docker" && node.is_null());
    let provider = provider.or(is_bare.then(Node::default))?;

    let (folder, files) = files::of_provider(project, service, field(&settings, &["providers", "file"]), disk, report);
    let suffix = if field(&settings, &["providers", "file"]).is_blank() { "" } else { "-docker" };
    let mut dynamic =
        Dynamic { provider: &provider, project: &project.name, suffix, tree: Node::default(), servers: Vec::new() };
    project.services.iter().for_each(|other| dynamic.add(other, &images[&other.name.value], report));
    handled.extend(project.services.iter().map(|other| other.name.value.clone()));
    let Dynamic { tree: mut routes, servers, .. } = dynamic;
    if has_transports(image) {
        // A connection that is kept would still lead to the old pod when that stops.
        let transport = place(&mut routes, &["http", "serversTransports", TRANSPORT]);
        *transport = field(&settings, &["serverstransport"]).clone();
        *place(transport, &["maxIdleConnsPerHost"]) = Node::from(-1_i64);
    }
    let allow_list = allow_list(&routes).or(files.iter().any(has_allow_list).then_some(service.name.span));
    warn_of_socket_proxy(project, field(&provider, &["endpoint"]), report);

    let own_files = mount_routes(project, position, &folder, routes, report);
    let renamed = |text: &str| files::renamed(text, suffix);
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
    Some(OwnTraefik { service: name, files: own_files, servers, watched, allow_list })
}

/// They came with version 2.4.
fn has_transports(image: &str) -> bool {
    let version = image.rsplit_once(':').map_or("", |(_, tag)| tag.trim_start_matches('v'));
    !matches!(Vec::from_iter(version.split(['.', '-']))[..], ["2", "0" | "1" | "2" | "3", ..])
}

/// Middlewares with a password get a Secret of their own, so that the routes can still be read and compared.
fn mount_routes(
    project: &mut Project,
    position: usize,
    folder: &str,
    mut routes: Node,
    report: &Report,
) -> Vec<(Text, Node)> {
    let is_secret = |Label { name, value }: &&Label| {
        let mut found = report.sources.secrets.find(&value.value, report.sources.written(value.span));
        name.value.starts_with("traefik.") && (name.value.ends_with(".users") || found.next().is_some())
    };
    let secret = project.services.iter().flat_map(|service| &service.labels).filter(is_secret);
    let in_middlewares =
        BTreeSet::from_iter(secret.map(|label| label.name.value.starts_with("traefik.http.middlewares.")));
    let mut middlewares = Node::default();
    if in_middlewares.contains(&true) {
        *place(&mut middlewares, &["http", "middlewares"]) = take(place(&mut routes, &["http"]), "middlewares");
    }
    let all = [("routes", routes, in_middlewares.contains(&false)), ("middlewares", middlewares, true)].into_iter();
    let mounted = |(purpose, tree, is_secret): (&str, Node, bool)| {
        (
            mount(project, position, purpose, &text!("{folder}/docker-{purpose}.yaml"), (Text::default(), is_secret)),
            tree,
        )
    };
    all.filter(|(purpose, tree, _)| *purpose == "routes" || !tree.is_null()).map(mounted).collect()
}

fn warn_of_socket_proxy(project: &Project, endpoint: &Node, report: &mut Report) {
    let host = endpoint
        .text()
        .trim_start_matches("tcp://")
        .trim_start_matches("http://")
        .split(':')
        .next()
        .filter(|host| !host.is_empty());
    let is_it = |own: &&Service| {
        [own.name.value.as_str(), own.keys.get(davit_compose::Key::ContainerName).text()].map(Some).contains(&host)
    };
    if let Some(service) = project.services.iter().filter(|service| service.mounts.iter().any(is_socket)).find(is_it) {
        let warning =
            Diagnostic::warning(Code::KeyNotCarried, "Traefik does not need this way to Docker's socket in a cluster");
        report.add(warning.at(service.name.span, "").help("remove this service").about(&service.name.value));
    }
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

/// A file with a template cannot be parsed, so there the word is enough.
fn has_allow_list((name, Mounted { text, .. }): &(Text, Mounted)) -> bool {
    let has_word = || ["ipallowlist", "ipwhitelist", "clientip("].iter().any(|word| text.to_lowercase().contains(word));
    startup::parse(name, text)
        .filter(|_| !text.contains("{{"))
        .map_or_else(has_word, |tree| allow_list(&tree).is_some())
}

fn allow_list(node: &Node) -> Option<Span> {
    node.entries().find_map(|(key, child)| match key.to_ascii_lowercase().as_str() {
        "ipallowlist" | "ipwhitelist" => tree::field(child, &["ipstrategy"]).is_null().then_some(child.key_span),
        "rule" => Rule::parse(child).is_ok_and(|rule| rule.calls("clientip")).then_some(child.span),
        _ => allow_list(child),
    })
}
