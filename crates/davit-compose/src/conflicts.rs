//! Keys of one service that contradict or need each other.

use std::collections::HashMap;

use davit_document::{Diagnostic, Node, Report, Span};

pub(crate) fn conflict(message: impl Into<String>, first: Span, second: Span) -> Diagnostic {
    Diagnostic::error("conflicting-keys", message).also(first, "").at(second, "").help("remove or change one of them")
}

pub(crate) fn check(name: &str, service: &Node, report: &mut Report) {
    exclusive_keys(name, service, report);
    resources(name, service, report);
    replicas(name, service, report);
    mounts(name, service, report);
    devices(service, report);
    let (platform, platforms) = (service.get("platform"), service.dig(&["build", "platforms"]));
    if !platform.is_blank() && !platforms.is_blank() && !platforms.items().contains(platform) {
        let message = format!("`build.platforms` of `{name}` lacks its `platform`");
        report.add(conflict(message, platform.key_span, platforms.key_span));
    }
    for rule in service.dig(&["develop", "watch"]).items() {
        if rule.get("action").text().starts_with("sync") {
            require(rule, "target", "a rule that syncs", report);
        }
    }
}

fn require(node: &Node, key: &str, what: &str, report: &mut Report) {
    if node.get(key).is_blank() {
        let error = Diagnostic::error("missing-key", format!("{what} needs `{key}`"));
        report.add(error.at(node.span, "").help(format!("add `{key}`")));
    }
}

fn exclusive_keys(name: &str, service: &Node, report: &mut Report) {
    for (owner, first, second) in
        [(service, "network_mode", "networks"), (service.get("build"), "dockerfile", "dockerfile_inline")]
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
        ("cpus", "limits", "cpus"),
        ("mem_limit", "limits", "memory"),
        ("pids_limit", "limits", "pids"),
        ("mem_reservation", "reservations", "memory"),
    ] {
        let (own, deployed) = (service.get(older), service.dig(&["deploy", "resources", group]));
        if !own.is_blank() && !deployed.is_null() && own != deployed.get(key) {
            let path = format!("deploy.resources.{group}.{key}");
            let error = Diagnostic::error("conflicting-keys", format!("`{older}` and `{path}` of `{name}` differ"));
            let error = error.also(own.key_span, "").at(deployed.get(key).key_span.or(deployed.key_span), "");
            report.add(error.help(format!("set only `{path}`")));
        }
    }
}

fn replicas(name: &str, service: &Node, report: &mut Report) {
    let scale = service.get("scale");
    let replicas = service.dig(&["deploy", "replicas"]).present().unwrap_or(scale);
    if !scale.is_null() && scale != replicas {
        let message = format!("`scale` and `deploy.replicas` of `{name}` differ");
        report.add(conflict(message, scale.key_span, replicas.key_span));
    }
    if let (Some(2..), Some(container_name)) = (replicas.as_int(), service.get("container_name").present()) {
        let message = format!("`{name}` has a `container_name`, so Compose cannot run several replicas");
        report.add(conflict(message, container_name.key_span, replicas.key_span));
    }
}

fn mounts(name: &str, service: &Node, report: &mut Report) {
    let volumes = service.get("volumes").items();
    for bind in volumes.iter().filter(|mount| mount.get("type").text() == "bind") {
        require(bind, "source", "a bind mount", report);
    }
    let tmpfs = service.get("tmpfs").items().iter().map(|item| (item.text().split(':').next(), item.span));
    let mut taken = HashMap::new();
    for (target, span) in tmpfs.chain(volumes.iter().map(|mount| (mount.get("target").as_str(), mount.span))) {
        if let Some(first) = target.and_then(|target| taken.insert(target, span)) {
            report.add(conflict(format!("`{name}` mounts two things at one path"), first, span));
        }
    }
}

fn devices(service: &Node, report: &mut Report) {
    let reserved = service.dig(&["deploy", "resources", "reservations", "devices"]).items();
    for request in reserved.iter().filter(|request| request.get("capabilities").is_null()) {
        require(request, "capabilities", "a reserved device", report);
    }
    for request in reserved.iter().chain(service.get("gpus").items()) {
        if let (Some(count), Some(ids)) = (request.get("count").present(), request.get("device_ids").present()) {
            report.add(conflict("a device has both `count` and `device_ids`", count.key_span, ids.key_span));
        }
    }
}
