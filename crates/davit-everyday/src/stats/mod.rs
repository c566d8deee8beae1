//! `stats`.

mod usage;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use davit_deploy::Stop;
use davit_document::Text;
use davit_object::kinds::POD_METRICS;
use davit_object::{Object, quantity};
use davit_plan::health::fullness::DiskUse;
use davit_plan::objects::claims::{named_claims, volume_name};

pub use self::usage::Usage;
use crate::inside::Replica;
use crate::{Running, until_signal};

const PAUSE: Duration = Duration::from_secs(2);

/// One container that runs.
pub struct StatsRow {
    /// That of its pod.
    pub name: Text,
    pub service: Text,
    pub usage: Option<Usage>,
    /// In bytes.
    pub memory_limit: Option<u64>,
    /// Each volume that it mounts, by its name in the Compose file.
    pub volumes: Vec<(Text, Option<DiskUse>)>,
}

impl Running<'_> {
    /// Measures again and again, for as long as `show` asks for more.
    pub fn stats(&self, named: &[String], mut show: impl FnMut(&[StatsRow]) -> bool) -> Result<(), Stop> {
        self.block_on(until_signal(false, async {
            while show(&self.measure(named).await?) {
                tokio::time::sleep(PAUSE).await;
            }
            Ok(())
        }))
    }

    async fn measure(&self, named: &[String]) -> Result<Vec<StatsRow>, Stop> {
        let (members, metrics) = tokio::join!(self.members(named), self.read_metrics());
        let members = members?;
        let replicas = self.replicas(&members);
        let known = |own: &Replica| Usage::of_metrics(metrics.get(own.pod.name())?, &own.member.container);
        // The metrics of a new pod come a minute late.
        let unknown = Vec::from_iter(replicas.iter().copied().filter(|replica| known(replica).is_none()));
        let (printed, disks) = tokio::join!(
            self.look_inside(&unknown, usage::SCRIPT, "the use of CPU and memory"),
            self.application.check_fullness(replicas.iter().map(|replica| replica.pod))
        );
        let mut measured = printed.into_iter().map(|printed| Usage::of_cgroup(&printed?));
        let row = |replica: &Replica| {
            let Replica { member, pod, .. } = replica;
            let limit = member.container_in(pod).map(|fields| fields.dig(&["resources", "limits", "memory"]).text());
            StatsRow {
                name: pod.name().into(),
                service: member.name.clone(),
                usage: known(replica).or_else(|| measured.next()?),
                memory_limit: limit.and_then(quantity::parse).map(|bytes| bytes as u64),
                volumes: self.volumes_of(replica, &disks),
            }
        };
        Ok(replicas.iter().map(row).collect())
    }

    /// By the name of the pod. It is empty if the cluster has no metrics API, if that is down, or if the user may not ask it.
    async fn read_metrics(&self) -> HashMap<Text, Object> {
        let (mut api, mut found) = (self.scope().api.read_only(), HashMap::new());
        api.retries = 0;
        let keep = |metrics: Object| drop(found.insert(metrics.name().into(), metrics));
        drop(api.of(POD_METRICS, self.scope().namespace()).each("", keep).await);
        found
    }

    fn volumes_of(&self, replica: &Replica, disks: &BTreeMap<Text, DiskUse>) -> Vec<(Text, Option<DiskUse>)> {
        let mounts = replica.member.container_in(replica.pod).map_or(&[][..], |own| own.get("volumeMounts").items());
        let volume = |claim: &str| {
            let name = volume_name(replica.pod, claim)?;
            mounts.iter().find(|mount| mount.get("name").text() == name)?;
            let written = self.release.volumes.iter().find(|volume| volume.base_name == name);
            Some((written.map_or(name.into(), |volume| volume.name.clone()), disks.get(claim).copied()))
        };
        named_claims(replica.pod).filter_map(volume).collect()
    }
}
