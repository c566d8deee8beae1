//! The labels, annotations and paths by which davit knows its objects again. None may change.

/// The annotations that stop Argo CD, Flux and Helm from deleting an object that is no longer in the manifests.
pub const KEEP: &[(&str, &str)] = &[
    ("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
    ("helm.sh/resource-policy", "keep"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
];

/// The label with a service's name, which is the same under every ref.
pub const NAME: &str = "app.kubernetes.io/name";
/// The label with a service's name under its ref.
pub const INSTANCE: &str = "app.kubernetes.io/instance";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const REF: &str = "davit.dev/ref";
/// The label of a snapshot that is named after its content.
pub const HASH_OF: &str = "davit.dev/hash-of";

/// The annotation of a PersistentVolumeClaim that was made to take a copy of the one that it names.
pub const COPY_OF: &str = "davit.dev/copy-of";

/// The annotation with which `--modified-image` restarts a pod.
pub const RESTART_TRIGGER: &str = "k8ify.restart-trigger";

pub const K8IFY_SERVICE: &str = "k8ify.service";
pub const K8IFY_VOLUME: &str = "k8ify.volume";
pub const K8IFY_REF: &str = "k8ify.ref-slug";

/// The folder of a PersistentVolumeClaim that holds a volume's data. The root has `lost+found`, which databases refuse.
pub const DATA_FOLDER: &str = "data";
/// Where an init container that prepares a PersistentVolumeClaim mounts the whole of it.
pub const CLAIM_ROOT: &str = "/davit-volume";
/// The storage driver looks for the key of an encrypted PersistentVolumeClaim under its name and this ending.
pub const VOLUME_KEY_SUFFIX: &str = "-luks-key";
