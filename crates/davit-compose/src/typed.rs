//! The model to a [`Project`].

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use davit_document::{Code, Diagnostic, Located, Map, Node, Report, Sources, Span, Text, Value, clean_path, text};

use crate::Key;
use crate::load::{IncludedValues, Scope};
use crate::project::*;
use crate::syntax::mount::unexpanded_source;
use crate::syntax::port::{self, PortError};
use crate::syntax::size;

pub(crate) fn project(mut root: Node, scope: Scope, included: &IncludedValues, report: &mut Report) -> Project {
    let mut faults = Report::default();
    let typed = |(name, node)| service(name, node, &report.sources, &mut faults);
    let mut services = Vec::from_iter(take(&mut root, Key::Services).into_iter().map(typed));
    report.diagnostics.extend(faults.diagnostics);
    services.sort_by_cached_key(|service| service.name.value.clone());
    for Variable { name, value } in services.iter().flat_map(|service| &service.environment) {
        report.sources.secrets.note(&name.value, value.as_deref().unwrap_or_default());
    }
    for name in root.get(Key::Secrets).entries().filter_map(|(_, secret)| secret.get(Key::Environment).present()) {
        report.sources.secrets.mark(name.text(), value_of(name, &scope, included).map_or("", |value| value));
    }
    let mut resources = |section: Key| -> BTreeMap<Text, Resource> {
        take(&mut root, section).into_iter().map(|(name, node)| (name, resource(node, &scope, included))).collect()
    };
    Project {
        services,
        volumes: resources(Key::Volumes),
        networks: resources(Key::Networks),
        secrets: resources(Key::Secrets),
        configs: resources(Key::Configs),
        name: root.get(Key::Name).text().into(),
        name_span: Span::NOWHERE,
        is_named_by_files: false,
        extensions: root
            .entries()
            .filter(|(key, _)| key.starts_with("x-"))
            .map(|(key, node)| (key, node.clone()))
            .collect::<Map>()
            .into(),
        declared_volumes: Vec::new(),
        inactive: Vec::new(),
        unmounted: Vec::new(),
        unmounted_secrets: BTreeMap::new(),
        unset: Vec::new(),
        folder: scope.folder,
        variables: scope.variables.0.into_iter().collect(),
    }
}

fn take(node: &mut Node, key: Key) -> Map {
    node.get_mut(key).and_then(Node::as_map_mut).map(std::mem::take).unwrap_or_default()
}

fn located(node: &Node) -> Option<Located<Text>> {
    node.as_str().filter(|text| !text.is_empty()).map(|text| Located { value: text.into(), span: node.span })
}

fn optional(node: &Node) -> Option<Text> {
    located(node).map(|text| text.value)
}

fn words(node: &Node) -> Option<Vec<Located<Text>>> {
    Some(node.present()?.items().iter().map(|word| Located { value: word.text().into(), span: word.span }).collect())
}

fn labels(node: &Node) -> Vec<Label> {
    let label = |(name, node): (&str, &Node)| Label {
        name: Located { value: name.into(), span: node.key_span },
        value: Located { value: node.text().into(), span: node.span },
    };
    node.get(Key::Labels).entries().map(label).collect()
}

pub(crate) fn service(name: Text, mut node: Node, sources: &Sources, report: &mut Report) -> Service {
    let variable = |(name, node): (Text, Node)| Variable {
        name: Located { value: name, span: node.key_span },
        value: if let Value::Text(value) = node.value { Some(value) } else { None },
    };
    let mut environment: Vec<Variable> = take(&mut node, Key::Environment).into_iter().map(variable).collect();
    environment.sort_by(|a, b| a.name.value.cmp(&b.name.value));
    // Compose leaves a value without a name, and the ports below, for the engine to refuse.
    if let Some(nameless) = environment.first().filter(|first| first.name.value.is_empty() && first.value.is_some()) {
        let error = Diagnostic::error(Code::BadValue, "this variable has no name");
        report.add(error.at(nameless.name.span, "").help("write `NAME=value`"));
    }
    environment.retain(|variable| !variable.name.value.is_empty());
    let mut refuse = |node: &Node, error: PortError| {
        report.add(
            Diagnostic::error(Code::BadValue, "this is not a valid port").at(node.span, "").help(error.to_string()),
        );
    };
    let ports = node.get(Key::Ports).items().iter().filter(|node| !node.get(Key::Target).is_null());
    let ports = ports.filter_map(|node| published_port(node).map_err(|error| refuse(node, error)).ok()).collect();
    let exposed = |node: &Node| {
        let (ports, name) = port::ports_and_protocol(node.text()).map_err(|error| refuse(node, error)).ok()?;
        Some(Located { value: (ports, protocol(&name)), span: node.span })
    };
    let replicas = node.dig(&[Key::Deploy, Key::Replicas]).present().unwrap_or(node.get(Key::Scale));
    let deployed = node.dig(&[Key::Deploy, Key::Resources]);
    let files = |key: Key, folder: &str| node.get(key).items().iter().map(|item| file_mount(item, folder)).collect();
    Service {
        name: Located { value: name, span: node.key_span },
        image: located(node.get(Key::Image)),
        entrypoint: words(node.get(Key::Entrypoint)),
        command: words(node.get(Key::Command)),
        environment,
        labels: labels(&node),
        ports,
        expose: node.get(Key::Expose).items().iter().filter_map(exposed).collect(),
        mounts: node
            .get(Key::Volumes)
            .items()
            .iter()
            .map(|node| mount(node, sources))
            .chain(node.get(Key::Tmpfs).items().iter().map(tmpfs))
            .collect(),
        secrets: files(Key::Secrets, "/run/secrets"),
        configs: files(Key::Configs, "/"),
        dependencies: node.get(Key::DependsOn).entries().map(dependency).collect(),
        healthcheck: healthcheck(node.get(Key::Healthcheck)),
        replicas: replicas.as_int().map(|value| Located { value, span: replicas.span }),
        limits: resources(deployed.get(Key::Limits), node.get(Key::Cpus), node.get(Key::MemLimit)),
        reservations: resources(deployed.get(Key::Reservations), &Node::default(), node.get(Key::MemReservation)),
        keys: node,
    }
}

fn protocol(name: &str) -> Protocol {
    match name {
        "udp" => Protocol::Udp,
        "sctp" => Protocol::Sctp,
        _ => Protocol::Tcp,
    }
}

fn published_port(node: &Node) -> Result<Port, PortError> {
    let (targets, name) = port::ports_and_protocol(&text!(
        "{}/{}",
        node.get(Key::Target).as_int().unwrap_or_default(),
        node.get(Key::Protocol).text()
    ))?;
    let published = optional(node.get(Key::Published)).map(|ports| port::range(&ports)).transpose()?;
    Ok(Port {
        target: *targets.start(),
        published: published.map(|ports| *ports.start()).filter(|port| *port > 0),
        protocol: protocol(&name),
        name: optional(node.get(Key::Name)),
        app_protocol: optional(node.get(Key::AppProtocol)),
        local_only: node.get(Key::HostIp).text().parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback()),
        span: node.span,
    })
}

fn mount(node: &Node, sources: &Sources) -> Mount {
    let kind = node.get(Key::Type).text();
    let source = match (kind, optional(node.get(Key::Source))) {
        ("volume", Some(name)) => MountSource::Volume(name),
        ("volume", None) => MountSource::Anonymous,
        ("bind", Some(path)) => MountSource::Bind(clean_path(Path::new(&path))),
        ("image", Some(image)) => MountSource::Image(image),
        ("tmpfs", _) => MountSource::Tmpfs { bytes: node.dig(&[Key::Tmpfs, Key::Size]).as_int() },
        _ => MountSource::Other,
    };
    let is_bind = matches!(source, MountSource::Bind(_));
    Mount {
        source,
        no_copy: node.get(Key::Volume).get("nocopy").is_true(),
        written_source: is_bind.then(|| unexpanded_source(sources.written(node.get(Key::Source).span))).flatten(),
        target: in_container("/", node.get(Key::Target).text()),
        read_only: node.get(Key::ReadOnly).is_true(),
        subpath: optional(node.dig(&[kind, Key::Subpath.name()])),
        span: node.span,
    }
}

/// `/run:size=64m,ro`
fn tmpfs(node: &Node) -> Mount {
    let (target, options) = node.text().split_once(':').unwrap_or((node.text(), ""));
    Mount {
        no_copy: false,
        written_source: None,
        source: MountSource::Tmpfs {
            bytes: options.split(',').find_map(|option| size::parse(option.strip_prefix("size=")?)),
        },
        target: in_container("/", target),
        read_only: options.split(',').any(|option| option == "ro"),
        subpath: None,
        span: node.span,
    }
}

fn in_container(folder: &str, path: &str) -> Text {
    clean_path(&Path::new(folder).join(path)).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/").into()
}

fn file_mount(node: &Node, folder: &str) -> FileMount {
    let source = node.get(Key::Source).text();
    FileMount {
        source: source.into(),
        target: in_container(folder, optional(node.get(Key::Target)).as_deref().unwrap_or(source)),
        mode: node.get(Key::Mode).as_int(),
        uid: located(node.get(Key::Uid)),
        gid: located(node.get(Key::Gid)),
        span: node.span,
    }
}

fn dependency((name, node): (&str, &Node)) -> Dependency {
    let condition = match node.get(Key::Condition).text() {
        "service_healthy" => Condition::Healthy,
        "service_completed_successfully" => Condition::Completed,
        _ => Condition::Started,
    };
    Dependency {
        service: Located { value: name.into(), span: node.key_span },
        condition,
        required: node.get(Key::Required).is_true(),
        restart: node.get(Key::Restart).is_true(),
    }
}

fn healthcheck(node: &Node) -> Option<Healthcheck> {
    let mut test =
        node.present().filter(|node| !node.get(Key::Disable).is_true())?.get(Key::Test).items().iter().map(Node::text);
    let command = match test.next() {
        Some("NONE") => return None,
        Some("CMD-SHELL") => ["/bin/sh", "-c"].into_iter().chain(test).map(Text::from).collect(),
        _ => test.map(Text::from).collect(),
    };
    // To the engine, zero means the default.
    let positive = |key: Key| node.get(key).as_int().filter(|number| *number > 0);
    let duration = |key: Key| positive(key).map(|nanoseconds| Duration::from_nanos(nanoseconds.unsigned_abs()));
    Some(Healthcheck {
        command,
        interval: duration(Key::Interval),
        timeout: duration(Key::Timeout),
        start_period: duration(Key::StartPeriod),
        start_interval: duration(Key::StartInterval),
        retries: positive(Key::Retries),
        span: node.key_span,
    })
}

fn resources(deployed: &Node, cpus: &Node, memory: &Node) -> Resources {
    let cpus = [deployed.get(Key::Cpus), cpus].into_iter().find_map(|node| match node.value {
        Value::Float(value) if value > 0.0 => Some(Located { value, span: node.span }),
        _ => None,
    });
    let bytes = |node: &Node| node.as_int().filter(|bytes| *bytes > 0).map(|value| Located { value, span: node.span });
    Resources { cpus, memory: bytes(deployed.get(Key::Memory)).or_else(|| bytes(memory)) }
}

/// `name` is the `environment` of a secret or config.
fn value_of<'v>(name: &Node, scope: &'v Scope, included: &'v IncludedValues) -> Option<&'v Text> {
    let own = included.iter().find(|(span, _)| *span == name.span).map(|(_, value)| value);
    own.or_else(|| scope.variables.get(name.text()))
}

pub(crate) fn resource(node: Node, scope: &Scope, included: &IncludedValues) -> Resource {
    let content = |key: Key, content: &dyn Fn(&str) -> Content| {
        node.get(key).as_str().map(|text| Located { value: content(text), span: node.get(key).span })
    };
    let variable = |name: &str| {
        let value = value_of(node.get(Key::Environment), scope, included);
        value.map_or_else(|| Content::Unset(name.into()), |value| Content::Text(value.clone()))
    };
    let name = located(node.get(Key::Name)).map(|name| Located { span: name.span.or(node.key_span), ..name });
    Resource {
        span: node.key_span,
        external: name.filter(|_| node.get(Key::External).is_true()),
        labels: labels(&node),
        content: (content(Key::File, &|path| Content::File(path.into())))
            .or_else(|| content(Key::Content, &|text| Content::Text(text.into())))
            .or_else(|| content(Key::Environment, &variable)),
        keys: node,
    }
}
