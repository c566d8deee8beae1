//! Keys of one service that contradict or need each other.

use std::collections::HashMap;

use davit_document::{Code, Diagnostic, Node, Report, Span};

use crate::Key;

pub(crate) fn conflict(message: impl Into<String>, first: Span, second: Span) -> Diagnostic {
    Diagnostic::error(Code::ConflictingKeys, message)
        .also(first, "")
        .at(second, "")
        .help("remove or change one of them")
}

pub(crate) fn check(name: &str, service: &Node, report: &mut Report) {
    exclusive_keys(name, service, report);
    resources(name, service, report);
    replicas(name, service, report);
    mounts(name, service, report);
    devices(service, report);
    let (platform, platforms) = (service.get(Key::Platform), service.dig(&[Key::Build, Key::Platforms]));
    if !platform.is_blank() && !platforms.is_blank() && !platforms.items().contains(platform) {
        let message = format!("`build.platforms` of `{name}` does not include its `platform`");
        report.add(conflict(message, platform.key_span, platforms.key_span));
    }
    for rule in service.dig(&[Key::Develop, Key::Watch]).items() {
        if rule.get(Key::Action).text().starts_with("sync") {
            require(rule, Key::Target, "a rule that syncs", report);
        }
    }
}

fn require(node: &Node, key: Key, what: &str, report: &mut Report) {
    if node.get(key).is_blank() {
        let error = Diagnostic::error(Code::MissingKey, format!("{what} needs `{key}`"));
        report.add(error.at(node.span, "").help(format!("add `{key}`")));
    }
}

fn exclusive_keys(name: &str, service: &Node, report: &mut Report) {
    for (owner, first, second) in
        [(service, Key::NetworkMode, Key::Networks), (service.get(Key::Build), Key::Dockerfile, Key::DockerfileInline)]
    {
        if !owner.get(first).is_blank() && !owner.get(second).is_blank() {
            let message = format!("`{first}` and `{second}` of `{name}` contradict each other");
            report.add(conflict(message, owner.get(first).key_span, owner.get(second).key_span));
        }
    }
}

/// Once there is a `limits` or `reservations`, Compose wants it to repeat each of the older keys.
fn resources(name: &str, service: &Node, report: &mut Report) {
    for (older, group, key) in [
        (Key::Cpus, Key::Limits, Key::Cpus),
        (Key::MemLimit, Key::Limits, Key::Memory),
        (Key::PidsLimit, Key::Limits, Key::Pids),
        (Key::MemReservation, Key::Reservations, Key::Memory),
    ] {
        let (own, deployed) = (service.get(older), service.dig(&[Key::Deploy, Key::Resources, group]));
        if !own.is_blank() && !deployed.is_null() && own != deployed.get(key) {
            let path = format!("deploy.resources.{group}.{key}");
            let error = Diagnostic::error(Code::ConflictingKeys, format!("`{older}` and `{path}` of `{name}` differ"));
            let error = error.also(own.key_span, "").at(deployed.get(key).key_span.or(deployed.key_span), "");
            report.add(error.help(format!("set only `{path}`")));
        }
    }
}

fn replicas(name: &str, service: &Node, report: &mut Report) {
    let scale = service.get(Key::Scale);
    let replicas = service.dig(&[Key::Deploy, Key::Replicas]).present().unwrap_or(scale);
    if !scale.is_null() && scale != replicas {
        let message = format!("`scale` and `deploy.replicas` of `{name}` differ");
        report.add(conflict(message, scale.key_span, replicas.key_span));
    }
    if let (Some(2..), Some(container_name)) = (replicas.as_int(), service.get(Key::ContainerName).present()) {
        let message = format!("`{name}` has a `container_name`, so Compose cannot run several replicas");
        report.add(conflict(message, container_name.key_span, replicas.key_span));
    }
}

fn mounts(name: &str, service: &Node, report: &mut Report) {
    let volumes = service.get(Key::Volumes).items();
    for bind in volumes.iter().filter(|mount| mount.get(Key::Type).text() == "bind") {
        require(bind, Key::Source, "a bind mount", report);
    }
    let tmpfs = service.get(Key::Tmpfs).items().iter().map(|item| (item.text().split(':').next(), item.span));
    let mut taken = HashMap::new();
    for (target, span) in tmpfs.chain(volumes.iter().map(|mount| (mount.get(Key::Target).as_str(), mount.span))) {
        if let Some(first) = target.and_then(|target| taken.insert(target, span)) {
            report.add(conflict(format!("service `{name}` mounts two things at the same path"), first, span));
        }
    }
}

fn devices(service: &Node, report: &mut Report) {
    let reserved = service.dig(&[Key::Deploy, Key::Resources, Key::Reservations, Key::Devices]).items();
    for request in reserved.iter().filter(|request| request.get(Key::Capabilities).is_null()) {
        require(request, Key::Capabilities, "a reserved device", report);
    }
    for request in reserved.iter().chain(service.get(Key::Gpus).items()) {
        if let (Some(count), Some(ids)) = (request.get(Key::Count).present(), request.get(Key::DeviceIds).present()) {
            report.add(conflict("a device has both `count` and `device_ids`", count.key_span, ids.key_span));
        }
    }
}
