//! Moves each word of a command that holds a secret value into a Secret. The program gets the same arguments.
//!
//! The kubelet puts variables into `command` and `args`, but not into the command of a probe or a hook. There a shell does.

use davit_document::{Map, Node, Report, Span, Text, text};
use davit_object::Role;
use davit_object::helper::{TOOLS, kubelet_escaped};
use davit_object::marks::SECRET_WORD;

use super::environment::{secret, secret_key};
use super::files::is_hashed;
use super::helper::{kubelet_unescaped, lend_tools};
use super::inputs::PodInputs;
use crate::labels::ServiceLabel as Label;
use crate::plan::{Plan, Service};

const PROBES: [&str; 3] = ["livenessProbe", "readinessProbe", "startupProbe"];
const HOOKS: [&str; 2] = ["postStart", "preStop"];

struct Hidden<'a> {
    report: &'a Report,
    secret: Text,
    /// By the name of the variable.
    words: Map,
    /// The variables that the present container needs.
    used: Vec<Text>,
}

/// `containers` are the service's own and those of its `pre_start` steps.
pub(super) fn hide<'c>(
    plan: &Plan,
    service: &Service,
    containers: impl Iterator<Item = &'c mut Node>,
    inputs: &mut PodInputs,
    report: &Report,
) {
    let name = text!("{}-arguments", service.identity.name);
    let mut hidden = Hidden { report, secret: name.clone(), words: Map::new(), used: Vec::new() };
    for container in containers.filter(|_| plan.style.has_safe_defaults) {
        if hidden.in_container(container) {
            container.push("volumeMounts", lend_tools(plan, inputs).with("readOnly", true).into());
        }
    }
    if hidden.words.is_empty() {
        return;
    }
    if is_hashed(plan, davit_pods::ConfigKind::Secret, false) || service.labels.is_off(Label::Freeze) {
        let values = hidden.words.iter().filter(|_| !plan.options.has_external_secrets);
        values.for_each(|(_, word)| inputs.config_hash.add(word.text()));
    }
    let is_live = service.labels.is_off(Label::Freeze);
    inputs.objects.push(secret(service, (&name, Role::Other), true, is_live, (plan.style.secret)(hidden.words)));
}

impl Hidden<'_> {
    /// Whether the container now needs the helper image's shell.
    fn in_container(&mut self, container: &mut Node) -> bool {
        for key in ["command", "args"] {
            for word in container.get_mut(key).into_iter().flat_map(Node::items_mut) {
                if let Some(variable) = self.variable(&kubelet_unescaped(word.text()), word.span) {
                    *word = Node::from(text!("$({variable})")).at(word.span);
                }
            }
        }
        for entry in container.get_mut("env").into_iter().flat_map(Node::items_mut) {
            let value = entry.get("value");
            if let Some(key) = self.store(&kubelet_unescaped(value.text()), value.span) {
                entry.remove("value");
                entry.set("valueFrom", secret_key(&self.secret, &key));
            }
        }
        let mut needs_shell = false;
        let probes = PROBES.map(|probe| (vec![probe, "exec", "command"], true));
        for (path, is_escaped) in
            probes.into_iter().chain(HOOKS.map(|hook| (vec!["lifecycle", hook, "exec", "command"], false)))
        {
            needs_shell |= container.dig_mut(&path).is_some_and(|command| self.in_shell(command, is_escaped));
        }
        for variable in std::mem::take(&mut self.used) {
            container
                .push("env", Map::of("name", &variable).with("valueFrom", secret_key(&self.secret, &variable)).into());
        }
        needs_shell
    }

    /// Whether that is the helper image's shell, since the command has none of its own.
    fn in_shell(&mut self, command: &mut Node, is_escaped: bool) -> bool {
        let plain = |word: &Node| if is_escaped { kubelet_unescaped(word.text()) } else { word.text().into() };
        let words = Vec::from_iter(command.items().iter().map(plain));
        let spans = command.items().iter().map(|word| word.span.or(command.span));
        let variables = Vec::from_iter(words.iter().zip(spans).map(|(word, span)| self.variable(word, span)));
        let (hidden, needs_shell) = match (&words[..], &variables[..]) {
            _ if variables.iter().all(Option::is_none) => return false,
            ([shell, option, _], [None, None, Some(script)]) if shell.ends_with("sh") && option == "-c" => {
                (vec![shell.clone(), option.clone(), text!("eval \"${script}\"")], false)
            }
            _ => {
                let word = |(word, variable): (&Text, &Option<Text>)| match variable {
                    Some(variable) => text!("\"${variable}\""),
                    None => davit_document::shell_word(word),
                };
                let line = Vec::from_iter(words.iter().zip(&variables).map(word)).join(" ");
                (vec![text!("{TOOLS}/sh"), "-c".into(), text!("exec {line}")], true)
            }
        };
        let escaped = hidden.iter().map(|word| if is_escaped { kubelet_escaped(word) } else { word.clone() });
        *command = Node::list(escaped).at(command.span);
        needs_shell
    }

    /// The variable that gives the container this word. None if the word is not secret.
    fn variable(&mut self, word: &str, span: Span) -> Option<Text> {
        let name = self.store(word, span)?;
        self.used.extend((!self.used.contains(&name)).then(|| name.clone()));
        Some(name)
    }

    /// Its key in the Secret.
    fn store(&mut self, word: &str, span: Span) -> Option<Text> {
        let sources = &self.report.sources;
        sources.secrets.find(word, sources.written(span)).next()?;
        let known = self.words.iter().find(|(_, known)| known.text() == word).map(|(name, _)| Text::from(name));
        let name = known.unwrap_or_else(|| text!("{SECRET_WORD}{}", self.words.len() + 1));
        self.words.set(&name, Node::from(word).at(span));
        Some(name)
    }
}
