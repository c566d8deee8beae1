//! The CronJobs that make a backup. Disks may be on different nodes, so each part has a CronJob of its own.

use davit_document::{Map, Node, Text, text};
use davit_object::Object;
use davit_object::affinity::{HOSTNAME, REQUIRED};
use davit_object::backup::{Backup, Disk, Dump, GENERATED_KEY, REVISION_KEY, find_workload};
use davit_object::helper::DATABASES;
use davit_object::kinds::CRON_JOB;
use davit_object::marks::{BACKUP, INSTANCE};
use davit_object::names::{NAME_LENGTH, legal_name};

use crate::pod::{Pod, adding, claim, labels, object, own_field, variable, variable_from};
use crate::service::Service;

const SAVE: &str = include_str!("scripts/save.sh");
pub(crate) const DUMPED: &str = include_str!("scripts/dumped.sh");
const CREATES: &str = "DAVIT_CREATES";
const REVISION: &str = "DAVIT_REVISION";
const POD_INDEX: &str = "apps.kubernetes.io/pod-index";
/// Together they are the day after which the script removes the parts of a backup that was never complete.
const LATEST_START_SECONDS: i64 = 3600;
const LONGEST_RUN_SECONDS: i64 = 23 * 3600;

struct Saving<'a> {
    backup: &'a Backup,
    objects: &'a [Object],
    parts: usize,
}

/// The first one creates the repository. `objects` have the workloads.
pub fn cron_jobs(backup: &Backup, objects: &[Object]) -> Vec<Object> {
    let disks = backup.disks.iter().filter(|disk| disk.has_files);
    let saving = Saving { backup, objects, parts: disks.clone().count() + backup.dumps.len() };
    let mut cron_jobs = Vec::new();
    for disk in disks {
        cron_jobs.push(saving.files(disk, cron_jobs.is_empty()));
    }
    for dump in &backup.dumps {
        cron_jobs.extend(saving.dump(dump, cron_jobs.is_empty()));
    }
    cron_jobs
}

/// What the user calls the volume or service that one of these CronJobs saves.
pub fn subject(cron_job: &Object) -> &str {
    cron_job.annotation(BACKUP).unwrap_or(cron_job.name())
}

/// Of one of these CronJobs, or of its Job.
pub fn creates_repository(job: &Object) -> bool {
    own_variable(job, CREATES).is_some_and(|variable| !variable.get("value").is_blank())
}

/// The name of the ConfigMap from which one of these CronJobs takes the revision.
pub fn revision_map(cron_job: &Object) -> Option<&str> {
    own_variable(cron_job, REVISION)?.dig(&["valueFrom", "configMapKeyRef", "name"]).as_str()
}

fn own_variable<'o>(job: &'o Object, name: &str) -> Option<&'o Node> {
    let mut variables = job.containers().flat_map(|container| container.get("env").items());
    variables.find(|variable| variable.get("name").text() == name)
}

/// For `dumped.sh`: what dumps the databases on a disk, and the key of the label's command.
pub(crate) fn dumped_by(backup: &Backup, disk: &Disk) -> (&'static str, Option<Text>) {
    let dump = backup.dumps_of(disk).next();
    let dumped = match dump {
        Some(Dump { program: Some(program), .. }) => program.name(),
        Some(dump) if dump.starts_service => "any",
        Some(_) => "named",
        None => "",
    };
    (dumped, dump.filter(|dump| dump.is_labelled).map(Dump::dump_key))
}

/// A pod whose sidecar writes the dump into the pipe. It reads the Secret of this name.
pub(crate) fn dumping<'a>(backup: &'a Backup, secret: &'a str, dump: &Dump, workload: &Object) -> Option<Pod<'a>> {
    let mut pod = Pod::like(backup, secret, Some(workload));
    pod.prepare_pipe();
    let service = Service::copy(&mut pod, dump, workload, |pod, mount, of_node| {
        let name = mount.get("name").text();
        let disk = backup.mounted_by(dump).find(|disk| disk.pod_volume == name);
        // A database's own client needs at most a file with settings.
        if !dump.is_labelled && disk.is_some_and(|disk| dump.fills.contains(&disk.name)) {
            return None;
        }
        pod.volumes.set(name, disk.map(|disk| claim(&disk.claim)).or_else(|| Some(of_node?.clone().into_map()))?);
        Some(mount.clone().into_map().with("readOnly", (!dump.is_labelled).then_some(true)).into())
    })?;
    let host = variable("DAVIT_HOST", &dump.host);
    let client = service.client(&mut pod, "dump", "send run_dump", host, Some(dump.dump_key()));
    pod.add_sidecar(client);
    Some(pod)
}

impl Saving<'_> {
    fn files(&self, disk: &Disk, is_first: bool) -> Object {
        let mut pod = Pod::like(self.backup, self.backup.secret.name(), find_workload(self.objects, &disk.workload));
        let (dumped, command) = dumped_by(self.backup, disk);
        let arguments = ["files", &disk.name, disk.folder, dumped].map(Text::from);
        let container = self.restic(&mut pod, &arguments, disk.security.clone(), is_first);
        let command = command.map(|key| pod.setting("DAVIT_COMMAND", &key));
        let mount = pod.mount("volume", claim(&disk.claim), &text!("/volumes/{}", disk.name)).with("readOnly", true);
        pod.containers.push(adding(adding(container, "env", command), "volumeMounts", [mount.into()]));
        self.cron_job((&text!("davit-backup-{}", disk.claim), &disk.volume), pod, disk, Map::new())
    }

    fn dump(&self, dump: &Dump, is_first: bool) -> Option<Object> {
        let workload = find_workload(self.objects, &dump.workload)?;
        let mut pod = dumping(self.backup, self.backup.secret.name(), dump, workload)?;
        let program = dump.program.filter(|_| !dump.is_labelled);
        let file = text!("{}.{}", dump.name, program.map_or("dump", |program| program.file_ending()));
        let volumes = dump.fills.iter().map(|name| format!(",fills={name}"));
        let tags = text!("program={}{}", dump.program_name(), String::from_iter(volumes));
        let security = pod.nobody();
        let container = self.restic(&mut pod, &["dump".into(), dump.name.clone(), file, tags], security, is_first);
        let container = pod.with_pipe(container);
        pod.containers.push(container);
        let beside = self.backup.mounted_by(dump).min_by_key(|disk| (disk.replica.is_none(), disk.users.is_empty()))?;
        Some(self.cron_job(
            (&text!("davit-dump-{}", dump.name), &dump.service),
            pod,
            beside,
            dump.network_labels.clone(),
        ))
    }

    fn restic(&self, pod: &mut Pod, arguments: &[Text], security: Map, is_first: bool) -> Map {
        let Backup { keep, environment, secret, .. } = self.backup;
        let periods = keep.periods.iter().map(|(period, count)| format!("--keep-{period}={count}"));
        // Or a backup after a mishap would take the place of the one from before it.
        let recent = keep.last.is_none().then(|| "--keep-within=24h".to_owned());
        let revision = Map::of("name", secret.name()).with("key", REVISION_KEY).with("optional", true);
        let variables = [
            own_field("DAVIT_JOB", "metadata.labels['batch.kubernetes.io/job-name']"),
            variable("DAVIT_ENVIRONMENT", environment),
            variable_from(REVISION, "configMapKeyRef", revision),
            variable("DAVIT_PARTS", self.parts.to_string()),
            variable(CREATES, if is_first { "true" } else { "" }),
            variable("DAVIT_KEEP", Vec::from_iter(periods.chain(recent)).join("\n")),
            variable("DAVIT_LAST", keep.last.unwrap_or(1).max(1).to_string()),
        ];
        let container = pod.restic("restic", &[DATABASES, DUMPED, SAVE].concat(), arguments, security);
        let generated =
            self.backup.keys().find(|key| *key == GENERATED_KEY).map(|key| pod.setting("DAVIT_GENERATED", key));
        adding(pod.with_identity(container), "env", variables.into_iter().chain(generated))
    }

    /// Its pod runs on the node that has the disk. It matches its own rule, so where no pod has the disk, any node will do.
    fn cron_job(&self, (name, subject): (&str, &str), mut pod: Pod, disk: &Disk, further_labels: Map) -> Object {
        let (backup, name) = (self.backup, legal_name(name, NAME_LENGTH));
        let replica = Map::of(POD_INDEX, disk.replica.map(|ordinal| text!("{ordinal}")));
        if !disk.users.is_empty() {
            let users = Map::of("key", INSTANCE)
                .with("operator", "In")
                .with("values", Node::list(disk.users.iter().chain([&name])));
            let selector = Map::of("matchExpressions", vec![users]).with_any("matchLabels", replica.clone());
            let term = Map::of("labelSelector", selector).with("topologyKey", HOSTNAME);
            pod.spec.branch("affinity").set("podAffinity", Map::of(REQUIRED, vec![term]));
        }
        let evicted = Map::of("action", "Ignore")
            .with("onPodConditions", vec![Map::of("type", "DisruptionTarget").with("status", "True")]);
        let job = Map::of("backoffLimit", 0_i64)
            .with("activeDeadlineSeconds", LONGEST_RUN_SECONDS)
            .with("podFailurePolicy", Map::of("rules", vec![evicted]))
            .with("template", pod.into_template(labels(backup, &name).with_all(replica).with_all(further_labels)));
        let spec = Map::of("schedule", &backup.schedule)
            .with("timeZone", &backup.time_zone)
            .with("concurrencyPolicy", "Forbid")
            .with("startingDeadlineSeconds", LATEST_START_SECONDS)
            .with("successfulJobsHistoryLimit", 1_i64)
            .with("jobTemplate", Map::of("metadata", Map::of("labels", labels(backup, &name))).with("spec", job));
        let mut cron_job = object(backup, CRON_JOB, &name, spec);
        cron_job.body.branch("metadata").set("annotations", Map::of(BACKUP, subject));
        cron_job
    }
}
