//! `down`.

use davit_object::Release;
use davit_plan::ClusterState;
use davit_plan::operation::Consent;
use davit_plan::planner::{DownOptions, down, nothing_to_remove};
use davit_plan::state::Catalog;

use crate::execute::LocalData;
use crate::{Application, Stop};

impl Application<'_> {
    /// With `is_confirmed`, it deletes volumes without asking.
    pub fn down(&self, options: &DownOptions, is_confirmed: bool) -> Result<(), Stop> {
        let (scope, data) = (self.scope(), LocalData::default());
        let consent =
            Consent { to_deleting_data: options.removes_volumes, to_questions: is_confirmed, ..Consent::default() };
        let work = async {
            let mut state = self.read_state_in_turn(&[], Catalog::default()).await?;
            scope.search_all_kinds(&mut state).await?;
            let state = scope.with_networks(&Release::default(), state).await?;
            Ok(self.plan_and_run(state, consent, &data, |state| down(&scope.identity, state, options)).await?)
        };
        self.block_on(async {
            if scope.has_namespace().await? {
                return self.in_turn(work).await;
            }
            Ok(self
                .plan_and_run(ClusterState::default(), consent, &data, |_| Ok(nothing_to_remove(&scope.identity)))
                .await?)
        })
    }
}
