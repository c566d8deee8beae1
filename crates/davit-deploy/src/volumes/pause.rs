//! Stops the services that mount a claim, and starts them again.

use davit_changes::Cascade;
use davit_document::{Code, Diagnostic};
use davit_object::kinds::{JOB, POD};
use davit_object::marks::{CLAIM_ROOT, TRANSFER};
use davit_object::{Object, Release};

use super::place::volume_name;
use crate::application::Scope;
use crate::deployed::{self, Deployed, WORKLOAD_KINDS, selects};
use crate::health::{has_ended, is_ready_when_running};
use crate::rollout::Waves;
use crate::scale::{self, Cause};
use crate::stop::refuse;
use crate::{Stop, steps};

/// Who is in the way of the work on some claims.
#[derive(Clone, Copy)]
pub(super) struct Users<'a> {
    pub(super) claims: &'a [&'a str],
    /// Whether those count too that mount them read-only.
    pub(super) with_readers: bool,
}

impl Users<'_> {
    /// Of a workload or a pod.
    fn include(&self, user: &Object) -> bool {
        let mounts = || user.containers().flat_map(|container| container.get("volumeMounts").items());
        let counts = |name: &str| {
            let mut own = mounts()
                .filter(|mount| mount.get("name").text() == name && mount.get("mountPath").text() != CLAIM_ROOT);
            own.any(|mount| self.with_readers || !mount.get("readOnly").is_true())
        };
        !has_ended(user) && self.claims.iter().filter_map(|claim| volume_name(user, claim)).any(counts)
    }

    /// A Job that is to run to its end is not stopped halfway.
    fn stoppable<'d>(&self, deployed: &'d Deployed) -> Vec<&'d Object> {
        let can_stop = |workload: &&Object| !workload.is(JOB) || is_ready_when_running(workload);
        deployed.workloads.iter().filter(can_stop).filter(|workload| self.include(workload)).collect()
    }

    /// Fails for each pod that is in the way, unless it is of one of the `excused`.
    fn refuse_pods(&self, pods: &[Object], excused: &[&Object]) -> Result<(), Stop> {
        let is_excused = |pod: &Object| {
            excused
                .iter()
                .any(|workload| selects(workload, pod) && pod.label("job-name").is_none_or(|_| workload.is(JOB)))
        };
        let error = |pod: &Object| {
            Diagnostic::error(Code::ClaimInUse, format!("{} mounts this volume, and davit does not stop it", pod.id()))
                .help("wait for its end or stop it, and run the same command again; no data has been changed")
        };
        refuse(
            pods.iter().filter(|pod| pod.label(TRANSFER).is_none() && self.include(pod) && !is_excused(pod)).map(error),
        )
    }

    /// Fails if they could not all be stopped.
    pub(super) fn check(&self, deployed: &Deployed) -> Result<(), Stop> {
        let workloads = self.stoppable(deployed);
        refuse(workloads.iter().filter_map(|workload| scale::refusal(workload)))?;
        self.refuse_pods(&deployed.pods, &workloads)
    }

    pub(super) async fn pause(&self, scope: &Scope<'_>, release: &Release) -> Result<(), Stop> {
        let deployed = Deployed::read(scope, release).await?;
        self.check(&deployed)?;
        scope.needs_clean_up.set(true);
        Waves::new(scope, release, self.stoppable(&deployed))?.stop(Cause::Pause, None).await?;
        self.check_paused(scope).await
    }

    /// Something else may start them, as Argo CD does.
    pub(super) async fn check_paused(&self, scope: &Scope<'_>) -> Result<(), Stop> {
        self.refuse_pods(&deployed::list(scope, [POD]).await?, &[])
    }
}

async fn paused(scope: &Scope<'_>) -> Result<Vec<Object>, Stop> {
    let mut workloads = deployed::list(scope, WORKLOAD_KINDS).await?;
    workloads.retain(|workload| scale::is_paused_by(scope, workload));
    Ok(workloads)
}

/// Starts what is paused in the order of its dependencies, and waits until it is ready.
pub(super) async fn resume_in_order(scope: &Scope<'_>, release: &Release) -> Result<(), Stop> {
    let workloads = paused(scope).await?;
    Waves::new(scope, release, &workloads)?.start(async |workload| Ok(scale::start(scope, workload, true).await?)).await
}

pub(super) async fn resume(scope: &Scope<'_>) -> Result<(), Stop> {
    Ok(crate::all(paused(scope).await?.iter().map(|workload| scale::start(scope, workload, true))).await.map(drop)?)
}

/// Ends any work on volumes, however far it has come. The helpers go first, since one may be in the middle of a swap.
pub(crate) async fn clean_up(scope: &Scope<'_>) -> Result<(), Stop> {
    let (collection, mut helpers) = (scope.api.of(POD, scope.namespace()), Vec::new());
    collection.each(TRANSFER, |pod| helpers.push(pod)).await?;
    helpers.retain(|pod| scope.identity.controls(pod) && pod.name().starts_with("davit-volume-"));
    crate::all(helpers.iter().map(|pod| steps::delete(&collection, pod, Cascade::Foreground))).await?;
    resume(scope).await
}
