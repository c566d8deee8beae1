//! From a project to the release that `up` applies: the lock is completed, the images are built, and all is converted.

use davit_compose::Project;
use davit_convert::{VariableSource, Waits};
use davit_deploy::{Application, Stop};
use davit_document::Text;
use davit_image::{BuildOptions, Lock};
use davit_object::release::Generated;
use davit_object::{Object, Release};
use davit_plan::operation::Tag;
use davit_release::{Images, KnownValues, LockFile, Lookups, Purpose};

use super::images::progress;
use super::{Failed, Run};
use crate::args::MessageFormat;
use crate::args::deploy::{Services, Target};
use crate::console::Terminal;

pub(super) struct Source<'a> {
    pub(super) project: Project,
    pub(super) like_k8ify: bool,
    pub(super) target: &'a Target,
    pub(super) services: &'a Services,
    /// The service whose exit code the user waits for.
    pub(super) ending: Option<String>,
    pub(super) copies_data: bool,
    pub(super) changes_environment: bool,
    /// Only those that come with data from elsewhere; the others are read later.
    pub(super) values: KnownValues,
}

#[derive(Default)]
pub(super) struct Prepared {
    pub(super) release: Release,
    /// The objects of the revision that runs, for a command that only needs names.
    pub(super) recorded: Vec<Object>,
    pub(super) helper_image: Text,
    /// The names that the Compose file has for the built images.
    pub(super) tags: Vec<Tag>,
}

impl From<Failed> for Stop {
    fn from(Failed: Failed) -> Self {
        Stop::Failed(Vec::new())
    }
}

impl Source<'_> {
    pub(super) fn prepare(
        mut self,
        purpose: Purpose,
        application: &Application,
        console: &Terminal,
    ) -> Result<Prepared, Stop> {
        let (Target { conversion, programs, .. }, image_options) = (self.target, self.target.image_options());
        let history = application.revisions(purpose != Purpose::Names)?;
        // The plan would refuse it too, but only after the builds, and after the lock file has been written.
        if matches!(purpose, Purpose::Up | Purpose::UpWithoutBuild) && !self.changes_environment {
            history.check_environment(&application.scope().identity)?;
        }
        if matches!(purpose, Purpose::Up | Purpose::UpWithoutBuild | Purpose::Diff) {
            console.run().known.hashes = history.known_messages();
        }
        let generated = if purpose.needs_values() { self.load_values(application, console)? } else { Vec::new() };
        let file = LockFile { project: &self.project, options: &image_options };
        let Release { lock, objects, .. } = history.running();
        let (running, recorded) =
            (Lock::from_node(&lock).unwrap_or_default(), Some(objects).filter(|_| purpose == Purpose::Names));
        let (images, tags) = self.images(file, purpose, &running, application, console)?;
        let given = programs.options(conversion, self.like_k8ify);
        let has_own_salt = given.salt.is_none() && !self.like_k8ify;
        let salt = history.salt().cloned().or_else(davit_release::new_salt).filter(|_| has_own_salt);
        let needs_facts = matches!(purpose, Purpose::Up | Purpose::UpWithoutBuild | Purpose::Diff)
            && davit_convert::may_have_routes(&self.project);
        let options = davit_convert::Options {
            cluster: needs_facts.then(|| application.facts()).transpose()?.unwrap_or_default(),
            salt: salt.as_deref().map(String::from).or(given.salt),
            scales: self.services.scales.iter().cloned().collect(),
            ending: self.ending.take(),
            waits: conversion.waits_or(Waits::None),
            is_for_cluster: true,
            copies_data: self.copies_data,
            generated,
            ..given
        };
        let run = &mut **console.run();
        let (mut release, helper_image) = davit_release::convert(
            &mut self.project,
            options,
            (&images, &image_options),
            purpose,
            &run.disk,
            &mut run.report,
        );
        release.salt = salt;
        if !matches!(purpose, Purpose::Import | Purpose::Names) {
            run.stop_on_errors()?;
            release.messages = run.print_messages_of_release();
        }
        Ok(Prepared { release, recorded: recorded.unwrap_or_default(), helper_image, tags })
    }

    fn load_values(&mut self, application: &Application, console: &Terminal) -> Result<Vec<Generated>, Stop> {
        let (identity, declared) = (&application.scope().identity, console.run().declared.clone());
        let generated = declared.iter().filter(|own| matches!(own.source, VariableSource::Generate { .. }));
        if generated.clone().next().is_some() {
            self.values.stored = application.generated_for(identity)?;
            let of_main_copy = identity.slug.as_ref().map(|_| application.generated_for(&identity.main_copy()));
            self.values.of_main_copy = of_main_copy.transpose()?;
            let may_be_kept =
                generated.clone().any(|own| own.given.is_some() && !self.values.stored.contains(&own.name));
            self.values.has_past = may_be_kept && application.has_past()?;
        }
        let (flags, loading) =
            ((&self.target.conversion.selection, &self.target.programs), (&self.services.names[..], self.like_k8ify));
        Ok(console.run().generate_values(&mut self.project, flags, loading, &self.values)?)
    }

    fn images(
        &self,
        file: LockFile,
        purpose: Purpose,
        running: &Lock,
        application: &Application,
        console: &Terminal,
    ) -> Result<(Lock, Vec<Tag>), Stop> {
        let (images, delivery) = (
            Images::new(file, purpose, (&self.services.names, !self.services.no_deps), running.clone()),
            file.delivery(application.context()),
        );
        let (builds, format) = (images.builds(), console.run().format);
        davit_plan::refuse(builds.undeliverable(&delivery))?;
        let lookups = Lookups { platform_of_nodes: &|| application.platform(), progress: &progress(format) };
        let found = {
            let Run { disk, report, .. } = &mut **console.run();
            images.look_up(&lookups, disk, report).ok_or(Failed)?
        };
        let (mut built, mut tags) = (Lock::default(), Vec::new());
        if purpose == Purpose::Diff {
            tags.extend(images.builds_of_up().tags(&delivery).into_iter().map(|name| Tag {
                name,
                image: Text::default(),
                is_in_podman: false,
            }));
        } else if !builds.services().is_empty() {
            let platform =
                file.platform((&builds, Some(&delivery)), application.platform(), running, &mut console.run().report);
            console.run().report_on_builds(file, &builds);
            let is_quiet = format == MessageFormat::Json;
            let options = BuildOptions { platform, delivery: Some(delivery), no_cache: false, pull: false, is_quiet };
            let step = |text| application.scope().step(text);
            (built, tags) = builds
                .run(&options, &step)
                .and_then(|built| davit_deploy::deliver(built, &step))
                .map_err(|error| *error)?;
        }
        Ok((images.with_builds(found, built, &mut console.run().report), tags))
    }
}
