//! A service's container.

use davit_compose::Key;
use davit_document::{Code, Diagnostic, Map, Node, Report};
use davit_object::helper::kubelet_escaped;
use davit_object::names::is_image;

use super::files::Files;
use super::helper::pull_policy;
use super::host_names::Rewriter;
use super::inputs::PodInputs;
use super::{docker_defaults, environment, health, hooks, image_hosts, mount_warnings, mounts, resources, security};
use crate::images::ImageSource;
use crate::plan::{ContainerType, Plan, Service};

pub(super) fn build(
    plan: &Plan,
    service: &Service,
    files: &mut Files,
    inputs: &mut PodInputs,
    rewriter: &mut Rewriter,
    report: &mut Report,
) -> Map {
    let drain = docker_defaults::drain(plan, service).filter(|_| service.container_type == ContainerType::Main);
    mount_warnings::check(plan, service, report);
    let container = Map::of("name", plan.naming.container(&service.identity))
        .with("image", image(service, report))
        .with("imagePullPolicy", pull_policy(service))
        .with_all(command(plan, service, rewriter, report))
        .with_any("workingDir", service.get(Key::WorkingDir).clone())
        .with_any("ports", (plan.style.container_ports)(service.compose))
        .with_all(environment::fields(plan, service, inputs, rewriter, report))
        .with_any("resources", resources::build(service, report))
        .with_any("volumeMounts", mounts::build(plan, service, files, inputs, rewriter, report))
        .with_any(
            "securityContext",
            security::with_non_root(plan, service, security::container_context(service, report)),
        )
        .with_any("stdin", service.get(Key::StdinOpen).clone())
        .with_any("tty", service.get(Key::Tty).clone())
        .with_any("lifecycle", hooks::lifecycle(service, rewriter, report).with("preStop", drain))
        .with_all(health::probes(plan, service, rewriter, report));
    container.with("restartPolicy", matches!(service.container_type, ContainerType::Sidecar { .. }).then_some("Always"))
}

fn image(service: &Service, report: &mut Report) -> Node {
    let name = &service.image.reference;
    match service.image.source {
        ImageSource::CommandLine => name.into(),
        ImageSource::Build => {
            let message = "a service with only `build` has no image that a cluster can pull";
            report.add(
                (service.warning(Code::ImageNotPushed, message))
                    .at(
                        service.get(Key::Build).key_span,
                        format!("`{}` gets Compose's name for it, `{name}`", service.name()),
                    )
                    .help("build and push it, then pass `--image SERVICE=IMAGE` or add the key `image`; `davit up` does all that itself"),
            );
            name.into()
        }
        ImageSource::ComposeFile(span) => {
            if !is_image(name) {
                let error = Diagnostic::error(Code::BadValue, format!("`{name}` is not the name of an image"));
                report.add(error.at(span, "").help("is a variable in it empty?"));
            }
            Node::from(name).at(span)
        }
    }
}

/// The fields `command` and `args`.
fn command(plan: &Plan, service: &Service, rewriter: &mut Rewriter, report: &mut Report) -> Map {
    let (image_entrypoint, image_command) = image_hosts::command(service, rewriter, report);
    let entrypoint = service.compose.entrypoint.as_deref().or(image_entrypoint.as_deref());
    let command = service.compose.command.as_deref().or(image_command.as_deref());
    if command.is_some_and(<[_]>::is_empty) && entrypoint.is_none() {
        let help = "to keep the image's own command from running, write its `entrypoint` too";
        report.add(service.not_carried(service.get(Key::Command), "an empty `command`", help));
    }
    let entrypoint =
        entrypoint.map(|words| if matches!(words, [only] if only.value.is_empty()) { &[][..] } else { words });
    let command = command.unwrap_or_default();
    let (program, arguments) = match entrypoint {
        // An empty entrypoint takes the image's away, so that the command stands alone.
        Some([]) => (command, &[][..]),
        _ => (entrypoint.unwrap_or_default(), command),
    };
    if entrypoint.is_some() && program.is_empty() {
        let help = "give the service a `command`, or the image's own entrypoint runs";
        report.add(service.not_carried(service.get(Key::Entrypoint), "an empty `entrypoint` on its own", help));
    }
    let words = rewriter.command(service, "the command", program.iter().chain(arguments), report);
    let escape = if plan.style.escapes_commands { kubelet_escaped } else { |word: &str| word.into() };
    let mut words = words.into_iter().map(|word| Node::from(escape(&word.value)).at(word.span));
    Map::new().with_any("command", Node::list(words.by_ref().take(program.len()))).with_any("args", Node::list(words))
}
