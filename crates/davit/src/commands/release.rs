//! From a project to the release that `up` applies: the lock is completed, the images are built, and all is converted.

use std::collections::BTreeSet;

use davit_compose::Project;
use davit_convert::{Converters, Waits};
use davit_deploy::{Application, Console, Event, Stop};
use davit_document::{Code, Diagnostic, Report, Severity, Text};
use davit_image::{BuildOptions, Builds, Delivery, Lock, Wanted};
use davit_object::Release;

use super::Failed;
use super::images::{given_images, registry};
use crate::args::MessageFormat;
use crate::args::deploy::{Services, Target};
use crate::console::Terminal;

pub(super) struct Source<'a> {
    pub(super) project: Project,
    pub(super) like_k8ify: bool,
    pub(super) target: &'a Target,
    pub(super) services: &'a Services,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Up,
    UpWithoutBuild,
    /// As `Up`, for the pod of `run`. Only errors are shown.
    OneOff,
    /// It builds nothing, and does not write the lock.
    Diff,
    /// Likewise, and only the names and claims of the result count.
    Import,
    /// Likewise, and it asks no registry.
    Names,
}

impl From<Failed> for Stop {
    fn from(Failed: Failed) -> Self {
        Stop::Failed(Vec::new())
    }
}

impl Source<'_> {
    /// Also gives the helper image.
    pub(super) fn release(
        mut self,
        purpose: Purpose,
        application: &Application,
        console: &Terminal,
    ) -> Result<(Release, Text), Stop> {
        let Target { conversion, programs, registries, .. } = self.target;
        let images = self.images(purpose, application, console)?;
        let mut options = davit_convert::Options {
            scales: self.services.scales.iter().cloned().collect(),
            waits: conversion.waits_or(Waits::None),
            auto_by_default: true,
            facts: images.images.clone(),
            built: images.built.keys().cloned().collect(),
            ..programs.options(conversion, self.like_k8ify)
        };
        options.images.extend(images.built.iter().map(|(service, image)| (service.to_string(), image.to_string())));
        for image in
            davit_image::wanted(&self.project, &options.images).into_iter().filter(|_| registries.with_registry_auth)
        {
            if let Some(login) = davit_image::pull_secret(&image.name) {
                options.logins.extend(image.services.into_iter().map(|service| (service, login.clone())));
            }
        }
        let (mut checks, run) = (Report::default(), &mut **console.run());
        if matches!(purpose, Purpose::Import | Purpose::Names) {
            // What runs may have been converted with other flags, so that a fault here is none there.
            options.converters = Converters::Skip;
            let converted = davit_convert::convert(&mut self.project, &options, &run.disk, &mut checks);
            run.report.retain_unprinted(|message| message.code == Code::ImageUnknown);
            return Ok((Release { lock: images.to_node(), ..converted.release }, converted.helper_image));
        }
        let converted = davit_convert::convert(&mut self.project, &options, &run.disk, &mut run.report);
        // Its warnings are about kubectl, but an object that is too large is so for anyone.
        davit_output::manifests(&converted.release.objects, &mut checks);
        run.report
            .diagnostics
            .extend(checks.diagnostics.into_iter().filter(|message| message.severity == Severity::Error));
        // What has no image yet is said in other words, or is not part of this run. Volumes are filled later.
        run.report.retain_unprinted(|message| !matches!(message.code, Code::ImageNotPushed | Code::VolumeNotFilled));
        run.report.retain_unprinted(|message| purpose != Purpose::OneOff || message.severity == Severity::Error);
        run.stop_on_errors()?;
        run.print_messages();
        Ok((Release { lock: images.to_node(), ..converted.release }, converted.helper_image))
    }

    /// The facts of each image that the release runs, and the image of each service that is built.
    fn images(&self, purpose: Purpose, application: &Application, console: &Terminal) -> Result<Lock, Stop> {
        let (project, given, registries) = (&self.project, given_images(self.target), &self.target.registries);
        let running = Lock::from_node(&application.running_lock()?).unwrap_or_default();
        if purpose == Purpose::Names {
            let mut known = console.run().read_lock(project, &self.target.conversion)?;
            known.images.extend(running.images);
            known.built = running.built;
            return Ok(known);
        }
        let (chosen, is_open) = (self.chosen(), |name: &str| !given.contains_key(name));
        let builds = Builds::of(project, |service| {
            matches!(purpose, Purpose::Up | Purpose::OneOff)
                && chosen.contains(service.name.value.as_str())
                && is_open(&service.name.value)
        });
        let delivery =
            Delivery { registry: registry(project, self.target), context: application.context().map(String::from) };
        if let errors @ [_, ..] = builds.undeliverable(&delivery).as_slice() {
            return Err(Stop::Failed(errors.to_vec()));
        }

        // The lock is written first, since it may lie in a build's context.
        let mut wanted = davit_image::wanted(project, &given);
        let is_looked_up =
            |image: &Wanted| !image.is_built || (purpose == Purpose::UpWithoutBuild && image.is_in_a_registry());
        wanted.retain(|image| is_looked_up(image) && !self.target.conversion.no_lock);
        let modified = &self.target.programs.modified_images;
        let moves_tag = |image: &Wanted| {
            let is_chosen = image.services.iter().any(|service| chosen.contains(service.as_str()));
            is_chosen
                && (image.follows_tag
                    || image.is_built
                    || modified.iter().any(|name| image.name == name || image.name.ends_with(&format!("/{name}"))))
        };
        let completion = super::images::Completion {
            project,
            target: self.target,
            wanted: &wanted,
            running: &running,
            moves_tag: &moves_tag,
            platform_of_nodes: &|| application.platform(),
        };
        let (mut images, lock) = console.run().complete_lock(&completion, false)?;
        if let Some(lock) = lock.filter(|_| matches!(purpose, Purpose::Up | Purpose::UpWithoutBuild)) {
            console.run().write_lock(project, &lock, Diagnostic::warning);
        }

        let built_now = builds.services();
        if !built_now.is_empty() {
            console.run().report_on_builds(project, &builds);
            console.run().print_messages();
            let platform = registries.platform.as_deref().map(Text::from).or_else(|| application.platform());
            let is_quiet = console.run().format == MessageFormat::Json;
            let options = BuildOptions { platform, delivery: Some(delivery), no_cache: false, pull: false, is_quiet };
            let built = builds.run(&options, &|text| console.event(Event::Step(text))).map_err(|error| *error)?;
            images.images.extend(built.images);
            images.built.extend(built.built.into_iter().filter(|(service, _)| is_open(service)));
        }
        let buildable = Builds::of(project, |service| is_open(&service.name.value)).services();
        for service in project.services.iter().filter(|service| buildable.contains(service.name.value.as_str())) {
            let name = &service.name.value;
            let pushed = service.image.as_ref().and_then(|image| images.images.get(&image.value));
            let earlier = running.built.get(name).and_then(|image| running.images.get_key_value(image));
            // The image that runs keeps its name unless another one has been pushed since.
            let is_newer = pushed.is_some_and(|pushed| earlier.is_none_or(|(_, facts)| facts.digest != pushed.digest));
            if built_now.contains(name.as_str()) || is_newer || !is_open(name) {
                continue;
            }
            if let Some((image, facts)) = earlier {
                images.images.insert(image.clone(), facts.clone());
                images.built.insert(name.clone(), image.clone());
            }
            let message = match (earlier, purpose) {
                _ if !chosen.contains(name.as_str()) || purpose == Purpose::Import => continue,
                (Some(_), _) => {
                    Diagnostic::note(Code::NotBuilt, "nothing is built, so this service keeps the image that runs")
                }
                (None, Purpose::Diff) => Diagnostic::note(Code::NotBuilt, "`up` would build this image"),
                (None, _) if service.image.is_some() => continue,
                (None, _) => {
                    Diagnostic::error(Code::BuildFailed, "this service has no image yet, and `--no-build` is on")
                }
            };
            console.run().report.add(message.at(service.name.span, "").about(name));
        }
        Ok(images)
    }

    /// The named services and all that they depend on or share a pod with, or else all.
    fn chosen(&self) -> BTreeSet<&str> {
        let services = &self.project.services;
        let mut waiting = Vec::from_iter(services.iter().filter(|service| {
            self.services.names.is_empty() || self.services.names.iter().any(|name| service.name.value == name)
        }));
        let mut chosen = BTreeSet::new();
        while let Some(service) = waiting.pop() {
            if chosen.insert(service.name.value.as_str()) && !self.services.names.is_empty() {
                waiting.extend(services.iter().filter(|other| davit_convert::goes_with(service, other)));
            }
        }
        chosen
    }
}
