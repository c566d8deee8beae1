//! Checks that need the whole project: references, cycles, and keys that contradict each other.

use std::collections::{BTreeMap, HashMap};

use davit_document::{Diagnostic, Map, Node, Report, Span, did_you_mean, quoted_list};

use crate::complete::references;

pub(crate) fn check(root: &Node, disabled: &Map, report: &mut Report) {
    let services = root.get("services");
    for (section, noun, code) in [
        ("volumes", "volume", "undefined-volume"),
        ("networks", "network", "undefined-network"),
        ("secrets", "secret", "undefined-secret"),
        ("configs", "config", "undefined-config"),
        ("models", "model", "undefined-model"),
    ] {
        undefined(root, section, noun, code, report);
        root.get(section).entries().for_each(|(name, resource)| check_resource(section, name, resource, report));
    }
    let mut container_names = HashMap::new();
    for (name, service) in services.entries() {
        check_name(name, service, report);
        check_service(name, service, report);
        check_dependencies(name, service, services, disabled, report);
        if let Some(own) = service.get("container_name").present()
            && let Some(other) = container_names.insert(own.text(), own.span)
        {
            report.add(conflict("two services have the same `container_name`", other, own.span));
        }
    }
    check_cycles(services, report);
}

fn undefined(root: &Node, section: &str, noun: &str, code: &'static str, report: &mut Report) {
    let defined = root.get(section);
    let mut uses: BTreeMap<&str, Vec<(&str, Span)>> = BTreeMap::new();
    for (user, service) in root.get("services").entries() {
        for (name, span) in references(service, section).into_iter().filter(|(name, _)| defined.get(name).is_null()) {
            uses.entry(name).or_default().push((user, span));
        }
    }
    for (name, places) in uses {
        let error = Diagnostic::error(code, format!("the {noun} `{name}` is not defined"));
        let folder =
            if section == "volumes" { format!(", or write `./{name}` if it is a folder") } else { String::new() };
        report.add(
            (places.into_iter().fold(error, |error, (user, span)| error.at(span, format!("`{user}` uses it here"))))
                .maybe_help(did_you_mean(name, defined.entries().map(|(name, _)| name)))
                .help(format!("add `{name}:` under the top-level `{section}`{folder}")),
        );
    }
}

fn conflict(message: impl Into<String>, first: Span, second: Span) -> Diagnostic {
    Diagnostic::error("conflicting-keys", message).also(first, "").at(second, "").help("remove or change one of them")
}

fn check_name(name: &str, node: &Node, report: &mut Report) {
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        let error = Diagnostic::error("bad-value", format!("Compose does not allow the name `{name}`"));
        report.add(error.at(node.key_span, "").help("use letters, digits, `.`, `_` and `-`"));
    }
}

fn check_resource(section: &str, name: &str, resource: &Node, report: &mut Report) {
    let set = |keys: &[&'static str]| -> Vec<(&str, Span)> {
        keys.iter().filter_map(|key| Some((*key, resource.get(key).present()?.key_span))).collect()
    };
    let external = resource.get("external");
    let origins: &[&str] = match section {
        "secrets" => &["file", "environment"],
        "configs" => &["file", "environment", "content"],
        "volumes" => &[],
        _ => return,
    };
    check_name(name, resource, report);
    if let (true, "volumes", Some((key, span))) =
        (external.is_true(), section, set(&["driver", "driver_opts", "labels"]).first())
    {
        report.add(conflict(format!("`{name}` is external, so it cannot have `{key}`"), external.key_span, *span));
    }
    match set(origins)[..] {
        [(first, first_span), (second, second_span), ..] => {
            report.add(conflict(format!("`{name}` has both `{first}` and `{second}`"), first_span, second_span));
        }
        [] if !origins.is_empty()
            && external.is_null()
            && resource.get("driver").is_null()
            && !report.has_error_in(resource.span) =>
        {
            let message = format!("`{name}` needs one of {}, or `external: true`", quoted_list(origins));
            report.add(Diagnostic::error("missing-key", message).at(resource.key_span, ""));
        }
        _ => {}
    }
}

fn check_service(name: &str, service: &Node, report: &mut Report) {
    if ["image", "build", "provider"].into_iter().all(|key| service.get(key).is_blank())
        && !report.has_error_in(service.span)
    {
        let error = Diagnostic::error("missing-key", format!("`{name}` has neither `image` nor `build`"));
        report.add(error.at(service.key_span, "").help("give it an `image`"));
    }
    let at = |path: &str| service.dig(&path.split('.').collect::<Vec<_>>());
    for (first, second, may_agree) in [
        ("network_mode", "networks", false),
        ("build.dockerfile", "build.dockerfile_inline", false),
        ("scale", "deploy.replicas", true),
        ("cpus", "deploy.resources.limits.cpus", true),
        ("mem_limit", "deploy.resources.limits.memory", true),
        ("mem_reservation", "deploy.resources.reservations.memory", true),
        ("pids_limit", "deploy.resources.limits.pids", true),
    ] {
        if !at(first).is_blank() && !at(second).is_blank() && !(may_agree && at(first) == at(second)) {
            let message = format!("`{first}` and `{second}` of `{name}` contradict each other");
            report.add(conflict(message, at(first).key_span, at(second).key_span));
        }
    }
    let replicas = service.dig(&["deploy", "replicas"]).present().unwrap_or(service.get("scale"));
    if let (Some(2..), Some(container_name)) = (replicas.as_int(), service.get("container_name").present()) {
        let message = format!("`{name}` has a `container_name`, so Compose cannot run several replicas");
        report.add(conflict(message, container_name.key_span, replicas.key_span));
    }
    if replicas.as_int().is_some_and(|count| !(0..=i64::from(i32::MAX)).contains(&count)) {
        report.add(Diagnostic::error("bad-value", "this cannot be a number of replicas").at(replicas.span, ""));
    }
    for mount in service.get("volumes").items() {
        if mount.get("type").text() == "bind" && mount.get("source").is_blank() {
            report.add(Diagnostic::error("missing-key", "a bind mount needs `source`").at(mount.span, ""));
        }
    }
}

fn check_dependencies(name: &str, service: &Node, services: &Node, disabled: &Map, report: &mut Report) {
    for (wanted, dependency) in service.get("depends_on").entries().filter(|(wanted, _)| services.get(wanted).is_null())
    {
        let (cause, help) = match disabled.get(wanted).and_then(|service| service.get("profiles").items().first()) {
            Some(_) if !dependency.get("required").is_true() => continue,
            Some(profile) => ("is in no active profile", Some(format!("add `--profile {}`", profile.text()))),
            None => ("is not defined", did_you_mean(wanted, services.entries().map(|(name, _)| name))),
        };
        let error = Diagnostic::error("undefined-service", format!("`{name}` depends on `{wanted}`, which {cause}"));
        report.add(error.at(dependency.key_span, "").maybe_help(help));
    }
}

/// A depth-first search with a stack of its own, since a chain of dependencies may be long.
fn check_cycles(services: &Node, report: &mut Report) {
    let mut finished: HashMap<&str, bool> = HashMap::new();
    for (start, service) in services.entries() {
        if finished.contains_key(start) {
            continue;
        }
        finished.insert(start, false);
        let mut path = vec![(start, service.get("depends_on").entries())];
        while let Some((name, dependencies)) = path.last_mut() {
            match dependencies.next().map(|(next, edge)| (next, edge, finished.get(next))) {
                None => {
                    finished.insert(name, true);
                    path.pop();
                }
                Some((_, _, Some(true))) => {}
                Some((next, edge, Some(false))) => {
                    let cycle: Vec<&str> =
                        path.iter().map(|(name, _)| *name).skip_while(|name| *name != next).chain([next]).collect();
                    let error =
                        Diagnostic::error("cycle", format!("services depend on each other: {}", cycle.join(" → ")));
                    return report.add(error.at(edge.key_span, "").help("remove one of these dependencies"));
                }
                Some((next, _, None)) => {
                    finished.insert(next, false);
                    path.push((next, services.dig(&[next, "depends_on"]).entries()));
                }
            }
        }
    }
}
