//! The pod that copies or moves a volume's data.

use davit_document::{Map, Node, Text, text};
use davit_pods::ordinals::POD_NAME;

use crate::mounts::Mount;

const NOBODY: i64 = 65534;

#[derive(Clone, Debug)]
pub struct Transfer {
    pub namespace: Option<Text>,
    pub action: Action,
    /// The container's `securityContext` where root is not allowed. None if the service itself needs root.
    pub as_user: Option<Map>,
    /// What puts the pod where the service's own has run, with the same access to the volume.
    placement: Map,
}

/// Each name is that of a PersistentVolumeClaim.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Copy {
        from: Folder,
        to: Folder,
    },
    /// From the root into the folder `data`.
    MoveIn(Text),
    MoveOut(Text),
}

/// What a transfer's pod does.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// It only finds out whether the transfer can be made.
    Check,
    Run,
    /// An earlier pod has begun the transfer, and may have finished it.
    Resume,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Folder {
    pub claim: Text,
    /// Empty for the root.
    pub path: Text,
}

impl Transfer {
    /// `before` is a current mount of the data, and `ordinal` the replica that has it.
    pub(crate) fn new(action: Action, before: &Mount, ordinal: u32) -> Self {
        let template = before.workload.pod_template();
        let pod = template.get("spec");
        let setting = |key: &str| {
            before.container.dig(&["securityContext", key]).present().unwrap_or(pod.dig(&["securityContext", key]))
        };
        let uid = setting("runAsUser").as_int().or(setting("runAsNonRoot").is_true().then_some(NOBODY));
        let as_user = uid.filter(|uid| *uid != 0).map(|uid| {
            Map::of("runAsUser", uid)
                .with("runAsGroup", setting("runAsGroup").clone())
                .with("runAsNonRoot", true)
                .with("allowPrivilegeEscalation", false)
                .with("capabilities", Map::of("drop", vec!["ALL"]))
        });
        let fs_group = pod.dig(&["securityContext", "fsGroup"]).as_int();
        let security = Map::of("seccompProfile", Map::of("type", "RuntimeDefault"))
            .with("fsGroup", fs_group)
            .with("fsGroupChangePolicy", fs_group.map(|_| "OnRootMismatch"));
        // While the service runs, a ReadWriteOnce claim can be mounted only on its node.
        let labels = match before.is_per_replica() {
            true => Map::of(POD_NAME, text!("{}-{ordinal}", before.workload.name())),
            false => template.dig(&["metadata", "labels"]).clone().into_map(),
        };
        let term =
            Map::of("labelSelector", Map::of("matchLabels", labels)).with("topologyKey", "kubernetes.io/hostname");
        let near = Map::of(
            "preferredDuringSchedulingIgnoredDuringExecution",
            vec![Map::of("weight", 100_i64).with("podAffinityTerm", term)],
        );
        let placement = Map::of("securityContext", security)
            .with("affinity", Map::of("podAffinity", near))
            .with("tolerations", pod.get("tolerations").clone());
        Transfer { namespace: before.claim.namespace.clone(), action, as_user, placement }
    }

    /// Root alone can keep the owners of all files.
    pub fn as_root() -> Map {
        Map::of("runAsUser", 0_i64)
    }

    /// The `spec` of a pod that does nothing. If it is admitted, so is the real one.
    pub fn trial_pod(image: &str, security: Node) -> Map {
        Map::of("containers", vec![container(image, security)])
    }

    /// The `spec` of the pod.
    pub fn pod(&self, image: &str, security: Node, phase: Phase) -> Map {
        let (arguments, claims) = match &self.action {
            Action::Copy { from, to } => {
                (vec!["copy", &from.path, &to.path], vec![("old", &from.claim), ("new", &to.claim)])
            }
            Action::MoveIn(claim) => (vec!["move-in"], vec![("old", claim)]),
            Action::MoveOut(claim) => (vec!["move-out"], vec![("old", claim)]),
        };
        let phase = match phase {
            Phase::Check => "check",
            Phase::Run => "run",
            Phase::Resume => "resume",
        };
        let script = script(arguments[0]);
        let volume = |(name, claim): &(&str, &Text)| {
            Map::of("name", *name).with("persistentVolumeClaim", Map::of("claimName", *claim))
        };
        let mount = |(name, _): &(&str, &Text)| Map::of("name", *name).with("mountPath", format!("/{name}"));
        let container = container(image, security)
            .with("command", Node::list(["sh", "-c", &script, "sh", phase].into_iter().chain(arguments)))
            .with("volumeMounts", Node::list(claims.iter().map(mount)));
        Map::of("containers", vec![container])
            .with("restartPolicy", "Never")
            .with("automountServiceAccountToken", false)
            .with("volumes", Node::list(claims.iter().map(volume)))
            .with_all(self.placement.clone())
    }
}

fn container(image: &str, security: Node) -> Map {
    // A namespace with a quota refuses a container without these.
    let resources = Map::of("requests", Map::of("cpu", "10m").with("memory", "32Mi"))
        .with("limits", Map::of("cpu", "1").with("memory", "512Mi"));
    Map::of("name", "copy")
        .with("securityContext", security)
        .with("image", image)
        .with("imagePullPolicy", "IfNotPresent")
        .with("resources", resources)
}

/// The script with only the one case that is needed, since a printed step holds all of it.
fn script(action: &str) -> String {
    let lines = include_str!("transfer.sh").lines().filter(|line| !line.starts_with('#'));
    let mut is_needed = true;
    let needed = lines.filter(|line| {
        if let Some(case) = line.strip_suffix(')').filter(|case| !case.contains(' ')) {
            is_needed = case == action;
        }
        is_needed |= *line == "esac";
        is_needed
    });
    needed.map(|line| format!("{}\n", line.trim_start())).collect()
}
