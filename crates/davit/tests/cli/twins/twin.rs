//! A twin's folder.
//!
//! - `compose.yaml` is the project. A service with the image `${IMAGES}/probe` runs its command as a shell script. There,
//!   `see NAME COMMAND` reports what a command prints, and `can NAME COMMAND` whether it succeeds. A service that runs
//!   another program says `x-silent: true`.
//! - `second.yaml` is an optional second release, merged over the first once that has reported. It sets `RELEASE: second`
//!   on each service that reports again.
//! - `NAME.Dockerfile` is built and pushed as `${IMAGES}/NAME`.
//! - `marks.yaml` maps `lasting` and `without auto` to titles, and each title to the observations that may differ, such
//!   as `app/user` or `second/app/user`. A lasting title is a row of `docs/differences.md`, whose message davit must print
//!   for a service in the observation's path. A mark fails the test once its observation is the same on both sides.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::marks::Mark;
use crate::support::{Namespace, Project, documents, own_images, real_image, repository};

/// The second is optional. It is merged over the first, and deployed when that has reported.
const RELEASES: [(&str, &str); 2] = [("first", "compose.yaml"), ("second", "second.yaml")];

pub struct Twin {
    pub name: String,
    pub releases: Vec<Release>,
    pub marks: Vec<Mark>,
    folder: PathBuf,
}

pub struct Release {
    /// What a service's end mark says in this release.
    pub name: &'static str,
    pub file: &'static str,
    pub compose: Value,
}

pub fn root() -> PathBuf {
    repository().join("crates/davit/tests/twins")
}

pub fn read_yaml(path: &Path) -> Option<Value> {
    path.exists().then(|| documents(&std::fs::read_to_string(path).unwrap()).remove(0))
}

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    paths.sort();
    paths
}

impl Release {
    fn services(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.compose["services"].as_object().unwrap().iter()
    }

    /// The services that must print an end mark.
    pub fn reporters(&self) -> impl Iterator<Item = &String> {
        self.services().filter(|(_, service)| service["x-silent"] != true).map(|(name, _)| name)
    }
}

impl Twin {
    pub fn all() -> Vec<Twin> {
        let folders = entries(&root()).into_iter().filter(|path| path.is_dir());
        folders.map(|folder| Twin::named(folder.file_name().unwrap().to_str().unwrap())).collect()
    }

    pub fn named(name: &str) -> Twin {
        let folder = root().join(name);
        assert!(folder.join("compose.yaml").exists(), "{} has no compose.yaml", folder.display());
        let release = |(name, file)| Some(Release { name, file, compose: read_yaml(&folder.join(file))? });
        let releases = RELEASES.into_iter().filter_map(release).collect();
        let marks = read_yaml(&folder.join("marks.yaml")).map(|file| Mark::all_in(&file)).unwrap_or_default();
        Twin { name: name.into(), releases, marks, folder }
    }

    /// Makes the real images that the twin names, and builds its own.
    pub fn provide_images(&self, namespace: &Namespace) {
        let mut dockerfiles = entries(&self.folder);
        dockerfiles.retain(|path| path.extension().is_some_and(|extension| extension == "Dockerfile"));
        let texts = Vec::from_iter(dockerfiles.iter().map(|path| std::fs::read_to_string(path).unwrap()));
        let bases = texts.iter().flat_map(|text| text.lines()).filter_map(|line| line.strip_prefix("FROM "));
        let services = self.releases.iter().flat_map(Release::services);
        let images = services.filter_map(|(_, service)| service["image"].as_str()).chain(bases);
        for image in images.filter(|image| !image.starts_with('$')) {
            assert_eq!(real_image(image.split(':').next().unwrap()), image, "the registry has no other tag");
        }
        for dockerfile in &dockerfiles {
            namespace.push_image(dockerfile);
        }
    }

    /// A copy for one side, as the project `name`.
    pub fn project(&self, name: &str) -> Project {
        let own = std::fs::read_to_string(self.folder.join(".env")).unwrap_or_default();
        let variables = format!("COMPOSE_PROJECT_NAME={name}\nIMAGES={}\n{own}", own_images());
        Project::copy_of(&self.folder).with(".env", variables)
    }
}
