//! The Jobs that read the repository. None writes to it, and none mounts the data that a service runs on.

use davit_document::{Map, Node, Text, text};
use davit_object::Object;
use davit_object::backup::{Backup, Disk, Dump, Program, find_workload};
use davit_object::helper::{outside_mesh, script_container};
use davit_object::kinds::JOB;
use davit_object::marks::{BACKUP, CLAIM_ROOT, INSTANCE, MANAGED_BY, NAME, STAGED_FOLDER, TRANSFER};

use crate::catalog::{Content, Part};
use crate::pod::{PIPE, Pod, RESTIC, RESTIC_VOLUMES, adding, claim, empty_dir, labels, object, own_field, pick};
use crate::service::Service;

const LIST: &str = include_str!("scripts/list.sh");
const RESTORE: &str = include_str!("scripts/restore.sh");
const SEND: &str = r#"send restic $DAVIT_OPTIONS dump --no-lock "$1" "$2""#;
/// Where the images of databases look for scripts that fill a new one. The dump has what those have made.
const FIRST_SCRIPTS: &str = "/docker-entrypoint-initdb.d";
/// After these, Kubernetes removes what a run that was killed has left.
const KEPT_SECONDS: i64 = 300;
const LONGEST_RUN_SECONDS: i64 = 7 * 86_400;

/// One volume of a Job that restores.
pub struct Filling<'a> {
    pub disk: &'a Disk,
    pub place: Place,
    /// None if it starts empty, or has its files already.
    pub files: Option<&'a Part>,
}

pub enum Place {
    /// Beside the data of this claim.
    Claim(Text),
    /// A volume of this size that ends with the pod.
    Scratch(Text),
}

/// Like each of these Jobs, it reads a copy of the backup's Secret that has its own `name`.
pub fn list_job(backup: &Backup, objects: &[Object], name: &str) -> Object {
    let mut pod = Pod::like(backup, name, backup.disks.first().and_then(|disk| find_workload(objects, &disk.workload)));
    let container = pod.restic("restic", LIST, &[], pod.nobody());
    let container = pod.with_identity(container);
    pod.containers.push(container);
    job(name, pod, None)
}

/// The same for a user without the project's files. It has the settings of a CronJob that runs.
pub fn list_job_like(cron_job: &Object, name: &str) -> Option<Object> {
    let template = cron_job.pod_template();
    let own = template.get("spec");
    let mut containers = ["initContainers", "containers"].into_iter().flat_map(|key| own.get(key).items());
    let saving = containers.find(|container| container.get("name").text() == "davit-restic")?;
    let of_restic = |list: &Node| {
        let is_needed = |item: &&Node| RESTIC_VOLUMES.contains(&item.get("name").text());
        Node::list(list.items().iter().filter(is_needed).cloned())
    };
    let container = script_container("restic", saving.get("image").text(), &[RESTIC, LIST].concat(), &[])
        .with_all(pick(saving, &["env", "resources", "securityContext", "terminationMessagePolicy"]))
        .with("volumeMounts", of_restic(saving.get("volumeMounts")));
    let mut spec = own.clone();
    spec.remove("initContainers");
    spec.branch("affinity").remove("podAffinity");
    spec.set("containers", vec![container]);
    spec.set("volumes", of_restic(own.get("volumes")));
    let labels = cron_job.body.dig(&["metadata", "labels"]);
    let labels = pick(labels, &[NAME, MANAGED_BY, BACKUP]).with(INSTANCE, name);
    let pod_metadata = outside_mesh(Map::of("labels", labels.clone().with(TRANSFER, "true")));
    let metadata = Map::of("name", name).with("namespace", cron_job.namespace()).with("labels", labels);
    let body = Map::of("apiVersion", JOB.api_version).with("kind", JOB.name).with("metadata", metadata);
    Some(Node::from(body.with("spec", job_spec(Map::of("metadata", pod_metadata).with("spec", spec)))).into())
}

/// It restores the files, and then loads the dump. None if the workload is not among `objects`.
pub fn restore_job(
    backup: &Backup,
    objects: &[Object],
    name: &str,
    fillings: &[Filling],
    dump: Option<(&Dump, &Part)>,
) -> Option<Object> {
    let workload = find_workload(objects, dump.map_or(&fillings.first()?.disk.workload, |(dump, _)| &dump.workload))?;
    let mut pod = Pod::like(backup, name, Some(workload));
    for (filling, number) in fillings.iter().zip(1..) {
        restore_files(&mut pod, filling, number);
    }
    if let Some((dump, part)) = dump {
        let arguments = [part.snapshot.clone(), part.path.clone()];
        let reader = pod.restic("restic", &[PIPE, SEND].concat(), &arguments, pod.nobody());
        load_dump(&mut pod, (dump, workload), reader, &Vec::from_iter(fillings.iter().map(|filling| filling.disk)))?;
    }
    Some(job(name, pod, None))
}

/// With the labels of `networks`, its pod may connect to their services.
pub(crate) fn job(name: &str, pod: Pod, networks: Option<&Map>) -> Object {
    let backup = pod.backup;
    let labels = labels(backup, name).with(TRANSFER, "true").with_all(networks.cloned().unwrap_or_default());
    object(backup, JOB, name, job_spec(pod.into_template(labels)))
}

fn job_spec(template: Map) -> Map {
    Map::of("backoffLimit", 0_i64)
        .with("activeDeadlineSeconds", LONGEST_RUN_SECONDS)
        .with("ttlSecondsAfterFinished", KEPT_SECONDS)
        .with("template", template)
}

fn restore_files(pod: &mut Pod, Filling { disk, place, files }: &Filling, number: usize) {
    let source = match place {
        Place::Claim(name) => claim(name),
        Place::Scratch(size) => {
            let spec = Map::of("accessModes", vec!["ReadWriteOnce"])
                .with("resources", Map::of("requests", Map::of("storage", size)))
                .with("storageClassName", disk.storage_class.as_ref());
            Map::of("ephemeral", Map::of("volumeClaimTemplate", Map::of("spec", spec)))
        }
    };
    let arguments = match files.map(|part| (part, &part.content)) {
        Some((part, Content::Files { folder, top: Some((owner, mode)) })) => {
            [text!("{}:{}/{folder}", part.snapshot, part.path), owner.clone(), mode.clone()]
        }
        _ => [
            Text::default(),
            disk.owner.map(|(user, group)| text!("{user}:{group}")).unwrap_or_default(),
            Text::default(),
        ],
    };
    let container = pod.restic(&text!("restic-{number}"), RESTORE, &arguments, disk.security.clone());
    let mount = pod.mount(&disk.pod_volume, source, CLAIM_ROOT);
    pod.containers.push(adding(container, "volumeMounts", [mount.into()]));
}

/// `reader` writes the dump into the pipe. The pod has a volume for each of the `disks`.
pub(crate) fn load_dump(pod: &mut Pod, (dump, workload): (&Dump, &Object), reader: Map, disks: &[&Disk]) -> Option<()> {
    pod.prepare_pipe();
    let mut service = Service::copy(pod, dump, workload, |pod, mount, _| {
        let (name, mut mount) = (mount.get("name").text(), mount.clone());
        let sub_path = mount.remove("subPath").unwrap_or_default();
        match disks.iter().find(|disk| disk.pod_volume == name) {
            Some(disk) => {
                let inside =
                    sub_path.text().strip_prefix(disk.folder).unwrap_or(sub_path.text()).trim_start_matches('/');
                mount.set("subPath", text!("{STAGED_FOLDER}/{inside}").trim_end_matches('/'));
            }
            None => pod.volumes.set(name, empty_dir()),
        }
        Some(mount)
    })?;
    if dump.program.is_some() {
        service.hide(pod, FIRST_SCRIPTS);
    }

    // The service's names lead to the copy, and so does whatever a label's command says.
    let own = Map::of("ip", "127.0.0.1").with("hostnames", Node::list(&dump.host_names));
    pod.spec = adding(std::mem::take(&mut pod.spec), "hostAliases", [own.into()]);
    pod.spec.set("terminationGracePeriodSeconds", 60_i64);
    let reader = pod.with_pipe(reader);
    pod.add_sidecar(reader);

    // While an image prepares a new data folder, its server may already listen on the loopback address.
    let host = || own_field("DAVIT_HOST", "status.podIP");
    if dump.is_loaded_before_start() {
        let prepare = service.client(pod, "prepare", "run_prepare", host(), None);
        pod.containers.push(prepare);
    }
    if dump.starts_service {
        let server = server(pod, &service);
        pod.add_sidecar(server);
    }
    let load = service.client(pod, "load", "run_load", host(), Some(dump.restore_key()));
    pod.containers.push(load);
    Some(())
}

/// It reserves little, since it shares the node with the service itself.
fn server(pod: &mut Pod, service: &Service) -> Map {
    let Service { dump, container, .. } = service;
    let mut fields = Map::of("name", "davit-server").with_all(pick(container, &["image", "command", "args"]));
    for key in ["command", "args"].into_iter().filter(|_| dump.program == Some(Program::Mongodb)) {
        fields.set(key, container.get(key).present().map(|words| without_replica_set(words.items())));
    }
    let mut resources = Node::from(pod.resources());
    for resource in ["cpu", "memory"] {
        resources.branch("limits").set(resource, container.dig(&["resources", "limits", resource]).clone());
    }
    let listens = dump.port.map(|port| Map::of("tcpSocket", Map::of("port", port)));
    let ready = container
        .get("readinessProbe")
        .present()
        .map(|probe| pick(probe, &["exec", "httpGet", "tcpSocket", "timeoutSeconds"]));
    let probe = ready.or(listens).filter(|_| dump.program.is_none());
    let probe = probe.map(|probe| probe.with("periodSeconds", 2_i64).with("failureThreshold", 300_i64));
    service.like(pod, fields).with("resources", resources).with("startupProbe", probe)
}

/// A new member of a replica set accepts no writes until somebody has started that set.
fn without_replica_set(words: &[Node]) -> Node {
    let is_left_out = |position: usize| {
        words[position].text().starts_with("--replSet") || (position > 0 && words[position - 1].text() == "--replSet")
    };
    Node::list((0..words.len()).filter(|position| !is_left_out(*position)).map(|position| words[position].clone()))
}
