//! Checks that need the whole project: names, undefined things and cycles.

use std::collections::{BTreeMap, HashMap};

use davit_document::{Code, Diagnostic, Map, Node, Report, Span, quoted_list};

use crate::Key;
use crate::complete::names_used;
use crate::conflicts::{self, conflict};
use crate::load::Loader;

impl Loader<'_> {
    pub(crate) fn check_consistency(&mut self, root: &Node, disabled: &Map) {
        let services = root.get(Key::Services);
        for (section, noun, code) in [
            (Key::Volumes, "volume", Code::UndefinedVolume),
            (Key::Networks, "network", Code::UndefinedNetwork),
            (Key::Secrets, "secret", Code::UndefinedSecret),
            (Key::Configs, "config", Code::UndefinedConfig),
            (Key::Models, "model", Code::UndefinedModel),
        ] {
            self.undefined(root, section, noun, code);
            root.get(section).entries().for_each(|(name, resource)| self.check_resource(section, name, resource));
        }
        let mut container_names = HashMap::new();
        for (name, service) in services.entries() {
            check_name(name, service, self.report);
            self.check_service(name, service, services, disabled);
            self.check_dependencies(name, service, services, disabled);
            if let Some(own) = service.get(Key::ContainerName).present()
                && let Some(other) = container_names.insert(own.text(), own.span)
            {
                self.report.add(conflict("two services have the same `container_name`", other, own.span));
            }
        }
        check_cycles(services, self.report);
    }

    fn undefined(&mut self, root: &Node, section: Key, noun: &str, code: Code) {
        let defined = root.get(section);
        let mut uses: BTreeMap<&str, Vec<(&str, Span)>> = BTreeMap::new();
        for (user, service) in root.get(Key::Services).entries() {
            for (name, span) in names_used(service, section).into_iter().filter(|(name, _)| defined.get(name).is_null())
            {
                uses.entry(name).or_default().push((user, span));
            }
        }
        for (name, places) in uses {
            let error = Diagnostic::error(code, format!("the {noun} `{name}` is not defined"));
            let folder = if section == Key::Volumes {
                format!(", or write `./{name}` if it is a folder")
            } else {
                String::new()
            };
            self.report.add(
                (places
                    .into_iter()
                    .fold(error, |error, (user, span)| error.at(span, format!("`{user}` uses it here"))))
                .maybe_help(defined.as_map().and_then(|defined| self.suggester.among_keys(name, defined)))
                .help(format!("add `{name}:` under the top-level `{section}`{folder}")),
            );
        }
    }

    fn check_resource(&mut self, section: Key, name: &str, resource: &Node) {
        let set = |keys: &[Key]| -> Vec<(Key, Span)> {
            keys.iter().filter_map(|key| Some((*key, resource.get(key).present()?.key_span))).collect()
        };
        let external = resource.get(Key::External);
        let origins: &[Key] = match section {
            Key::Secrets => &[Key::File, Key::Environment],
            Key::Configs => &[Key::File, Key::Environment, Key::Content],
            Key::Volumes => &[],
            _ => return,
        };
        check_name(name, resource, self.report);
        if let (true, Key::Volumes, Some((key, span))) =
            (external.is_true(), section, set(&[Key::Driver, Key::DriverOpts, Key::Labels]).first())
        {
            self.report.add(conflict(
                format!("`{name}` is external, so it cannot have `{key}`"),
                external.key_span,
                *span,
            ));
        }
        match set(origins)[..] {
            [(first, first_span), (second, second_span), ..] => {
                self.report.add(conflict(
                    format!("`{name}` has both `{first}` and `{second}`"),
                    first_span,
                    second_span,
                ));
            }
            [] if !origins.is_empty()
                && !external.is_true()
                && resource.get(Key::Driver).is_null()
                && !self.refused.any_in(resource.span) =>
            {
                let error = Diagnostic::error(Code::MissingKey, format!("`{name}` has no source"));
                let help = format!("add one of {}, or `external: true`", quoted_list(origins));
                self.report.add(error.at(resource.key_span, "").help(help));
            }
            _ => {}
        }
    }

    fn check_service(&mut self, name: &str, service: &Node, services: &Node, disabled: &Map) {
        if [Key::Image, Key::Build, Key::Provider].into_iter().all(|key| service.get(key).is_blank())
            && !self.refused.any_in(service.span)
        {
            let error =
                Diagnostic::error(Code::MissingKey, format!("service `{name}` has neither `image` nor `build`"));
            self.report.add(error.at(service.key_span, "").help("give it an `image`"));
        }
        conflicts::check(name, service, self.report);
        for (_, context) in service.dig(&[Key::Build, Key::AdditionalContexts]).entries() {
            if let Some(wanted) = context.text().strip_prefix("service:")
                && disabled.get(wanted).unwrap_or(services.get(wanted)).get(Key::Build).is_null()
            {
                let error = Diagnostic::error(Code::UndefinedService, format!("no service `{wanted}` has a `build`"));
                self.report.add(error.at(context.span, "").help("name a service that is built"));
            }
        }
    }

    fn check_dependencies(&mut self, name: &str, service: &Node, services: &Node, disabled: &Map) {
        for (wanted, dependency) in
            service.get(Key::DependsOn).entries().filter(|(wanted, _)| services.get(wanted).is_null())
        {
            let (cause, help) =
                match disabled.get(wanted).and_then(|service| service.get(Key::Profiles).items().first()) {
                    Some(_) if !dependency.get(Key::Required).is_true() => continue,
                    Some(profile) => ("is in no active profile", Some(format!("add `--profile {}`", profile.text()))),
                    None => {
                        ("is not defined", services.as_map().and_then(|known| self.suggester.among_keys(wanted, known)))
                    }
                };
            let error =
                Diagnostic::error(Code::UndefinedService, format!("`{name}` depends on `{wanted}`, which {cause}"));
            self.report.add(
                error
                    .at(dependency.key_span, "")
                    .help(help.unwrap_or_else(|| "define it, or remove the dependency".into())),
            );
        }
    }
}

fn check_name(name: &str, node: &Node, report: &mut Report) {
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        let error = Diagnostic::error(Code::BadValue, format!("Compose does not allow the name `{name}`"));
        report.add(error.at(node.key_span, "").help("use letters, digits, `.`, `_` and `-`"));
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
        let mut path = vec![(start, service.get(Key::DependsOn).entries())];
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
                        Diagnostic::error(Code::Cycle, format!("services depend on each other: {}", cycle.join(" → ")));
                    return report.add(error.at(edge.key_span, "").help("remove one of these dependencies"));
                }
                Some((next, _, None)) => {
                    finished.insert(next, false);
                    path.push((next, services.get(next).get(Key::DependsOn).entries()));
                }
            }
        }
    }
}
