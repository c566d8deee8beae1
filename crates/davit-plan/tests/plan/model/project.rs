//! The Compose files of a series, each one edit away from the last.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use davit_object::Release;
use fastrand::Rng;

use crate::support::convert;

/// Where each service has its data.
pub(super) const DATA: &str = "/data";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Mount {
    None,
    Anonymous,
    Bound,
    Named(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Project {
    name: &'static str,
    version: u8,
    replicas: u8,
    mount: Mount,
    /// That of the second service, if there is one.
    other: Option<Mount>,
    is_singleton: bool,
    is_at_root: bool,
    is_large: bool,
    is_auto: bool,
}

const MOUNTS: [Mount; 6] =
    [Mount::None, Mount::Anonymous, Mount::Anonymous, Mount::Bound, Mount::Named("data"), Mount::Named("renamed")];

type Converted = HashMap<(Project, Option<&'static str>), Option<Rc<Release>>>;
thread_local!(static CONVERTED: RefCell<Converted> = RefCell::default());

impl Project {
    pub(super) fn random(rng: &mut Rng) -> Self {
        let plain = Project {
            name: "db",
            version: 1,
            replicas: 1,
            mount: rng.choice(MOUNTS).unwrap(),
            other: None,
            is_singleton: rng.u8(..4) == 0,
            is_at_root: false,
            is_large: false,
            is_auto: rng.bool(),
        };
        (0..rng.u8(..3)).fold(plain, |project, _| project.edited(rng))
    }

    pub(super) fn edited(mut self, rng: &mut Rng) -> Self {
        match rng.u8(..12) {
            0 => self.name = if self.name == "db" { "store" } else { "db" },
            1 => self.version = 3 - self.version,
            2 => self.replicas = 3 - self.replicas,
            3 | 4 => self.mount = rng.choice(MOUNTS).unwrap(),
            5 => self.other = rng.choice([None, Some(self.mount), Some(Mount::Named("data"))]).unwrap(),
            6 => self.is_singleton ^= true,
            7 => self.is_at_root ^= true,
            8 => self.is_large ^= true,
            _ => self.is_auto ^= true,
        }
        self
    }

    pub(super) fn to_yaml(self) -> String {
        let Project { name, version, replicas, is_singleton, is_auto, .. } = self;
        let volumes = |mount| match mount {
            Mount::None => String::new(),
            Mount::Anonymous => DATA.into(),
            Mount::Bound => format!("'./files:{DATA}'"),
            Mount::Named(name) => format!("'{name}:{DATA}'"),
        };
        let singleton = format!("davit.singleton: '{is_singleton}'");
        let labels = format!(
            "{singleton}, davit.subPath: '{}', davit.size: {}Gi",
            !self.is_at_root,
            1 + u8::from(self.is_large)
        );
        let other = self
            .other
            .map(|mount| format!("  web: {{image: web, volumes: [{}], depends_on: [{name}]}}\n", volumes(mount)));
        format!(
            "x-davit: {{auto: {is_auto}}}\nservices:\n  {name}: {{image: 'db:{version}', scale: {replicas}, labels: {{{singleton}}}, volumes: [{}]}}\n{}\
             volumes: {{data: {{labels: {{{labels}}}}}, renamed: {{labels: {{{labels}}}}}}}",
            volumes(self.mount),
            other.unwrap_or_default(),
        )
    }

    /// None if it cannot be converted.
    pub(super) fn release(self, git_ref: Option<&'static str>) -> Option<Rc<Release>> {
        let release = || convert(&self.to_yaml(), git_ref).map(|(release, _)| Rc::new(release));
        CONVERTED.with_borrow_mut(|known| known.entry((self, git_ref)).or_insert_with(release).clone())
    }
}
