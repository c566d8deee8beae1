//! `up`, `diff`, `down`, `history` and `rollback`.

use std::process::ExitCode;
use std::time::Duration;

use davit_deploy::{Application, Stop};
use davit_document::Text;
use davit_plan::operation::{Consent, Waiting};
use davit_plan::planner::DownOptions;
use davit_plan::planner::preview::Expiry;
use davit_plan::planner::up::{Recreation, UpOptions};
use davit_plan::state::Summary;
use davit_release::Purpose;
use serde_json::json;

use super::address::Address;
use super::copies::DataSource;
use super::everyday::exit_with;
use super::release::Prepared;
use super::{Outcome, Run};
use crate::args::deploy::{Diff, Down, History, ListFormat, Rollback, Rollout, Scale, Services, Up};
use crate::console::Terminal;
use crate::terminal;

/// For `--exit-code`.
pub(super) const WOULD_CHANGE: u8 = 3;

impl Run {
    pub(super) fn up(&mut self, args: Up) -> Outcome {
        let ((mut source, address), attached) = (self.source(&args.target, &args.services)?, &args.attached);
        let named = [&attached.attach[..], &attached.no_attach, attached.exit_code_from.as_slice()].concat();
        self.check_services(&source.project, &named)?;
        let home = address.destination.project_namespace.clone();
        let up = |application: &Application, console: &Terminal| {
            let purpose = if args.no_build { Purpose::UpWithoutBuild } else { Purpose::Up };
            let other = args.preview.check(&address, application, console)?;
            if let Some(DataSource { application, .. }) = &other {
                // Looking at the other copy has dropped the messages about the files.
                (source, _) = console.run().source(&args.target, &args.services)?;
                (source.copies_data, source.values.with_data) =
                    (true, application.generated_for(&application.scope().identity)?);
            }
            (source.ending, source.changes_environment) = (attached.exit_code_from.clone(), args.change_environment);
            let Prepared { release, helper_image, tags, .. } = source.prepare(purpose, application, console)?;
            if let Some((other, name)) = other.zip(args.preview.data_from.as_deref()) {
                application.copy_data(&release, (&other.application, &other.release), name, &helper_image)?;
            }
            let mut options = UpOptions {
                recreation: Recreation {
                    of_named: args.force_recreate || args.renew_anon_volumes,
                    of_dependencies: args.always_recreate_deps,
                    of_ended_jobs: attached.abort().is_some(),
                    renews_anonymous_volumes: args.renew_anon_volumes,
                },
                skips_uploads: args.no_upload,
                asks_dns: !args.target.conversion.selection.load.untrusted,
                tags,
                home,
                expiry: args.preview.expires.map_or(Expiry::NotGiven, Expiry::At),
                rolls_back_on_failure: args.rollback_on_failure,
                ..args.services.options(args.rollout.options(helper_image))
            };
            // A service that ends is then the result, and no failure of the release.
            options.waiting.until_ready &= attached.abort().is_none();
            options.consent.to_another_environment = args.change_environment;
            match args.detach || args.rollout.no_wait {
                true => application.up(release, &options).map(|()| 0),
                false => super::attach::up_attached(application, console, release, &options, &args),
            }
        };
        self.in_cluster(address.clone(), up, exit_with)
    }

    pub(super) fn scale(&mut self, Scale { scales, no_deps, rollout, target }: Scale) -> Outcome {
        let services = Services { names: scales.iter().map(|(name, _)| name.clone()).collect(), scales, no_deps };
        let (source, address) = self.source(&target, &services)?;
        self.change(address, false, |application, console| {
            let Prepared { release, helper_image, .. } =
                source.prepare(Purpose::UpWithoutBuild, application, console)?;
            application.up(release, &services.options(rollout.options(helper_image)))
        })
    }

    pub(super) fn diff(&mut self, args: Diff) -> Outcome {
        let (source, address) = self.source(&args.target, &args.services)?;
        let home = address.destination.project_namespace.clone();
        let diff = |application: &Application, console: &Terminal| {
            let Prepared { release, helper_image, tags, .. } = source.prepare(Purpose::Diff, application, console)?;
            let options = args.services.options(Rollout::default().options(helper_image));
            application.up(release, &UpOptions { tags, home, ..options })
        };
        self.describe(address, diff, if args.exit_code { WOULD_CHANGE.into() } else { ExitCode::SUCCESS })
    }

    pub(super) fn down(&mut self, args: Down) -> Outcome {
        if args.expired {
            return self.down_expired(&args);
        }
        let address = match &args.services[..] {
            [] => self.address_alone(&args.target)?,
            named => self.quiet_source(&args.target, &Services::named(named))?.1,
        };
        let (external_claims, helper_image) = (address.external_claims.clone(), address.helper_image.clone());
        let options = DownOptions {
            services: args.services,
            removes_volumes: args.volumes,
            grace: args.timeout,
            external_claims,
            helper_image,
            if_expired_by: None,
        };
        self.change(address, args.dry_run, |application, _| application.down(&options, args.yes))
    }

    pub(super) fn history(&mut self, args: History) -> Outcome {
        let address = self.address_alone(&args.target)?;
        self.in_cluster(
            address,
            |application, _| application.history(),
            |run, revisions| run.print([list(&revisions, args.format).as_str()]),
        )
    }

    pub(super) fn rollback(&mut self, args: Rollback) -> Outcome {
        let address = self.address_alone(&args.target)?;
        let options = args.rollout.options(address.helper_image.clone());
        self.change(address, args.dry_run, |application, _| application.rollback(args.revision, &options))
    }

    /// Runs a command that changes the cluster, or only shows what it would do.
    pub(super) fn change(
        &mut self,
        address: Address,
        is_dry_run: bool,
        command: impl FnOnce(&Application, &Terminal) -> Result<(), Stop>,
    ) -> Outcome {
        match is_dry_run {
            true => self.describe(address, command, ExitCode::SUCCESS),
            false => self.in_cluster(address, command, |_, ()| Ok(ExitCode::SUCCESS)),
        }
    }

    fn describe(
        &mut self,
        address: Address,
        command: impl FnOnce(&Application, &Terminal) -> Result<(), Stop>,
        if_changed: ExitCode,
    ) -> Outcome {
        let work =
            |application: &Application, console: &Terminal| application.dry_run(|| command(application, console));
        self.in_cluster(address, work, |run, text| {
            if text.is_empty() {
                run.say("Nothing would change");
            }
            run.print_masked(&text)?;
            Ok(if text.is_empty() { ExitCode::SUCCESS } else { if_changed })
        })
    }
}

impl Services {
    pub(super) fn options(&self, others: UpOptions) -> UpOptions {
        UpOptions { services: self.names.clone(), skips_dependencies: self.no_deps, ..others }
    }
}

impl Rollout {
    pub(super) fn options(&self, helper_image: Text) -> UpOptions {
        // To Compose too, zero means no limit.
        let timeout = self.wait_timeout.map(|seconds| {
            Duration::from_secs(if seconds == 0 { u32::MAX.into() } else { seconds.min(u32::MAX.into()) })
        });
        UpOptions {
            waiting: Waiting { until_ready: !self.no_wait, timeout },
            consent: Consent { to_unsafe_changes: self.accept_changes, to_questions: self.yes, ..Consent::default() },
            helper_image,
            ..UpOptions::default()
        }
    }
}

fn list(revisions: &[Summary], format: ListFormat) -> String {
    let cells = |Summary { number, created, status, description, author, login, commit }: &Summary| {
        let by = if author.is_empty() || login.is_empty() {
            format!("{author}{login}")
        } else {
            format!("{author} ({login})")
        };
        [number.to_string(), created.to_string(), status.name().into(), by, commit.to_string(), description.to_string()]
    };
    let fields = |Summary { number, created, status, description, author, login, commit }: &Summary| {
        json!({
            "revision": number, "created": created, "status": status.name(), "description": description,
            "author": author, "login": login, "commit": commit,
        })
    };
    terminal::list(revisions, format, ["REVISION", "CREATED", "STATUS", "BY", "COMMIT", "DESCRIPTION"], cells, fields)
}
