//! `lock` and `build`, and the lock file for the other commands.

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use davit_cluster::Api;
use davit_compose::Project;
use davit_convert::Home;
use davit_document::{Code, Diagnostic, Report, Severity, Text, did_you_mean};
use davit_image::{BuildOptions, Builds, Delivery, LOCK_FILE, Lock, Resolver, Wanted};

use super::{Failed, Outcome, Run};
use crate::args::deploy::Target;
use crate::args::project::Conversion;
use crate::args::{MessageFormat, images as args};
use crate::terminal;

/// What it takes to complete a lock.
pub(super) struct Completion<'a> {
    pub(super) project: &'a Project,
    pub(super) target: &'a Target,
    pub(super) wanted: &'a [Wanted],
    /// It gives the digests that the file lacks.
    pub(super) running: &'a Lock,
    pub(super) moves_tag: &'a dyn Fn(&Wanted) -> bool,
    pub(super) platform_of_nodes: &'a dyn Fn() -> Option<Text>,
}

pub(super) fn given_images(target: &Target) -> BTreeMap<String, String> {
    target.conversion.images.iter().cloned().collect()
}

pub(super) fn registry(project: &Project, target: &Target) -> Option<Text> {
    let given = target.registries.registry.as_deref().filter(|prefix| !prefix.is_empty());
    given.map(Text::from).or_else(|| Home::of(project, &mut Report::default()).registry)
}

/// Both commands work without a cluster, so any failure only means that it is not known.
fn platform_of_nodes(access: &davit_cluster::Access) -> Option<Text> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
    runtime.block_on(async {
        let api = Api::connect(access, "davit").await.ok()?;
        api.check().await.ok()?;
        api.platform_of_nodes().await
    })
}

impl Run {
    pub(super) fn lock(&mut self, args: args::Lock) -> Outcome {
        let (target, named) = (&args.target, args.update.clone().unwrap_or_default());
        let (project, like_k8ify) = self.project(&target.conversion, Some(target), &named)?;
        self.check_services(&project, &named)?;
        let access = self.address(target, &project.name, Some(&project), like_k8ify)?.destination.access;
        let mut wanted = davit_image::wanted(&project, &given_images(target));
        wanted.retain(Wanted::is_in_a_registry);
        if args.check {
            let lock = self.read_lock(&project, &target.conversion)?;
            for image in wanted.iter().filter(|image| !image.is_built && !lock.covers(image)) {
                let error = Diagnostic::error(
                    Code::LockIncomplete,
                    format!("`{LOCK_FILE}` lacks this image, or a user or group of it"),
                );
                self.report.add(
                    error.at(image.span, format!("`{}`", image.name)).help("run `davit lock`, and commit the file"),
                );
            }
            self.stop_on_errors()?;
            self.say(&format!("{LOCK_FILE} has every image"));
            return Ok(ExitCode::SUCCESS);
        }
        let is_named = |image: &Wanted| {
            named.is_empty() || image.services.iter().any(|service| named.iter().any(|name| service == name))
        };
        let moves_tag = |image: &Wanted| args.update.is_some() && is_named(image);
        let platform_of_nodes = || platform_of_nodes(&access);
        let completion = Completion {
            project: &project,
            target,
            wanted: &wanted,
            running: &Lock::default(),
            moves_tag: &moves_tag,
            platform_of_nodes: &platform_of_nodes,
        };
        let before = self.read_lock(&project, &target.conversion)?;
        let (found, changed) = self.complete_lock(&completion, true)?;
        changed.iter().for_each(|lock| self.write_lock(&project, lock, Diagnostic::error));
        for (name, facts) in found
            .images
            .iter()
            .filter(|(name, facts)| before.images.get(*name).is_none_or(|old| old.digest != facts.digest))
        {
            self.say(&format!("{name}: {}", facts.digest.as_deref().unwrap_or_default()));
        }
        let has_failed = |image: &Wanted| {
            self.report
                .diagnostics
                .iter()
                .any(|message| message.code == Code::ImageUnknown && message.points_into(image.span))
        };
        if wanted.iter().any(|image| !image.is_built && has_failed(image)) {
            self.report.add(Diagnostic::error(
                Code::LockIncomplete,
                "some images could not be looked up; the lock has the others",
            ));
        }
        self.stop_on_errors()?;
        self.say(&format!("{LOCK_FILE} {}", if changed.is_some() { "is written" } else { "is up to date" }));
        Ok(ExitCode::SUCCESS)
    }

    pub(super) fn build(&mut self, args: args::Build) -> Outcome {
        let (target, named) = (&args.target, &args.services);
        let (project, like_k8ify) = self.project(&target.conversion, Some(target), named)?;
        self.check_services(&project, named)?;
        let access = self.address(target, &project.name, Some(&project), like_k8ify)?.destination.access;
        let builds =
            Builds::of(&project, |service| named.is_empty() || named.iter().any(|name| service.name.value == name));
        if builds.services().is_empty() {
            self.say("There is nothing to build");
            return Ok(ExitCode::SUCCESS);
        }
        let delivery = args.push.then(|| Delivery { registry: registry(&project, target), context: None });
        self.report.diagnostics.extend(delivery.iter().flat_map(|delivery| builds.undeliverable(delivery)));
        self.report_on_builds(&project, &builds);
        self.stop_on_errors()?;
        self.print_messages();
        let platform = target.registries.platform.as_deref().map(Text::from).or_else(|| platform_of_nodes(&access));
        let is_quiet = self.format == MessageFormat::Json;
        let options = BuildOptions { platform, delivery, no_cache: args.no_cache, pull: args.pull, is_quiet };
        let step = |text: String| {
            if !is_quiet {
                terminal::print_to_stderr(&format!("{text}\n"));
            }
        };
        let built = builds.run(&options, &step).map_err(|error| self.fail(*error))?;
        let line = |(service, image): (&Text, &Text)| match &built.images[image].digest {
            Some(digest) => format!("{service}={image}@{digest}\n"),
            None => format!("{service}={image}\n"),
        };
        self.print([built.built.iter().map(line).collect::<String>().as_str()])
    }

    pub(super) fn report_on_builds(&mut self, project: &Project, builds: &Builds) {
        let built = builds.services();
        davit_convert::note_builds(project, |service| built.contains(service), &self.disk);
        self.disk.name_outside(&project.folder, &mut self.report);
        builds.left_out().into_iter().for_each(|note| self.report.add(note));
    }

    pub(super) fn check_services(&mut self, project: &Project, named: &[String]) -> Outcome<()> {
        let known = || project.services.iter().map(|service| service.name.value.as_str());
        for name in named.iter().filter(|name| known().all(|known| known != *name)) {
            let error = Diagnostic::error(Code::UndefinedService, format!("there is no service `{name}`"));
            self.report.add(error.maybe_help(did_you_mean(name, known())));
        }
        if self.report.count(Severity::Error) > 0 { Err(Failed) } else { Ok(()) }
    }

    /// It is empty if there is none, or with `--no-lock`.
    pub(super) fn read_lock(&mut self, project: &Project, conversion: &Conversion) -> Outcome<Lock> {
        match conversion.no_lock {
            true => Ok(Lock::default()),
            false => Lock::read(&project.folder.join(LOCK_FILE), &self.disk, &mut self.report).ok_or(Failed),
        }
    }

    /// The facts of the wanted images, and the new content of the file if that has changed.
    /// An image from `--image` is likely to be used once, so it goes into the file only with `keeps_given`.
    pub(super) fn complete_lock(
        &mut self,
        completion: &Completion,
        keeps_given: bool,
    ) -> Outcome<(Lock, Option<Lock>)> {
        let &Completion { project, target, wanted, running, moves_tag, platform_of_nodes } = completion;
        let (file, registries) = (self.read_lock(project, &target.conversion)?, &target.registries);
        let shows_progress = self.format == MessageFormat::Human;
        let resolver = Resolver {
            file: &file,
            running,
            moves_tag,
            mirror: registries.registry_mirror.as_deref().filter(|url| !url.is_empty()),
            platform: registries.platform.as_deref(),
            platform_of_nodes,
            progress: &|text| {
                if shows_progress {
                    terminal::show_progress(text);
                }
            },
        };
        let mut found = Lock::default();
        let (facts, warnings) = resolver.resolve(&Vec::from_iter(wanted));
        self.report.diagnostics.extend(warnings);

        let is_public = |image: &&Wanted| {
            self.report.sources.secrets.find(&image.name, self.report.sources.written(image.span)).next().is_none()
        };
        let kept = Vec::from_iter(
            wanted.iter().filter(is_public).filter(|image| keeps_given || !(image.is_given || image.is_built)),
        );
        let settled: BTreeSet<&str> = kept.iter().flat_map(|image| &image.services).map(Text::as_str).collect();
        let others = project.services.iter().chain(&project.inactive).map(|service| service.name.value.as_str());
        let mut lock = file.clone();
        lock.note(
            scope(&target.conversion).as_deref(),
            &kept,
            &facts,
            &others.filter(|name| !settled.contains(name)).collect(),
        );
        found.images = facts;
        Ok((found, Some(lock).filter(|lock| *lock != file)))
    }

    /// `up` works without the file, so there a failure is only a warning.
    pub(super) fn write_lock(&mut self, project: &Project, lock: &Lock, severity: fn(Code, String) -> Diagnostic) {
        let path = project.folder.join(LOCK_FILE);
        if let Err(error) = lock.write(&path) {
            self.report
                .add(severity(Code::OutputUnwritable, format!("cannot write `{}`: {error}", self.disk.name(&path))));
        }
    }
}

/// What tells this reading of the project from others that share its lock: the environment, or else the files.
fn scope(conversion: &Conversion) -> Option<String> {
    let load = &conversion.selection.load;
    let files = Vec::from_iter(load.files.iter().filter_map(|file| file.file_name()?.to_str())).join("+");
    load.environment(false).or(Some(files).filter(|files| !files.is_empty()))
}
