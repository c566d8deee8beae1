//! Builds the project's images with the user's own Docker or podman, and brings them to where the nodes can get them.
//!
//! A build is loaded into the engine, and then pushed. So its facts and id come the same way for Docker and podman, and
//! for a cluster that has no registry.

mod bake;
mod built;
mod delivery;
mod podman;

use std::collections::{BTreeMap, BTreeSet};

use davit_compose::{Key, Project, Service};
use davit_document::{Code, Diagnostic, Node, Text, text};
use davit_object::names::{LABEL_LENGTH, legal_name, short_hash};

use self::built::Image;
pub use self::built::{Built, push_as};
pub use self::delivery::Delivery;
use self::delivery::Route;
use crate::engine::Engine;
use crate::wanted::Names;

/// The keys under `build` that no builder is given.
const LEFT_OUT: [Key; 9] = [
    Key::Entitlements,
    Key::Isolation,
    Key::NoCacheFilter,
    Key::Platforms,
    Key::Privileged,
    Key::Provenance,
    Key::Sbom,
    Key::Tags,
    Key::Ulimits,
];

pub struct BuildOptions {
    /// As `linux/amd64`. Without one, the engine builds for its own.
    pub platform: Option<Text>,
    /// None leaves the images in the engine.
    pub delivery: Option<Delivery>,
    pub no_cache: bool,
    pub pull: bool,
    /// Whether the builder's output is kept for an error, in place of being shown as it comes.
    pub is_quiet: bool,
}

pub struct Builds<'a> {
    project: &'a Project,
    /// Each comes after those that it is built on.
    list: Vec<Build<'a>>,
}

/// One image, and the services that run it.
struct Build<'a> {
    /// The first has the `build` key.
    services: Vec<&'a Service>,
    /// False if only another build needs it.
    is_wanted: bool,
    /// Its name in the engine, until it has an id.
    tag: Text,
}

impl<'a> Build<'a> {
    fn keys(&self) -> &'a Node {
        self.services[0].keys.get(Key::Build)
    }

    fn platform<'o>(&self, options: &'o BuildOptions) -> Option<&'o str>
    where
        'a: 'o,
    {
        self.services[0].keys.get(Key::Platform).as_str().or(options.platform.as_deref())
    }
}

/// The service that an additional context names.
fn base_service(context: &Node) -> Option<&str> {
    context.text().strip_prefix("service:")
}

impl<'a> Builds<'a> {
    /// For the services that `is_chosen`. One that names the image of another's build runs that build.
    pub fn of(project: &'a Project, is_chosen: impl Fn(&Service) -> bool) -> Self {
        let has_build = |service: &&Service| !service.keys.get(Key::Build).is_null();
        let image = |service: &'a Service| service.image.as_ref().map(|image| &image.value);
        let builders = Vec::from_iter(project.services.iter().filter(has_build));
        let mut builds = Builds { project, list: Vec::new() };
        for service in project.services.iter().filter(|service| is_chosen(service)) {
            let same_image =
                builders.iter().copied().filter(|other| image(other).is_some() && image(other) == image(service));
            if let Some(builder) = [service].into_iter().chain(same_image).find(has_build) {
                let position = builds.add(builder, &mut BTreeSet::new());
                let build = &mut builds.list[position];
                build.is_wanted = true;
                build.services.extend(
                    Some(service).filter(|_| !build.services.iter().any(|known| std::ptr::eq(*known, service))),
                );
            }
        }
        builds
    }

    /// Returns its position. `path` has the services that wait for it.
    fn add(&mut self, service: &'a Service, path: &mut BTreeSet<&'a str>) -> usize {
        if let Some(position) = self.position_of(service) {
            return position;
        }
        path.insert(&service.name.value);
        for name in service.keys.get(Key::Build).get(Key::AdditionalContexts).children().filter_map(base_service) {
            if let Some(base) = self.service(name).filter(|_| !path.contains(name)) {
                self.add(base, path);
            }
        }
        // Two checkouts of one project may be built at the same time.
        let name = legal_name(&text!("{}-{}", self.project.name, service.name.value), LABEL_LENGTH);
        let tag = text!("localhost/{name}:building-{}", short_hash(self.project.folder.as_os_str().as_encoded_bytes()));
        self.list.push(Build { services: vec![service], is_wanted: false, tag });
        self.list.len() - 1
    }

    fn position_of(&self, service: &Service) -> Option<usize> {
        let is_same = |build: &Build| {
            [Key::Build, Key::Platform].iter().all(|key| build.services[0].keys.get(key) == service.keys.get(key))
        };
        self.list.iter().position(is_same)
    }

    fn base(&self, context: &Node) -> Option<usize> {
        self.position_of(self.service(base_service(context)?)?)
    }

    /// A service that is only built on is often in a profile of its own.
    fn service(&self, name: &str) -> Option<&'a Service> {
        self.project.services.iter().chain(&self.project.inactive).find(|service| service.name.value == name)
    }

    fn wanted(&self) -> impl Iterator<Item = &Build<'a>> {
        self.list.iter().filter(|build| build.is_wanted)
    }

    /// The names of the services that run these builds.
    pub fn services(&self) -> BTreeSet<&'a str> {
        self.wanted().flat_map(|build| &build.services).map(|service| service.name.value.as_str()).collect()
    }

    /// A note for each key that the builds go without.
    pub fn left_out(&self) -> Vec<Diagnostic> {
        let note = |value: &Node| {
            Diagnostic::note(Code::KeyNotCarried, "davit builds the image without these keys")
                .at(value.key_span, "")
                .help("if the image needs them, build and push it yourself, and pass `--image SERVICE=IMAGE`")
        };
        let values = self.list.iter().flat_map(|build| LEFT_OUT.map(|key| build.keys().get(key)));
        values.filter(|value| !value.is_null()).map(note).collect()
    }

    /// An error for each build that has nowhere to go.
    pub fn undeliverable(&self, delivery: &Delivery) -> Vec<Diagnostic> {
        let error = |service: &&Service| {
            Diagnostic::error(Code::NoRegistry, "davit has nowhere to put this image, so that the cluster can pull it")
                .at(service.keys.get(Key::Build).key_span.or(service.name.span), "")
                .help("pass `--registry PREFIX`, such as `--registry registry.example.com/team`, or name a registry in `image`.\nFor Docker Hub, write `docker.io/USER`")
        };
        let services = self.wanted().flat_map(|build| &build.services);
        services.filter(|service| delivery.route(self.project, service).is_none()).map(error).collect()
    }

    /// The names that the Compose file has for those images that are pushed.
    pub fn tags(&self, delivery: &Delivery) -> BTreeSet<Text> {
        let services = self.wanted().flat_map(|build| &build.services);
        services.filter_map(|service| delivery.route(self.project, service)?.tag().cloned()).collect()
    }

    /// Whether an image whose service names no `platform` goes to a registry.
    pub fn pushes_without_platform(&self, delivery: &Delivery) -> bool {
        let mut services = self.wanted().flat_map(|build| &build.services);
        services.any(|service| {
            service.keys.get(Key::Platform).is_null()
                && matches!(delivery.route(self.project, service), Some(Route::Push { .. }))
        })
    }

    /// Builds all, and leaves them in the engine.
    pub fn run(&self, options: &BuildOptions, step: &dyn Fn(String)) -> Result<Built, Box<Diagnostic>> {
        let engine = Engine::find(options.is_quiet)?;
        step(format!("Building {}", Vec::from_iter(self.services()).join(", ")));
        let places =
            |error: Diagnostic| self.list.iter().fold(error, |error, build| error.at(build.keys().key_span, ""));
        if engine.is_podman { podman::build(&engine, self, options) } else { bake::build(&engine, self, options) }
            .map_err(|error| places(*error))?;
        let mut images = Vec::new();
        for build in self.wanted() {
            let mut names = Names::default();
            build.services.iter().for_each(|service| names.add(service));
            let (id, facts) = engine.inspect(&build.tag, &names)?;
            let mut routes = BTreeMap::<Route, Vec<Text>>::new();
            for service in &build.services {
                let route = options.delivery.as_ref().and_then(|delivery| delivery.route(self.project, service));
                routes
                    .entry(route.unwrap_or_else(|| Route::kept(self.project, service)))
                    .or_default()
                    .push(service.name.value.clone());
            }
            images.push(Image { id, facts, scratch_name: build.tag.clone(), routes });
        }
        Ok(Built { engine, images })
    }
}
