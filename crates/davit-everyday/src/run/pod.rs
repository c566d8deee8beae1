//! The pod of `davit run`, made from the template of the service's own.

use base64::prelude::{BASE64_STANDARD, Engine};
use davit_deploy::Stop;
use davit_document::{Map, Node, Text, text};
use davit_object::helper::{self, Load, NOBODY, without_comments};
use davit_object::marks::{ENVIRONMENT, INSTANCE, ONE_OFF, ONE_OFF_OF, OWN_NAME, RELAY_CONTAINER, REMOVED_AT_END};
use davit_object::names::{LABEL_LENGTH, legal_name};
use davit_object::{Object, kinds};
use davit_plan::objects::claims::{claims_of_replica, named_claims};
use davit_plan::objects::resources::NamespaceLimits;
use davit_plan::state::{IDENTITY_LABELS, Member};
use davit_plan::{ClusterState, Identity};
use davit_pods::{ConfigKind, ConfigRef, config_refs, rename_config_refs};

use super::mounts::{Folder, Mounts};
use super::{RunOptions, folders};
use crate::Running;

const GATE: &str = include_str!("../gate.sh");
const RELAY: &str = include_str!("../relay.sh");
const TOOLS: &str = "davit-run";
pub(super) const BUSYBOX: &str = "/davit-run/busybox";
/// `run` has seen to the dependencies itself.
const WAITS: [&str; 2] = ["davit-wait-for-jobs", "davit-wait-for-services"];
/// These serve a container that gets traffic.
const SERVING: [&str; 6] = ["ports", "readinessProbe", "livenessProbe", "startupProbe", "restartPolicy", "lifecycle"];

pub(super) struct OneOff {
    pub(super) pod: Object,
    /// The ConfigMaps and Secrets that only this pod reads.
    pub(super) configs: Vec<Object>,
    /// Whether its program waits until davit is attached.
    pub(super) is_gated: bool,
    pub(super) folders: Vec<Folder>,
}

/// The kubelet reads `$(NAME)` in a command as a variable.
pub(crate) fn escaped(word: &Text) -> Node {
    word.replace('$', "$$").into()
}

impl OneOff {
    /// `of_image` is the image's `ENTRYPOINT` and `CMD`, if they are known.
    pub(super) fn new(
        running: &Running,
        member: &Member,
        (state, limits): (&ClusterState, &NamespaceLimits),
        name: &str,
        options: &RunOptions,
        of_image: Option<&[Vec<Text>; 2]>,
    ) -> Result<Self, Stop> {
        let mut spec = member.workload.pod_template().get("spec").clone();
        let mut container = member.container_in(&member.workload).cloned().unwrap_or_default();
        SERVING.iter().for_each(|key| drop(container.remove(key)));
        let is_gated = set_command(&mut container, options, of_image);
        set_process(&mut container, options, name);
        for (volume, claim) in claims_of_replica(&member.workload, 0) {
            let volume = volume.dig(&["metadata", "name"]).text();
            spec.push(
                "volumes",
                Map::of("name", volume).with("persistentVolumeClaim", Map::of("claimName", claim)).into(),
            );
        }
        let mut mounts = Mounts { spec: &mut spec, container: &mut container, folders: Vec::new() };
        for extra in &options.mounts {
            mounts.add_extra(extra, (&running.scope().identity, &running.release, state))?;
        }
        if let Some(lent) = options.todays_files.as_ref().filter(|_| !options.is_detached) {
            mounts.add_binds(&running.release, lent, state);
            mounts.add_source_code(member);
        }
        let mut folders = mounts.finish();
        folders.iter_mut().for_each(|folder| folder.is_writable &= !options.is_untrusted);
        let is_helper = |init: &&Node| {
            let name = init.get("name").text();
            !WAITS.contains(&name) && init.get("restartPolicy").is_null() && name != member.container
        };
        let mut init_containers = Vec::from_iter(spec.get("initContainers").items().iter().filter(is_helper).cloned());
        // The service's name must lead to the service.
        let own_name = init_containers.iter_mut().filter(|init| init.get("name").text() == text!("davit-{OWN_NAME}"));
        own_name.filter(|_| !options.uses_aliases).for_each(|init| init.set("args", vec![name]));
        let mut containers = Vec::new();
        if is_gated || !folders.is_empty() {
            let mount = Node::from(Map::of("name", TOOLS).with("mountPath", text!("/{TOOLS}")));
            let security = helper_security(&container, &spec);
            let with_script = |name: &str, script: &str, resources: Map| {
                helper::container(name, &running.helper_image, vec!["sh".into(), "-c".into(), escaped(&script.into())])
                    .with_any("resources", resources)
                    .with("securityContext", security.clone())
                    .with("volumeMounts", vec![mount.clone()])
            };
            let copying = text!("cd /{TOOLS} && cp /bin/busybox . && rm -f output error && mkfifo -m 666 output error");
            init_containers.insert(0, with_script(TOOLS, &copying, helper::resources_like(&container)).into());
            if !folders.is_empty() {
                let [mut fill, mut keep] = folders::containers(&folders, &container, &mount);
                [&mut fill, &mut keep].into_iter().for_each(|container| limits.fit(container));
                // After those that prepare a volume, and before the service's own hooks.
                let is_own = |init: &Node| init.get("name").text().starts_with("davit-");
                init_containers.insert(init_containers.iter().rposition(is_own).unwrap_or_default() + 1, fill);
                containers
                    .extend((folders.iter().any(|folder| folder.is_writable) && !options.is_detached).then_some(keep));
            }
            if is_gated && !options.has_terminal {
                // Only another container outlasts the program, and so can mark the end of its output.
                // Since it comes earlier, it runs by the time that the program's container does.
                let relay = with_script(RELAY_CONTAINER, &without_comments(RELAY), Load::Light.resources());
                let mut relay = Node::from(relay.with("stdin", true).with("stdinOnce", true));
                limits.fit(&mut relay);
                containers.push(relay);
            }
            container.push("volumeMounts", mount);
            spec.push("volumes", Map::of("name", TOOLS).with("emptyDir", Map::new()).into());
        }
        containers.push(container);
        spec.set("containers", containers);
        spec.set("initContainers", init_containers);
        spec.set("restartPolicy", "Never");
        ["topologySpreadConstraints", "readinessGates"].iter().for_each(|key| drop(spec.remove(key)));
        spec.branch("affinity").remove("podAntiAffinity");
        spec.branch("nodeSelector").remove(davit_object::marks::STOPPED);

        let metadata = metadata(&running.scope().identity, member, name, options);
        let mut pod = Object::from(Node::from(header(kinds::POD.name, metadata).with("spec", spec)));
        let claims = Vec::from_iter(named_claims(&pod).map(Text::from));
        if let Some(affinity) = state.affinity_to_users(|claim| claims.iter().any(|own| own == claim)) {
            pod.body.branch("spec").set("affinity", affinity);
        }
        let mut configs =
            if member.is_deployed() { Vec::new() } else { copy_configs(&mut pod, &running.release.objects) };
        let values = options
            .command
            .environment
            .iter()
            .zip(0..)
            .map(|((_, value), key)| (text!("{key}"), BASE64_STANDARD.encode(value)));
        let secret = header(kinds::SECRET.name, Map::of("name", name)).with("data", Map::from_iter(values));
        configs.extend((!options.command.environment.is_empty()).then(|| Object::from(Node::from(secret))));
        Ok(OneOff { pod, configs, is_gated, folders })
    }
}

pub(super) fn header(kind: &str, metadata: Map) -> Map {
    Map::of("apiVersion", "v1").with("kind", kind).with("metadata", metadata)
}

/// Without `--use-aliases`, it lacks a label that Services select, so it gets no traffic. It keeps that of the NetworkPolicies.
fn metadata(identity: &Identity, member: &Member, name: &str, options: &RunOptions) -> Map {
    let (template, selector) =
        (member.workload.pod_template().get("metadata"), member.workload.spec().dig(&["selector", "matchLabels"]));
    let mut labels = template.get("labels").clone().into_map();
    labels.retain(|key, _| {
        let is_of_job = key.ends_with("controller-uid") || key.ends_with("job-name");
        let is_selected = IDENTITY_LABELS.contains(&key) || !selector.get(key).is_null();
        key == INSTANCE || (!is_of_job && (options.uses_aliases || !is_selected))
    });
    let labels =
        labels.with_all(options.labels.iter().cloned().collect()).with_all(identity.labels(false)).with(ONE_OFF, name);
    let annotations = template.get("annotations").clone().into_map();
    let annotations = annotations
        .with(ONE_OFF_OF, member.workload.base_name())
        .with(ENVIRONMENT, &identity.environment)
        .with(REMOVED_AT_END, (options.removes && options.is_detached).then_some("true"));
    Map::of("name", name).with("labels", labels).with("annotations", annotations)
}

/// Returns whether the whole command is known, and so can be held back.
fn set_command(container: &mut Node, options: &RunOptions, of_image: Option<&[Vec<Text>; 2]>) -> bool {
    let words = |list: &[Text]| Vec::from_iter(list.iter().map(escaped));
    let own = |key: &str| container.get(key).present().map(|list| list.items().to_vec());
    let entrypoint = options.entrypoint.as_deref().map(words).or_else(|| own("command"));
    // As in Docker, another entrypoint drops the command that went with the earlier one.
    let arguments = match (&options.command.words[..], &options.entrypoint) {
        ([], None) => own("args").or_else(|| entrypoint.as_ref().map(|_| Vec::new())),
        (given, _) => Some(words(given)),
    };
    let whole = (entrypoint.clone().or_else(|| Some(words(&of_image?[0]))))
        .zip(arguments.clone().or_else(|| Some(words(&of_image?[1]))))
        .map(|(entrypoint, arguments)| [entrypoint, arguments].concat());
    let (command, arguments, is_gated) = match whole {
        Some(whole) if options.is_detached => (Some(whole), None, false),
        Some(whole) => {
            let script = Text::from(without_comments(GATE));
            (Some(words(&[BUSYBOX.into(), "sh".into(), "-c".into(), script, "sh".into()])), Some(whole), true)
        }
        None => (None, arguments, false),
    };
    for (key, list) in [("command", command), ("args", arguments)] {
        container.remove(key);
        container.set(key, list);
    }
    is_gated
}

/// The values of `-e` are in the Secret that has the pod's `name`.
fn set_process(container: &mut Node, options: &RunOptions, name: &str) {
    for ((variable, _), key) in options.command.environment.iter().zip(0..) {
        let others = container.get("env").items().iter().filter(|other| other.get("name").text() != variable);
        let source = Map::of("secretKeyRef", Map::of("name", name).with("key", text!("{key}")));
        container.set(
            "env",
            Node::list(others.cloned().chain([Map::of("name", variable).with("valueFrom", source).into()])),
        );
    }
    container.set("workingDir", options.command.working_dir.as_ref());
    container.set("imagePullPolicy", options.pull_policy);
    container.set("tty", options.has_terminal);
    ["stdin", "stdinOnce"].iter().for_each(|key| container.set(key, !options.is_detached));
    let security = container.branch("securityContext");
    if let Some((user, group)) = options.user {
        security.set("runAsUser", user);
        security.set("runAsGroup", group);
        security.set("runAsNonRoot", user != 0);
    }
    for (key, names) in [("add", &options.added_capabilities), ("drop", &options.dropped_capabilities)] {
        names.iter().for_each(|name| {
            security.branch("capabilities").push(key, name.to_uppercase().trim_start_matches("CAP_").into())
        });
    }
}

/// The service's own permissions, which the namespace is known to allow.
fn helper_security(container: &Node, pod: &Node) -> Node {
    let mut security = container.get("securityContext").clone();
    let is_set = |key: &str| [container, pod].iter().any(|fields| !fields.dig(&["securityContext", key]).is_null());
    if is_set("runAsNonRoot") && !is_set("runAsUser") {
        security.set("runAsUser", NOBODY);
    }
    security
}

/// Gives the pod its own copies of the release's ConfigMaps and Secrets, so that nothing that runs is changed.
fn copy_configs(pod: &mut Object, objects: &[Object]) -> Vec<Object> {
    let mut copies = std::collections::BTreeMap::<ConfigRef, Object>::new();
    for (config, _) in config_refs(&pod.body) {
        let is_it = |object: &&Object| {
            let kind =
                if object.is(kinds::MUTABLE_MAP) { Some(ConfigKind::ConfigMap) } else { ConfigKind::of(object.kind()) };
            kind == Some(config.kind) && object.name() == config.name
        };
        let Some(original) = objects.iter().find(is_it).filter(|_| !copies.contains_key(&config)) else { continue };
        let name = legal_name(&text!("{}-{}", pod.name(), copies.len()), LABEL_LENGTH);
        let mut copy = header(config.kind.name(), Map::of("name", name));
        ["type", "data", "binaryData", "stringData"]
            .iter()
            .for_each(|key| copy.set(key, original.body.get(key).clone()));
        copy.set("data", original.spec().present().cloned());
        copies.insert(config, Object::from(Node::from(copy)));
    }
    rename_config_refs(&mut pod.body, |config| Some(copies.get(config)?.name().into()));
    copies.into_values().collect()
}
