//! What can only be done once every file is merged: required keys, defaults, and leaving out the unused.

use std::collections::HashSet;

use davit_document::{Code, Diagnostic, Located, Map, Node, Report, Span, Text, Value, text};

use crate::Key;
use crate::load::Scope;
use crate::refused::Refused;
use crate::schema::{FILE, Shape};

/// Reports keys that are still empty or missing.
pub(crate) fn check(root: &mut Node, refused: &mut Refused, report: &mut Report) {
    if root.entries().all(|(key, _)| key == Key::Version) && !report.has_errors() {
        report.add(
            Diagnostic::error(Code::NoServices, "the Compose file is empty").help("start the file with `services:`"),
        );
    }
    check_node("", root, &FILE, refused, report);
}

fn check_node(owner: &str, node: &mut Node, shape: &Shape, refused: &mut Refused, report: &mut Report) {
    match (shape.long(), &mut node.value) {
        (Shape::List(inner, _) | Shape::Several(inner, _), Value::List(items)) => {
            items.iter_mut().for_each(|item| check_node(owner, item, inner, refused, report));
        }
        (shape @ (Shape::Object(_) | Shape::Named(_) | Shape::Ulimit), Value::Map(map)) => {
            map.retain(|key, child| {
                let shape = shape.child(key);
                let is_empty = child.is_null() && !matches!(shape, Shape::Nullable(_) | Shape::Command | Shape::Any);
                if is_empty {
                    let error = Diagnostic::error(Code::WrongType, format!("`{key}` has no value"));
                    report.add(error.at(child.key_span, "").help("give it one, or remove the key"));
                    refused.note(child.key_span);
                }
                check_node(key, child, shape, refused, report);
                !is_empty
            });
            for field in shape.fields().iter().filter(|field| field.required && !map.contains(field.key.name())) {
                if !refused.any_in(node.span) {
                    let error =
                        Diagnostic::error(Code::MissingKey, format!("`{owner}` needs `{}` here", field.key.name()));
                    report.add(error.at(node.key_span, "").help(format!("add `{}`", field.key.name())));
                }
            }
        }
        _ => {}
    }
}

fn services(root: &mut Node) -> impl Iterator<Item = &mut Map> {
    root.get_mut(Key::Services).into_iter().flat_map(Node::entries_mut).filter_map(|(_, service)| service.as_map_mut())
}

fn maps(list: Option<&mut Node>) -> impl Iterator<Item = &mut Map> {
    list.into_iter().flat_map(Node::items_mut).filter_map(Node::as_map_mut)
}

fn default(map: &mut Map, key: impl AsRef<str>, value: impl Into<Node>) {
    if map.get(&key).is_none_or(Node::is_null) {
        map.set(key, value);
    }
}

/// Fills in what depends on a project's own folder and variables.
pub(crate) fn from_scope(root: &mut Node, scope: &Scope) {
    for service in services(root) {
        inherit_values(service.get_mut(Key::Environment), scope);
        if let Some(build) = service.get_mut(Key::Build).and_then(Node::as_map_mut) {
            default(build, Key::Context, &*scope.folder.to_string_lossy());
        }
    }
}

fn inherit_values(variables: Option<&mut Node>, scope: &Scope) {
    for (name, node) in variables.into_iter().flat_map(Node::entries_mut).filter(|(_, node)| node.is_null()) {
        node.value = Node::from(scope.variables.get(name)).value;
    }
}

/// Fills in the defaults of the whole project.
pub(crate) fn project(root: &mut Node, name: &str, scope: &Scope) {
    from_scope(root, scope);
    let mut uses_default_network = false;
    for service in services(root) {
        service_defaults(service, scope);
        implied_dependencies(service);
        uses_default_network |=
            service.get(Key::Networks).and_then(Node::as_map).is_some_and(|networks| networks.contains("default"));
    }
    let Some(root) = root.as_map_mut() else { return };
    root.set(Key::Name, name);
    root.branch(Key::Services);
    if let (true, Some(networks)) = (uses_default_network, root.branch(Key::Networks).as_map_mut()) {
        networks.branch("default");
    }
    for section in [Key::Networks, Key::Volumes, Key::Secrets, Key::Configs] {
        for (key, resource) in root.get_mut(section).into_iter().flat_map(Node::entries_mut) {
            if resource.is_null() {
                resource.value = Value::Map(Map::new());
            }
            let full_name = if resource.get(Key::External).is_true() { key.into() } else { text!("{name}_{key}") };
            resource.as_map_mut().into_iter().for_each(|resource| default(resource, Key::Name, &full_name));
        }
    }
}

fn service_defaults(service: &mut Map, scope: &Scope) {
    if !service.contains(Key::NetworkMode)
        && !service.contains(Key::Provider)
        && service.get(Key::Networks).is_none_or(Node::is_blank)
    {
        service.set(Key::Networks, Map::from_iter([("default", Node::default())]));
    }
    if let Some(build) = service.get_mut(Key::Build).and_then(Node::as_map_mut) {
        if !build.contains(Key::DockerfileInline) {
            default(build, Key::Dockerfile, "Dockerfile");
        }
        inherit_values(build.get_mut(Key::Args), scope);
        build
            .get_mut(Key::Args)
            .and_then(Node::as_map_mut)
            .into_iter()
            .for_each(|args| args.retain(|_, value| !value.is_null()));
    }
    if let Some(policy) = service.get_mut(Key::PullPolicy).filter(|policy| policy.text() == "if_not_present") {
        policy.value = Value::Text("missing".into());
    }
    if let Some(Value::List(servers)) = service.get_mut(Key::Dns).map(|dns| &mut dns.value) {
        servers.retain(|server| !server.is_blank());
    }
    let log_options = service.get_mut(Key::Logging).and_then(|logging| logging.get_mut(Key::Options));
    for (_, option) in log_options.into_iter().flat_map(Node::entries_mut).filter(|(_, option)| option.is_null()) {
        option.value = Value::Text(Text::default());
    }
    for port in maps(service.get_mut(Key::Ports)) {
        default(port, Key::Mode, "ingress");
        default(port, Key::Protocol, "tcp");
    }
    for secret in maps(service.get_mut(Key::Secrets)) {
        let target = secret.get(Key::Source).map(|source| text!("/run/secrets/{}", source.text()));
        default(secret, Key::Target, target);
    }
    for bind in maps(service.get_mut(Key::Volumes)).filter_map(|mount| mount.get_mut(Key::Bind)?.as_map_mut()) {
        bind.retain(|key, value| !(key == Key::CreateHostPath && value.is_true()));
    }
    for (_, dependency) in service.get_mut(Key::DependsOn).into_iter().flat_map(Node::entries_mut) {
        dependency.as_map_mut().into_iter().for_each(|dependency| default(dependency, Key::Required, true));
    }
    let (image, scale) = (service.get(Key::Image).cloned(), service.get(Key::Scale).cloned());
    maps(service.get_mut(Key::PreStart)).for_each(|hook| default(hook, Key::Image, image.clone()));
    all_devices_by_default(service.get_mut(Key::Gpus));
    if let Some(deploy) = service.get_mut(Key::Deploy).and_then(Node::as_map_mut) {
        default(deploy, Key::Replicas, scale);
        all_devices_by_default(
            deploy
                .get_mut(Key::Resources)
                .and_then(|resources| resources.get_mut(Key::Reservations)?.get_mut(Key::Devices)),
        );
    }
}

fn all_devices_by_default(requests: Option<&mut Node>) {
    maps(requests)
        .filter(|request| !request.contains(Key::DeviceIds))
        .for_each(|request| default(request, Key::Count, -1_i64));
}

/// `links`, `volumes_from` and shared namespaces each mean `depends_on` too.
fn implied_dependencies(service: &mut Map) {
    let list = |key: Key| service.get(key).map(Node::items).unwrap_or_default().iter();
    let first_part = |node: &Node| Text::from(node.text().split(':').next().unwrap_or_default());
    let mut implied: Vec<(Text, bool, Span)> =
        list(Key::Links).map(|link| (first_part(link), true, link.span)).collect();
    for node in
        [Key::NetworkMode, Key::Ipc, Key::Pid, Key::Uts, Key::Cgroup].into_iter().filter_map(|key| service.get(key))
    {
        implied.extend(node.text().strip_prefix("service:").map(|name| (name.into(), true, node.span)));
    }
    let sources = list(Key::VolumesFrom).filter(|source| !source.text().starts_with("container:"));
    implied.extend(sources.map(|source| (first_part(source), false, source.span)));
    for (name, restart, span) in implied {
        let dependency =
            Map::of(Key::Condition, "service_started").with(Key::Restart, restart).with(Key::Required, true);
        if let Some(dependencies) = service.branch(Key::DependsOn).as_map_mut() {
            default(dependencies, &name, Node::from(dependency).at(span));
        }
    }
}

/// Takes out the services that no active profile names.
pub(crate) fn take_disabled(root: &mut Node, active: &[&str]) -> Map {
    let mut disabled = Map::new();
    if let Some(services) = root.get_mut(Key::Services).and_then(Node::as_map_mut) {
        services.retain(|name, service| {
            let profiles = service.get(Key::Profiles).items();
            let enabled = profiles.is_empty()
                || active.contains(&"*")
                || profiles.iter().any(|profile| active.contains(&profile.text()));
            if !enabled {
                disabled.insert(name.into(), std::mem::take(service));
            }
            enabled
        });
    }
    disabled
}

/// What a service names in a top-level section, and where.
pub(crate) fn names_used<'a>(service: &'a Node, section: Key) -> Vec<(&'a str, Span)> {
    let source = |item: &'a Node| {
        Some((item.get(Key::Source).as_str().filter(|name| !name.is_empty())?, item.get(Key::Source).span))
    };
    let own = service.get(section);
    match section {
        Key::Volumes => {
            own.items().iter().filter(|mount| mount.get(Key::Type).text() == "volume").filter_map(source).collect()
        }
        Key::Secrets | Key::Configs => {
            own.items().iter().chain(service.dig(&[Key::Build, section]).items()).filter_map(source).collect()
        }
        _ => own.entries().map(|(name, node)| (name, node.key_span)).collect(),
    }
}

/// Returns the names of the secrets and configs among them that the project itself defines.
pub(crate) fn drop_unused(root: &mut Node) -> Vec<Located<Text>> {
    let mut files = Vec::new();
    for section in [Key::Networks, Key::Volumes, Key::Secrets, Key::Configs, Key::Models] {
        let used: HashSet<Text> = root
            .get(Key::Services)
            .entries()
            .flat_map(|(_, service)| names_used(service, section))
            .map(|(name, _)| name.into())
            .collect();
        if let Some(resources) = root.get_mut(section).and_then(Node::as_map_mut) {
            let is_own_file =
                |node: &Node| matches!(section, Key::Secrets | Key::Configs) && node.get(Key::External).is_blank();
            let dropped = resources.iter().filter(|(name, node)| !used.contains(*name) && is_own_file(node));
            files.extend(dropped.map(|(name, node)| Located { value: name.into(), span: node.key_span }));
            resources.retain(|name, _| used.contains(name));
        }
    }
    files
}
