//! Finds the application that a command is about, and connects to its cluster.

use davit_compose::Project;
use davit_convert::Home;
use davit_deploy::{Application, Destination, Stop};
use davit_document::{Code, Diagnostic, Text, shell_word};
use davit_everyday::Running;
use davit_plan::Identity;
use davit_plan::state::runs_elsewhere;
use davit_release::Purpose;

use super::release::{Prepared, Source};
use super::{Failed, Outcome, Run};
use crate::args::deploy::{Services, Target};
use crate::console::Terminal;
use crate::streams::StandardStreams;

/// As a shell reports Ctrl-C.
const INTERRUPTED: u8 = 130;

/// Which application a command is about, and where it runs.
#[derive(Clone)]
pub(super) struct Address {
    pub(super) identity: Identity,
    pub(super) destination: Destination,
    pub(super) helper_image: Text,
    pub(super) external_claims: Vec<Text>,
    /// The command line that has led to it.
    pub(super) target: Target,
}

impl Run {
    /// For the commands that work on what is deployed. The profiles of the `named` services are active.
    /// With `-p`, they need no Compose file.
    pub(super) fn on_deployed<T>(
        &mut self,
        target: &Target,
        named: &[String],
        work: impl FnOnce(Running, &Terminal) -> Result<T, Stop>,
        finish: impl FnOnce(&mut Run, T) -> Outcome,
    ) -> Outcome {
        let services = Services::named(named);
        let (source, address) = self.source_if_any(target, &services)?;
        self.with_running(source, address, work, finish)
    }

    /// Likewise for those that use the project's files, which must then have no fault.
    pub(super) fn with_files<T>(
        &mut self,
        (target, named): (&Target, &[String]),
        is_name_enough: bool,
        work: impl FnOnce(Running, &Terminal) -> Result<T, Stop>,
        finish: impl FnOnce(&mut Run, T) -> Outcome,
    ) -> Outcome {
        let services = Services::named(named);
        match self.quiet_source(target, &services) {
            Ok((source, address)) => self.with_running(Some(source), address, work, finish),
            Err(Failed) if is_name_enough => {
                let address = self.address_of_name(target)?;
                self.with_running(None, address, work, finish)
            }
            Err(Failed) => Err(Failed),
        }
    }

    fn with_running<T>(
        &mut self,
        source: Option<Source>,
        address: Address,
        work: impl FnOnce(Running, &Terminal) -> Result<T, Stop>,
        finish: impl FnOnce(&mut Run, T) -> Outcome,
    ) -> Outcome {
        let helper_image = address.helper_image.clone();
        let work = |application: &Application, console: &Terminal| {
            let Prepared { release, recorded, helper_image, .. } = match source {
                Some(source) => source.prepare(Purpose::Names, application, console)?,
                None => {
                    Prepared { release: application.revisions(false)?.running(), helper_image, ..Prepared::default() }
                }
            };
            work(Running { application, release, recorded, helper_image, streams: &StandardStreams::new() }, console)
        };
        self.in_cluster(address, work, finish)
    }

    /// None where the project is named and has no Compose file here, or lacks a variable or a file that only a release needs.
    pub(super) fn source_if_any<'a>(
        &mut self,
        target: &'a Target,
        services: &'a Services,
    ) -> Outcome<(Option<Source<'a>>, Address)> {
        match self.quiet_source(target, services) {
            Ok((source, address)) => Ok((Some(source), address)),
            Err(Failed) if self.has_said(Code::VariableRequired) || self.has_said(Code::FileUnreadable) => {
                self.report.diagnostics.clear();
                Ok((None, self.address_alone(target)?))
            }
            Err(Failed) => Ok((None, self.address_of_name(target)?)),
        }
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
        let outcome = Application::connect(address.destination.clone(), address.identity.clone(), &console).and_then(
            |application| {
                let explain = |error| address.with_whereabouts(error, &application, &console);
                work(&application, &console).map_err(|stop| match stop {
                    Stop::Failed(errors) => Stop::Failed(errors.into_iter().map(explain).collect()),
                    stop => stop,
                })
            },
        );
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
        self.declared.iter().for_each(|own| drop(self.variables.remove(&own.name)));
        let (ending, copies_data, changes_environment, values) = Default::default();
        Ok((
            Source { project, like_k8ify, target, services, ending, copies_data, changes_environment, values },
            address,
        ))
    }

    /// For the commands that convert nothing. They work with a Compose file that has faults, and with a name alone.
    pub(super) fn address_alone(&mut self, target: &Target) -> Outcome<Address> {
        let Ok((project, like_k8ify)) = self.project(&target.conversion, Some(target), &[]) else {
            return self.address_of_name(target);
        };
        if self.has_said(Code::BadProjectName) {
            return Err(Failed);
        }
        // A variable that is not set may have changed the name or the namespace.
        let own = project.extensions.get("x-davit");
        let is_in = |message: &Diagnostic, key| message.points_into(own.get(key).span);
        self.report.diagnostics.retain(|message| {
            message.points_into(project.name_span)
                || (message.points_into(own.span) && !is_in(message, "backup") && !is_in(message, "variables"))
        });
        self.address(target, &project.name, Some(&project), like_k8ify)
    }

    /// After the project has failed to load. It fails too, unless there is no Compose file and the project is named.
    fn address_of_name(&mut self, target: &Target) -> Outcome<Address> {
        let load = &target.conversion.selection.load;
        if !self.has_said(Code::NoComposeFile) {
            return Err(Failed);
        }
        let name = load.project_name.clone().or(std::env::var("COMPOSE_PROJECT_NAME").ok());
        let Some(name) = name.filter(|name| !name.is_empty()) else {
            let help = "or name a project that runs with `-p NAME`; `davit ls` lists those";
            let error = self.report.diagnostics.pop_if(|last| last.code == Code::NoComposeFile);
            self.report.diagnostics.extend(error.map(|error| error.help(help)));
            return Err(Failed);
        };
        self.report.diagnostics.clear();
        self.address(target, &name, None, load.asks_for_k8ify())
    }

    pub(super) fn has_said(&self, code: Code) -> bool {
        self.report.diagnostics.iter().any(|message| message.code == code)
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
                checkout: project.filter(|_| !selection.load.untrusted).map(|project| project.folder.clone()),
            },
            target: target.clone(),
            helper_image: davit_release::helper_image(project, target.conversion.helper_image.as_deref()),
            external_claims: project.map(davit_convert::external_claims).unwrap_or_default(),
        })
    }

    /// Where the project's files put each of its environments, whatever the command line says.
    pub(super) fn homes(&self, address: &Address) -> Vec<Address> {
        let folder = address.destination.checkout.as_deref();
        let environments = folder.map(|folder| davit_compose::environments(folder, &self.disk)).unwrap_or_default();
        let of_environment = |environment: String| {
            let (mut target, mut run) =
                (address.target.clone(), Run::new(self.disk.working_dir().into(), self.format, false));
            let selection = &mut target.conversion.selection;
            (selection.load.environment, selection.namespace, target.access.context) = (Some(environment), None, None);
            run.address_alone(&target).ok()
        };
        let reads_input = address.target.conversion.selection.load.files.iter().any(|file| file.as_os_str() == "-");
        [String::new()].into_iter().chain(environments).filter(|_| !reads_input).filter_map(of_environment).collect()
    }
}

impl Address {
    /// The namespaces that it may have, whichever the context names.
    pub(super) fn likely_namespaces(&self) -> impl Iterator<Item = Text> {
        self.destination.project_namespace.clone().into_iter().chain([self.identity.usual_namespace()])
    }

    /// Takes the place of an error which says only that nothing runs here. `davit up` would start a second copy.
    fn with_whereabouts(&self, error: Diagnostic, application: &Application, console: &Terminal) -> Diagnostic {
        if !application.has_found_nothing(&error) {
            return error;
        }
        let is_here = |home: &Address| {
            home.destination.access.context.as_deref().is_none_or(|context| Some(context) == application.context())
        };
        let (here, away): (Vec<_>, Vec<_>) = console.run().homes(self).into_iter().partition(is_here);
        let likely = || Vec::from_iter(here.iter().flat_map(Address::likely_namespaces));
        let (own, mut found) =
            (&application.scope().identity, application.installations(likely).map_or(Vec::new(), |all| all.list));
        found.retain(|other| {
            let is_own = (&other.project, &other.namespace, &other.slug) == (&own.project, &own.namespace, &own.slug);
            !is_own && here.iter().chain([self]).any(|home| home.identity.project == other.project)
        });
        let hint = |home: &Address| {
            let (environment, context) = (&home.identity.environment, home.destination.access.context.as_ref()?);
            let flag = shell_word(Some(environment).filter(|name| !name.is_empty())?);
            Some(format!("the environment `{environment}` belongs in the context `{context}`: pass `-E {flag}`"))
        };
        runs_elsewhere(own, &found, away.iter().filter_map(hint).collect()).unwrap_or(error)
    }
}
