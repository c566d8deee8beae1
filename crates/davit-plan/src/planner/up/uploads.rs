//! `up` fills a bound folder's volume, and keeps those files up to date that the cluster has not changed.

use std::collections::{BTreeSet, HashMap, HashSet};

use davit_document::limits::LARGE_FOLDER_BYTES;
use davit_document::{Code, Diagnostic, Text, shell_word};
use davit_object::marks::{FOLLOWS, NEEDED_SIZE};
use davit_object::release::{Bind, Volume};
use davit_object::{Object, Release, Role};

use super::comparison::Comparison;
use super::entry::Action;
use super::request::Folder;
use crate::objects::claims::volume_name;
use crate::objects::merge::Merge;
use crate::objects::size;
use crate::objects::status::containers;
use crate::objects::upload_record::UploadRecord;
use crate::operation::{ClaimUsers, Question, Replaces, Source, VolumeClaim};
use crate::planner::expected_claims::ExpectedClaims;
use crate::planner::pausing::Pause;
use crate::refused::name_list;
use crate::{ClusterState, Identity, Operation, Plan, Refused};

const OTHER_WAYS: &str = "`--no-upload` starts without it, and `davit volumes import --from-docker` has Docker read it";

/// The bound folders whose content on this machine may not be in the cluster yet.
pub fn folders_to_read<'r>(
    identity: &Identity,
    release: &'r Release,
    state: &ClusterState,
) -> Vec<(&'r Volume, &'r Bind)> {
    let is_due = |(volume, bind): &(&Volume, &Bind)| {
        // A folder outside the project is copied only once.
        let is_open = |name: &Text| {
            state
                .claim(identity, name)
                .is_none_or(|claim| bind.is_uploaded && (bind.is_in_project || UploadRecord::on(claim).is_none()))
        };
        bind.has_content && volume.claims.iter().any(is_open)
    };
    release.volumes.iter().filter_map(|volume| Some((volume, volume.bind()?))).filter(is_due).collect()
}

/// Gives the release's claims the sizes that their data needs. `folders` are those that are to be uploaded.
pub fn size_claims(release: &mut Release, state: &ClusterState, folders: &HashMap<Text, Folder>) {
    let uploaded = release.volumes.iter().filter(|volume| volume.bind().is_some_and(|bind| bind.is_uploaded));
    let bytes: HashMap<&str, u64> =
        uploaded.filter_map(|volume| Some((&*volume.claims[0], folders.get(&volume.name)?.bytes))).collect();
    for object in release.objects.iter_mut().filter(|object| object.role == Role::Claim) {
        let size = match state.objects.get(&object.id()) {
            Some(claim) => claim.annotation(NEEDED_SIZE).map_or(0, size::parse),
            None => size::needed(bytes.get(object.name()).copied().unwrap_or(0), size::of(object)),
        };
        size::raise(object, size);
    }
}

/// One claim that lacks the present content of its folder.
pub(super) struct Upload<'a> {
    volume: &'a Volume,
    bind: &'a Bind,
    folder: &'a Folder,
    pub(super) claim: VolumeClaim,
    /// None if the claim is new, or has had nothing from `up`.
    earlier: Option<UploadRecord>,
    /// False until the claim has been looked into.
    pub(super) is_certain: bool,
    /// Some if the cluster has written to it, so that only these files are brought in.
    files: Option<Vec<Vec<u8>>>,
}

/// Tells the user what is not copied, and asks where it takes consent. The `rescued` claims get the data of a pod.
pub(super) fn decide<'a>(
    comparison: &Comparison<'a>,
    rescued: &HashSet<Text>,
    claims: &mut ExpectedClaims,
    plan: &mut Plan,
) -> Vec<Upload<'a>> {
    let (mut uploads, mut asked) = (Vec::new(), HashSet::new());
    for mut upload in pending(comparison) {
        let (name, record) = (upload.claim.name.clone(), upload.record());
        let is_written = match comparison.state.inspected.is_written.get(&name) {
            _ if rescued.contains(&name) => Some(true),
            None if comparison.state.claim(comparison.identity, &name).is_none() => Some(false),
            found => found.copied(),
        };
        let warning = |code, text: &str| upload.message(Diagnostic::warning, code, text);
        if !upload.bind.is_uploaded {
            let warning =
                warning(Code::VolumeNotFilled, "has content, but its label asks for a volume that starts empty");
            plan.advice.push(warning.help("copy it in with `davit volumes import`, or remove the label"));
            continue;
        }
        match is_written {
            Some(true) => {
                let merge = comparison.state.inspected.merges.get(&name).filter(|_| !rescued.contains(&name));
                if !upload.merge(merge, comparison, plan) {
                    // The folder is looked at again once it has changed on this machine.
                    let source =
                        if merge.is_some() { upload.folder.fingerprint.clone() } else { record.source.clone() };
                    let seen = UploadRecord { source, is_written: true, ..record };
                    let is_noted = !rescued.contains(&name) && !comparison.request.options.skips_uploads;
                    plan.before.side_by_side(is_noted.then(|| claims.mark(&name, seen.to_metadata())).flatten());
                    continue;
                } else if asked.insert(&upload.volume.name) {
                    upload.ask(plan);
                }
            }
            None => plan.inspect(vec![
                Operation::StartHelper(Box::new(upload.claim.clone())),
                Operation::InspectVolume { claim: name.clone(), record },
                Operation::StopHelper(name),
            ]),
            Some(false) if comparison.request.options.skips_uploads => {
                let warning =
                    warning(Code::VolumeNotFilled, "has content, which `--no-upload` keeps out of its volume");
                plan.advice.push(warning.help("copy it in with `davit volumes import`"));
            }
            Some(false) if asked.insert(&upload.volume.name) => upload.ask(plan),
            Some(false) => {}
        }
        upload.is_certain = is_written.is_some();
        uploads.push(upload);
    }
    uploads
}

fn pending<'a>(comparison: &Comparison<'a>) -> Vec<Upload<'a>> {
    let (release, mut uploads) = (comparison.request.release, Vec::new());
    for volume in &release.volumes {
        let Some((bind, folder)) = volume.bind().zip(comparison.request.folders.get(&volume.name)) else { continue };
        for name in &volume.claims {
            let mut own = comparison.entries.values().filter(|entry| entry.action != Action::Share);
            let is_mounted = own.any(|entry| volume_name(&entry.object, name).is_some());
            let is_copied = comparison.transfers().any(|transfer| transfer.claims()[1] == name);
            let earlier = comparison.state.claim(comparison.identity, name).and_then(UploadRecord::on);
            let is_current =
                earlier.as_ref().is_some_and(|record| record.source == folder.fingerprint || folder.error.is_some());
            if is_mounted && !is_copied && !is_current {
                let claim = VolumeClaim::planned(&release.objects, volume, name);
                uploads.push(Upload { volume, bind, folder, claim, earlier, is_certain: false, files: None });
            }
        }
    }
    uploads.retain(|upload| !upload.claim.is_shared(comparison.identity, comparison.state));
    uploads
}

pub fn folder_is_data(identity: &Identity, volume: &Volume) -> Diagnostic {
    let message =
        format!("`{}` has content that is not copied, since the cluster has changed those files too", volume.name);
    Diagnostic::warning(Code::FolderIsData, message).at(volume.span, "").help(other_ways(identity, volume))
}

fn other_ways(identity: &Identity, volume: &Volume) -> String {
    let command = identity.command(&format!("volumes import {0} {0} --replace", shell_word(&volume.name)));
    format!("copy single files with `davit cp`, or replace all of the volume with `{command}`")
}

/// The writable files that have changed both in the project and in the cluster, as their init containers have found.
pub fn unfollowed_files(pods: &[&Object]) -> Vec<Diagnostic> {
    let own =
        pods.iter().flat_map(|pod| containers(pod)).filter(|own| own.name().starts_with(&format!("davit-{FOLLOWS}")));
    let files = BTreeSet::from_iter(own.filter_map(|container| container.last_end()?.get("message").as_str()));
    let warning = |file: &str| {
        let message =
            format!("your change of `{}` is not copied, since the program has changed that file too", file.trim());
        Diagnostic::warning(Code::FolderIsData, message)
            .help("fetch the program's version with `davit cp`, add your change, and write it back with `davit exec`")
    };
    files.into_iter().map(warning).collect()
}

impl Upload<'_> {
    fn message(&self, severity: fn(Code, String) -> Diagnostic, code: Code, text: &str) -> Diagnostic {
        severity(code, format!("`{}` {text}", self.volume.name)).at(self.volume.span, "")
    }

    /// Whether any file is brought into a volume that the cluster has written to. Without a `merge`, none can be.
    fn merge(&mut self, merge: Option<&Merge>, comparison: &Comparison, plan: &mut Plan) -> bool {
        let (identity, is_skipped) = (comparison.identity, comparison.request.options.skips_uploads);
        let Some(Merge { updated, kept, conflicts }) = merge.filter(|_| !is_skipped) else {
            plan.advice.push(folder_is_data(identity, self.volume));
            return false;
        };
        let list = |paths: &[Vec<u8>]| [name_list(paths.iter().map(|path| String::from_utf8_lossy(path).into_owned()))];
        if !conflicts.is_empty() {
            let text = "has changed here, and the cluster has changed files in the same place; mixing them could destroy a database";
            plan.questions.push(Question {
                subject: self.message(Diagnostic::warning, Code::FolderConflict, text).output(list(conflicts)),
                prompt: "Keep the cluster's files, and go on without your changes?",
                help: format!(
                    "nothing has been changed; `--yes` keeps the cluster's files, and goes on.\nOr {}",
                    other_ways(identity, self.volume)
                ),
            });
            plan.advice.push(folder_is_data(identity, self.volume));
            return false;
        }
        if !kept.is_empty() {
            let note = self.message(
                Diagnostic::note,
                Code::FilesKept,
                "no longer has these files, but they stay in its volume, which holds data",
            );
            plan.advice.push(note.output(list(kept)).help("`davit exec SERVICE rm FILE` deletes one"));
        }
        self.files = Some(updated.clone());
        !updated.is_empty()
    }

    /// With today's mount points too.
    fn record(&self) -> UploadRecord {
        let record = self.earlier.clone().unwrap_or_default();
        let mount_points = BTreeSet::from_iter(record.mount_points.iter().chain(&self.bind.mount_points).cloned());
        UploadRecord { mount_points: mount_points.into_iter().collect(), ..record }
    }

    fn ask(&self, plan: &mut Plan) {
        let text = match (&self.folder.error, self.folder.bytes) {
            (Some(error), _) => {
                let text = format!("has content that davit cannot copy into its volume: {error}");
                let error = self.message(Diagnostic::error, Code::UploadNeeded, &text);
                return plan.obstacles.push(error.help(format!("nothing has been changed; {OTHER_WAYS}")));
            }
            (_, bytes) if !self.bind.is_in_project => {
                format!("lies outside the project, and has {} MiB for its volume", bytes.div_ceil(1 << 20))
            }
            (_, bytes) if bytes > LARGE_FOLDER_BYTES => format!("has {} MiB for its volume", bytes >> 20),
            _ => return,
        };
        plan.questions.push(Question {
            subject: self.message(Diagnostic::warning, Code::UploadNeeded, &text),
            prompt: "Upload it?",
            help: format!("nothing has been changed; `--yes` uploads it.\n{OTHER_WAYS}"),
        });
    }

    pub(super) fn operations(
        &self,
        comparison: &Comparison,
        claims: &mut ExpectedClaims,
        plan: &mut Plan,
    ) -> Result<Vec<Operation>, Refused> {
        let (request, name, record) = (comparison.request, &self.claim.name, self.record());
        let (Folder { fingerprint, bytes, .. }, skips) = (self.folder.clone(), request.options.skips_uploads);
        let mut operations =
            claims.create_for_data(&request.release.objects, &self.claim, if skips { 0 } else { bytes }, None)?;
        let uploaded = UploadRecord { source: fingerprint.clone(), is_written: self.files.is_some(), ..record.clone() };
        if skips {
            // A volume that has had an upload gets the next one, once the flag is gone.
            operations.extend(self.earlier.is_none().then(|| claims.mark(name, uploaded.to_metadata())).flatten());
            return Ok(operations);
        }
        let users = ClaimUsers { claims: vec![name.clone()], with_readers: true };
        let pause = Pause::of(comparison.identity, request.release, comparison.state, users);
        plan.obstacles.extend(pause.obstacles.into_iter().filter(|_| self.is_certain));
        let (source, stamp_ignores) = (Source::Folder { fingerprint, bytes }, Some(record.mount_points.clone()));
        operations.push(Operation::StartHelper(Box::new(self.claim.clone())));
        operations.push(Operation::Stage { claim: name.clone(), source, stamp_ignores });
        operations.extend(pause.operations);
        operations.push(Operation::Swap {
            claim: name.clone(),
            replaces: self.files.clone().map_or(Replaces::Upload(record), Replaces::Files),
            record: Some(uploaded),
        });
        operations.extend(pause.workloads.into_iter().cloned().map(Operation::Resume));
        operations.push(Operation::StopHelper(name.clone()));
        Ok(operations)
    }
}
