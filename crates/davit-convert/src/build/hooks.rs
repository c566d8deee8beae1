//! `pre_start` to init containers; `post_start` and `pre_stop` to lifecycle handlers.

use davit_compose::Key;
use davit_document::{Located, Map, Node, Report, Text, shell_word, text};
use davit_object::helper::kubelet_escaped;
use davit_object::names::{LABEL_LENGTH, legal_name};

use super::host_names::Rewriter;
use super::security::run_as;
use crate::plan::{ContainerType, Service};

pub(super) fn lifecycle(service: &Service, rewriter: &mut Rewriter, report: &mut Report) -> Map {
    let signal = service.get(Key::StopSignal);
    if !matches!(signal.text().trim_start_matches("SIG"), "" | "TERM" | "15") {
        report.add(service.not_carried(
            signal,
            "`stop_signal`",
            "set `STOPSIGNAL` in the image, which Kubernetes honours",
        ));
    }
    let mut lifecycle = Map::new();
    for (key, field) in [(Key::PostStart, "postStart"), (Key::PreStop, "preStop")] {
        let hooks = service.get(key);
        if hooks.is_blank() {
            continue;
        } else if service.container_type == ContainerType::Init {
            report.add(service.not_carried(hooks, "a hook of an init container", "make it a step of the command"));
        } else {
            let command = Node::list(handler(service, hooks.items(), rewriter, report)).at(hooks.span);
            let handler = Map::of("exec", Map::of("command", command));
            lifecycle.set(field, Node::from(handler).at(hooks.span));
        }
    }
    lifecycle
}

/// Kubernetes runs one command with no settings of its own, so anything more takes a shell.
fn handler(service: &Service, hooks: &[Node], rewriter: &mut Rewriter, report: &mut Report) -> Vec<Text> {
    let mut steps = Vec::new();
    for hook in hooks {
        for key in [Key::User, Key::Privileged]
            .into_iter()
            .filter(|key| !hook.get(key).is_blank() && hook.get(key) != service.get(*key))
        {
            report.add(service.not_carried(
                hook.get(key),
                "a hook's own user or privilege",
                "the hook runs as its container does",
            ));
        }
        let (command, variables) =
            (hook_command(service, hook, rewriter, report), hook_variables(service, hook, rewriter, report));
        let folder = hook.get(Key::WorkingDir).as_str();
        if hooks.len() == 1 && variables.is_empty() && folder.is_none() {
            return command;
        }
        let assignments = variables.iter().map(|(name, value)| text!("{name}={value}"));
        let words: Vec<Text> = assignments.chain(command).map(|word| shell_word(&word)).collect();
        let change = folder.map(|folder| format!("cd {} && ", shell_word(folder))).unwrap_or_default();
        steps.push(format!("({change}env {})", words.join(" ")));
    }
    vec!["/bin/sh".into(), "-c".into(), steps.join(" && ").into()]
}

fn hook_command(service: &Service, hook: &Node, rewriter: &mut Rewriter, report: &mut Report) -> Vec<Text> {
    let words: Vec<_> = hook
        .get(Key::Command)
        .items()
        .iter()
        .map(|word| Located { value: word.text().into(), span: word.span })
        .collect();
    rewriter.command(service, "the hook", words.iter(), report).into_iter().map(|word| word.value).collect()
}

fn hook_variables<'n>(
    service: &Service,
    hook: &'n Node,
    rewriter: &mut Rewriter,
    report: &mut Report,
) -> Vec<(&'n str, Text)> {
    let variables = hook.get(Key::Environment).entries().filter(|(_, value)| !value.is_null());
    variables
        .map(|(name, value)| (name, rewriter.variable(service, name, value.text(), value.key_span, report)))
        .collect()
}

/// Each step sees the variables and files of the service's `container`.
pub(super) fn pre_start(service: &Service, container: &Map, rewriter: &mut Rewriter, report: &mut Report) -> Vec<Node> {
    let inherited = |key: &str| container.get(key).cloned().unwrap_or_default();
    let mut steps = Vec::new();
    for (hook, number) in service.get(Key::PreStart).items().iter().zip(1..) {
        let own = |key: Key| hook.get(key).present().filter(|value| *value != service.get(key)).cloned();
        let variables = hook_variables(service, hook, rewriter, report);
        let mut env = inherited("env").items().to_vec();
        env.retain(|variable| !variables.iter().any(|(name, _)| *name == variable.get("name").text()));
        let placed = |text: &str, key: Key| Node::from(kubelet_escaped(text)).at(hook.get(key).span);
        let variable =
            |(name, value): &(&str, Text)| Map::of("name", *name).with("value", placed(value, Key::Environment));
        env.extend(variables.iter().map(variable).map(Node::from));
        let mut security = inherited("securityContext").as_map().cloned().unwrap_or_default();
        if let Some(user) = own(Key::User) {
            security.retain(|key, _| !key.starts_with("runAs"));
            security.extend(run_as(service, &user, report));
        }
        if hook.get(Key::Privileged).is_true() {
            security.remove("allowPrivilegeEscalation");
            security.set("privileged", true);
        }
        let step = Map::of("name", legal_name(&text!("{}-pre-start-{number}", service.name()), LABEL_LENGTH))
            .with("image", own(Key::Image).unwrap_or(inherited("image")))
            .with("imagePullPolicy", inherited("imagePullPolicy"))
            .with_any(
                "args",
                Node::list(hook_command(service, hook, rewriter, report).iter().map(|word| placed(word, Key::Command))),
            )
            .with("workingDir", own(Key::WorkingDir).unwrap_or(inherited("workingDir")))
            .with("envFrom", inherited("envFrom"))
            .with_any("env", env)
            .with("resources", inherited("resources"))
            .with("volumeMounts", inherited("volumeMounts"))
            .with_any("securityContext", security);
        if !hook.get(Key::PerReplica).is_true() && service.replicas() > 1 {
            report.add(service.approximated(hook, "a `pre_start` step runs for every replica, not once"));
        }
        steps.push(Node::from(step).at(hook.span));
    }
    steps
}
