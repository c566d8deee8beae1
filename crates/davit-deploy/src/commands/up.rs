//! `up` and `rollback`, and the storage that `run` needs.

use std::collections::HashMap;

use davit_document::Text;
use davit_object::Release;
use davit_object::names::hex;
use davit_object::release::{Bind, Volume};
use davit_plan::operation::Consent;
use davit_plan::planner::up::{self as planner, Folder, Request, UpOptions};
use davit_plan::planner::{keep_grown_sizes, rollback_target};
use davit_plan::state::{Catalog, History};
use davit_plan::{ClusterState, Identity, Plan, Refused};
use davit_volume::Content;

use crate::execute::{Failure, LocalData};
use crate::{Application, Stop};

type Planner = fn(&Identity, Request, &ClusterState) -> Result<Plan, Refused>;

impl Application<'_> {
    pub fn up(&self, release: Release, options: &UpOptions) -> Result<(), Stop> {
        self.deploy(release, options, planner::up)
    }

    /// Creates the claims that the one service of `options` lacks, with their first content.
    pub fn provide_storage(&self, release: Release, options: &UpOptions) -> Result<(), Stop> {
        self.deploy(release, &UpOptions { skips_dependencies: true, ..options.clone() }, planner::provide_storage)
    }

    /// Copies the changes of the folders that the services of `options` have bound.
    pub fn update_folders(&self, release: Release, options: &UpOptions) -> Result<(), Stop> {
        self.deploy(release, &UpOptions { skips_dependencies: true, ..options.clone() }, planner::update_folders)
    }

    /// Without a number, to the last revision that succeeded before the current one.
    pub fn rollback(&self, number: Option<u32>, options: &UpOptions) -> Result<(), Stop> {
        self.block_on(async {
            match self.scope().has_namespace().await? {
                true => self.in_turn(self.roll_back(number, options)).await,
                false => Err(History::none_recorded(&self.scope().identity).into()),
            }
        })
    }

    /// Creates it, unless it exists or the application runs in another one.
    pub(super) async fn provide_namespace(&self, release: &Release) -> Result<(), Stop> {
        let scope = self.scope();
        if scope.has_namespace().await? {
            return Ok(());
        }
        let others = scope.read_likely_namespaces().await?;
        let plan =
            |_: &ClusterState| planner::create_namespace(&scope.identity, release, &others, self.is_namespace_given);
        Ok(self.plan_and_run(ClusterState::default(), Consent::default(), &LocalData::default(), plan).await?)
    }

    fn deploy(&self, mut release: Release, options: &UpOptions, planner: Planner) -> Result<(), Stop> {
        self.block_on(async {
            let catalog = self.mark(&mut release, options).await?;
            self.provide_namespace(&release).await?;
            self.in_turn(async {
                match self.deploy_in_turn(release, catalog, options, planner).await {
                    Err(Failure::OfNewRelease(errors, _)) if options.rolls_back_on_failure => {
                        // The evidence is shown first, since the rollback removes it.
                        errors.into_iter().for_each(|error| self.scope().console.message(error));
                        self.clean_up().await?;
                        let consent = Consent { to_questions: true, ..Consent::default() };
                        self.roll_back(
                            None,
                            &UpOptions {
                                services: Vec::new(),
                                recreation: Default::default(),
                                tags: Vec::new(),
                                expiry: Default::default(),
                                consent,
                                ..options.clone()
                            },
                        )
                        .await?;
                        Err(Stop::Failed(Vec::new()))
                    }
                    outcome => Ok(outcome?),
                }
            })
            .await
        })
    }

    async fn mark(&self, release: &mut Release, options: &UpOptions) -> Result<Catalog, Stop> {
        let catalog = self.scope().read_catalog(&release.objects).await?;
        planner::mark_release(&self.scope().identity, release, &catalog, &options.services)?;
        Ok(catalog)
    }

    async fn read_state_for(
        &self,
        release: &Release,
        catalog: Catalog,
        options: &UpOptions,
    ) -> Result<ClusterState, Stop> {
        let mut state = self.read_state_in_turn(&release.objects, catalog).await?;
        if planner::has_new_hosts(&self.scope().identity, release, &state) {
            state.routes_elsewhere = self.scope().read_routes_elsewhere(options.home.as_deref()).await?;
        }
        self.scope().with_networks(release, state).await
    }

    async fn deploy_in_turn(
        &self,
        mut release: Release,
        catalog: Catalog,
        options: &UpOptions,
        planner: Planner,
    ) -> Result<(), Failure> {
        let (identity, state) = (&self.scope().identity, self.read_state_for(&release, catalog, options).await?);
        let mut folders = HashMap::<Text, Folder>::new();
        for (volume, bind) in planner::folders_to_read(identity, &release, &state) {
            folders.insert(volume.name.clone(), read_folder(volume, bind).await);
        }
        planner::size_claims(
            &mut release,
            &state,
            Some(&folders).filter(|_| !options.skips_uploads).unwrap_or(&HashMap::new()),
        );
        planner::fit_own_pods(identity, &mut release, &state);
        self.warn_of_backups(&release, &state);
        let request = Request { release: &release, options, folders: &folders, rollback_to: None };
        let plan = |state: &ClusterState| planner(identity, request, state);
        self.plan_and_run(state, options.consent, &LocalData::default(), plan).await?;
        if options.waiting.until_ready && !self.is_dry_run() && !release.volumes.is_empty() {
            // The release runs, whether or not davit can look at its volumes.
            let state = self.scope().read_running().await.unwrap_or_default();
            let pods = state.own_pods(identity, &release);
            planner::unfollowed_files(&pods).into_iter().for_each(|warning| self.scope().console.message(warning));
            self.check_fullness(pods).await;
        }
        Ok(())
    }

    async fn roll_back(&self, number: Option<u32>, options: &UpOptions) -> Result<(), Stop> {
        let identity = &self.scope().identity;
        let (number, mut release) = rollback_target(identity, &self.scope().read_history().await?, number)?;
        let catalog = self.mark(&mut release, options).await?;
        let state = self.read_state_for(&release, catalog, options).await?;
        release.objects.iter_mut().for_each(|object| keep_grown_sizes(object, &state));
        let request = Request { release: &release, options, folders: &HashMap::new(), rollback_to: Some(number) };
        Ok(self
            .plan_and_run(state, options.consent, &LocalData::default(), |state| planner::up(identity, request, state))
            .await?)
    }
}

pub(super) async fn read_folder(volume: &Volume, bind: &Bind) -> Folder {
    match Content::of_bind(volume, bind).fingerprint().await {
        Ok(survey) => Folder { fingerprint: hex(&survey.fingerprint), bytes: survey.bytes, error: None },
        Err(error) => Folder { fingerprint: "unreadable".into(), bytes: 0, error: Some(error.to_string()) },
    }
}
