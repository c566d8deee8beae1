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
/// The folder of a PersistentVolumeClaim that holds new data until that takes the place of the old.
pub const STAGED_FOLDER: &str = ".davit-import";
/// The storage driver looks for the key of an encrypted PersistentVolumeClaim under its name and this ending.
pub const VOLUME_KEY_SUFFIX: &str = "-luks-key";

/// The label with the name of the project that `davit up` made an object for. With [`REF`], it says who owns the object.
pub const PROJECT: &str = "davit.dev/project";
/// The label, `true`, of an object that all refs of its project share.
pub const SINGLETON: &str = "davit.dev/singleton";
/// The annotation with the environment that an object was made for. It is empty for none.
pub const ENVIRONMENT: &str = "davit.dev/environment";
/// The annotation with the name that an object's service has in the Compose file.
pub const SERVICE: &str = "davit.dev/service";
/// The annotation of an object outside its project's namespace, with the name of that namespace.
pub const HOME_NAMESPACE: &str = "davit.dev/home-namespace";
/// The annotation with a hash of what was last applied.
pub const APPLIED_HASH: &str = "davit.dev/applied-hash";
/// The annotation of a PersistentVolumeClaim that says which workloads mount it, and where.
pub const MOUNTED_BY: &str = "davit.dev/mounted-by";
/// The annotation of a PersistentVolumeClaim while its data is copied in or moved, and the label of the pod that does it.
pub const TRANSFER: &str = "davit.dev/transfer";
/// The label with the number of the revision that a Secret holds.
pub const REVISION: &str = "davit.dev/revision";
/// The annotations of a revision: who has run the command, as whom the cluster knows them, and the project's commit.
pub const AUTHOR: &str = "davit.dev/author";
pub const LOGIN: &str = "davit.dev/login";
pub const COMMIT: &str = "davit.dev/commit";
/// The label, with the project's name, of the Secret with the values that davit has generated for one copy.
pub const VARIABLES: &str = "davit.dev/variables";
/// The label, with the project's name, of the ConfigMap that says when a preview ends, and where its data is from.
pub const PREVIEW: &str = "davit.dev/preview";
/// The label of a Service on a network that projects share, `member`, or of an object that connects two of them, `link`.
/// As the annotation of a member, it says on which networks that is, as JSON.
pub const SHARED_NETWORK: &str = "davit.dev/shared-network";
/// The label of the pods that keep to one node, since they share ReadWriteOnce PersistentVolumeClaims. It names the first.
pub const SAME_NODE: &str = "davit.dev/same-node";
/// The annotation of the Job that gives the PersistentVolumeClaim of this name its first content.
pub const FILLS: &str = "davit.dev/fills";
/// The annotation, `running`, of a Job whose end nothing waits for.
pub const READY_WHEN: &str = "davit.dev/ready-when";
/// The annotation of a workload that says, as JSON, which of its volumes is a folder inside which other: `{"data-db": "data/db"}`.
pub const NESTED_FOLDERS: &str = "davit.dev/nested-folders";
/// The annotation of a PersistentVolumeClaim that says, as JSON, what `up` has copied into it from a bound folder.
pub const UPLOAD: &str = "davit.dev/upload";
/// The annotation of a PersistentVolumeClaim with the size that the data which was copied into it has made necessary.
pub const NEEDED_SIZE: &str = "davit.dev/needed-size";
/// The annotation of a workload that `davit stop` has stopped, with its number of replicas before.
pub const STOPPED: &str = "davit.dev/stopped";
/// Likewise, while davit works on the data of its volumes.
pub const PAUSED: &str = "davit.dev/paused";
/// The label of a pod from `davit run`, with its own name.
pub const ONE_OFF: &str = "davit.dev/one-off";
/// The annotation of such a pod, with the name of the workload whose pods it is like.
pub const ONE_OFF_OF: &str = "davit.dev/one-off-of";
/// The annotation of such a pod that counts as gone once it has ended, since no davit waits to delete it.
pub const REMOVED_AT_END: &str = "davit.dev/removed-at-end";
/// The annotation of a Job that is newer than the one of the release that runs, as after a rollback. Nothing runs it again.
pub const ROLLED_BACK: &str = "davit.dev/rolled-back";
/// The annotation of a Job, or of a workload that restarts with its dependencies, with a hash of the pods of those.
pub const STARTED_AFTER: &str = "davit.dev/started-after";
/// The annotation, `true`, of an object that is no Secret but has a secret value in it. No diff shows its values.
pub const HOLDS_SECRET: &str = "davit.dev/holds-secret";
/// The container beside the program of `davit run` that passes on its output.
pub const RELAY_CONTAINER: &str = "davit-output";
/// The container beside that program through which the files that it has written come back.
pub const FILES_CONTAINER: &str = "davit-files";
/// After `davit-`, the name of the init container that has a service's name lead to its own pod. The names are its arguments.
pub const OWN_NAME: &str = "own-name";
/// After `davit-`, the name of an init container that keeps a writable file up to date. It ends with a message if it could not.
pub const FOLLOWS: &str = "follow-";
/// With a number, the variable that gives a container a secret word of one of its commands.
pub const SECRET_WORD: &str = "DAVIT_SECRET_";
/// The `successThreshold` of the probe that davit gives a server without a health check.
pub const PORT_CHECKS: i64 = 3;
/// The label, with the project's name, of the CronJobs, Jobs and pods that save or restore its data.
/// As the annotation of a CronJob, it names the volume or service.
pub const BACKUP: &str = "davit.dev/backup";
/// The label, with the project's name, of what orders or holds its certificates, or redirects to HTTPS.
pub const HTTPS: &str = "davit.dev/https";
/// The annotations of lego's Deployment: the Secret with its account and its failed orders, and a hash of its settings.
pub const ACME_ACCOUNT: &str = "davit.dev/acme-account";
pub const ACME_SETTINGS: &str = "davit.dev/acme-settings";
