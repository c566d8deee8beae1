//! Where in the cluster a volume's data lies.

use davit_document::{Code, Diagnostic, Node, Text, did_you_mean, quoted_list, text};
use davit_object::kinds::{PERSISTENT_VOLUME_CLAIM, SECRET};
use davit_object::marks::{CLAIM_ROOT, DATA_FOLDER, MOUNTED_BY, UPLOAD, VOLUME_KEY_SUFFIX};
use davit_object::release::Volume;
use davit_object::{Object, Release, Role};

use super::record::Record;
use super::size;
use crate::Stop;
use crate::application::Scope;
use crate::claims::named_claims;
use crate::deployed::Deployed;
use crate::health::has_ended;
use crate::identity::Ownership;

/// Which claims a command is about.
pub(crate) struct Choice<'a> {
    /// As in the Compose file, or else a claim's own.
    pub(crate) name: &'a str,
    /// One replica, counted from 1.
    pub(crate) index: Option<usize>,
}

/// One claim of a volume.
#[derive(Clone)]
pub(super) struct Place<'a> {
    /// None for a claim that the project no longer has.
    pub(super) volume: Option<&'a Volume>,
    pub(super) claim: Text,
    /// Empty for the root.
    pub(super) folder: &'static str,
    /// One that mounts it, or is to. The helper takes its user and its nodes from that.
    pub(super) workload: Option<Object>,
}

/// The subpaths at which a workload's programs mount the volume of this name.
fn subpaths<'w>(workload: &'w Object, volume: &str) -> Vec<&'w str> {
    let mounts = workload.containers().flat_map(|container| container.get("volumeMounts").items());
    let own = mounts.filter(|mount| mount.get("name").text() == volume && mount.get("mountPath").text() != CLAIM_ROOT);
    own.map(|mount| mount.get("subPath").text()).collect()
}

fn folder_of(subpaths: &[&str]) -> &'static str {
    if subpaths.iter().all(|path| path.split('/').next() == Some(DATA_FOLDER)) { DATA_FOLDER } else { "" }
}

/// The pod's name for the volume behind which this claim stands.
pub(super) fn volume_name<'w>(workload: &'w Object, claim: &str) -> Option<&'w str> {
    let mut volumes = workload.pod_template().dig(&["spec", "volumes"]).items().iter();
    let named = volumes.find(|volume| volume.dig(&["persistentVolumeClaim", "claimName"]).text() == claim);
    let start = claim.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok()).map(|(start, _)| start);
    let mut templates = workload
        .spec()
        .get("volumeClaimTemplates")
        .items()
        .iter()
        .map(|template| template.dig(&["metadata", "name"]).text());
    named
        .map(|volume| volume.get("name").text())
        .or_else(|| templates.find(|name| start == Some(&text!("{name}-{}", workload.name()))))
}

impl<'a> Place<'a> {
    pub(super) fn name(&self) -> &str {
        self.volume.map_or(&self.claim, |volume| &volume.name)
    }

    /// As the release has it.
    pub(super) fn planned(release: &Release, volume: &'a Volume, claim: &Text) -> Self {
        let workload = release.objects.iter().find(|object| !subpaths(object, &volume.base_name).is_empty()).cloned();
        Place { volume: Some(volume), claim: claim.clone(), folder: volume.data_folder.unwrap_or_default(), workload }
    }

    /// As what runs has it, which `convert` may have made with other flags. Else as the release has it.
    pub(super) fn all_of(release: &Release, deployed: &Deployed, volume: &'a Volume) -> Vec<Self> {
        let planned = Vec::from_iter(volume.claims.iter().map(|claim| Place::planned(release, volume, claim)));
        let (claims, name) = (deployed.claims(), volume.base_name.as_str());
        let mut users =
            Vec::from_iter(deployed.workloads.iter().filter(|workload| !subpaths(workload, name).is_empty()));
        users.sort_by_key(|workload| !has_ended(workload));
        let Some(&workload) = users.last() else { return planned };
        let is_as_planned =
            planned[0].workload.as_ref().is_some_and(|wanted| subpaths(wanted, name) == subpaths(workload, name));
        let folder = if is_as_planned { planned[0].folder } else { folder_of(&subpaths(workload, name)) };
        let mut found = Vec::from_iter(
            claims.mounted_by(workload).map(Object::name).filter(|claim| volume_name(workload, claim) == Some(name)),
        );
        found.sort_by_key(|claim| (claim.len(), *claim));
        let place =
            |claim: &str| Place { volume: Some(volume), claim: claim.into(), folder, workload: Some(workload.clone()) };
        if found.is_empty() { planned } else { found.into_iter().map(place).collect() }
    }

    pub(super) fn chosen(
        scope: &Scope<'_>,
        release: &'a Release,
        deployed: &Deployed,
        choice: &Choice,
    ) -> Result<Vec<Self>, Stop> {
        let Choice { name, index } = *choice;
        let all = || release.volumes.iter().flat_map(|volume| Place::all_of(release, deployed, volume));
        let places = match release.volumes.iter().find(|volume| volume.is_called(name)) {
            Some(volume) => Place::all_of(release, deployed, volume),
            None => Vec::from_iter(
                all()
                    .find(|place| place.claim == name)
                    .or_else(|| Some(Place::unused(deployed.claim(name).filter(|claim| is_own(scope, claim))?))),
            ),
        };
        let names = || release.volumes.iter().map(|volume| volume.name.as_str());
        let error = match index {
            _ if places.is_empty() => Diagnostic::error(Code::UndefinedVolume, format!("there is no volume `{name}`"))
                .help(
                    did_you_mean(name, names()).unwrap_or_else(|| {
                        format!("the project has {}; see `davit volumes list`", quoted_list(names()))
                    }),
                ),
            None => return Ok(places),
            Some(index) => match places.into_iter().nth(index.wrapping_sub(1)) {
                Some(place) => return Ok(vec![place]),
                None => Diagnostic::error(Code::NoSuchReplica, format!("volume `{name}` has no replica {index}")),
            },
        };
        Err(error.into())
    }

    /// A claim says how it was last mounted.
    fn unused(claim: &Object) -> Self {
        let outlines: Vec<Node> =
            claim.annotation(MOUNTED_BY).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let workload = outlines.into_iter().next().map(Object::from);
        let folder = workload
            .as_ref()
            .and_then(|workload| Some(folder_of(&subpaths(workload, volume_name(workload, claim.name())?))));
        Place { volume: None, claim: claim.name().into(), folder: folder.unwrap_or_default(), workload }
    }

    /// Creates the claim as the release has it, with room for `bytes` of data. One that exists stays as it is.
    pub(super) async fn create(
        &self,
        scope: &Scope<'_>,
        release: &Release,
        bytes: u64,
        record: Option<&Record>,
    ) -> Result<(), Stop> {
        let claims = scope.api.of(PERSISTENT_VOLUME_CLAIM, scope.namespace());
        if claims.get_metadata(&self.claim).await?.is_some() {
            return Ok(());
        }
        let Some(mut claim) = self.manifest(release) else {
            let error = Diagnostic::error(Code::ClaimNotBound, format!("the PVC `{}` does not exist", self.claim));
            return Err(error.help("davit does not create an `external` volume").into());
        };
        let key = release
            .objects
            .iter()
            .find(|object| object.is(SECRET) && object.name() == text!("{}{VOLUME_KEY_SUFFIX}", self.claim));
        let size = size::needed(bytes, size::of(&claim));
        size::raise(&mut claim, size);
        claim.body.branch("metadata").branch("annotations").set(UPLOAD, record.map(Record::to_json));
        for (kind, mut object) in
            key.map(|key| (SECRET, key.clone())).into_iter().chain([(PERSISTENT_VOLUME_CLAIM, claim)])
        {
            scope.identity.mark(&mut object, true);
            let metadata = object.body.remove("metadata").unwrap_or_default().into_map();
            match scope.api.of(kind, scope.namespace()).create(metadata, object.body.into_map()).await {
                Err(error) if !error.is_conflict() => return Err(error.into()),
                _ => {}
            }
        }
        Ok(())
    }

    fn manifest(&self, release: &Release) -> Option<Object> {
        let own = release.objects.iter().find(|object| object.role == Role::Claim && object.name() == self.claim);
        own.cloned().or_else(|| {
            let workload =
                self.workload.as_ref().filter(|workload| named_claims(workload).all(|claim| claim != self.claim))?;
            let name = volume_name(workload, &self.claim)?;
            let mut templates = workload.spec().get("volumeClaimTemplates").items().iter();
            let template = templates.find(|template| template.dig(&["metadata", "name"]).text() == name)?;
            let mut claim = davit_changes::claim_of_template(workload, template, &self.claim);
            claim.is_singleton = workload.is_singleton || crate::identity::is_singleton(workload);
            Some(claim)
        })
    }
}

/// Whether a claim is this application's, as far as its labels tell.
pub(super) fn is_own(scope: &Scope<'_>, claim: &Object) -> bool {
    match scope.identity.ownership(claim) {
        Ownership::Own | Ownership::Singleton => true,
        Ownership::Unmarked | Ownership::Managed(_) => crate::plan::is_converted_for(&scope.identity, claim),
        _ => false,
    }
}
