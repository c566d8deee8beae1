//! Without `--auto`, an anonymous volume and a bound folder keep their data in the pod. When they get a claim, that is copied into it.

use std::collections::{BTreeMap, HashSet};

use davit_document::{Code, Diagnostic, Node, Span, Text};
use davit_object::kinds::POD;
use davit_object::marks::CLAIM_ROOT;
use davit_object::release::Volume;
use davit_object::{Object, Role};
use davit_pods::ordinals;

use super::comparison::Comparison;
use super::entry::Entry;
use crate::objects::claims::claims_of_replica;
use crate::objects::status::{container, has_ended, selects};
use crate::objects::upload_record::UploadRecord;
use crate::operation::{Replaces, Risk, Source, Task, VolumeClaim};
use crate::planner::expected_claims::ExpectedClaims;
use crate::state::{PodData, PodFolder};
use crate::{Operation, Plan, Refused};

/// A claim that is to stand behind folders of pods that run now.
struct Wanted {
    claim: VolumeClaim,
    span: Span,
    /// Each with whether its container runs.
    folders: Vec<(PodFolder, bool)>,
}

/// Returns the claims that get such data.
pub(super) fn plan(
    comparison: &Comparison,
    claims: &mut ExpectedClaims,
    plan: &mut Plan,
) -> Result<HashSet<Text>, Refused> {
    let mut rescued = HashSet::new();
    for (name, Wanted { claim, span, folders }) in wanted(comparison) {
        let mut is_filled = false;
        for (folder, is_running) in folders {
            let obstacle = match claims.get(&name) {
                _ if is_filled => Some("another container has written to its own copy of that folder too".into()),
                claim
                    if is_copied(comparison, &name)
                        || claim.is_some_and(|claim| !comparison.state.may_get_data_of(&folder.pod_uid, claim)) =>
                {
                    Some(format!("the PVC `{name}` has data of its own"))
                }
                _ => None,
            };
            let data = match comparison.state.inspected.pod_folders.get(&folder) {
                None if !is_running => Some(PodData::Unreadable("the container does not run".into())),
                known => known.cloned(),
            };
            if data.is_none() {
                plan.inspect(vec![Operation::InspectPod(folder.clone())]);
            }
            match (&data, &obstacle) {
                (Some(PodData::Unwritten), _) => {}
                (Some(PodData::Unreadable(cause)), _) | (_, Some(cause)) => {
                    plan.risks.push(loss(&folder, cause, span, data.is_some()))
                }
                _ => {
                    let bytes = if let Some(PodData::Saved(bytes)) = data { bytes } else { 0 };
                    plan.before.then(copying(comparison, claims, &claim, folder, bytes)?);
                    if data.is_some() {
                        let message = format!(
                            "the data of `{}` is copied out of a pod that still runs; what that writes from now on is lost",
                            claim.volume_name()
                        );
                        plan.advice.push(Diagnostic::warning(Code::DataInPod, message).at(span, ""));
                        rescued.insert(name.clone());
                    }
                    is_filled = true;
                }
            }
        }
    }
    Ok(rescued)
}

fn is_copied(comparison: &Comparison, claim: &str) -> bool {
    comparison.transfers().any(|transfer| transfer.claims()[1] == claim)
}

fn copying(
    comparison: &Comparison,
    claims: &mut ExpectedClaims,
    claim: &VolumeClaim,
    folder: PodFolder,
    bytes: u64,
) -> Result<Task, Refused> {
    let (name, pod_uid) = (&claim.name, folder.pod_uid.clone());
    let (record, source) = (UploadRecord::rescuing(&pod_uid), Source::Pod { folder, bytes });
    let mut operations = Vec::from_iter(claims.mark(name, record.to_metadata()));
    operations.extend(claims.create_for_data(&comparison.request.release.objects, claim, bytes, Some(record))?);
    operations.extend([
        Operation::StartHelper(Box::new(claim.clone())),
        Operation::Stage { claim: name.clone(), source, stamp_ignores: None },
        Operation::Swap { claim: name.clone(), replaces: Replaces::Rescue { pod_uid }, record: None },
        Operation::StopHelper(name.clone()),
    ]);
    Ok(Task::from(operations)
        .announced(format!("Copying the data of {} out of its pod, into the PVC {name}", claim.volume_name())))
}

fn loss(PodFolder { container, path, .. }: &PodFolder, cause: &str, span: Span, is_certain: bool) -> Risk {
    let change = format!(
        "what `{container}` has in `{path}` is in its pod alone, and davit cannot copy it into the new volume: {cause}"
    );
    let help =
        "save it with `davit exec` or `davit cp`, and pass `--accept-changes`; the data is then deleted with the pod";
    Risk {
        refusal: Diagnostic::error(Code::UnsafeChange, &change).at(span, "").help(help),
        accepted: Some(Diagnostic::note(Code::UnsafeChange, &change).at(span, "")),
        changes: vec![change],
        is_certain,
    }
}

/// By the name of the claim.
fn wanted(comparison: &Comparison) -> BTreeMap<Text, Wanted> {
    let mut found = BTreeMap::new();
    for Entry { object: workload, .. } in
        comparison.entries.values().filter(|entry| entry.is_applied() && entry.object.role == Role::Workload)
    {
        let Some(running) = comparison.predecessor(workload) else { continue };
        let is_taken_over = comparison.takeover.objects.contains_key(&running.id());
        let pods =
            comparison.state.all(POD).filter(|pod| selects(running, pod) && !pod.is_deleted() && !has_ended(pod));
        let mut pods = Vec::from_iter(pods);
        pods.sort_by_key(|pod| (pod.name().len(), pod.name()));
        for (pod, replica) in pods.into_iter().zip(0..) {
            for (fields, mount) in workload
                .containers()
                .flat_map(|fields| fields.get("volumeMounts").items().iter().map(move |mount| (fields, mount)))
            {
                let name = mount.get("name").text();
                let volume = comparison.request.release.volumes.iter().find(|volume| volume.base_name == name);
                let claim = claim_behind(workload, name, replica).filter(|_| volume.is_none_or(takes_data));
                let Some((claim, folder)) =
                    claim.zip(folder_in_pod(pod, fields.get("name").text(), mount, is_taken_over))
                else {
                    continue;
                };
                let new = || Wanted {
                    claim: VolumeClaim { volume: volume.cloned(), ..VolumeClaim::of_workload(workload, &claim) }
                        .among(&comparison.request.release.objects),
                    span: volume.map_or(mount.span, |volume| volume.span),
                    folders: Vec::new(),
                };
                found.entry(claim.clone()).or_insert_with(new).folders.push(folder);
            }
        }
    }
    found
}

fn takes_data(volume: &Volume) -> bool {
    volume.bind().is_none_or(|bind| bind.is_uploaded && !bind.is_file)
}

/// A pod beyond the wanted replicas has only the last one's claim to go to.
fn claim_behind(workload: &Object, volume: &str, replica: u32) -> Option<Text> {
    let mut volumes = workload.pod_template().dig(&["spec", "volumes"]).items().iter();
    if let Some(source) = volumes.find(|source| source.get("name").text() == volume) {
        return source.dig(&["persistentVolumeClaim", "claimName"]).as_str().map(Text::from);
    }
    let range = ordinals::range(workload);
    let ordinal = (range.start + replica).min(range.end.max(range.start + 1) - 1);
    let mut claims = claims_of_replica(workload, ordinal);
    claims.find(|(template, _)| template.dig(&["metadata", "name"]).text() == volume).map(|(_, claim)| claim)
}

/// Where the container has an emptyDir now, or no volume at all if it is being taken over. Also gives whether it runs.
fn folder_in_pod(pod: &Object, name: &str, wanted: &Node, is_taken_over: bool) -> Option<(PodFolder, bool)> {
    let (container, path) = (container(pod, name)?, wanted.get("mountPath").text());
    let behind = pod.volume_at(name, path);
    let has_data = match behind.map(|(_, volume)| volume.get("emptyDir")) {
        // An emptyDir outlives a crash, but the container's own files do not.
        Some(empty) => {
            !empty.is_null()
                && empty.get("medium").is_blank()
                && (container.is_running() || container.last_end().is_some())
        }
        None => is_taken_over && container.is_running(),
    };
    let is_filled = |volume: &Node| {
        let mut mounts =
            pod.spec().get("initContainers").items().iter().flat_map(|init| init.get("volumeMounts").items());
        mounts.any(|mount| mount.get("name") == volume.get("name"))
    };
    let started_empty = behind.is_some_and(|(_, volume)| !is_filled(volume));
    let folder = PodFolder {
        pod: pod.name().into(),
        pod_uid: pod.metadata("uid").into(),
        container: name.into(),
        path: path.into(),
        started_empty,
    };
    (has_data && path != CLAIM_ROOT && !wanted.get("readOnly").is_true()).then_some((folder, container.is_running()))
}
