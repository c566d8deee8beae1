//! The images of a project, and what has to be known of each.

use std::collections::{BTreeMap, BTreeSet};

use davit_compose::{Key, MountSource, Project, Service};
use davit_document::{Span, Text};
use davit_object::image::{ImageFacts, plain_id};

pub struct Wanted {
    pub name: Text,
    pub services: Vec<Text>,
    /// Where the Compose file first names it.
    pub span: Span,
    /// From the key `platform`.
    pub(crate) platform: Option<Text>,
    pub(crate) names: Names,
    /// With `pull_policy: always`.
    pub follows_tag: bool,
    /// Whether only `--image` names it.
    pub is_given: bool,
    /// Whether the project builds it, so that a registry need not have it.
    pub is_built: bool,
}

/// The users and groups whose numbers Kubernetes needs.
#[derive(Clone, Default)]
pub(crate) struct Names {
    /// Each as `USER`, `USER:GROUP` or `:GROUP`.
    written: BTreeSet<Text>,
    /// Whether the image's own user writes to a volume.
    needs_own_user: bool,
}

impl Names {
    #[cfg(feature = "fuzzing")]
    pub(crate) fn of_any_user() -> Self {
        Names { written: ["app:staff".into(), "7".into()].into(), needs_own_user: true }
    }

    pub(crate) fn add(&mut self, service: &Service) {
        let hooks = service.keys.get(Key::PreStart).items().iter();
        let users = hooks.chain([&service.keys]).filter_map(|keys| keys.get(Key::User).as_str()).map(Text::from);
        let groups = service.keys.get(Key::GroupAdd).items().iter().map(|group| format!(":{}", group.text()).into());
        self.written.extend(users.chain(groups));
        let is_volume = |source: &MountSource| matches!(source, MountSource::Volume(_) | MountSource::Bind(_));
        let writes = service.mounts.iter().any(|mount| !mount.read_only && is_volume(&mount.source));
        self.needs_own_user |=
            service.keys.get(Key::User).is_blank() && (writes || !service.keys.get(Key::VolumesFrom).is_blank());
    }

    /// The users and the groups that take a look into the image's layers.
    pub(crate) fn missing_in(&self, facts: &ImageFacts) -> (BTreeSet<Text>, BTreeSet<Text>) {
        let all = self.written.iter().chain(self.needs_own_user.then_some(&facts.user));
        let parts = all.map(|text| text.split_once(':').unwrap_or((text, "")));
        let is_name = |name: &&str| !name.is_empty() && plain_id(name).is_none();
        let users = parts.clone().map(|(user, _)| user).filter(is_name).filter(|name| !facts.users.contains_key(*name));
        let groups = parts.map(|(_, group)| group).filter(is_name).filter(|name| !facts.groups.contains_key(*name));
        (users.map(Text::from).collect(), groups.map(Text::from).collect())
    }

    pub(crate) fn are_known(&self, facts: &ImageFacts) -> bool {
        self.missing_in(facts) == Default::default()
    }
}

/// Sorted by name. `given` are the images of `--image`, by service.
pub fn wanted(project: &Project, given: &BTreeMap<String, String>) -> Vec<Wanted> {
    let mut images: BTreeMap<Text, Wanted> = BTreeMap::new();
    let builders = project.services.iter().filter(|service| !service.keys.get(Key::Build).is_null());
    let built: BTreeSet<&Text> = builders.filter_map(|service| Some(&service.image.as_ref()?.value)).collect();
    // With `never`, the nodes have the image by its tag alone.
    let is_pulled = |service: &&Service| {
        service.keys.get(Key::Provider).is_null() && service.keys.get(Key::PullPolicy).text() != "never"
    };
    for service in project.services.iter().filter(is_pulled) {
        let given = given.get(service.name.value.as_str()).map(Text::from);
        let Some(name) = given.clone().or(service.image.as_ref().map(|image| image.value.clone())) else { continue };
        let image = images.entry(name.clone()).or_insert_with(|| Wanted {
            name,
            services: Vec::new(),
            span: service.image.as_ref().filter(|_| given.is_none()).map_or(service.name.span, |image| image.span),
            platform: None,
            names: Names::default(),
            follows_tag: false,
            is_given: true,
            is_built: false,
        });
        image.services.push(service.name.value.clone());
        image.platform = image.platform.take().or(service.keys.get(Key::Platform).as_str().map(Text::from));
        image.names.add(service);
        image.follows_tag |= service.keys.get(Key::PullPolicy).text() == "always";
        image.is_given &= given.is_some();
        image.is_built |= given.is_none() && built.contains(&image.name);
    }
    images.into_values().collect()
}

impl Wanted {
    /// Whether a registry can be expected to have it. The name of a build is not looked for on Docker Hub.
    pub fn is_in_a_registry(&self) -> bool {
        !self.is_built || davit_object::names::names_registry(&self.name)
    }
}
