//! A service's container: its image and command, and what the other modules add.

use davit_document::{Diagnostic, Located, Map, Node, Text, text};

use super::Builder;
use super::host_names::Site;
use crate::host_text::{announces_host, announces_user};
use crate::plan::{Member, Role};

impl<'p> Builder<'p> {
    pub(super) fn container(&mut self, member: &'p Member<'p>) -> Map {
        let mut container = Map::of("name", self.plan.naming.container(&member.identity))
            .with("image", self.image(member))
            .with("imagePullPolicy", pull_policy(member));
        self.command(member, &mut container);
        container = container
            .with_any("workingDir", member.get("working_dir").clone())
            .with_any("ports", (self.plan.style.container_ports)(member));
        self.environment(member, &mut container);
        let mut mounts = self.volume_mounts(member);
        mounts.append(&mut self.file_mounts(member));
        self.check_mount_paths(member, &mounts);
        container = container
            .with_any("resources", self.resources(member))
            .with_any("volumeMounts", mounts)
            .with_any("securityContext", self.container_security(member))
            .with_any("stdin", member.get("stdin_open").clone())
            .with_any("tty", member.get("tty").clone())
            .with_any("lifecycle", self.lifecycle(member));
        self.probes(member, &mut container);
        container.with("restartPolicy", matches!(member.role, Role::Sidecar { .. }).then_some("Always"))
    }

    pub(super) fn image_name(&self, member: &Member) -> Text {
        match (self.plan.options.images.get(member.key()), &member.service.image) {
            (Some(given), _) => given.into(),
            (None, Some(written)) => written.value.clone(),
            (None, None) => text!("{}-{}", self.plan.project.name, member.key()),
        }
    }

    fn image(&mut self, member: &Member) -> Node {
        let name = self.image_name(member);
        if self.plan.options.images.contains_key(member.key()) {
            return name.into();
        }
        let Some(written) = &member.service.image else {
            self.report.add(
                (member
                    .warning("image-not-pushed", "a service with only `build` has no image that a cluster can pull"))
                .at(member.get("build").key_span, format!("`{}` gets Compose's name for it, `{name}`", member.key()))
                .help("build and push it, then pass `--image SERVICE=IMAGE` or add the key `image`"),
            );
            return name.into();
        };
        if !davit_blocks::names::is_image(&name) {
            let error = Diagnostic::error("bad-value", format!("`{name}` is not the name of an image"));
            self.report.add(error.at(written.span, "").help("is a variable in it empty?"));
        }
        written.into()
    }

    fn command(&mut self, member: &Member, container: &mut Map) {
        let (entrypoint, command) = (member.service.entrypoint.as_deref(), member.service.command.as_deref());
        if command.is_some_and(<[_]>::is_empty) && entrypoint.is_none() {
            let help = "to keep the image's own command from running, write its `entrypoint` too";
            self.report.add(member.not_carried(member.get("command"), "an empty `command`", help));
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
            self.report.add(member.not_carried(member.get("entrypoint"), "an empty `entrypoint` on its own", help));
        }
        let words = self.words(member, "the command", program.iter().chain(arguments));
        let escape = if self.plan.style.escapes_commands { kubelet_escaped } else { |word: &str| word.into() };
        let mut words = words.into_iter().map(|word| Node::from(escape(&word.value)).at(word.span));
        for (key, count) in [("command", program.len()), ("args", arguments.len())] {
            container.set(key, (count > 0).then(|| Node::list(words.by_ref().take(count))));
        }
    }

    /// A command line, with the cluster's host names.
    pub(super) fn words<'w>(
        &mut self,
        member: &Member,
        what: &str,
        words: impl Iterator<Item = &'w Located<Text>>,
    ) -> Vec<Located<Text>> {
        let mut previous: Option<&str> = None;
        let translate = |word: &'w Located<Text>| {
            let site = match previous.replace(&word.value) {
                None => Site::OtherName,
                Some(option) if announces_user(option) => Site::OtherName,
                Some(option) => Site::Argument { announced: announces_host(option) },
            };
            let translated = self.translate(&member.into(), &word.value, site, what, word.span);
            Located { value: translated.map_or_else(|| word.value.clone(), Text::from), span: word.span }
        };
        words.map(translate).collect()
    }

    fn check_mount_paths(&mut self, member: &Member, mounts: &[Node]) {
        let mut paths: Vec<(&str, &Node)> = mounts.iter().map(|mount| (mount.get("mountPath").text(), mount)).collect();
        paths.sort_by_key(|(path, _)| *path);
        for pair in paths.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            let message = format!("`{}` mounts two things at `{}`", member.key(), pair[0].0);
            let error = Diagnostic::error("conflicting-keys", message).also(pair[0].1.span, "").at(pair[1].1.span, "");
            self.report.add(error.help("remove or move one of them"));
        }
    }
}

/// Compose pulls only what is missing. Left to itself, Kubernetes would pull `latest` anew at each restart.
pub(super) fn pull_policy(member: &Member) -> Node {
    if let Some(label) = member.labels.get("imagePullPolicy") {
        return Node::from(&label.value).at(label.span);
    }
    let written = member.get("pull_policy");
    let policy = match written.text() {
        "" | "missing" | "build" => "IfNotPresent",
        "never" => "Never",
        _ => "Always",
    };
    Node::from(policy).at(written.span)
}

/// The kubelet reads `$(NAME)` as a variable and `$$` as `$` in commands, arguments and `env` values.
pub(super) fn kubelet_escaped(word: &str) -> Text {
    let mut escaped = Text::with_capacity(word.len());
    for (at, character) in word.char_indices() {
        escaped.push(character);
        if character == '$' && word[at + 1..].starts_with(['$', '(']) {
            escaped.push('$');
        }
    }
    escaped
}
