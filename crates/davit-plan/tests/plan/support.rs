//! From the text of a Compose file to a plan, as the commands do it.

use std::collections::HashMap;

use davit_convert::{Options, Waits};
use davit_document::{Disk, Report, Text};
use davit_object::Release;
use davit_plan::planner::up::{self, Folder, Request, UpOptions};
use davit_plan::planner::{keep_grown_sizes, rollback_target};
use davit_plan::{ClusterState, Identity, Plan, Refused};

pub(crate) const PROJECT: &str = "shop";
pub(crate) const HELPER_IMAGE: &str = "busybox:local";

pub(crate) fn identity(git_ref: Option<&str>) -> Identity {
    let identity = Identity::new(PROJECT, git_ref, davit_convert::k8ify_slug(git_ref.unwrap_or_default()), None);
    Identity { namespace: PROJECT.into(), ..identity }
}

/// The project has a folder `files` with one file. None if it has errors.
pub(crate) fn convert(compose: &str, git_ref: Option<&str>) -> Option<(Release, Report)> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("files")).unwrap();
    std::fs::write(folder.path().join("files/seed"), "seed").unwrap();
    std::fs::write(folder.path().join("compose.yaml"), compose).unwrap();
    let (disk, mut report) = (Disk::new(folder.path().into()), Report::default());
    let loading = davit_compose::Options { project_name: Some(PROJECT.into()), ..Default::default() };
    let mut project = davit_compose::load(&loading, &disk, &mut report)?.into_project(&mut report);
    let options = Options {
        git_ref: git_ref.map(String::from),
        helper_image: Some(HELPER_IMAGE.into()),
        waits: Waits::None,
        is_for_cluster: true,
        salt: Some("recorded".into()),
        ..Options::default()
    };
    let release = davit_convert::convert(&mut project, &options, &disk, &mut report).release;
    (!report.has_errors()).then_some((release, report))
}

/// `fingerprint` is that of each bound folder.
pub(crate) fn plan_up(
    identity: &Identity,
    state: &ClusterState,
    release: &Release,
    options: &UpOptions,
    fingerprint: &str,
) -> Result<Plan, Refused> {
    let mut release = release.clone();
    up::mark_release(identity, &mut release, &state.catalog, &options.services)?;
    let folder = Folder { fingerprint: fingerprint.into(), bytes: 4096, error: None };
    let names = up::folders_to_read(identity, &release, state).into_iter().map(|(volume, _)| volume.name.clone());
    let folders: HashMap<Text, Folder> = names.map(|name| (name, folder.clone())).collect();
    up::size_claims(&mut release, state, &folders);
    up::up(identity, Request { release: &release, options, folders: &folders, rollback_to: None }, state)
}

pub(crate) fn rollback_release(
    identity: &Identity,
    state: &ClusterState,
    number: Option<u32>,
) -> Result<(u32, Release), Refused> {
    let (number, mut release) = rollback_target(identity, &state.history, number)?;
    up::mark_release(identity, &mut release, &state.catalog, &[])?;
    release.objects.iter_mut().for_each(|object| keep_grown_sizes(object, state));
    Ok((number, release))
}

pub(crate) fn plan_rollback(
    identity: &Identity,
    state: &ClusterState,
    number: Option<u32>,
    options: &UpOptions,
) -> Result<Plan, Refused> {
    let (number, release) = rollback_release(identity, state, number)?;
    up::up(identity, Request { release: &release, options, folders: &HashMap::new(), rollback_to: Some(number) }, state)
}
