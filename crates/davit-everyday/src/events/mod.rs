//! `events`.

mod happening;

use std::collections::HashSet;
use std::time::Duration;

use davit_deploy::Stop;
use davit_object::Role;
use davit_plan::ClusterState;
use davit_plan::state::Members;
use jiff::Timestamp;
use tokio::time::timeout;

pub use self::happening::Happening;
use crate::{Running, until_signal};

const TICK: Duration = Duration::from_secs(1);

impl Running<'_> {
    /// Without `since`, only what happens from now on. It ends at `until`, or once `show` asks for no more.
    pub fn events(
        &self,
        named: &[String],
        (since, until): (Option<Timestamp>, Option<Timestamp>),
        mut show: impl FnMut(&Happening) -> bool,
    ) -> Result<(), Stop> {
        self.block_on(until_signal(false, async {
            let (_, mut mirror) = tokio::try_join!(self.members(named), self.mirror())?;
            let (secrets, mut seen, mut is_shown) = (self.secrets(), HashSet::new(), since.is_some());
            loop {
                // A release may bring further workloads.
                let workloads = ClusterState::of(mirror.objects().filter(|own| own.role == Role::Workload).cloned());
                let mut members = Members::all(&self.scope().identity, &self.release, workloads)?.list;
                members.retain(|member| named.is_empty() || named.iter().any(|name| member.name == name));
                let all = happening::all(&members, &Vec::from_iter(mirror.objects()));
                for mut new in all.iter().filter(|own| is_shown && !seen.contains(*own)).cloned() {
                    let is_in_time = Some(new.time) >= since && until.is_none_or(|until| new.time <= until);
                    new.detail = secrets.quote(&new.detail).join(" ");
                    if is_in_time && !show(&new) {
                        return Ok(());
                    }
                }
                if until.is_some_and(|until| until <= Timestamp::now()) {
                    return Ok(());
                }
                (seen, is_shown) = (HashSet::from_iter(all), true);
                timeout(TICK, mirror.change()).await.unwrap_or(Ok(()))?;
            }
        }))
    }
}
