//! `pre_start` to init containers; `post_start` and `pre_stop` to lifecycle handlers.

use davit_blocks::names::{LABEL_LENGTH, legal_name};
use davit_document::{Located, Map, Node, Text, shell_word, text};

use super::Builder;
use super::container::kubelet_escaped;
use super::host_names::Site;
use crate::plan::{Member, Role};

impl Builder<'_> {
    pub(super) fn lifecycle(&mut self, member: &Member) -> Map {
        let signal = member.get("stop_signal");
        if !matches!(signal.text().trim_start_matches("SIG"), "" | "TERM" | "15") {
            self.report.add(member.not_carried(
                signal,
                "`stop_signal`",
                "set `STOPSIGNAL` in the image, which Kubernetes honours",
            ));
        }
        let mut lifecycle = Map::new();
        for (key, field) in [("post_start", "postStart"), ("pre_stop", "preStop")] {
            let hooks = member.get(key);
            if hooks.is_blank() {
                continue;
            } else if member.role == Role::Init {
                self.report.add(member.not_carried(
                    hooks,
                    "a hook of an init container",
                    "make it a step of the command",
                ));
            } else {
                let handler = Map::of("exec", Map::of("command", self.handler(member, hooks.items())));
                lifecycle.set(field, Node::from(handler).at(hooks.span));
            }
        }
        lifecycle
    }

    /// Kubernetes runs one command with no settings of its own, so anything more takes a shell.
    fn handler(&mut self, member: &Member, hooks: &[Node]) -> Vec<Text> {
        let mut steps = Vec::new();
        for hook in hooks {
            for key in ["user", "privileged"]
                .into_iter()
                .filter(|key| !hook.get(key).is_blank() && hook.get(key) != member.get(key))
            {
                self.report.add(member.not_carried(
                    hook.get(key),
                    "a hook's own user or privilege",
                    "the hook runs as its container does",
                ));
            }
            let (command, variables) = (self.hook_command(member, hook), self.hook_variables(member, hook));
            let folder = hook.get("working_dir").as_str();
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

    fn hook_command(&mut self, member: &Member, hook: &Node) -> Vec<Text> {
        let words: Vec<_> = hook
            .get("command")
            .items()
            .iter()
            .map(|word| Located { value: word.text().into(), span: word.span })
            .collect();
        self.words(member, "the hook", words.iter()).into_iter().map(|word| word.value).collect()
    }

    fn hook_variables<'n>(&mut self, member: &Member, hook: &'n Node) -> Vec<(&'n str, Text)> {
        let variables = hook.get("environment").entries().filter(|(_, value)| !value.is_null());
        let translate = |(name, value): (&'n str, &Node)| {
            let translated = self.translate(&member.into(), value.text(), Site::Variable, name, value.key_span);
            (name, translated.map_or_else(|| value.text().into(), Text::from))
        };
        variables.map(translate).collect()
    }

    /// Each step sees the variables and files of the service's `container`.
    pub(super) fn pre_start(&mut self, member: &Member, container: &Map) -> Vec<Node> {
        let inherited = |key: &str| container.get(key).cloned().unwrap_or_default();
        let mut steps = Vec::new();
        for (hook, number) in member.get("pre_start").items().iter().zip(1..) {
            let own = |key: &str| hook.get(key).present().filter(|value| *value != member.get(key)).cloned();
            let variables = self.hook_variables(member, hook);
            let mut env = inherited("env").items().to_vec();
            env.retain(|variable| !variables.iter().any(|(name, _)| *name == variable.get("name").text()));
            env.extend(
                variables
                    .iter()
                    .map(|(name, value)| Map::of("name", *name).with("value", kubelet_escaped(value)).into()),
            );
            let mut security = inherited("securityContext").as_map().cloned().unwrap_or_default();
            if let Some(user) = own("user") {
                security.retain(|key, _| !key.starts_with("runAs"));
                self.run_as(member, &user, &mut security);
            }
            if hook.get("privileged").is_true() {
                security.remove("allowPrivilegeEscalation");
                security.set("privileged", true);
            }
            let step = Map::of("name", legal_name(&text!("{}-pre-start-{number}", member.key()), LABEL_LENGTH))
                .with("image", own("image").unwrap_or(inherited("image")))
                .with("imagePullPolicy", inherited("imagePullPolicy"))
                .with_any("args", Node::list(self.hook_command(member, hook).iter().map(|word| kubelet_escaped(word))))
                .with("workingDir", own("working_dir").unwrap_or(inherited("workingDir")))
                .with("envFrom", inherited("envFrom"))
                .with_any("env", env)
                .with("resources", inherited("resources"))
                .with("volumeMounts", inherited("volumeMounts"))
                .with_any("securityContext", security);
            if !hook.get("per_replica").is_true() && member.replicas() > 1 {
                self.report.add(member.approximated(hook, "a `pre_start` step runs for every replica, not once"));
            }
            steps.push(Node::from(step).at(hook.span));
        }
        steps
    }
}
