//! `backup create`, `list`, `verify` and `restore`.

use std::collections::HashMap;

use davit_backup::{Catalog, Saved, Wanted};
use davit_document::{Code, Diagnostic, Map, Text, parse_single};
use davit_object::Release;
use davit_plan::health::backups::warnings;
use davit_plan::objects::secrets::Secrets;
use davit_plan::operation::{Consent, JobResult};
use davit_plan::planner::backup::{Backups, Restore, settings};
use davit_plan::state::not_running;
use davit_plan::{ClusterState, Event};
use jiff::Timestamp;

use super::volumes::fingerprint;
use crate::execute::LocalData;
use crate::{Application, Stop};

impl Application<'_> {
    pub fn create_backup(&self, release: &Release) -> Result<(), Stop> {
        self.block_on(async {
            let state = self.scope().read_running().await?;
            let results = self.run_jobs(&state, &self.backups(release, &state, "").create()?).await?.job_results.take();
            if !results.iter().any(|result| result.outcome.is_complete) {
                let error = Diagnostic::error(
                    Code::BackupFailed,
                    "the backup is not complete, because some volumes or dumps are missing from it",
                );
                return Err(error
                    .help("some of the CronJobs are missing, or are from another release; run `davit up`")
                    .into());
            }
            self.scope().console.event(Event::Done { summary: "The backup is complete".into(), revision: None });
            Ok(())
        })
    }

    /// It works before the first `up` too.
    pub fn list_backups(&self, release: &Release) -> Result<Catalog, Stop> {
        match release.backup {
            Some(_) => self.block_on(self.read_backups(release)),
            None => self.block_on(self.run_listing(release)),
        }
    }

    /// Without a `snapshot`, the newest of this project and environment. It gives that backup, and what each database reports.
    pub fn verify_backup(&self, release: &Release, snapshot: Option<&str>) -> Result<(Saved, Vec<JobResult>), Stop> {
        self.block_on(async {
            let catalog = self.read_backups(release).await?;
            let (saved, state) = (self.choose(release, &catalog, snapshot)?, self.scope().read_running().await?);
            Ok((
                saved.clone(),
                self.run_jobs(&state, &self.backups(release, &state, "").verify(saved)?).await?.job_results.take(),
            ))
        })
    }

    /// The snapshot that a restore would take, and the values that davit had generated for its project.
    pub fn generated_in_backup(&self, release: &Release, snapshot: Option<&str>) -> Result<(Text, Map), Stop> {
        self.block_on(async {
            let catalog = self.read_backups(release).await?;
            let (saved, state) = (self.choose(release, &catalog, snapshot)?, self.scope().read_running().await?);
            if !saved.has_generated {
                return Ok((saved.snapshot.clone(), Map::new()));
            }
            let read = self.run_jobs(&state, &self.backups(release, &state, "").generated(saved)?).await?.spools.take();
            let values =
                read.first().and_then(|spool| parse_single(&spool.text().ok()?)).filter(|own| own.as_map().is_some());
            let error = || Diagnostic::error(Code::RestoreFailed, "the generated values in the backup cannot be read");
            Ok((saved.snapshot.clone(), values.ok_or_else(error)?.into_map()))
        })
    }

    /// The `volumes` are as in the Compose file, and empty for all.
    pub fn restore_backup(
        &self,
        release: &Release,
        (snapshot, volumes): (Option<&str>, &[String]),
        is_confirmed: bool,
        helper_image: &str,
    ) -> Result<(), Stop> {
        let (scope, data) = (self.scope(), LocalData::default());
        self.block_on(async {
            let (catalog, mut fingerprints) = (self.read_backups(release).await?, HashMap::new());
            let saved = self.choose(release, &catalog, snapshot)?;
            for volume in release.volumes.iter().filter(|volume| volume.bind().is_some()) {
                fingerprints.insert(volume.name.clone(), fingerprint(Some(volume)).await);
            }
            let request = Restore { catalog: &catalog, saved, volumes, fingerprints: &fingerprints };
            let consent = Consent { to_replacing_data: true, to_questions: is_confirmed, ..Consent::default() };
            self.in_turn(async {
                let state = self.read_in_turn(&release.objects, async || self.read_for_copy().await).await?;
                let state = scope.with_lost_nodes(state).await;
                let plan = |state: &ClusterState| self.backups(release, state, helper_image).restore(&request);
                Ok(self.plan_and_run(state, consent, &data, plan).await?)
            })
            .await
        })
    }

    /// Of a backup that has failed or is overdue.
    pub fn warn_of_backups(&self, release: &Release, state: &ClusterState) {
        let (scope, secrets) = (self.scope(), Secrets::of(release.objects.iter()));
        warnings(&scope.identity, state, Timestamp::now(), &secrets)
            .into_iter()
            .for_each(|warning| scope.console.message(warning));
    }

    pub(super) fn backups<'a>(
        &'a self,
        release: &'a Release,
        state: &'a ClusterState,
        helper_image: &'a str,
    ) -> Backups<'a> {
        Backups { identity: &self.scope().identity, release, state, helper_image, now: Timestamp::now() }
    }

    async fn read_backups(&self, release: &Release) -> Result<Catalog, Stop> {
        let (scope, _) = (self.scope(), settings(release)?);
        if self.is_dry_run() && !scope.has_namespace().await? {
            return Err(not_running(&scope.identity)
                .help("only a pod can read the repository, and a dry run creates no namespace")
                .into());
        }
        self.provide_namespace(release).await?;
        self.run_listing(release).await
    }

    async fn run_listing(&self, release: &Release) -> Result<Catalog, Stop> {
        let state = self.scope().read_running().await?;
        self.warn_of_backups(release, &state);
        let results = self.run_jobs(&state, &self.backups(release, &state, "").list()?).await?.job_results.take();
        let error = || {
            Diagnostic::error(Code::BackupFailed, "the list of the backups is cut short")
                .help("run the same command again")
        };
        Ok(results.first().and_then(|result| Catalog::read(&result.log)).ok_or_else(error)?)
    }

    fn choose<'c>(&self, release: &Release, catalog: &'c Catalog, snapshot: Option<&str>) -> Result<&'c Saved, Stop> {
        let (backup, namespace) = (settings(release)?, self.scope().namespace());
        let wanted = Wanted { snapshot, project: &backup.project, environment: &backup.environment, namespace };
        Ok(catalog.choose(&wanted).map_err(|error| *error)?)
    }
}
