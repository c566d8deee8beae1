//! How full the disk of a claim is. The role `edit` may not ask the kubelet, so a container that mounts it runs `df`.

use std::collections::BTreeMap;

use davit_document::{Code, Diagnostic, Text};
use davit_object::Object;
use davit_object::marks::TRANSFER;

use crate::objects::status::containers;

const NEARLY_FULL: u64 = 90;
pub const MORE_ROOM: &str = "raise the volume's label `davit.size`, and run your usual `davit up` command again";

/// In bytes. Where several claims are folders of one disk, it is that of the whole disk.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DiskUse {
    pub size: u64,
    pub used: u64,
    pub percent: u64,
}

/// Where a running container mounts a claim.
pub struct Viewpoint<'a> {
    pub pod: &'a str,
    pub container: &'a str,
    pub path: &'a str,
}

/// One for each claim that these pods mount, by its name.
pub fn viewpoints<'a>(pods: impl IntoIterator<Item = &'a Object>) -> BTreeMap<Text, Viewpoint<'a>> {
    let mut found = BTreeMap::new();
    for pod in pods.into_iter().filter(|pod| !pod.is_deleted() && pod.label(TRANSFER).is_none()) {
        for container in containers(pod).filter(|container| container.is_running()) {
            for mount in container.spec.get("volumeMounts").items() {
                let volume =
                    pod.spec().get("volumes").items().iter().find(|volume| volume.get("name") == mount.get("name"));
                let Some(claim) =
                    volume.and_then(|volume| volume.dig(&["persistentVolumeClaim", "claimName"]).as_str())
                else {
                    continue;
                };
                let path = mount.get("mountPath").text();
                found.entry(claim.into()).or_insert(Viewpoint { pod: pod.name(), container: container.name(), path });
            }
        }
    }
    found
}

impl DiskUse {
    /// From what `df -Pk` has printed. The name of a device may have spaces, and so may a path.
    pub fn read(printed: &str) -> Option<Self> {
        let words = Vec::from_iter(printed.lines().nth(1)?.split_whitespace());
        words.windows(4).find_map(|words| {
            let bytes = |word: &str| word.parse::<u64>().ok()?.checked_mul(1024);
            let percent = words[3].strip_suffix('%')?.parse().ok()?;
            Some(DiskUse { size: bytes(words[0])?, used: bytes(words[1])?, percent })
        })
    }
}

pub fn warning(claim: &str, percent: u64) -> Option<Diagnostic> {
    let message = format!("the disk of the PVC `{claim}` is {percent}% full");
    (percent >= NEARLY_FULL).then(|| Diagnostic::warning(Code::VolumeFull, message).help(MORE_ROOM))
}

pub fn tells_of_full_disk(log: &str) -> bool {
    let log = log.to_lowercase();
    ["no space left on device", "disk is full", "disk full", "enospc", "disk quota exceeded"]
        .iter()
        .any(|words| log.contains(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_share_is_read_from_either_df() {
        let heading = "Filesystem 1024-blocks Used Available Capacity Mounted on\n";
        for (line, right) in [
            ("/dev/loop3 983040 963380 19660 98% /var/lib/data", Some((983_040, 963_380, 98))),
            ("my server:/share 10 1 9 10% /a 50% b", Some((10, 1, 10))),
            ("none 0 0 0 - /d", None),
        ] {
            let found = DiskUse::read(&format!("{heading}{line}"));
            assert_eq!(found.map(|disk| (disk.size >> 10, disk.used >> 10, disk.percent)), right);
        }
    }
}
