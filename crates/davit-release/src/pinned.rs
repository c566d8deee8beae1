//! The images that `outdated` compares with their registries.

use davit_document::Text;
use davit_image::Lock;
use davit_image::outdated::Pinned;
use davit_object::Release;

use crate::LockFile;

/// Those of the project that it does not build. `running` gives the digests that `file` lacks.
pub fn pinned_by_project(LockFile { project, options }: LockFile, file: &Lock, running: &Lock) -> Vec<Pinned> {
    let wanted = davit_image::wanted(project, &options.given).into_iter().filter(|image| !image.is_built);
    wanted.filter_map(|image| pinned(image.name, image.services, [file, running])).collect()
}

/// Likewise those of a revision.
pub fn pinned_by_revision(release: &Release) -> Vec<Pinned> {
    let lock = Lock::from_node(&release.lock).unwrap_or_default();
    let services = |name: &Text| {
        let runs_it = |service: &&davit_object::release::Service| {
            let workloads = release.objects.iter().filter(|object| object.name() == service.workload.name);
            let mut own =
                workloads.flat_map(|own| own.containers()).filter(|own| own.get("name").text() == service.container);
            let digest = lock.images[name].digest.as_deref().unwrap_or(name);
            own.any(|own| own.get("image").text().ends_with(digest))
        };
        release.services.iter().filter(runs_it).map(|service| service.name.clone()).collect()
    };
    let pulled = lock.images.keys().filter(|name| lock.built.values().all(|built| built != *name));
    pulled.filter_map(|name| pinned(name.clone(), services(name), [&lock, &lock])).collect()
}

/// None for an image that is named by its digest alone, and so has no tag that could move.
fn pinned(name: Text, services: Vec<Text>, locks: [&Lock; 2]) -> Option<Pinned> {
    let digest = match name.split_once('@') {
        Some((tagged, digest)) => Some(tagged.rsplit('/').next()?.contains(':').then(|| digest.into())?),
        None => locks.iter().find_map(|lock| lock.images.get(&name)?.digest.clone()),
    };
    Some(Pinned { name, services, digest })
}
