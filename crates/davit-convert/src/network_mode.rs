//! `network_mode: container:NAME`, where that container is one of the project's own.

use davit_compose::{Condition, Dependency, Key, Project, Service};
use davit_document::{Code, Diagnostic, Located, Report, Value, text};

/// Writes it as `service:NAME`. Leaving it out would send the traffic past a VPN, so any other container is an error.
pub(crate) fn resolve_containers(project: &mut Project, report: &mut Report) {
    for position in 0..project.services.len() {
        let mode = project.services[position].keys.get(Key::NetworkMode);
        let (Some(container), span) = (mode.text().strip_prefix("container:"), mode.span) else { continue };
        let others = project.services.iter().enumerate().filter(|(other, _)| *other != position);
        let Some((_, owner)) = others.into_iter().find(|(_, other)| has_container(project, other, container)) else {
            let message = "no active service of this project has this container, and only one pod can share a network";
            let help = "move that container's service into this project, and write `network_mode: service:NAME`";
            report.add(Diagnostic::error(Code::UndefinedService, message).at(span, "").help(help));
            continue;
        };
        let (owner, service) = (owner.name.value.clone(), &mut project.services[position]);
        service.keys.branch(Key::NetworkMode).value = Value::Text(text!("service:{owner}"));
        if service.dependencies.iter().all(|edge| edge.service.value != owner) {
            let owner = Located { value: owner, span };
            let edge = Dependency { service: owner, condition: Condition::Started, required: true, restart: true };
            service.dependencies.push(edge);
        }
    }
}

fn has_container(project: &Project, service: &Service, container: &str) -> bool {
    match service.keys.get(Key::ContainerName).as_str() {
        Some(name) => name == container,
        None => {
            ['-', '_'].iter().any(|mark| container == format!("{}{mark}{}{mark}1", project.name, service.name.value))
        }
    }
}
