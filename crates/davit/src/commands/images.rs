//! `lock` and `build`.

use std::process::ExitCode;

use davit_cluster::Api;
use davit_compose::Project;
use davit_convert::Variable;
use davit_document::{Code, Diagnostic, Severity, Text, did_you_mean};
use davit_image::{BuildOptions, Builds, LOCK_FILE, Lock};
use davit_release::{ImageOptions, LockFile, Lookups, Update};

use super::address::Address;
use super::{Failed, Outcome, Run};
use crate::args::deploy::Target;
use crate::args::project::Conversion;
use crate::args::{MessageFormat, images as args};
use crate::terminal;

impl Target {
    pub(super) fn image_options(&self) -> ImageOptions {
        let (registries, load) = (&self.registries, &self.conversion.selection.load);
        let files = Vec::from_iter(load.files.iter().filter_map(|file| file.file_name()?.to_str())).join("+");
        ImageOptions {
            given: self.conversion.images.iter().cloned().collect(),
            modified: self.programs.modified_images.clone(),
            ignores_lock: self.conversion.no_lock,
            scope: load.environment(false).or(Some(files).filter(|files| !files.is_empty())),
            registry: registries.registry.as_deref().filter(|prefix| !prefix.is_empty()).map(Text::from),
            mirror: registries.registry_mirror.clone().filter(|url| !url.is_empty()),
            platform: registries.platform.as_deref().map(Text::from),
            shares_logins: registries.with_registry_auth,
        }
    }
}

pub(super) fn progress(format: MessageFormat) -> impl Fn(&str) {
    move |text| {
        if format == MessageFormat::Human {
            terminal::show_progress(text);
        }
    }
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
        let (file, lock) = (
            LockFile { project: &project, options: &target.image_options() },
            self.read_lock(&project, &target.conversion)?,
        );
        let summary = if args.check {
            file.check(&lock, &mut self.report);
            "has every image"
        } else {
            let lookups =
                Lookups { platform_of_nodes: &|| platform_of_nodes(&access), progress: &progress(self.format) };
            let Update { moved, is_written } =
                file.update(&lock, args.update.as_deref(), &lookups, &self.disk, &mut self.report);
            moved.iter().for_each(|(name, digest)| self.say(&format!("{name}: {digest}")));
            if is_written { "is written" } else { "is up to date" }
        };
        self.stop_on_errors()?;
        self.say(&format!("{LOCK_FILE} {summary}"));
        Ok(ExitCode::SUCCESS)
    }

    pub(super) fn build(&mut self, args: args::Build) -> Outcome {
        let (target, named) = (&args.target, &args.services);
        let (mut project, like_k8ify) = self.project(&target.conversion, Some(target), named)?;
        self.check_services(&project, named)?;
        let flags = (&target.conversion.selection, &target.programs);
        self.give_values(&mut project, flags, (named, like_k8ify), Variable::is_read_by_build)?;
        let Address { identity, destination, .. } = self.address(target, &project.name, Some(&project), like_k8ify)?;
        let builds =
            Builds::of(&project, |service| named.is_empty() || named.iter().any(|name| service.name.value == name));
        if builds.services().is_empty() {
            self.say("There is nothing to build");
            return Ok(ExitCode::SUCCESS);
        }
        let file = LockFile { project: &project, options: &target.image_options() };
        let delivery = args.push.then(|| file.delivery(None));
        self.report.diagnostics.extend(delivery.iter().flat_map(|delivery| builds.undeliverable(delivery)));
        file.report_on_builds(&builds, &self.disk, &mut self.report);
        self.stop_on_errors()?;
        let of_nodes = file.options.platform.is_none().then(|| platform_of_nodes(&destination.access)).flatten();
        let platform = file.platform((&builds, delivery.as_ref()), of_nodes, &Lock::default(), &mut self.report);
        self.print_messages();
        let is_quiet = self.format == MessageFormat::Json;
        let options = BuildOptions { platform, delivery, no_cache: args.no_cache, pull: args.pull, is_quiet };
        let step = |text: String| {
            if !is_quiet {
                terminal::print_to_stderr(&format!("{text}\n"));
            }
        };
        let built = builds.run(&options, &step).and_then(|built| davit_deploy::deliver(built, &step));
        let (built, tags) = built.map_err(|error| self.fail(*error))?;
        for tag in tags.iter().filter(|_| identity.slug.is_none()) {
            davit_deploy::move_tag(tag).map_err(|error| self.fail(*error))?;
        }
        let line = |(service, image): (&Text, &Text)| match &built.images[image].digest {
            Some(digest) => format!("{service}={image}@{digest}\n"),
            None => format!("{service}={image}\n"),
        };
        self.print([built.built.iter().map(line).collect::<String>().as_str()])
    }

    pub(super) fn report_on_builds(&mut self, file: LockFile, builds: &Builds) {
        file.report_on_builds(builds, &self.disk, &mut self.report);
        self.print_messages();
    }

    pub(super) fn check_services(&mut self, project: &Project, named: &[String]) -> Outcome<()> {
        let known = || project.services.iter().map(|service| service.name.value.as_str());
        for name in named.iter().filter(|name| known().all(|known| known != *name)) {
            let error = Diagnostic::error(Code::UndefinedService, format!("there is no service `{name}`"));
            self.report.add(error.maybe_help(did_you_mean(name, known())));
        }
        if self.report.count(Severity::Error) > 0 { Err(Failed) } else { Ok(()) }
    }

    pub(super) fn read_lock(&mut self, project: &Project, conversion: &Conversion) -> Outcome<Lock> {
        let options = ImageOptions { ignores_lock: conversion.no_lock, ..ImageOptions::default() };
        LockFile { project, options: &options }.read(&self.disk, &mut self.report).ok_or(Failed)
    }
}
