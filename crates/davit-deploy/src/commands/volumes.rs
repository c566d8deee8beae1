//! `volumes list`, `export` and `import`.

use davit_archive::Survey;
use davit_document::Text;
use davit_object::Release;
use davit_object::names::hex;
use davit_object::release::Volume;
use davit_plan::ClusterState;
use davit_plan::operation::Consent;
use davit_plan::planner::volumes::{self as planner, Volumes};
use davit_plan::planner::{VolumeRow, list_volumes};
use davit_plan::state::not_running;
use davit_volume::{Archive, Content, Export};

use super::up::read_folder;
use crate::execute::LocalData;
use crate::stop::of_volume;
use crate::{Application, Stop};

pub struct Import {
    /// As in the Compose file, or else a claim's own name.
    pub volume: String,
    /// One replica, counted from 1. Without it, each gets the content.
    pub index: Option<usize>,
    pub content: Content,
}

impl Application<'_> {
    pub fn list_volumes(&self, release: &Release) -> Result<Vec<VolumeRow>, Stop> {
        let (identity, state) = (&self.scope().identity, self.block_on(self.scope().read_running())?);
        let mut rows = list_volumes(identity, release, &state)?;
        let used = self.block_on(self.check_fullness(state.own_pods(identity, release)));
        rows.iter_mut().for_each(|row| row.percent_used = used.get(&row.claim).map(|disk| disk.percent));
        Ok(rows)
    }

    /// `index` chooses a replica, counted from 1. With `is_live`, nothing stops.
    pub fn export(
        &self,
        release: &Release,
        (name, index): (&str, Option<usize>),
        is_live: bool,
        archive: Archive,
        helper_image: &str,
    ) -> Result<(), Stop> {
        let (scope, identity) = (self.scope(), &self.scope().identity);
        let work = async {
            let (state, mut data) = (scope.with_lost_nodes(scope.read_running().await?).await, LocalData::default());
            data.export = Some(Export::begin(archive).map_err(|error| of_volume(name, error))?);
            let plan =
                |state: &ClusterState| Volumes { identity, release, state, helper_image }.export(name, index, is_live);
            Ok(self.plan_and_run(state, Consent::default(), &data, plan).await?)
        };
        self.block_on(async {
            if scope.has_namespace().await? { self.in_turn(work).await } else { Err(not_running(identity).into()) }
        })
    }

    /// It works before the first `up` too.
    pub fn import(
        &self,
        release: &Release,
        imports: &[Import],
        replaces: bool,
        helper_image: &str,
    ) -> Result<(), Stop> {
        let (scope, identity) = (self.scope(), &self.scope().identity);
        let work = async {
            let state = self.read_in_turn(&release.objects, async || scope.read_running().await).await?;
            let state = scope.with_lost_nodes(state).await;
            let (mut planned, mut data) = (Vec::new(), LocalData::default());
            for import in imports {
                let (import, content) =
                    survey(&Volumes { identity, release, state: &state, helper_image }, import).await?;
                planned.push(import);
                data.imports.push(content);
            }
            let plan =
                |state: &ClusterState| Volumes { identity, release, state, helper_image }.import(&planned, replaces);
            Ok(self
                .plan_and_run(state, Consent { to_replacing_data: replaces, ..Consent::default() }, &data, plan)
                .await?)
        };
        self.block_on(async {
            self.provide_namespace(release).await?;
            self.in_turn(work).await
        })
    }
}

/// What the planner has to know of an import, and the content that goes into the volume.
async fn survey(volumes: &Volumes<'_>, import: &Import) -> Result<(planner::Import, Content), Stop> {
    let claims = volumes.claims(&import.volume, import.index)?;
    let volume = claims[0].volume.as_ref();
    let content = volume.into_iter().fold(import.content.clone(), Content::for_volume);
    let bytes = if content.is_repeatable { Some(content.survey(false).await?.bytes) } else { None };
    let bound = volume.and_then(|volume| Some((volume, volume.bind()?)));
    let fingerprint = fingerprint(volume).await;
    let is_own_folder = bound.is_some_and(|(_, bind)| content.folder.as_ref() == Some(&bind.path));
    Ok((planner::Import { claims, bytes, fingerprint, is_own_folder }, content))
}

/// Of the folder that a volume is bound to, if that lies in the project.
pub(super) async fn fingerprint(volume: Option<&Volume>) -> Text {
    match volume.and_then(|volume| Some((volume, volume.bind().filter(|bind| bind.is_in_project)?))) {
        Some((volume, bind)) => read_folder(volume, bind).await.fingerprint,
        None => hex(&Survey::default().fingerprint),
    }
}
