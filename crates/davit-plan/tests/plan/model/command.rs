//! The commands of a series, each planned and gated as davit does it.

use davit_object::Release;
use davit_plan::operation::{Consent, Waiting};
use davit_plan::planner::up::UpOptions;
use davit_plan::planner::volumes::{Import, Volumes};
use davit_plan::planner::{DownOptions, down};
use davit_plan::{ClusterState, Identity, Plan, Refused, gate};
use fastrand::Rng;

use super::cluster::Cluster;
use super::executor::{End, Executor, Mishaps};
use crate::support::{HELPER_IMAGE, plan_rollback, plan_up};

#[derive(Clone, Copy, Debug)]
pub(super) enum Command {
    /// `folder` is the version of the bound folder's content.
    Up {
        accepts: bool,
        folder: u8,
    },
    Rollback {
        accepts: bool,
        number: Option<u32>,
    },
    Down {
        removes_volumes: bool,
    },
    /// `volume` is a position among the release's.
    Import {
        replaces: bool,
        volume: usize,
    },
}

impl Command {
    pub(super) fn random(rng: &mut Rng) -> Self {
        match rng.u8(..12) {
            0 | 1 => Command::Rollback { accepts: rng.bool(), number: rng.bool().then(|| rng.u32(1..4)) },
            2 => Command::Down { removes_volumes: rng.u8(..3) == 0 },
            3 => Command::Import { replaces: rng.bool(), volume: rng.usize(..2) },
            _ => Command::Up { accepts: rng.bool(), folder: rng.u8(..4) / 3 },
        }
    }

    pub(super) fn consent(self) -> Consent {
        Consent {
            to_unsafe_changes: matches!(
                self,
                Command::Up { accepts: true, .. } | Command::Rollback { accepts: true, .. }
            ),
            to_replacing_data: matches!(self, Command::Import { replaces: true, .. }),
            to_deleting_data: matches!(self, Command::Down { removes_volumes: true }),
            to_questions: true,
            ..Consent::default()
        }
    }

    fn plan(self, identity: &Identity, release: &Release, state: &ClusterState) -> Result<Plan, Refused> {
        let options = UpOptions {
            consent: self.consent(),
            waiting: Waiting { until_ready: true, timeout: None },
            ..UpOptions::default()
        };
        match self {
            Command::Up { folder, .. } => plan_up(identity, state, release, &options, &folder.to_string()),
            Command::Rollback { number, .. } => plan_rollback(identity, state, number, &options),
            Command::Down { removes_volumes } => down(
                identity,
                state,
                &DownOptions { removes_volumes, helper_image: HELPER_IMAGE.into(), ..DownOptions::default() },
            ),
            Command::Import { replaces, volume } => {
                let volumes = Volumes { identity, release, state, helper_image: HELPER_IMAGE };
                let claims = volumes.claims(release.volumes.get(volume).map_or("", |volume| &volume.name), None)?;
                volumes.import(
                    &[Import { claims, bytes: Some(4096), fingerprint: "0".into(), is_own_folder: false }],
                    replaces,
                )
            }
        }
    }

    /// Also gives how many operations were carried out.
    pub(super) fn run(
        self,
        cluster: &mut Cluster,
        identity: &Identity,
        release: &Release,
        mishaps: Mishaps,
    ) -> (Result<(), End>, usize) {
        let (mut state, mut executor) = (cluster.state(identity), Executor::new(cluster, identity, mishaps));
        let refused = |Refused(errors)| End::Refused(errors[0].to_line());
        let review = |state: &ClusterState, plan: &Plan| {
            gate::review(identity, state, plan, self.consent()).map(drop).map_err(refused)
        };
        let mut run = || {
            let mut plan = self.plan(identity, release, &state).map_err(refused)?;
            if let Some(inspection) = &plan.inspection {
                review(&state, &plan).and_then(|()| review(&state, inspection))?;
                executor.execute(inspection)?;
                state.inspected = std::mem::take(&mut executor.inspected);
                plan = self.plan(identity, release, &state).map_err(refused)?;
                assert!(plan.inspection.is_none(), "one inspection is not enough");
            }
            review(&state, &plan).and_then(|()| executor.execute(&plan))
        };
        (run(), executor.operations)
    }
}
