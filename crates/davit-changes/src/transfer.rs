//! The pod that copies or moves a volume's data.

use davit_document::{Map, Node, Text, text};
use davit_object::affinity::preferring_node_of;
use davit_object::helper::{self, NOBODY, ServiceUser};
use davit_pods::ordinals::POD_NAME;

use crate::mounts::Mount;

#[derive(Clone, Debug)]
pub struct Transfer {
    pub namespace: Option<Text>,
    pub action: Action,
    /// The container's `securityContext` where root is not allowed. None if the service names no other user.
    as_user: Option<Map>,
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
        let service = ServiceUser::of(before.container, pod);
        let as_user = service.is_not_root.then(|| helper::unprivileged(service.user.or(Some(NOBODY)), service.group));
        let security = Map::of("seccompProfile", Map::of("type", "RuntimeDefault")).with_all(service.pod_context());
        // While the service runs, a ReadWriteOnce claim can be mounted only on its node.
        let labels = match before.is_per_replica() {
            true => Map::of(POD_NAME, text!("{}-{ordinal}", before.workload.name())),
            false => template.dig(&["metadata", "labels"]).clone().into_map(),
        };
        let placement = Map::of("securityContext", security)
            .with("affinity", Map::of("podAffinity", preferring_node_of(labels)))
            .with("tolerations", pod.get("tolerations").clone())
            .with("imagePullSecrets", pod.get("imagePullSecrets").clone());
        Transfer { namespace: before.claim.namespace.clone(), action, as_user, placement }
    }

    /// The claim that has the data, and the one that gets it.
    pub fn claims(&self) -> [&str; 2] {
        match &self.action {
            Action::Copy { from, to } => [&from.claim, &to.claim],
            Action::MoveIn(claim) | Action::MoveOut(claim) => [claim, claim],
        }
    }

    /// The container's `securityContext` is the first of these that the cluster allows. OpenShift chooses the user itself.
    pub fn security_contexts(&self) -> Vec<Map> {
        let any_user = Map::of("readOnlyRootFilesystem", true);
        [helper::as_root()].into_iter().chain(self.as_user.clone()).chain([any_user]).collect()
    }

    pub fn describe(&self) -> String {
        match &self.action {
            Action::Copy { from, to } => format!("the data of the PVC {} to {}", from.claim, to.claim),
            Action::MoveIn(claim) => format!("the data of the PVC {claim} into its folder `data`"),
            Action::MoveOut(claim) => format!("the data of the PVC {claim} to its root"),
        }
    }

    /// The `spec` of a pod that does nothing. If it is admitted, so is the real one.
    pub(crate) fn trial_pod(image: &str, security: Node) -> Map {
        helper::pod(helper::container("copy", image, vec!["true"]).with("securityContext", security), &[])
    }

    /// The `spec` of the pod.
    pub fn pod(&self, image: &str, security: Node, phase: Phase) -> Map {
        let (arguments, claims) = match &self.action {
            Action::Copy { from, to } => {
                (vec!["copy", &from.path, &to.path], vec![(&*from.claim, Some("/old")), (&to.claim, Some("/new"))])
            }
            Action::MoveIn(claim) => (vec!["move-in"], vec![(&**claim, Some("/old"))]),
            Action::MoveOut(claim) => (vec!["move-out"], vec![(&**claim, Some("/old"))]),
        };
        let phase = match phase {
            Phase::Check => "check",
            Phase::Run => "run",
            Phase::Resume => "resume",
        };
        let script = script(arguments[0]);
        let command = Node::list(["sh", "-c", &script, "sh", phase].into_iter().chain(arguments));
        // `kubectl run` misses what is printed before it has attached, but shows the termination message.
        let container = helper::container("copy", image, command)
            .with("securityContext", security)
            .with("terminationMessagePolicy", "FallbackToLogsOnError");
        helper::pod(container, &claims).with_all(self.placement.clone())
    }
}

/// The script with only the one case that is needed, since a printed step holds all of it.
fn script(action: &str) -> String {
    let whole = helper::without_comments(&[helper::FILES, include_str!("transfer.sh")].concat());
    let mut is_needed = true;
    let needed = whole.lines().filter(|line| {
        if let Some(case) = line.strip_suffix(')').filter(|case| !case.contains([' ', '='])) {
            is_needed = case == action;
        }
        is_needed |= *line == "esac";
        is_needed
    });
    needed.map(|line| format!("{}\n", line.trim_start())).collect()
}
