//! What `--untrusted` asks of a pod. It is Kubernetes' Pod Security level `baseline`, and no reference to what exists.

use davit_document::{Node, Value};
use davit_object::{Object, kinds};
use davit_pods::{ConfigKind, config_refs, ordinals};

use super::objects::Check;

const VOLUMES: [&str; 8] =
    ["name", "configMap", "downwardAPI", "emptyDir", "image", "persistentVolumeClaim", "projected", "secret"];
/// Those that Docker gives every container, but for `NET_RAW`.
const CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
const OF_THE_NODE: [&str; 5] = ["hostIPC", "hostNetwork", "hostPID", "nodeName", "priorityClassName"];
const PRIVILEGES: [&str; 4] = ["privileged", "procMount", "seLinuxOptions", "windowsOptions"];
/// Every pod may read it.
const CLUSTER_AUTHORITY: &str = "kube-root-ca.crt";

fn is_set(node: &Node) -> bool {
    !node.is_null() && node.value != Value::Bool(false)
}

impl Check<'_> {
    pub(super) fn workload(&mut self, workload: &Object) {
        let (template, pod) = (workload.pod_template(), workload.pod_template().get("spec"));
        workload
            .spec()
            .get("volumeClaimTemplates")
            .items()
            .iter()
            .for_each(|claim| self.claim(claim.get("spec"), workload));
        for (_, annotation) in ordinals::annotations(template) {
            self.refuse("annotations for ordinals, which the operator lays over the pods later", annotation, workload);
        }
        for (key, node) in template
            .dig(&["metadata", "annotations"])
            .entries()
            .filter(|(key, _)| key.contains("security.beta.kubernetes.io/"))
        {
            self.refuse(&format!("the annotation `{key}`"), node, workload);
        }
        for key in OF_THE_NODE.into_iter().filter(|key| is_set(pod.get(key))) {
            self.refuse(&format!("`{key}`"), pod.get(key), workload);
        }
        for volume in pod.get("volumes").items() {
            for (key, source) in volume.entries().filter(|(key, _)| !VOLUMES.contains(key)) {
                self.refuse(&format!("a volume of the type `{key}`"), source, workload);
            }
            self.reference(
                kinds::PERSISTENT_VOLUME_CLAIM,
                volume.dig(&["persistentVolumeClaim", "claimName"]),
                workload,
            );
        }
        for (config, span) in config_refs(template) {
            if config.kind == ConfigKind::Secret || config.name != CLUSTER_AUTHORITY {
                self.reference(config.kind.kind(), &Node::from(&config.name).at(span), workload);
            }
        }
        self.account(pod, workload);
        self.privileges(pod.get("securityContext"), workload);
        for container in workload.containers() {
            self.privileges(container.get("securityContext"), workload);
            for port in container.get("ports").items().iter().filter(|port| is_set(port.get("hostPort"))) {
                self.refuse("`hostPort`", port.get("hostPort"), workload);
            }
        }
    }

    /// A pod that names none has the account `default`, which counts once the pod gets a token.
    fn account(&mut self, pod: &Node, workload: &Object) {
        let mut sources =
            pod.get("volumes").items().iter().flat_map(|volume| volume.dig(&["projected", "sources"]).items());
        let has_token = pod.get("automountServiceAccountToken").value != Value::Bool(false)
            || sources.any(|source| !source.get("serviceAccountToken").is_null());
        let named = ["serviceAccountName", "serviceAccount"]
            .into_iter()
            .find_map(|key| pod.get(key).present().filter(|name| !name.is_blank()));
        self.reference(
            kinds::SERVICE_ACCOUNT,
            &named.cloned().unwrap_or_else(|| has_token.then_some("default").into()),
            workload,
        );
    }

    fn privileges(&mut self, context: &Node, workload: &Object) {
        // An SELinux level gives no permission; a type does.
        let is_level = |key: &str| context.get(key).entries().map(|(field, _)| field).eq(["level"]);
        for key in PRIVILEGES.into_iter().filter(|key| is_set(context.get(key)) && !is_level(key)) {
            self.refuse(&format!("`{key}`"), context.get(key), workload);
        }
        for key in ["appArmorProfile", "seccompProfile"]
            .into_iter()
            .filter(|key| context.dig(&[key, "type"]).text() == "Unconfined")
        {
            self.refuse(&format!("an unconfined `{key}`"), context.get(key), workload);
        }
        for name in
            context.dig(&["capabilities", "add"]).items().iter().filter(|name| !CAPABILITIES.contains(&name.text()))
        {
            self.refuse(&format!("the capability `{}`", name.text()), name, workload);
        }
    }
}
