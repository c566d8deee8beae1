//! From a project to the release that `up` applies: the lock is completed, the images are built, and all is converted.

use davit_compose::Project;
use davit_convert::Waits;
use davit_deploy::{Application, Stop};
use davit_document::Text;
use davit_image::{BuildOptions, Lock};
use davit_object::Release;
use davit_plan::operation::Tag;
use davit_plan::state::History;
use davit_release::{Images, LockFile, Lookups, Purpose};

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
}

pub(super) struct Prepared {
    pub(super) release: Release,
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
        if matches!(purpose, Purpose::Up | Purpose::UpWithoutBuild | Purpose::Diff) {
            console.run().known.hashes = history.known_messages();
        }
        let file = LockFile { project: &self.project, options: &image_options };
        let (images, tags) = self.images(file, purpose, &history, application, console)?;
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
        Ok(Prepared { release, helper_image, tags })
    }

    fn images(
        &self,
        file: LockFile,
        purpose: Purpose,
        history: &History,
        application: &Application,
        console: &Terminal,
    ) -> Result<(Lock, Vec<Tag>), Stop> {
        let running = Lock::from_node(&history.running_lock()).unwrap_or_default();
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
                file.platform((&builds, Some(&delivery)), application.platform(), &running, &mut console.run().report);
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
