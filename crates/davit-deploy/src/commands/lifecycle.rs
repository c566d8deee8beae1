//! `stop`, `start` and `restart`.

use std::time::Duration;

use davit_object::Release;
use davit_plan::planner::lifecycle::Running;
use davit_plan::state::{Members, not_running};

use crate::{Application, Stop};

/// `grace` takes the place of each service's own time to stop, in seconds.
#[derive(Clone, Copy)]
pub enum Lifecycle {
    Stop { grace: Option<u32> },
    Start { timeout: Option<Duration> },
    Restart { with_dependents: bool, grace: Option<u32> },
}

impl Application<'_> {
    /// For the `named` services, or else all.
    pub fn lifecycle(
        &self,
        release: &Release,
        helper_image: &str,
        named: &[String],
        change: Lifecycle,
    ) -> Result<(), Stop> {
        let (scope, identity) = (self.scope(), &self.scope().identity);
        let work = async {
            let state = scope.with_lost_nodes(scope.read_running().await?).await;
            let members = Members::all(identity, release, state)?.named(identity, &[""; 0])?;
            let running = Running { identity, release, members: &members, helper_image };
            let plan = match change {
                Lifecycle::Stop { grace } => running.stop(named, grace),
                Lifecycle::Start { timeout } => running.start(named, timeout),
                Lifecycle::Restart { with_dependents, grace } => running.restart(named, with_dependents, grace),
            };
            self.carry_out(&members.state, &plan?).await.map(drop)
        };
        self.block_on(async {
            if scope.has_namespace().await? { self.in_turn(work).await } else { Err(not_running(identity).into()) }
        })
    }
}
