//! What all of the pods have in common.

use davit_document::{Map, Node, Text, text};
use davit_object::backup::{Backup, FILE_KEY, OPTIONS_KEY, VARIABLE_KEY};
use davit_object::helper::{self, INSTALL_TOOLS, Load, NOBODY, TOOLS, script_container, unprivileged};
use davit_object::kinds::Kind;
use davit_object::marks::{BACKUP, INSTANCE, MANAGED_BY, NAME};
use davit_object::{Object, Owner, Role};

pub(crate) const RESTIC: &str = include_str!("scripts/restic.sh");
pub(crate) const PIPE: &str = include_str!("scripts/pipe.sh");
pub(crate) const TOOLS_VOLUME: &str = "davit-tools";
/// Those that `restic` and `with_identity` mount.
pub(crate) const RESTIC_VOLUMES: [&str; 3] = ["davit-restic", "davit-files", "davit-identity"];
const PIPE_VOLUME: &str = "davit-pipe";

/// A pod while it is put together.
pub(crate) struct Pod<'a> {
    pub(crate) backup: &'a Backup,
    /// The Secret from which it takes the settings.
    secret: &'a str,
    /// Its `spec`, but for the fields below.
    pub(crate) spec: Map,
    /// The last one is the main container.
    pub(crate) containers: Vec<Map>,
    /// The source of each, by its name.
    pub(crate) volumes: Map,
}

pub(crate) fn variable(name: &str, value: impl AsRef<str>) -> Node {
    Map::of("name", name).with("value", helper::kubelet_escaped(value.as_ref())).into()
}

pub(crate) fn variable_from(name: &str, source: &str, fields: Map) -> Node {
    Map::of("name", name).with("valueFrom", Map::of(source, fields)).into()
}

pub(crate) fn own_field(name: &str, path: &str) -> Node {
    variable_from(name, "fieldRef", Map::of("fieldPath", path))
}

pub(crate) fn pick(node: &Node, keys: &[&str]) -> Map {
    keys.iter().fold(Map::new(), |map, key| map.with(key, node.get(key).clone()))
}

pub(crate) fn claim(name: &str) -> Map {
    Map::of("persistentVolumeClaim", Map::of("claimName", name))
}

pub(crate) fn empty_dir() -> Map {
    Map::of("emptyDir", Map::new())
}

/// Appends to a list of a container.
pub(crate) fn adding(container: Map, key: &str, items: impl IntoIterator<Item = Node>) -> Map {
    let known = container.get(key).map(Node::items).unwrap_or_default().to_vec();
    container.with_any(key, Node::list(known.into_iter().chain(items)))
}

pub(crate) fn labels(backup: &Backup, name: &str) -> Map {
    Map::of(NAME, "davit-backup").with(INSTANCE, name).with(MANAGED_BY, "davit").with(BACKUP, &backup.project)
}

pub(crate) fn object(backup: &Backup, kind: Kind, name: &str, spec: Map) -> Object {
    let metadata =
        Map::of("name", name).with("namespace", backup.secret.namespace()).with("labels", labels(backup, name));
    let body =
        Map::of("apiVersion", kind.api_version).with("kind", kind.name).with("metadata", metadata).with("spec", spec);
    Object::new(Node::from(body).at(backup.secret.body.span), Owner::Backup, Role::Backup)
}

impl<'a> Pod<'a> {
    /// It may run on the nodes of `workload`, pulls as that does, and has the same right to its disks.
    pub(crate) fn like(backup: &'a Backup, secret: &'a str, workload: Option<&Object>) -> Self {
        let own = workload.map(|workload| workload.pod_template().get("spec").clone()).unwrap_or_default();
        let mut security = own.get("securityContext").clone().into_map();
        security.remove("sysctls");
        let spec = pick(&own, &["nodeSelector", "tolerations", "imagePullSecrets"])
            .with_any("affinity", pick(own.get("affinity"), &["nodeAffinity"]))
            .with_any("securityContext", security)
            .with("serviceAccountName", backup.service_account.as_ref())
            .with("automountServiceAccountToken", false)
            .with("enableServiceLinks", false)
            .with("restartPolicy", "Never");
        Pod { backup, secret, spec, containers: Vec::new(), volumes: Map::new() }
    }

    pub(crate) fn mount(&mut self, name: &str, source: Map, path: &str) -> Map {
        self.volumes.set(name, source);
        Map::of("name", name).with("mountPath", path)
    }

    pub(crate) fn setting(&self, name: &str, key: &str) -> Node {
        variable_from(name, "secretKeyRef", Map::of("name", self.secret).with("key", key))
    }

    /// For a container that reads no volume.
    pub(crate) fn nobody(&self) -> Map {
        let id = Some(NOBODY).filter(|_| !self.backup.is_for_openshift);
        unprivileged(id, id)
    }

    pub(crate) fn resources(&self) -> Map {
        Map::of("requests", Map::of("cpu", "10m").with("memory", "64Mi"))
            .with("limits", Map::of("cpu", "2").with("memory", &self.backup.memory_limit))
    }

    /// A container of restic's image that runs `script`. It alone gets the repository's address and password.
    pub(crate) fn restic(&mut self, purpose: &str, script: &str, arguments: &[Text], security: Map) -> Map {
        let backup = self.backup;
        let named = |start: &'static str| backup.keys().filter_map(move |key| Some((key.strip_prefix(start)?, key)));
        let limit = |name, resource| variable_from(name, "resourceFieldRef", Map::of("resource", resource));
        let own = [
            variable("RESTIC_PROGRESS_FPS", "0.2"),
            limit("GOMAXPROCS", "limits.cpu"),
            limit("GOMEMLIMIT", "limits.memory"),
            self.setting("DAVIT_OPTIONS", OPTIONS_KEY),
        ];
        let own = own.into_iter().filter(|own| named(VARIABLE_KEY).all(|(name, _)| name != own.get("name").text()));
        let of_user =
            named(VARIABLE_KEY).map(|(name, key)| self.setting(name, key)).chain(backup.sourced.iter().cloned());
        let variables = Node::list(own.chain(of_user));

        let mut mounts = vec![self.mount("davit-restic", empty_dir(), "/davit-restic")];
        let files = Vec::from_iter(named(FILE_KEY).map(|(name, key)| Map::of("key", key).with("path", name)));
        if !files.is_empty() {
            let source = Map::of("secret", Map::of("secretName", self.secret).with("items", files));
            mounts.push(self.mount("davit-files", source, "/davit-files"));
        }
        script_container(purpose, &backup.image, &[RESTIC, script].concat(), arguments)
            .with("env", variables)
            .with("volumeMounts", mounts)
            .with("resources", self.resources())
            .with("securityContext", security)
            .with("terminationMessagePolicy", "FallbackToLogsOnError")
    }

    /// Lets a container of restic work out which installation it runs in. No API server accepts this token.
    pub(crate) fn with_identity(&mut self, container: Map) -> Map {
        let token = Map::of("serviceAccountToken", Map::of("audience", "davit-backup").with("path", "token"));
        let mount =
            self.mount("davit-identity", Map::of("projected", Map::of("sources", vec![token])), "/davit-identity");
        let variables =
            [variable("DAVIT_PROJECT", &self.backup.project), own_field("DAVIT_NAMESPACE", "metadata.namespace")];
        adding(adding(container, "env", variables), "volumeMounts", [mount.into()])
    }

    /// Adds the container that makes the pipe for a dump, and lends a shell to the service's image.
    pub(crate) fn prepare_pipe(&mut self) {
        let script = text!("{INSTALL_TOOLS} && mkfifo -m 666 /davit-pipe/pipe");
        let container = script_container("tools", &self.backup.helper_image, &script, &[])
            .with("volumeMounts", vec![self.mount(TOOLS_VOLUME, empty_dir(), TOOLS)])
            .with("resources", Load::Light.resources())
            .with("securityContext", self.nobody());
        let container = self.with_pipe(container);
        self.containers.push(container);
    }

    pub(crate) fn with_pipe(&mut self, container: Map) -> Map {
        adding(container, "volumeMounts", [self.mount(PIPE_VOLUME, empty_dir(), "/davit-pipe").into()])
    }

    /// It runs beside the later containers, and ends with the last.
    pub(crate) fn add_sidecar(&mut self, container: Map) {
        self.containers.push(container.with("restartPolicy", "Always"));
    }

    pub(crate) fn into_template(mut self, labels: Map) -> Map {
        let main = self.containers.pop();
        let volumes = self.volumes.into_iter().map(|(name, source)| Map::of("name", name).with_all(source.into_map()));
        let spec = self.spec.with_any("initContainers", self.containers).with("containers", Node::list(main));
        Map::of("metadata", helper::outside_mesh(Map::of("labels", labels)))
            .with("spec", spec.with("volumes", Node::list(volumes)))
    }
}
