//! Which image each service of a release runs: one that is looked up, one that is built now, or the one that runs.

use std::collections::BTreeSet;

use davit_compose::Service;
use davit_document::{Code, Diagnostic, Disk, Node, Report, Text};
use davit_image::{Builds, Lock, Wanted};
use davit_object::dependencies_first;

use crate::lock_file::Completion;
use crate::{ImageOptions, LockFile, Lookups};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Up,
    UpWithoutBuild,
    /// As `Up`, for the pod of `run`. Only errors are shown.
    OneOff,
    /// Likewise, but it builds only an image that has never run.
    OneOffWithoutBuild,
    /// It builds nothing, and does not write the lock.
    Diff,
    /// Likewise, and only the names and claims of the result count.
    Import,
    /// Likewise, but its errors are shown.
    ListBackups,
    /// Likewise, but it builds the services with volumes that have never run, since their images say who owns those.
    Restore,
    /// As `Import`, and it asks no registry.
    Names,
}

impl Purpose {
    fn runs_services(self) -> bool {
        matches!(
            self,
            Purpose::Up | Purpose::UpWithoutBuild | Purpose::OneOff | Purpose::OneOffWithoutBuild | Purpose::Diff
        )
    }

    /// Whether pods get the values of `x-davit.variables`.
    pub fn needs_values(self) -> bool {
        !matches!(self, Purpose::Import | Purpose::Names)
    }

    pub(crate) fn shows_only_errors(self) -> bool {
        matches!(self, Purpose::OneOff | Purpose::OneOffWithoutBuild | Purpose::ListBackups | Purpose::Restore)
    }
}

pub struct Images<'a> {
    file: LockFile<'a>,
    purpose: Purpose,
    /// The named services and all that they depend on or share a pod with, or else all.
    chosen: BTreeSet<&'a str>,
    /// That of the revision that runs.
    running: Lock,
}

impl<'a> Images<'a> {
    pub fn new(
        file: LockFile<'a>,
        purpose: Purpose,
        (named, with_dependencies): (&[String], bool),
        running: Lock,
    ) -> Self {
        let services = &file.project.services;
        let roots = (0..services.len())
            .filter(|own| named.is_empty() || named.iter().any(|name| services[*own].name.value == name));
        let goes_with =
            |own: usize, other: usize| davit_convert::goes_with(&services[own], &services[other], with_dependencies);
        let others = |own| {
            (0..if named.is_empty() { 0 } else { services.len() }).filter(|other| goes_with(own, *other)).collect()
        };
        let chosen =
            dependencies_first(roots, others).into_iter().map(|own| services[own].name.value.as_str()).collect();
        Images { file, purpose, chosen, running }
    }

    fn is_open(&self, service: &str) -> bool {
        !self.file.options.given.contains_key(service)
    }

    /// Those that `up` makes, whatever the purpose.
    pub fn builds_of_up(&self) -> Builds<'a> {
        let is_due =
            |service: &Service| self.chosen.contains(service.name.value.as_str()) && self.is_open(&service.name.value);
        Builds::of(self.file.project, is_due)
    }

    /// Those that are made now.
    pub fn builds(&self) -> Builds<'a> {
        match self.purpose {
            Purpose::Up | Purpose::OneOff => self.builds_of_up(),
            Purpose::OneOffWithoutBuild => Builds::of(self.file.project, |service| {
                let name = &service.name.value;
                self.is_open(name) && self.chosen.contains(name.as_str()) && !self.running.built.contains_key(name)
            }),
            Purpose::Restore => Builds::of(self.file.project, |service| {
                let name = &service.name.value;
                self.is_open(name) && !service.mounts.is_empty() && !self.running.built.contains_key(name)
            }),
            _ => Builds::of(self.file.project, |_| false),
        }
    }

    /// The facts of the images that are not built. It comes before the builds, since the lock may lie in a build's context.
    pub fn look_up(&self, lookups: &Lookups, disk: &Disk, report: &mut Report) -> Option<Lock> {
        let (mut file, LockFile { project, options }) = (self.file.read(disk, report)?, self.file);
        if self.purpose == Purpose::Names {
            file.images.extend(self.running.images.clone());
            file.built = self.running.built.clone();
            return Some(file);
        }
        let mut wanted = davit_image::wanted(project, &options.given);
        let is_looked_up =
            |image: &Wanted| !image.is_built || (self.purpose == Purpose::UpWithoutBuild && image.is_in_a_registry());
        wanted.retain(|image| is_looked_up(image) && !options.ignores_lock);
        let moves_tag = |image: &Wanted| {
            let is_modified =
                options.modified.iter().any(|name| image.name == name || image.name.ends_with(&format!("/{name}")));
            (image.follows_tag || image.is_built || is_modified)
                && image.services.iter().any(|service| self.chosen.contains(service.as_str()))
        };
        let completion =
            Completion { wanted: &wanted, running: &self.running, moves_tag: &moves_tag, keeps_given: false };
        let (found, changed) = self.file.complete(&file, &completion, lookups, report);
        if let Some(lock) = changed.filter(|_| matches!(self.purpose, Purpose::Up | Purpose::UpWithoutBuild)) {
            // `up` works without the file.
            self.file.write(&lock, Diagnostic::warning, disk, report);
        }
        Some(found)
    }

    /// Adds those that have been `built` now. Any other service with a `build` keeps the image that runs.
    pub fn with_builds(&self, mut images: Lock, built: Lock, report: &mut Report) -> Lock {
        if self.purpose == Purpose::Names {
            return images;
        }
        let (project, running) = (self.file.project, &self.running);
        images.images.extend(built.images);
        images.built.extend(built.built.into_iter().filter(|(service, _)| self.is_open(service)));
        let (buildable, built_now) =
            (Builds::of(project, |service| self.is_open(&service.name.value)).services(), self.builds().services());
        for service in project.services.iter().filter(|service| buildable.contains(service.name.value.as_str())) {
            let name = &service.name.value;
            let pushed = service.image.as_ref().and_then(|image| images.images.get(&image.value));
            let earlier = running.built.get(name).and_then(|image| running.images.get_key_value(image));
            // The image that runs keeps its name unless another one has been pushed since.
            let is_newer = pushed.is_some_and(|pushed| earlier.is_none_or(|(_, facts)| facts.digest != pushed.digest));
            if built_now.contains(name.as_str()) || is_newer || !self.is_open(name) {
                continue;
            }
            if let Some((image, facts)) = earlier {
                images.images.insert(image.clone(), facts.clone());
                images.built.insert(name.clone(), image.clone());
            }
            let message = match (earlier, self.purpose) {
                _ if !self.chosen.contains(name.as_str()) || !self.purpose.runs_services() => continue,
                (Some(_), _) => {
                    Diagnostic::note(Code::NotBuilt, "nothing is built, so this service keeps the image that runs")
                }
                (None, Purpose::Diff) => Diagnostic::note(Code::NotBuilt, "`up` would build this image"),
                (None, _) if service.image.is_some() => continue,
                (None, _) => {
                    Diagnostic::error(Code::BuildFailed, "this service has no image yet, and `--no-build` is on")
                }
            };
            report.add(message.at(service.name.span, "").about(name));
        }
        images
    }
}

/// The `ENTRYPOINT` and `CMD` of an image that a release with this `lock` runs.
pub fn entrypoint(
    lock: &Node,
    image: &str,
    options: &ImageOptions,
    platform_of_nodes: Option<Text>,
) -> Option<[Vec<Text>; 2]> {
    // A built image that has no digest was loaded into the cluster, and is in no registry.
    if Lock::from_node(lock).unwrap_or_default().built.values().any(|name| name == image) {
        return davit_image::entrypoint(image, false, None, None);
    }
    let look_up = || {
        davit_image::entrypoint(image, true, options.mirror.as_deref(), options.platform.clone().or(platform_of_nodes))
    };
    (!options.ignores_lock).then(look_up).flatten()
}
