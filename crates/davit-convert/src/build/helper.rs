//! The small containers that davit adds to a pod.

use davit_compose::Key;
use davit_document::{Map, Node, Report, Text};
use davit_object::Object;
use davit_object::helper::{INSTALL_TOOLS, TOOLS, resources_like, script_container, unprivileged, with_lent_shell};

use super::claims::whole_volume;
use super::inputs::PodInputs;
use super::resources;
use super::security::User;
use crate::labels::ServiceLabel as Label;
use crate::plan::{Plan, Service};

pub(super) const NOBODY: User = User { uid: 65534, gid: Some(65534) };
pub(super) const FILL: &str = include_str!("fill.sh");
const KEEPING_OWNERS: [&str; 4] = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID"];

/// No permissions but those of `user`. Without one, the cluster chooses.
pub(super) fn security_context(user: Option<User>) -> Map {
    unprivileged(user.map(|user| user.uid), user.and_then(|user| user.gid))
}

/// What a folder must be for the script [`FILL`] to copy into it.
#[derive(Clone, Copy)]
pub(super) enum Fill {
    Missing,
    Empty,
    EmptyAndWritable,
}

impl Fill {
    /// The script's first arguments. `folder` is empty for the root.
    pub(super) fn arguments(self, from: &str, folder: &str, owner: &str) -> Vec<Text> {
        let when = match self {
            Fill::Missing => "new",
            Fill::Empty => "empty",
            Fill::EmptyAndWritable => "writable",
        };
        [when, from, folder, owner].map(Text::from).into()
    }
}

/// The `capabilities` with which root can copy any file as it is.
pub(super) fn keeping_owners() -> Map {
    Map::of("add", KEEPING_OWNERS.to_vec()).with("drop", vec!["ALL"])
}

/// A container that runs a script in the service's image, with the whole of `volume`. The image needs no shell, since the
/// helper image lends its own.
pub(super) fn in_image(
    plan: &Plan,
    service: &Service,
    (purpose, script, arguments): (&str, &str, &[Text]),
    volume: &str,
    inputs: &mut PodInputs,
    report: &mut Report,
) -> Map {
    let tools = lend_tools(plan, inputs);
    with_lent_shell(script_container(purpose, &service.image.reference, &format!("PATH={TOOLS}\n{script}"), arguments))
        .with("imagePullPolicy", pull_policy(service))
        .with("volumeMounts", Node::list(whole_volume(volume).into_iter().chain([tools])))
        .with_any("resources", resources::build(service, report))
}

/// The mount that gives a container the helper image's programs.
pub(super) fn lend_tools(plan: &Plan, inputs: &mut PodInputs) -> Map {
    let is_first = !inputs.volumes.sources.contains("davit-tools");
    inputs.volumes.sources.set("davit-tools", Map::of("emptyDir", Map::new()));
    let tools = Map::of("name", "davit-tools").with("mountPath", TOOLS);
    if is_first {
        let install = helper(plan, "tools", INSTALL_TOOLS, &[], None).with("volumeMounts", vec![tools.clone()]);
        inputs.preparations.push(install.into());
    }
    tools
}

/// A container that runs `script` with no permissions but those of `user`.
pub(super) fn helper(plan: &Plan, purpose: &str, script: &str, arguments: &[Text], user: Option<User>) -> Map {
    let security = security_context(user.or((!plan.settings.openshift).then_some(NOBODY)));
    script_container(purpose, &plan.settings.helper_image, script, arguments).with("securityContext", security)
}

/// Gives davit's init containers the resources of the pod's first container, unless they have some.
pub(super) fn give_resources(workload: &mut Object) {
    let resources = workload.containers().next().map(resources_like).unwrap_or_default();
    let list = workload.pod_template_mut().and_then(|template| template.dig_mut(&["spec", "initContainers"]));
    for container in list.into_iter().flat_map(Node::items_mut).filter(|_| !resources.is_empty()) {
        if container.get("name").text().starts_with("davit-") && container.get("resources").is_null() {
            container.set("resources", resources.clone());
        }
    }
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

pub(super) fn kubelet_unescaped(word: &str) -> Text {
    word.replace("$$", "$").into()
}
