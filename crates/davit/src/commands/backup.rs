//! `backup create`, `list`, `verify` and `restore`.

use std::process::ExitCode;

use davit_backup::{Catalog, Saved};
use davit_deploy::{Application, Stop};
use davit_document::Text;
use davit_object::Release;
use davit_plan::operation::JobResult;
use davit_release::Purpose;
use indicatif::HumanBytes;
use serde_json::json;

use super::release::Prepared;
use super::{Outcome, Run};
use crate::args::backup::{Backup, Restore};
use crate::args::deploy::{ListFormat, Services, Target};
use crate::console::Terminal;
use crate::terminal;

impl Run {
    pub(super) fn backup(&mut self, command: Backup) -> Outcome {
        match command {
            Backup::Create(args) => self.on_deployed(
                &args.target,
                &[],
                |running, _| running.application.create_backup(&running.release),
                |_, ()| Ok(ExitCode::SUCCESS),
            ),
            Backup::List(args) => {
                self.print_from_repository(&args.target, Purpose::ListBackups, |application, release| {
                    Ok(list(&application.list_backups(release)?, release, args.format))
                })
            }
            Backup::Verify(args) => {
                self.print_from_repository(&args.target, Purpose::Restore, |application, release| {
                    let (saved, results) = application.verify_backup(release, args.snapshot.as_deref())?;
                    Ok(report(&saved, &results, release))
                })
            }
            Backup::Restore(args) => self.restore(&args),
        }
    }

    fn print_from_repository(
        &mut self,
        target: &Target,
        purpose: Purpose,
        read: impl FnOnce(&Application, &Release) -> Result<String, Stop>,
    ) -> Outcome {
        let services = Services::default();
        let (source, address) = match purpose {
            Purpose::ListBackups => self.source_if_any(target, &services)?,
            _ => self.source(target, &services).map(|(source, address)| (Some(source), address))?,
        };
        let work = |application: &Application, console: &Terminal| match source {
            Some(source) => read(application, &source.prepare(purpose, application, console)?.release),
            None => read(application, &application.revisions(false)?.running()),
        };
        self.in_cluster(address, work, |run, text| run.print([text.as_str()]))
    }

    fn restore(&mut self, args: &Restore) -> Outcome {
        let services = Services::default();
        let (source, address) = self.source(&args.target, &services)?;
        let purpose = if args.dry_run { Purpose::ListBackups } else { Purpose::Restore };
        self.change(address, args.dry_run, |application, console| {
            let Prepared { mut release, helper_image, .. } = source.prepare(purpose, application, console)?;
            let mut snapshot = args.snapshot.as_deref().map(Text::from);
            if !release.generated.is_empty() {
                let (chosen, with_data) = application.generated_in_backup(&release, snapshot.as_deref())?;
                let (mut source, _) = console.run().quiet_source(&args.target, &services)?;
                (source.values.with_data, source.values.replaces_data) = (with_data, args.volumes.is_empty());
                (release, snapshot) = (source.prepare(purpose, application, console)?.release, Some(chosen));
            }
            application.restore_backup(&release, (snapshot.as_deref(), &args.volumes), args.yes, &helper_image)
        })
    }
}

/// As the Compose file calls it, if that still has it.
fn volume_name<'a>(release: &'a Release, disk: &'a str) -> &'a str {
    let mut disks = release.backup.iter().flat_map(|backup| &backup.disks);
    disks.find(|own| own.name == disk).map_or(disk, |own| &own.volume)
}

fn list(catalog: &Catalog, release: &Release, format: ListFormat) -> String {
    let volumes = |saved: &Saved| {
        let mut names = Vec::from_iter(saved.disks().into_iter().map(|disk| volume_name(release, disk).to_owned()));
        names.dedup();
        names
    };
    let row = |saved: &Saved| {
        let revision = saved.revision.map_or("-".into(), |number| number.to_string());
        let origin = if saved.source == catalog.own_source { "this installation".into() } else { saved.origin() };
        [
            saved.snapshot.to_string(),
            saved.date(),
            HumanBytes(saved.bytes()).to_string(),
            revision,
            volumes(saved).join(", "),
            origin,
        ]
    };
    let fields = |saved: &Saved| {
        json!({
            "snapshot": saved.snapshot, "time": saved.time.to_string(), "bytes": saved.bytes(), "revision": saved.revision,
            "volumes": volumes(saved), "project": saved.project, "environment": saved.environment, "namespace": saved.namespace,
            "installation": saved.source, "own": saved.source == catalog.own_source,
        })
    };
    terminal::list(
        &catalog.backups,
        format,
        ["SNAPSHOT", "TIME", "SIZE", "REVISION", "VOLUMES", "MADE BY"],
        row,
        fields,
    )
}

fn report(saved: &Saved, results: &[JobResult], release: &Release) -> String {
    let databases = results.iter().filter(|result| !result.outcome.report.is_empty());
    let databases = databases.map(|result| format!("service {}: {}\n", result.subject, result.outcome.report));
    let is_known = |disk: &&&Text| {
        release.backup.iter().flat_map(|backup| &backup.disks).any(|own| own.name == **disk && own.is_backed_up)
    };
    let disks = saved.disks();
    let files = disks.iter().filter(is_known).filter_map(|disk| saved.files_of(disk)).map(|part| {
        let (volume, size) = (volume_name(release, &part.name), HumanBytes(part.bytes));
        format!(
            "volume {volume}: The files are restored, and their content is right. Files: {}, with {size}.\n",
            part.files
        )
    });
    databases.chain(files).collect()
}
