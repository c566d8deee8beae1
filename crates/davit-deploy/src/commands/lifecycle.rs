//! `stop`, `start` and `restart`.

use std::time::Duration;

use davit_object::Release;
use davit_plan::operation::Consent;
use davit_plan::planner::lifecycle::Running;
use davit_plan::state::{Members, not_running};

use crate::execute::LocalData;
use crate::gate::Gate;
use crate::{Application, Stop};

/// `grace` takes the place of each service's own time to stop, in seconds.
#[derive(Clone, Copy)]
pub enum Lifecycle {
    Stop { grace: Option<u32> },
    Start { timeout: Option<Duration> },
    Restart { with_dependents: bool, grace: Option<u32> },
}

impl Application<'_> {
    /// For the `named` services, or else all. With `is_confirmed`, it asks nothing.
    pub async fn lifecycle(
        &self,
        (release, helper_image): (&Release, &str),
        named: &[String],
        change: Lifecycle,
        is_confirmed: bool,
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
            let mut gate = Gate::new(scope, Consent { to_questions: is_confirmed, ..Consent::default() });
            Ok(self.finish(&mut gate, &members.state, &plan?, &LocalData::default()).await.map(drop)?)
        };
        if scope.has_namespace().await? { self.in_turn(work).await } else { Err(not_running(identity).into()) }
    }
}
