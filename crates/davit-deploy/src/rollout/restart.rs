//! Stops and starts workloads that are there already, in the order of their dependencies.

use std::collections::BTreeMap;
use std::time::Duration;

use davit_cluster::Mirror;
use davit_object::kinds::{EVENT, PERSISTENT_VOLUME_CLAIM, POD, REPLICA_SET};
use davit_object::{Object, Release};
use tokio::time::{sleep, timeout};

use super::output::{failure, names};
use super::tracker::{OldPods, Surroundings, Tracker};
use crate::application::Scope;
use crate::deployed::{self, selects};
use crate::health::{View, has_ended};
use crate::plan::{Action, Group, Groups};
use crate::scale::{self, Cause};
use crate::stop::refuse;
use crate::{Event, State, Stop};

const TICK: Duration = Duration::from_millis(250);

/// Workloads of one release, in waves that depend only on earlier ones.
pub(crate) struct Waves<'a> {
    scope: &'a Scope<'a>,
    release: &'a Release,
    waves: BTreeMap<usize, Vec<(Group<'a>, &'a Object)>>,
}

impl<'a> Waves<'a> {
    pub(crate) fn new(
        scope: &'a Scope<'a>,
        release: &'a Release,
        workloads: impl IntoIterator<Item = &'a Object>,
    ) -> Result<Self, Stop> {
        let (groups, mut waves) = (Groups::new(release, &[])?, BTreeMap::<_, Vec<_>>::new());
        let depths = groups.depths();
        let mut known: BTreeMap<&str, (Group, usize)> = groups
            .list
            .into_iter()
            .zip(depths)
            .map(|found| (release.objects[found.0.workload].base_name(), found))
            .collect();
        for workload in workloads {
            let (group, depth) = known.remove(workload.base_name()).unwrap_or_else(|| (Group::default(), usize::MAX));
            waves.entry(depth).or_default().push((group, workload));
        }
        Ok(Waves { scope, release, waves })
    }

    fn show(&self, group: &Group, workload: &Object, state: impl Fn(&str) -> State) {
        for (name, container) in names(group, workload) {
            self.scope.console.event(Event::Service { name, state: state(container), detail: String::new() });
        }
    }

    /// Returns once their pods are gone. `grace` takes the place of their own time to stop, in seconds.
    pub(crate) async fn stop(&self, cause: Cause, grace: Option<u32>) -> Result<(), Stop> {
        refuse(self.waves.values().flatten().filter_map(|(_, workload)| scale::refusal(workload)))?;
        for wave in self.waves.values().rev() {
            for (group, workload) in wave {
                self.show(group, workload, |_| State::Stopping);
                // Before the controller deletes them, since the kubelet keeps to the first grace period that it sees.
                if let Some(seconds) = grace {
                    self.delete_pods(&self.pods_of(&[workload]).await?, seconds).await?;
                }
                scale::stop(self.scope, workload, cause).await?;
            }
            let workloads = Vec::from_iter(wave.iter().map(|(_, workload)| *workload));
            while let left @ [_, ..] = self.pods_of(&workloads).await?.as_slice() {
                // The controller may have replaced a pod before it was told to stop.
                if let Some(seconds) = grace {
                    self.delete_pods(left, seconds).await?;
                }
                sleep(TICK).await;
            }
            wave.iter().for_each(|(group, workload)| self.show(group, workload, |_| State::Stopped));
        }
        Ok(())
    }

    /// Those that have not ended.
    async fn pods_of(&self, workloads: &[&Object]) -> Result<Vec<Object>, Stop> {
        let mut pods = deployed::list(self.scope, [POD]).await?;
        pods.retain(|pod| !has_ended(pod) && workloads.iter().any(|workload| selects(workload, pod)));
        Ok(pods)
    }

    async fn delete_pods(&self, pods: &[Object], grace: u32) -> Result<(), Stop> {
        let collection = self.scope.api.of(POD, self.scope.namespace());
        let delete = pods.iter().map(|pod| collection.delete_within(pod.name(), pod.metadata("uid"), grace));
        Ok(crate::all(delete).await.map(drop)?)
    }

    /// `begin` returns a workload as it is once its pods are on their way. All are begun, even if an earlier one fails.
    pub(crate) async fn start(&self, begin: impl AsyncFn(&Object) -> Result<Object, Stop>) -> Result<(), Stop> {
        let mut outcome = Ok(());
        for wave in self.waves.values() {
            let mut begun = Vec::new();
            for (group, workload) in wave {
                self.show(group, workload, |_| State::Starting);
                begun.push((group, begin(workload).await?));
            }
            if outcome.is_ok() {
                outcome = self.await_ready(begun).await;
            }
        }
        outcome
    }

    async fn await_ready(&self, begun: Vec<(&Group<'_>, Object)>) -> Result<(), Stop> {
        let (scope, old_pods) = (self.scope, OldPods::new());
        let kinds = begun.iter().filter_map(|(_, workload)| workload.known_kind()).chain([
            REPLICA_SET,
            POD,
            EVENT,
            PERSISTENT_VOLUME_CLAIM,
        ]);
        let mut mirror = Mirror::new(&scope.api, scope.namespace(), kinds);
        let mut waiting = Vec::from_iter(
            begun.iter().map(|(group, workload)| (*group, workload, Tracker::new(workload.clone(), Action::Share))),
        );
        let around =
            Surroundings { old_pods: &old_pods, is_blocked: false, others_are_starting: false, has_deadline: false };
        while !waiting.is_empty() {
            timeout(TICK, mirror.change()).await.unwrap_or(Ok(()))?;
            let Some(view) = mirror.is_complete().then(|| View::new(&mirror)) else { continue };
            let mut failed = None;
            waiting.retain_mut(|(group, workload, tracker)| {
                let seen = tracker.observe(group, &view, scope.namespace(), &around);
                if seen.is_settled {
                    self.show(group, workload, |container| tracker.final_state(container));
                } else if seen.is_certain {
                    self.show(group, workload, |_| State::Failed);
                    failed = Some((*group, *workload, seen.problem.unwrap_or_else(super::late)));
                }
                !seen.is_settled
            });
            if let Some((group, workload, problem)) = failed {
                let converted = self
                    .release
                    .objects
                    .iter()
                    .find(|object| object.name() == workload.name() && object.kind() == workload.kind());
                return Err(failure(scope, self.release, &mirror, (group, converted.unwrap_or(workload)), &problem)
                    .await
                    .into());
            }
        }
        Ok(())
    }
}
