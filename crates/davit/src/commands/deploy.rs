//! `up`, `diff`, `down`, `history` and `rollback`.

use std::process::ExitCode;
use std::time::Duration;

use davit_compose::Project;
use davit_convert::Home;
use davit_deploy::{Application, Destination, Stop};
use davit_document::{Code, Diagnostic, Text};
use davit_everyday::Running;
use davit_plan::Identity;
use davit_plan::operation::{Consent, Waiting};
use davit_plan::planner::DownOptions;
use davit_plan::planner::up::{Recreation, UpOptions};
use davit_plan::state::Summary;
use davit_release::Purpose;
use serde_json::json;

use super::everyday::exit_with;
use super::release::{Prepared, Source};
use super::{Failed, Outcome, Run};
use crate::args::deploy::{Diff, Down, History, ListFormat, Rollback, Rollout, Scale, Services, Target, Up};
use crate::console::Terminal;
use crate::streams::StandardStreams;
use crate::terminal;

/// For `diff --exit-code`.
const WOULD_CHANGE: u8 = 3;
/// As a shell reports Ctrl-C.
const INTERRUPTED: u8 = 130;

/// Which application a command is about, and where it runs.
pub(super) struct Address {
    pub(super) identity: Identity,
    pub(super) destination: Destination,
    helper_image: Text,
    external_claims: Vec<Text>,
}

impl Run {
    pub(super) fn up(&mut self, args: Up) -> Outcome {
        let ((mut source, address), attached) = (self.source(&args.target, &args.services)?, &args.attached);
        let named = [&attached.attach[..], &attached.no_attach, attached.exit_code_from.as_slice()].concat();
        self.check_services(&source.project, &named)?;
        source.ending = attached.exit_code_from.clone();
        let home = address.destination.project_namespace.clone();
        let up = |application: &Application, console: &Terminal| {
            let purpose = if args.no_build { Purpose::UpWithoutBuild } else { Purpose::Up };
            let Prepared { release, helper_image, tags } = source.prepare(purpose, application, console)?;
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
        self.in_cluster(address, up, exit_with)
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
            let Prepared { release, helper_image, tags } = source.prepare(Purpose::Diff, application, console)?;
            let options = args.services.options(Rollout::default().options(helper_image));
            application.up(release, &UpOptions { tags, home, ..options })
        };
        self.describe(address, diff, if args.exit_code { WOULD_CHANGE.into() } else { ExitCode::SUCCESS })
    }

    pub(super) fn down(&mut self, args: Down) -> Outcome {
        let address = match &args.services[..] {
            [] => self.address_alone(&args.target)?,
            named => self.quiet_source(&args.target, &Services::named(named))?.1,
        };
        let (external_claims, helper_image) = (address.external_claims.clone(), address.helper_image.clone());
        let options =
            DownOptions { services: args.services, removes_volumes: args.volumes, external_claims, helper_image };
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

    /// For the commands that work on what is deployed. The profiles of the `named` services are active.
    pub(super) fn on_deployed<T>(
        &mut self,
        target: &Target,
        named: &[String],
        work: impl FnOnce(Running, &Terminal) -> Result<T, Stop>,
        finish: impl FnOnce(&mut Run, T) -> Outcome,
    ) -> Outcome {
        let services = Services::named(named);
        let (source, address) = self.quiet_source(target, &services)?;
        let work = |application: &Application, console: &Terminal| {
            let Prepared { release, helper_image, .. } = source.prepare(Purpose::Names, application, console)?;
            work(Running { application, release, helper_image, streams: &StandardStreams::new() }, console)
        };
        self.in_cluster(address, work, finish)
    }

    /// Without the warnings about the file, which `up` has given.
    pub(super) fn quiet_source<'a>(
        &mut self,
        target: &'a Target,
        services: &'a Services,
    ) -> Outcome<(Source<'a>, Address)> {
        let found = self.source(target, services)?;
        self.report.retain_unprinted(|_| false);
        Ok(found)
    }

    /// Connects, does `work` with the terminal showing its events, and hands its result to `finish`.
    pub(super) fn in_cluster<T>(
        &mut self,
        address: Address,
        work: impl FnOnce(&Application, &Terminal) -> Result<T, Stop>,
        finish: impl FnOnce(&mut Run, T) -> Outcome,
    ) -> Outcome {
        let console = Terminal::new(self);
        let outcome = Application::connect(address.destination, address.identity, &console)
            .and_then(|application| work(&application, &console));
        drop(console);
        match outcome {
            Ok(result) => finish(self, result),
            Err(Stop::Failed(errors)) => {
                errors.into_iter().for_each(|error| self.report.add(error));
                Err(Failed)
            }
            Err(Stop::Interrupted) if self.is_quiet => Ok(INTERRUPTED.into()),
            Err(Stop::Interrupted) => {
                let error =
                    Diagnostic::error(Code::Interrupted, "interrupted; what has been started goes on in the cluster");
                self.report.add(error.help("run the same command again to finish"));
                Ok(INTERRUPTED.into())
            }
        }
    }

    pub(super) fn source<'a>(&mut self, target: &'a Target, services: &'a Services) -> Outcome<(Source<'a>, Address)> {
        let (project, like_k8ify) = self.project(&target.conversion, Some(target), &services.names)?;
        self.check_services(&project, &services.names)?;
        let address = self.address(target, &project.name, Some(&project), like_k8ify)?;
        self.variables = project.variables.clone();
        Ok((Source { project, like_k8ify, target, services, ending: None }, address))
    }

    /// For the commands that convert nothing. They work with a Compose file that has faults, and with a name alone.
    fn address_alone(&mut self, target: &Target) -> Outcome<Address> {
        let (selection, variable) = (&target.conversion.selection, std::env::var("COMPOSE_PROJECT_NAME").ok());
        let loaded = self.project(&target.conversion, Some(target), &[]);
        let has = |code| self.report.diagnostics.iter().any(|message| message.code == code);
        let given = selection
            .load
            .project_name
            .clone()
            .or(variable)
            .filter(|name| !name.is_empty() && has(Code::NoComposeFile));
        let (name, project, like_k8ify) = match (loaded, given) {
            (Ok((project, like_k8ify)), _) if !has(Code::BadProjectName) => {
                (project.name.clone(), Some(project), like_k8ify)
            }
            (Err(Failed), Some(name)) => (name.into(), None, selection.load.asks_for_k8ify()),
            _ => return Err(Failed),
        };
        // A variable that is not set may have changed the name or the namespace.
        let places = project.iter().flat_map(|project| [project.name_span, project.extensions.get("x-davit").span]);
        let places = Vec::from_iter(places);
        self.report.diagnostics.retain(|message| places.iter().any(|span| message.points_into(*span)));
        self.address(target, &name, project.as_ref(), like_k8ify)
    }

    pub(super) fn address(
        &mut self,
        target: &Target,
        name: &str,
        project: Option<&Project>,
        like_k8ify: bool,
    ) -> Outcome<Address> {
        let (selection, access) = (&target.conversion.selection, &target.access);
        let home = project.map(|project| Home::of(project, &mut self.report)).unwrap_or_default();
        let context = davit_release::context(&home, access.context.as_deref(), &mut self.report);
        self.stop_on_errors()?;
        let git_ref = selection.git_ref();
        let k8ify_slug = davit_convert::k8ify_slug(git_ref.as_deref().unwrap_or_default());
        Ok(Address {
            identity: Identity::new(
                name,
                git_ref.as_deref(),
                k8ify_slug,
                selection.load.environment(like_k8ify).as_deref(),
            ),
            destination: Destination {
                access: davit_cluster::Access { kubeconfig: access.kubeconfig.clone(), context },
                namespace: selection.namespace.as_deref().map(Text::from),
                project_namespace: home.namespace,
            },
            helper_image: davit_release::helper_image(project, target.conversion.helper_image.as_deref()),
            external_claims: project.map(davit_convert::external_claims).unwrap_or_default(),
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
    let row = |Summary { number, created, status, description }: &Summary| {
        [number.to_string(), created.to_string(), status.name().into(), description.to_string()]
    };
    let line = |Summary { number, created, status, description }: &Summary| {
        let fields = json!({"revision": number, "created": created.as_str(), "status": status.name(), "description": description.as_str()});
        format!("{fields}\n")
    };
    let heading = ["REVISION", "CREATED", "STATUS", "DESCRIPTION"].map(String::from);
    match format {
        ListFormat::Table => terminal::table(&Vec::from_iter([heading].into_iter().chain(revisions.iter().map(row)))),
        ListFormat::Json => revisions.iter().map(line).collect(),
    }
}
