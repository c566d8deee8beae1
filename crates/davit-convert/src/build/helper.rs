//! The small containers that davit adds to a pod.

use davit_compose::Key;
use davit_document::{Map, Node, Text, text};
use davit_object::names::{LABEL_LENGTH, legal_name};

use super::security::User;
use crate::labels::ServiceLabel as Label;
use crate::plan::{Plan, Service};

const NOBODY: User = User { uid: 65534, gid: Some(65534) };

/// A container that runs `script` with no permissions but those of `user`.
pub(super) fn helper(plan: &Plan, purpose: &str, script: &str, arguments: &[Text], user: Option<User>) -> Map {
    let user = user.or((!plan.settings.openshift).then_some(NOBODY));
    let security = Map::of("runAsUser", user.map(|user| user.uid))
        .with("runAsGroup", user.and_then(|user| user.gid))
        .with_any("runAsNonRoot", user.is_none_or(|user| user.uid != 0))
        .with("allowPrivilegeEscalation", false)
        .with("readOnlyRootFilesystem", true)
        .with("capabilities", Map::of("drop", vec!["ALL"]))
        .with("seccompProfile", Map::of("type", "RuntimeDefault"));
    // A namespace with a quota refuses a container without these.
    let resources = Map::of("requests", Map::of("cpu", "10m").with("memory", "16Mi"))
        .with("limits", Map::of("cpu", "200m").with("memory", "64Mi"));
    script_container(purpose, &plan.settings.helper_image, script, arguments)
        .with("resources", resources)
        .with("securityContext", security)
}

/// The user's text reaches the script only as arguments, never as code.
pub(super) fn script_container(purpose: &str, image: &str, script: &str, arguments: &[Text]) -> Map {
    // A script must not use `${…}`, which Flux would take for one of its own variables.
    let script = String::from_iter(script.split_inclusive('\n').filter(|line| !line.starts_with('#')));
    Map::of("name", legal_name(&text!("davit-{purpose}"), LABEL_LENGTH))
        .with("image", image)
        .with("imagePullPolicy", "IfNotPresent")
        .with("command", vec!["sh", "-c", &kubelet_escaped(&script), "sh"])
        .with_any("args", Node::list(arguments.iter().map(|argument| kubelet_escaped(argument))))
}

/// Compose pulls only what is missing. Left to itself, Kubernetes would pull `latest` again at each restart.
pub(super) fn pull_policy(service: &Service) -> Node {
    // Its tag is new to a node, unless it has been loaded there and is in no registry.
    if service.image.is_built {
        return "IfNotPresent".into();
    } else if let Some(label) = service.labels.get(Label::ImagePullPolicy) {
        return label.to_node();
    }
    let written = service.get(Key::PullPolicy);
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
