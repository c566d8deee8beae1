//! Reads, completes and writes a project's lock file.

use std::collections::{BTreeMap, BTreeSet};

use davit_compose::Project;
use davit_convert::Home;
use davit_document::{Code, Diagnostic, Disk, Report, Text};
use davit_image::{Builds, Delivery, LOCK_FILE, Lock, Resolver, USUAL_PLATFORM, Wanted};

/// What the command line says about images.
#[derive(Default)]
pub struct ImageOptions {
    /// By service, those of `--image`.
    pub given: BTreeMap<String, String>,
    /// Those whose tags are looked up again.
    pub modified: Vec<String>,
    pub ignores_lock: bool,
    /// What tells this reading of the project from others that share its lock.
    pub scope: Option<String>,
    pub registry: Option<Text>,
    pub mirror: Option<String>,
    pub platform: Option<Text>,
    /// Whether the cluster gets the user's logins to the registries.
    pub shares_logins: bool,
}

/// What looking images up takes from its surroundings.
pub struct Lookups<'a> {
    pub platform_of_nodes: &'a dyn Fn() -> Option<Text>,
    pub progress: &'a (dyn Fn(&str) + Sync),
}

#[derive(Clone, Copy)]
pub struct LockFile<'a> {
    pub project: &'a Project,
    pub options: &'a ImageOptions,
}

/// What `davit lock` has done.
pub struct Update {
    /// Each image whose digest is new, with that digest.
    pub moved: Vec<(Text, Text)>,
    pub is_written: bool,
}

/// What it takes to complete a lock.
pub(crate) struct Completion<'a> {
    pub(crate) wanted: &'a [Wanted],
    /// It gives the digests that the file lacks.
    pub(crate) running: &'a Lock,
    pub(crate) moves_tag: &'a dyn Fn(&Wanted) -> bool,
    /// An image from `--image` is likely to be used once, so it goes into the file only with this.
    pub(crate) keeps_given: bool,
}

impl LockFile<'_> {
    /// It is empty if there is none, or with `--no-lock`.
    pub fn read(self, disk: &Disk, report: &mut Report) -> Option<Lock> {
        match self.options.ignores_lock {
            true => Some(Lock::default()),
            false => Lock::read(&self.project.folder.join(LOCK_FILE), disk, report),
        }
    }

    /// Where built images go. `context` is the kubeconfig's.
    pub fn delivery(self, context: Option<&str>) -> Delivery {
        let registry =
            self.options.registry.clone().or_else(|| Home::of(self.project, &mut Report::default()).registry);
        Delivery { registry, context: context.map(String::from) }
    }

    /// Reports each image that `file` lacks.
    pub fn check(self, file: &Lock, report: &mut Report) {
        for image in self.in_registries().iter().filter(|image| !image.is_built && !file.covers(image)) {
            let error = Diagnostic::error(
                Code::LockIncomplete,
                format!("`{LOCK_FILE}` lacks this image, or a user or group of it"),
            );
            report.add(error.at(image.span, format!("`{}`", image.name)).help("run `davit lock`, and commit the file"));
        }
    }

    /// Completes `file`. With `renewed`, the tags of these services move, or of all if it names none.
    pub fn update(
        self,
        file: &Lock,
        renewed: Option<&[String]>,
        lookups: &Lookups,
        disk: &Disk,
        report: &mut Report,
    ) -> Update {
        let wanted = self.in_registries();
        let is_named = |image: &Wanted, named: &[String]| {
            named.is_empty() || image.services.iter().any(|service| named.iter().any(|name| service == name))
        };
        let moves_tag = |image: &Wanted| renewed.is_some_and(|named| is_named(image, named));
        let completion =
            Completion { wanted: &wanted, running: &Lock::default(), moves_tag: &moves_tag, keeps_given: true };
        let (found, changed) = self.complete(file, &completion, lookups, report);
        changed.iter().for_each(|lock| self.write(lock, Diagnostic::error, disk, report));
        let has_failed = |image: &Wanted| {
            report
                .diagnostics
                .iter()
                .any(|message| message.code == Code::ImageUnknown && message.points_into(image.span))
        };
        if wanted.iter().any(|image| !image.is_built && has_failed(image)) {
            report.add(Diagnostic::error(
                Code::LockIncomplete,
                "some images could not be looked up; the lock has the others",
            ));
        }
        let moved = found
            .images
            .into_iter()
            .filter(|(name, facts)| file.images.get(name).is_none_or(|old| old.digest != facts.digest));
        Update {
            moved: moved.map(|(name, facts)| (name, facts.digest.unwrap_or_default())).collect(),
            is_written: changed.is_some(),
        }
    }

    fn in_registries(self) -> Vec<Wanted> {
        davit_image::wanted(self.project, &self.options.given).into_iter().filter(Wanted::is_in_a_registry).collect()
    }

    /// The facts of the wanted images, and the new content of the file if that has changed.
    pub(crate) fn complete(
        self,
        file: &Lock,
        completion: &Completion,
        lookups: &Lookups,
        report: &mut Report,
    ) -> (Lock, Option<Lock>) {
        let (&Completion { wanted, running, moves_tag, keeps_given }, LockFile { project, options }) =
            (completion, self);
        let resolver = Resolver {
            file,
            running,
            moves_tag,
            mirror: options.mirror.as_deref(),
            platform: options.platform.as_deref(),
            platform_of_nodes: lookups.platform_of_nodes,
            progress: lookups.progress,
        };
        let (found, warnings) = resolver.resolve(&Vec::from_iter(wanted));
        report.diagnostics.extend(warnings);

        let is_public = |image: &&Wanted| {
            report.sources.secrets.find(&image.name, report.sources.written(image.span)).next().is_none()
        };
        let kept = Vec::from_iter(
            wanted.iter().filter(is_public).filter(|image| keeps_given || !(image.is_given || image.is_built)),
        );
        // A mistyped tag must not cost the pin of the one that runs.
        let known = kept.iter().filter(|image| found.images.contains_key(&image.name));
        let settled: BTreeSet<&str> = known.flat_map(|image| &image.services).map(Text::as_str).collect();
        let others = project.services.iter().chain(&project.inactive).map(|service| service.name.value.as_str());
        let mut lock = file.clone();
        lock.note(
            options.scope.as_deref(),
            &kept,
            &found.images,
            &others.filter(|name| !settled.contains(name)).collect(),
        );
        (found, Some(lock).filter(|lock| lock != file))
    }

    pub(crate) fn write(self, lock: &Lock, severity: fn(Code, String) -> Diagnostic, disk: &Disk, report: &mut Report) {
        let path = self.project.folder.join(LOCK_FILE);
        let mut lock = lock.clone();
        lock.salt = lock.salt.or_else(new_salt);
        if let Err(error) = lock.write(&path) {
            report.add(severity(Code::OutputUnwritable, format!("cannot write `{}`: {error}", disk.name(&path))));
        }
    }

    /// What to build for. None leaves it to the engine, which is right for a cluster on this machine.
    pub fn platform(
        self,
        (builds, delivery): (&Builds, Option<&Delivery>),
        of_nodes: Option<Text>,
        running: &Lock,
        report: &mut Report,
    ) -> Option<Text> {
        let known = self.options.platform.clone().or(of_nodes);
        if known.is_some() || !delivery.is_some_and(|delivery| builds.pushes_without_platform(delivery)) {
            return known;
        }
        let of_last_build = running.built.values().find_map(|image| Some(running.images.get(image)?.platform.clone()));
        Some(of_last_build.unwrap_or_else(|| {
            let message = format!("davit cannot list the cluster's nodes, so it builds for `{USUAL_PLATFORM}`");
            report.add(
                Diagnostic::note(Code::PlatformAssumed, message).help("for other nodes, pass `--platform linux/arm64`"),
            );
            USUAL_PLATFORM.into()
        }))
    }

    /// Notes what the builds read and what they leave out.
    pub fn report_on_builds(self, builds: &Builds, disk: &Disk, report: &mut Report) {
        let built = builds.services();
        davit_convert::note_builds(self.project, |service| built.contains(service), disk);
        disk.name_outside(&self.project.folder, report);
        builds.left_out().into_iter().for_each(|note| report.add(note));
    }
}

/// None on a system that has no randomness.
pub fn new_salt() -> Option<Text> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).ok().map(|()| davit_object::names::hex(&bytes))
}
