//! The small containers that davit adds to a pod.

use davit_blocks::names::{LABEL_LENGTH, legal_name};
use davit_document::{Map, Node, Text, text};

use super::Builder;
use super::container::kubelet_escaped;
use super::security::User;

const NOBODY: User = User { uid: 65534, gid: Some(65534) };

impl Builder<'_> {
    /// A container that runs `script` with no rights but those of `user`.
    pub(super) fn helper(&self, purpose: &str, script: &str, arguments: &[Text], user: Option<User>) -> Map {
        let user = user.unwrap_or(NOBODY);
        let security = Map::of("runAsUser", user.uid)
            .with("runAsGroup", user.gid)
            .with_any("runAsNonRoot", user.uid != 0)
            .with("allowPrivilegeEscalation", false)
            .with("readOnlyRootFilesystem", true)
            .with("capabilities", Map::of("drop", vec!["ALL"]))
            .with("seccompProfile", Map::of("type", "RuntimeDefault"));
        // A namespace with a quota refuses a container without these.
        let resources = Map::of("requests", Map::of("cpu", "10m").with("memory", "16Mi"))
            .with("limits", Map::of("cpu", "200m").with("memory", "64Mi"));
        script_container(purpose, &self.plan.settings.helper_image, script, arguments)
            .with("resources", resources)
            .with("securityContext", security)
    }
}

/// The user's text reaches the script only as arguments, never as code.
pub(super) fn script_container(purpose: &str, image: &str, script: &str, arguments: &[Text]) -> Map {
    Map::of("name", legal_name(&text!("davit-{purpose}"), LABEL_LENGTH))
        .with("image", image)
        .with("imagePullPolicy", "IfNotPresent")
        .with("command", vec!["sh", "-c", &kubelet_escaped(script), "sh"])
        .with_any("args", Node::list(arguments.iter().map(|argument| kubelet_escaped(argument))))
}
