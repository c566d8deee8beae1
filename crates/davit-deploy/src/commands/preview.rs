//! `up --data-from`, and what is kept for a copy beside its releases.

use std::collections::HashMap;

use davit_document::{Code, Diagnostic, Map};
use davit_object::Release;
use davit_object::kinds::{CONFIG_MAP, PERSISTENT_VOLUME_CLAIM, POD, SECRET, WORKLOADS};
use davit_plan::objects::identity::Ownership;
use davit_plan::objects::records::{variables_id, variables_in};
use davit_plan::operation::Consent;
use davit_plan::planner::backup::Copied;
use davit_plan::planner::preview::has_started;
use davit_plan::{ClusterState, Identity};
use davit_volume::Spool;

use super::up::read_folder;
use crate::execute::LocalData;
use crate::{Application, Stop};

impl Application<'_> {
    /// The values that davit has generated for a copy in this namespace.
    pub fn generated_for(&self, identity: &Identity) -> Result<Map, Stop> {
        let secrets = self.scope().api.of(SECRET, self.scope().namespace());
        Ok(variables_in(self.block_on(secrets.get(&variables_id(identity).name))?.as_ref()))
    }

    /// Whether it has workloads or volumes, whatever has made them.
    pub fn has_past(&self) -> Result<bool, Stop> {
        let (identity, state) = (&self.scope().identity, self.block_on(self.scope().read_running())?);
        Ok(state.objects.values().any(|own| identity.ownership(own) == Ownership::Own) || state.has_claims(identity))
    }

    /// Whether `--data-from` has to leave it as it is, which it then says.
    pub fn keeps_own_data(&self) -> Result<bool, Stop> {
        let (scope, state) = (self.scope(), self.block_on(self.read_for_copy())?);
        let keeps = has_started(&scope.identity, &state);
        let note = Diagnostic::note(Code::DataNotCopied, "this preview has started before, so it keeps its own data");
        let help = format!("to start afresh, run `{}` first", scope.identity.command("down -v"));
        keeps.then(|| scope.console.message(note.help(help)));
        Ok(keeps)
    }

    /// Gives this preview the data of `other`, whose release has the names of the volumes there. The user calls that `source`.
    pub fn copy_data(
        &self,
        release: &Release,
        (other, of_other): (&Application, &Release),
        source: &str,
        helper_image: &str,
    ) -> Result<(), Stop> {
        let (mut folders, mut notes, nothing) = (HashMap::new(), Vec::new(), ClusterState::default());
        for volume in &release.volumes {
            if let Some(bind) = volume.bind().filter(|bind| bind.is_in_project) {
                folders.insert(volume.name.clone(), self.block_on(read_folder(volume, bind)));
            }
        }
        let wanted = self.backups(release, &nothing, helper_image).disks_to_copy(&folders, &mut notes)?;
        notes.into_iter().for_each(|note| self.scope().console.message(note));
        self.block_on(self.provide_namespace(release))?;
        let (pieces, spools) = other.block_on(async {
            let state = other.scope().read_running().await?;
            let (plan, pieces) = other.backups(of_other, &state, helper_image).read(&wanted)?;
            Ok::<_, Stop>((pieces, other.run_jobs(&state, &plan).await?.spools.take()))
        })?;
        let pieces = Vec::from_iter(pieces.into_iter().zip(spools.iter().map(|spool| spool.bytes)));
        let mut data = LocalData::default();
        (data.imports, data.spools) = (spools.iter().map(Spool::content).collect(), spools.into());
        let copied = Copied { pieces: &pieces, source, folders: &folders };
        self.block_on(self.in_turn(async {
            let state = self.read_in_turn(&release.objects, async || self.read_for_copy().await).await?;
            let plan = |state: &ClusterState| self.backups(release, state, helper_image).fill(&copied);
            Ok(self.plan_and_run(state, Consent::default(), &data, plan).await?)
        }))
    }

    pub(super) async fn read_for_copy(&self) -> Result<ClusterState, Stop> {
        self.scope().read_kinds(WORKLOADS.into_iter().chain([POD, PERSISTENT_VOLUME_CLAIM, SECRET, CONFIG_MAP])).await
    }
}
