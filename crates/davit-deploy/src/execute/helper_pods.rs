//! Starts and ends the pods through which davit works on claims, also after a plan that was cut short.

use std::time::Duration;

use davit_changes::Cascade;
use davit_document::{Code, Diagnostic, Text};
use davit_object::kinds::{PERSISTENT_VOLUME_CLAIM, POD};
use davit_plan::objects::claims::volume_name;
use davit_plan::objects::status::is_running;
use davit_plan::operation::VolumeClaim;
use davit_volume::{Error, Helper, Stamp};

use super::Executor;
use crate::stop::of_volume;
use crate::{Stop, all};

const START_LIMIT: Duration = Duration::from_secs(1800);

/// A claim that has a helper pod.
#[derive(Clone)]
pub(super) struct OpenClaim {
    pub(super) claim: VolumeClaim,
    image: Text,
    pub(super) work: Work,
    /// That of the staged data.
    pub(super) stamp: Option<Stamp>,
}

/// How far the work on a claim has come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Work {
    Reading,
    /// Staged or replaced data lies beside the claim's own.
    Staging,
    /// No service may start on it.
    Swapping,
}

impl OpenClaim {
    pub(super) fn failure(&self, error: Error) -> Stop {
        of_volume(self.claim.volume_name(), error)
    }
}

impl Executor<'_> {
    pub(super) fn helper(&self, name: &str) -> Result<(Helper<'_>, OpenClaim), Stop> {
        let unplanned = || of_volume(name, Error::Script("the plan has started no pod for it".into()));
        let open = self.open_claims.borrow().get(name).cloned().ok_or_else(unplanned)?;
        let pod = VolumeClaim::helper_name(&self.scope.identity, name);
        Ok((Helper { pods: self.pods(), pod, container: VolumeClaim::CONTAINER, folder: open.claim.folder }, open))
    }

    pub(super) fn note(&self, name: &str, change: impl FnOnce(&mut OpenClaim)) {
        self.open_claims.borrow_mut().get_mut(name).map(change);
    }

    pub(super) async fn start_helper(&self, claim: &VolumeClaim, image: &str) -> Result<(), Stop> {
        let identity = &self.scope.identity;
        let open = OpenClaim { claim: claim.clone(), image: image.into(), work: Work::Reading, stamp: None };
        self.open_claims.borrow_mut().entry(claim.name.clone()).or_insert(open);
        self.delete_helper(&claim.name, Cascade::Foreground).await?;
        let now = self.scope.read_kinds([POD, PERSISTENT_VOLUME_CLAIM]).await?;
        let (metadata, specs) = claim.helper_pod(identity, &now, image);
        let (pod, is_first_choice) = self.create_pod(metadata, specs).await?;
        if !is_first_choice {
            let message = "the namespace does not allow root, so davit works on volumes as the service's user, who will own all files that are copied in";
            self.scope.console.message(Diagnostic::note(Code::OwnersNotKept, message));
        }
        if let Some(said) = self.await_pod(&pod, START_LIMIT, is_running).await? {
            return Err(of_volume(claim.volume_name(), Error::Script(said)));
        }
        self.mend(&claim.name).await
    }

    pub(super) async fn stop_helper(&self, name: &str) -> Result<(), Stop> {
        if self.helper(name)?.1.work != Work::Reading {
            self.mend(name).await?;
        }
        self.delete_helper(name, Cascade::Background).await?;
        self.open_claims.borrow_mut().remove(name);
        Ok(())
    }

    async fn mend(&self, name: &str) -> Result<(), Stop> {
        let (helper, open) = self.helper(name)?;
        helper.mend().await.map_err(|error| open.failure(error))?;
        self.note(name, |open| open.work = Work::Reading);
        Ok(())
    }

    async fn delete_helper(&self, claim: &str, cascade: Cascade) -> Result<(), Stop> {
        self.delete_pod(&VolumeClaim::helper_name(&self.scope.identity, claim), cascade).await
    }

    /// Ends any work on volumes, however far it has come, and starts what has been paused.
    pub(crate) async fn clean_up(&self) -> Result<(), Stop> {
        let close = async |OpenClaim { claim, image, work, .. }| {
            if work == Work::Reading {
                return self.delete_helper(&claim.name, Cascade::Foreground).await;
            }
            // A script may still run in the old pod, and would get in the way.
            self.start_helper(&claim, &image).await?;
            self.stop_helper(&claim.name).await
        };
        for name in self.scratch_jobs.take() {
            // Kubernetes or the next run removes it otherwise.
            drop(self.remove_job(&name, Cascade::Foreground).await);
        }
        for name in self.trial_pods.take() {
            // The next run deletes it otherwise.
            drop(self.delete_pod(&name, Cascade::Background).await);
        }
        let open = Vec::from_iter(self.open_claims.borrow().values().cloned());
        let closed: Result<Vec<()>, Stop> =
            futures::future::join_all(open.into_iter().map(close)).await.into_iter().collect();
        let (open, mut paused) = (self.open_claims.take(), self.paused.take());
        let half_swapped = || open.values().filter(|open| open.work == Work::Swapping);
        paused.retain(|_, workload| half_swapped().all(|open| volume_name(workload, &open.claim.name).is_none()));
        all(paused.values().map(|workload| self.resume(workload))).await?;
        if let Some(open) = half_swapped().next() {
            let message = format!(
                "the services that mount volume `{}` stay stopped, since its files are half replaced",
                open.claim.volume_name()
            );
            let warning = Diagnostic::warning(Code::TransferFailed, message);
            self.scope
                .console
                .message(warning.help("no data is lost; `davit start` finishes or undoes that, and starts them"));
        }
        closed.map(drop)
    }
}
