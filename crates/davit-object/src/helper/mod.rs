//! The containers and pods of the helper image. All that davit adds or runs for itself is built from these.

use davit_document::{Map, Node, Text, text};

use crate::names::{LABEL_LENGTH, legal_name};

/// The shell functions with which each script that works on a PVC's data starts.
pub const FILES: &str = include_str!("files.sh");
/// The shell functions that tell whether a copy of files in use is sound.
pub const DATABASES: &str = include_str!("databases.sh");
/// Where a container of another image finds the helper image's programs, and the command that puts them there.
pub const TOOLS: &str = "/davit-tools";
pub const INSTALL_TOOLS: &str = "cp /bin/busybox /davit-tools/ && /davit-tools/busybox --install -s /davit-tools";
pub const NOBODY: i64 = 65534;

/// What a container has to do. A namespace with a quota refuses one that does not say how much it needs.
#[derive(Clone, Copy)]
pub enum Load {
    Light,
    Copying,
}

impl Load {
    pub fn resources(self) -> Map {
        let (memory, most_cpu, most_memory) = match self {
            Load::Light => ("16Mi", "200m", "64Mi"),
            Load::Copying => ("32Mi", "2", "512Mi"),
        };
        Map::of("requests", Map::of("cpu", "10m").with("memory", memory))
            .with("limits", Map::of("cpu", most_cpu).with("memory", most_memory))
    }
}

/// For an init container. The namespace's rules allow what the service itself asks for, and the pod needs no more for it.
pub fn resources_like(container: &Node) -> Map {
    let amounts = |key: &str| {
        let own = container.dig(&["resources", key]);
        ["cpu", "memory"].iter().fold(Map::new(), |amounts, name| amounts.with(name, own.get(name).clone()))
    };
    Map::new().with_any("requests", amounts("requests")).with_any("limits", amounts("limits"))
}

/// A script travels in a URL or a pod, where its comments would only take room.
pub fn without_comments(script: &str) -> String {
    script.split_inclusive('\n').filter(|line| !line.starts_with('#')).collect()
}

pub fn container(name: &str, image: &str, command: impl Into<Node>) -> Map {
    Map::of("name", name).with("image", image).with("imagePullPolicy", "IfNotPresent").with("command", command)
}

/// The user's text reaches the script only as arguments, never as code.
pub fn script_container(purpose: &str, image: &str, script: &str, arguments: &[Text]) -> Map {
    // A script must not use `${…}`, which Flux would take for one of its own variables.
    let script = without_comments(script);
    let name = legal_name(&text!("davit-{purpose}"), LABEL_LENGTH);
    container(&name, image, vec!["sh", "-c", &kubelet_escaped(&script), "sh"])
        .with_any("args", Node::list(arguments.iter().map(|argument| kubelet_escaped(argument))))
}

/// For a `script_container` whose image may have no shell: it runs the one in `TOOLS`.
pub fn with_lent_shell(mut container: Map) -> Map {
    if let Some(shell) = container.get_mut("command").and_then(|command| command.items_mut().first_mut()) {
        *shell = text!("{TOOLS}/sh").into();
    }
    container
}

/// The kubelet reads `$(NAME)` as a variable and `$$` as `$` in commands, arguments and `env` values.
pub fn kubelet_escaped(word: &str) -> Text {
    let mut escaped = Text::with_capacity(word.len());
    for (at, character) in word.char_indices() {
        escaped.push(character);
        if character == '$' && word[at + 1..].starts_with(['$', '(']) {
            escaped.push('$');
        }
    }
    escaped
}

/// A container's `securityContext` with no permissions but those of its user. Without one, the cluster chooses.
pub fn unprivileged(user: Option<i64>, group: Option<i64>) -> Map {
    Map::of("runAsUser", user)
        .with("runAsGroup", group)
        .with_any("runAsNonRoot", user != Some(0))
        .with("allowPrivilegeEscalation", false)
        .with("readOnlyRootFilesystem", true)
        .with("capabilities", Map::of("drop", vec!["ALL"]))
        .with("seccompProfile", Map::of("type", "RuntimeDefault"))
}

/// Root alone can keep the owners of all files.
pub fn as_root() -> Map {
    Map::of("runAsUser", 0_i64).with("readOnlyRootFilesystem", true)
}

/// What a pod needs to reach a service's volumes as that service does, where root is not allowed.
#[derive(Clone, Debug, Default)]
pub struct ServiceUser {
    pub user: Option<i64>,
    pub group: Option<i64>,
    pub fs_group: Option<i64>,
    /// A pod with another SELinux level would take the volume away from the service.
    pub se_linux: Node,
    /// Whether the service itself asks not to be root.
    pub is_not_root: bool,
}

impl ServiceUser {
    /// `pod` is the `spec` of the service's pods.
    pub fn of(container: &Node, pod: &Node) -> Self {
        let setting = |key: &str| {
            container.dig(&["securityContext", key]).present().unwrap_or(pod.dig(&["securityContext", key]))
        };
        let user = setting("runAsUser").as_int();
        ServiceUser {
            user,
            group: setting("runAsGroup").as_int(),
            fs_group: setting("fsGroup").as_int(),
            se_linux: setting("seLinuxOptions").clone(),
            is_not_root: user.map_or(setting("runAsNonRoot").is_true(), |user| user != 0),
        }
    }

    pub fn pod_context(&self) -> Map {
        Map::of("fsGroup", self.fs_group)
            .with("fsGroupChangePolicy", self.fs_group.map(|_| "OnRootMismatch"))
            .with("seLinuxOptions", self.se_linux.clone())
    }
}

/// The `spec` of a pod that runs `container` once. Each of the `claims` is mounted at its path, if it has one.
pub fn pod(container: Map, claims: &[(&str, Option<&str>)]) -> Map {
    let name = |number: usize| Map::of("name", format!("volume-{number}"));
    let numbered = || claims.iter().enumerate();
    let mounts = numbered().filter_map(|(number, (_, path))| Some(name(number).with("mountPath", (*path)?)));
    let volumes =
        numbered().map(|(number, (claim, _))| name(number).with("persistentVolumeClaim", Map::of("claimName", *claim)));
    let container = container.with("resources", Load::Copying.resources()).with_any("volumeMounts", Node::list(mounts));
    Map::of("containers", vec![container])
        .with("restartPolicy", "Never")
        .with("automountServiceAccountToken", false)
        .with_any("volumes", Node::list(volumes))
}

/// The `metadata` of a pod that gets no proxy of a service mesh, since that would never end.
pub fn outside_mesh(mut metadata: Map) -> Map {
    metadata.branch("labels").set("sidecar.istio.io/inject", "false");
    metadata.branch("labels").set("kuma.io/sidecar-injection", "disabled");
    metadata.with(
        "annotations",
        Map::of("linkerd.io/inject", "disabled").with("consul.hashicorp.com/connect-inject", "false"),
    )
}
