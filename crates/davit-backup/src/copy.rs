//! The Jobs that copy data through davit itself, with no repository between. davit runs a script in each, which prints or takes the data.

use davit_document::{Map, Text, text};
use davit_object::Object;
use davit_object::backup::{Backup, Disk, Dump};
use davit_object::helper::{DATABASES, Load, script_container};
use davit_object::marks::CLAIM_ROOT;

use crate::pod::{Pod, RESTIC, adding, claim};
use crate::restore::{job, load_dump};
use crate::save::{DUMPED, dumped_by, dumping};

const IDLE: &str = include_str!("scripts/idle.sh");
const READ: &str = include_str!("scripts/read.sh");
const BUSY: &str = "touch /dev/shm/busy; trap 'rm /dev/shm/busy' EXIT\n";
const READ_DUMP: &str =
    r#"cat /davit-pipe/pipe; [ "$(cat /davit-pipe/status)" = 0 ] || { tail -n 8 /davit-pipe/said >&2; exit 1; }"#;
/// The reader takes the dump only if it has come whole.
const FEED_DUMP: &str = r#"{ [ "$(tee /dev/fd/3 | wc -c)" = "$1" ]; echo $? >/davit-pipe/status; } 3>/davit-pipe/pipe"#;
const READ_GENERATED: &str = r#"restic $DAVIT_OPTIONS dump --no-lock "$1" /complete | tail -n 1"#;

/// A script that davit runs in a container of a Job.
#[derive(Clone)]
pub struct Exchange {
    pub container: Text,
    pub script: String,
    pub arguments: Vec<Text>,
    /// The position, among all that davit has read, of what the script takes. Without one, davit reads what it prints.
    pub input: Option<usize>,
}

fn exchange(script: &[&str], arguments: Vec<Text>, input: Option<usize>) -> Exchange {
    Exchange {
        container: "davit-copy".into(),
        script: [BUSY, "(\n", &script.concat(), "\n)"].concat(),
        arguments,
        input,
    }
}

fn idle(pod: &Pod, security: Map) -> Map {
    script_container("copy", &pod.backup.helper_image, IDLE, &[])
        .with("resources", Load::Copying.resources())
        .with("securityContext", security)
}

/// It prints a tar archive. `workload` is one that mounts the disk.
pub fn read_files(backup: &Backup, name: &str, disk: &Disk, workload: Option<&Object>) -> (Object, Exchange) {
    let (mut pod, (dumped, command)) = (Pod::like(backup, name, workload), dumped_by(backup, disk));
    let container =
        adding(idle(&pod, disk.security.clone()), "env", command.map(|key| pod.setting("DAVIT_COMMAND", &key)));
    let mount = pod.mount("volume", claim(&disk.claim), CLAIM_ROOT).with("readOnly", true);
    pod.containers.push(adding(container, "volumeMounts", [mount.into()]));
    (job(name, pod, None), exchange(&[DATABASES, DUMPED, READ], vec![disk.folder.into(), dumped.into()], None))
}

/// None if `workload` lacks the service's container.
pub fn read_dump(backup: &Backup, name: &str, dump: &Dump, workload: &Object) -> Option<(Object, Exchange)> {
    let mut pod = dumping(backup, name, dump, workload)?;
    let container = idle(&pod, pod.nobody());
    let container = pod.with_pipe(container);
    pod.containers.push(container);
    Some((job(name, pod, Some(&dump.network_labels)), exchange(&[READ_DUMP], Vec::new(), None)))
}

/// It loads what davit has read at this position, which has so many bytes.
pub fn write_dump(
    backup: &Backup,
    name: &str,
    (dump, workload): (&Dump, &Object),
    claims: &[(&Disk, Text)],
    (position, bytes): (usize, u64),
) -> Option<(Object, Exchange)> {
    let mut pod = Pod::like(backup, name, Some(workload));
    claims.iter().for_each(|(disk, name)| pod.volumes.set(&disk.pod_volume, claim(name)));
    let fillings = Vec::from_iter(claims.iter().map(|(disk, _)| *disk));
    let reader = idle(&pod, pod.nobody());
    load_dump(&mut pod, (dump, workload), reader, &fillings)?;
    Some((job(name, pod, None), exchange(&[FEED_DUMP], vec![text!("{bytes}")], Some(position))))
}

/// It prints the values that davit had generated for the project of a backup, as JSON. No log may have those.
pub fn read_generated(backup: &Backup, name: &str, snapshot: &str, workload: Option<&Object>) -> (Object, Exchange) {
    let mut pod = Pod::like(backup, name, workload);
    let container = pod.restic("copy", IDLE, &[], pod.nobody());
    pod.containers.push(container);
    (job(name, pod, None), exchange(&[RESTIC, READ_GENERATED], vec![snapshot.into()], None))
}
