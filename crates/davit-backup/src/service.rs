//! Containers that have a service's image, variables, configs and secrets, and so its programs and passwords.

use davit_document::{Map, Node, Text};
use davit_object::Object;
use davit_object::backup::{Dump, Program};
use davit_object::helper::{TOOLS, script_container, with_lent_shell};

use crate::pod::{PIPE, Pod, TOOLS_VOLUME, adding, empty_dir, pick, variable};

const CLIENT: &str = include_str!("scripts/client.sh");

/// A service's container, with the mounts that it has in one of these pods.
pub(crate) struct Service<'a> {
    pub(crate) dump: &'a Dump,
    pub(crate) container: &'a Node,
    mounts: Vec<Node>,
}

fn script(program: Option<Program>) -> &'static str {
    match program {
        Some(Program::Postgres) => include_str!("scripts/postgres.sh"),
        Some(Program::Mysql) => include_str!("scripts/mysql.sh"),
        Some(Program::Mongodb) => include_str!("scripts/mongodb.sh"),
        Some(Program::Redis) => include_str!("scripts/redis.sh"),
        None => "",
    }
}

fn mounts(container: &Node) -> impl Iterator<Item = &Node> {
    container.get("volumeMounts").items().iter()
}

impl<'a> Service<'a> {
    /// `place` gets each mount of data that outlives a pod, with the volume's source if that is a folder of the node. It gives
    /// the mount that takes its place, if any, and adds the volume for that.
    pub(crate) fn copy(
        pod: &mut Pod,
        dump: &'a Dump,
        workload: &'a Object,
        mut place: impl FnMut(&mut Pod, &Node, Option<&Node>) -> Option<Node>,
    ) -> Option<Self> {
        let spec = workload.pod_template().get("spec");
        let container = workload.containers().find(|container| container.get("name").text() == dump.container)?;
        let source =
            |mount: &Node| spec.get("volumes").items().iter().find(|volume| volume.get("name") == mount.get("name"));
        let lasts = |mount: &Node| {
            source(mount).is_none_or(|source| {
                ["emptyDir", "configMap", "secret", "projected", "downwardAPI"]
                    .iter()
                    .all(|key| source.get(key).is_null())
            })
        };
        let keep = |pod: &mut Pod, mount: &Node| {
            let mut fields = source(mount).cloned().unwrap_or_default();
            fields.remove("name");
            pod.volumes.set(mount.get("name").text(), fields);
        };

        // That file would lead the service's name to this very pod.
        let own = mounts(container).filter(|mount| !["/etc/hosts", TOOLS].contains(&mount.get("mountPath").text()));
        let mut kept = Vec::new();
        for mount in own {
            if lasts(mount) {
                kept.extend(place(
                    pod,
                    mount,
                    source(mount).filter(|source| source.get("persistentVolumeClaim").is_null()),
                ));
            } else {
                keep(pod, mount);
                kept.push(mount.clone());
            }
        }

        // davit's own init containers that put a config into an emptyDir.
        let is_needed = |init: &&Node| {
            let is_read = |mount: &Node| kept.iter().any(|own| own.get("name") == mount.get("name"));
            init.get("name").text().starts_with("davit-") && !mounts(init).any(lasts) && mounts(init).any(is_read)
        };
        for init in spec.get("initContainers").items().iter().filter(is_needed) {
            mounts(init).for_each(|mount| keep(pod, mount));
            pod.containers.push(init.clone().into_map().with("resources", pod.resources()));
        }
        pod.spec.extend(pick(spec, &["runtimeClassName", "hostAliases", "dnsConfig"]));
        Some(Service { dump, container, mounts: kept })
    }

    /// Puts an empty folder in the place of all that the image and the mounts have at `path`.
    pub(crate) fn hide(&mut self, pod: &mut Pod, path: &str) {
        self.mounts.retain(|mount| !std::path::Path::new(mount.get("mountPath").text()).starts_with(path));
        self.mounts.push(pod.mount("davit-empty", empty_dir(), path).into());
    }

    /// It has no ports and no probes.
    pub(crate) fn like(&self, pod: &mut Pod, fields: Map) -> Map {
        let tools = pod.mount(TOOLS_VOLUME, empty_dir(), TOOLS).with("readOnly", true);
        let copied = pick(self.container, &["imagePullPolicy", "workingDir", "envFrom", "env", "securityContext"]);
        fields
            .with_all(copied)
            .with("volumeMounts", Node::list(self.mounts.iter().cloned().chain([tools.into()])))
            .with("terminationMessagePolicy", "FallbackToLogsOnError")
    }

    /// A container that runs `command`, a function of the script `client.sh`. `host` is the variable that says where the server is.
    pub(crate) fn client(&self, pod: &mut Pod, purpose: &str, command: &str, host: Node, key: Option<Text>) -> Map {
        let text = [PIPE, CLIENT, script(self.dump.program), command, " \"$@\""].concat();
        let fields = with_lent_shell(script_container(purpose, self.container.get("image").text(), &text, &[]));
        let words = ["command", "args"].iter().flat_map(|key| self.container.get(key).items()).cloned();
        let fields = fields.with_any("args", Node::list(words.filter(|_| self.dump.program.is_some())));
        let loads = variable("DAVIT_LOADS", if self.dump.is_loaded_before_start() { "" } else { "true" });
        let labelled = key.filter(|_| self.dump.is_labelled);
        let labelled = labelled.map_or_else(|| variable("DAVIT_COMMAND", ""), |key| pod.setting("DAVIT_COMMAND", &key));
        let fields = adding(self.like(pod, fields), "env", [host, loads, labelled]);
        pod.with_pipe(fields).with("resources", pod.resources())
    }
}
