//! The operations on the data of a claim that has a helper pod, and on that of a pod.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use davit_document::{Code, Diagnostic, Map, Text};
use davit_object::kinds::{PERSISTENT_VOLUME_CLAIM, POD};
use davit_object::marks::NEEDED_SIZE;
use davit_object::names::hex;
use davit_plan::objects::merge::{Files, Merge, deciding_paths};
use davit_plan::objects::size;
use davit_plan::objects::upload_record::UploadRecord;
use davit_plan::operation::{ClaimUsers, Replaces, Source};
use davit_plan::planner::up::folder_is_data;
use davit_plan::refuse;
use davit_plan::state::{PodData, PodFolder};
use davit_volume::{Content, Direction, Error, save_folder};
use futures::future::OptionFuture;

use super::Run;
use super::helper_pods::Work;
use super::progress::Progress;
use crate::Stop;
use crate::wait::poll;

/// For less data, measuring the link would take longer than compressing can save.
const WORTH_COMPRESSING: u64 = 16 << 20;
const GROWING_PATIENCE: Duration = Duration::from_secs(300);

impl Run<'_> {
    pub(super) async fn inspect_pod(&self, folder: &PodFolder) -> Result<(), Stop> {
        let PodFolder { pod, container, path, started_empty, .. } = folder;
        let found = match save_folder(&self.executor.pods(), (pod, container), path, *started_empty).await {
            Err(cause) => PodData::Unreadable(cause),
            Ok(None) => PodData::Unwritten,
            Ok(Some(content)) => {
                let bytes = content.survey(false).await?.bytes;
                self.data.pod_folders.borrow_mut().insert(folder.clone(), content);
                PodData::Saved(bytes)
            }
        };
        self.data.inspected.borrow_mut().pod_folders.insert(folder.clone(), found);
        Ok(())
    }

    pub(super) async fn inspect_volume(&self, claim: &Text, record: &UploadRecord) -> Result<(), Stop> {
        let is_written = record.is_written || self.is_written(claim, record).await?;
        let merge = if is_written { self.compare_files(claim).await? } else { None };
        let mut inspected = self.data.inspected.borrow_mut();
        inspected.is_written.insert(claim.clone(), is_written);
        inspected.merges.extend(merge.map(|(merge, _)| (claim.clone(), merge)));
        Ok(())
    }

    /// The files of the claim's bound folder. None if that lies outside the project, or cannot be read.
    async fn local_files(&self, claim: &str) -> Option<Files> {
        let volume = self.executor.helper(claim).ok()?.1.claim.volume?;
        Content::of_bind(&volume, volume.bind().filter(|bind| bind.is_in_project)?).files().await.ok()
    }

    /// Also gives the local files.
    async fn compare_files(&self, claim: &str) -> Result<Option<(Merge, Files)>, Stop> {
        let ((helper, open), Some(local)) = (self.executor.helper(claim)?, self.local_files(claim).await) else {
            return Ok(None);
        };
        let uploaded = helper.uploaded_files().await.map_err(|error| open.failure(error))?;
        let present = helper.files_at(deciding_paths(&uploaded, &local)).await.map_err(|error| open.failure(error))?;
        Ok(Some((Merge::of(&uploaded, &local, &present), local)))
    }

    /// Its pods have run since the inspection, so the files are compared again.
    async fn merge(&self, claim: &str, paths: &[Vec<u8>]) -> Result<(), Stop> {
        let (helper, open) = self.executor.helper(claim)?;
        let is_as_planned = |(merge, _): &(Merge, Files)| merge.conflicts.is_empty() && merge.updated == paths;
        let Some((_, local)) = self.compare_files(claim).await?.filter(is_as_planned) else {
            let error = Diagnostic::error(
                Code::TransferFailed,
                format!("`{}` has changed while it was copied", open.claim.volume_name()),
            );
            return Err(error.help("no file has been replaced; run the same command again").into());
        };
        helper.merge(paths).await.map_err(|error| open.failure(error))?;
        helper.note_uploaded(&local).await.map_err(|error| open.failure(error))
    }

    async fn is_written(&self, claim: &str, record: &UploadRecord) -> Result<bool, Stop> {
        let (helper, open) = self.executor.helper(claim)?;
        helper.has_other_files(&record.stamps, &record.mount_points).await.map_err(|error| open.failure(error))
    }

    pub(super) async fn require_empty(&self, claim: &str) -> Result<(), Stop> {
        let (helper, open) = self.executor.helper(claim)?;
        if helper.is_empty().await.map_err(|error| open.failure(error))? {
            return Ok(());
        }
        let error =
            Diagnostic::error(Code::VolumeNotEmpty, format!("volume `{}` is not empty", open.claim.volume_name()));
        Err(error.help("`--replace` deletes what it holds; you can save that first with `davit volumes export`").into())
    }

    pub(super) async fn set_aside(&self, claim: &str) -> Result<(), Stop> {
        let (helper, open) = self.executor.helper(claim)?;
        helper.set_aside().await.map_err(|error| open.failure(error))
    }

    pub(super) async fn stage(&self, claim: &str, source: &Source, stamp_ignores: Option<&[Text]>) -> Result<(), Stop> {
        let ((helper, open), total) = (self.executor.helper(claim)?, source.bytes());
        let volume = open.claim.volume.as_ref();
        let content = match source {
            Source::Folder { .. } => volume.and_then(|volume| Some(Content::of_bind(volume, volume.bind()?))),
            Source::Backup { bytes, is_database } => return self.stage_room(claim, *bytes, *is_database).await,
            Source::Import { position, .. } => self.data.imports.get(*position).cloned(),
            Source::Pod { folder, .. } => self.data.pod_folders.borrow().get(folder).cloned(),
        };
        let content =
            content.ok_or_else(|| open.failure(Error::Script("the plan names data that is not there".into())))?;
        let (mut size, mut lack_of_room) = (self.make_room(claim, total.unwrap_or(0), total.unwrap_or(0)).await?, None);
        let is_compressed =
            total.is_none_or(|bytes| bytes > WORTH_COMPRESSING) && self.compresses(claim, Direction::In).await?;
        let progress = Progress::new(self.scope.console, open.claim.volume_name(), total);
        let before_sending = async |bytes| {
            let sent = progress.add(bytes);
            if total.is_none() && sent > size / 4 * 3 {
                match self.make_room(claim, sent * 3 / 2, sent / 4).await {
                    Ok(grown) => size = grown,
                    Err(stop) => lack_of_room = Some(stop),
                }
            }
            lack_of_room.is_none()
        };
        self.executor.note(claim, |open| open.work = Work::Staging);
        let staged = helper
            .stage(&content, volume.and_then(|volume| volume.owner).unwrap_or_default(), is_compressed, before_sending)
            .await;
        lack_of_room.map_or(staged.map_err(|error| open.failure(error)), Err)?;
        progress.show(true);
        // The files of a database that runs would not fit together.
        if let Source::Folder { fingerprint, .. } = source
            && hex(&content.fingerprint().await?.fingerprint) != *fingerprint
        {
            let error = Diagnostic::error(
                Code::TransferFailed,
                format!("`{}` has changed while it was copied", open.claim.volume_name()),
            );
            let error = volume.into_iter().fold(error, |error, volume| error.at(volume.span, ""));
            return Err(error.help("stop whatever writes to it, and run the same command again").into());
        }
        if let Some(mount_points) = stamp_ignores {
            let stamp = helper.staged_stamp(mount_points).await.map_err(|error| open.failure(error))?;
            self.executor.note(claim, |open| open.stamp = Some(stamp));
        }
        Ok(())
    }

    async fn compresses(&self, claim: &str, direction: Direction) -> Result<bool, Stop> {
        let (helper, open) = self.executor.helper(claim)?;
        let is_slow = helper.has_slow_link(direction).await.map_err(|error| open.failure(error))?;
        if is_slow {
            self.scope.step("The link to the cluster is slow, so the copy is compressed");
        }
        Ok(is_slow)
    }

    async fn stage_room(&self, claim: &str, bytes: u64, is_database: bool) -> Result<(), Stop> {
        let (helper, open) = self.executor.helper(claim)?;
        let present = if is_database { helper.used_bytes().await.map_err(|error| open.failure(error))? } else { 0 };
        self.make_room(claim, bytes, bytes.max(present)).await?;
        self.executor.note(claim, |open| open.work = Work::Staging);
        let owner = open.claim.volume.as_ref().and_then(|volume| volume.owner).unwrap_or_default();
        helper
            .stage(&Content::new(true, |_| Ok(())), owner, false, async |_| true)
            .await
            .map_err(|error| open.failure(error))
    }

    /// Grows the claim for `total` bytes of data, and waits until `remaining` of them fit. Returns its size.
    async fn make_room(&self, name: &str, total: u64, remaining: u64) -> Result<u64, Stop> {
        let ((helper, open), claims) = (self.executor.helper(name)?, self.executor.usual(PERSISTENT_VOLUME_CLAIM));
        let free_bytes = async || helper.free_bytes().await.map_err(|error| open.failure(error));
        let (present, free) = (claims.get(name).await?.as_ref().map_or(0, size::of), free_bytes().await?);
        let wanted @ 1.. = size::to_grow_to(present, free, total, remaining) else { return Ok(present) };
        let (text, console) = (size::text(wanted), self.scope.console);
        self.scope.step(format!("Growing the PVC {name} to {text}"));
        let too_small = |severity: fn(Code, String) -> Diagnostic, cause: &str| {
            let help = "give the volume a new name and the label `davit.size`; `davit up --accept-changes` then copies its data";
            severity(Code::VolumeTooSmall, format!("the PVC `{name}` needs {text}, but {cause}")).help(help)
        };
        let changes = size::growing(&text).with("metadata", Map::of("annotations", Map::of(NEEDED_SIZE, &text)));
        match claims.patch(name, changes).await {
            Err(error) if free < remaining => return Err(too_small(Diagnostic::error, &error.to_string()).into()),
            Err(_) => console.message(too_small(Diagnostic::warning, "it cannot grow; its disk has room for now")),
            Ok(_) => {
                let note = Diagnostic::note(
                    Code::VolumeGrown,
                    format!("the PVC `{name}` has grown to {text}, and `davit up` keeps that size"),
                );
                console.message(note.help("if you deploy with `davit convert`, label the volume `davit.size` with it"));
                let late = || Continue(too_small(Diagnostic::error, "its disk has not grown in time"));
                poll(GROWING_PATIENCE, async || {
                    Ok(if size::has_room(free_bytes().await?, remaining) { Break(()) } else { late() })
                })
                .await?;
            }
        }
        Ok(wanted)
    }

    pub(super) async fn swap(
        &self,
        claim: &str,
        replaces: &Replaces,
        record: Option<&UploadRecord>,
    ) -> Result<(), Stop> {
        let (helper, open) = self.executor.helper(claim)?;
        let write = async |record: UploadRecord| {
            let claims = self.executor.usual(PERSISTENT_VOLUME_CLAIM);
            Ok::<(), Stop>(claims.patch(claim, Map::of("metadata", record.to_metadata())).await.map(drop)?)
        };
        match replaces {
            Replaces::Nothing => self.require_empty(claim).await?,
            Replaces::Upload(known) if self.is_written(claim, known).await? => {
                open.claim
                    .volume
                    .iter()
                    .for_each(|volume| self.scope.console.message(folder_is_data(&self.scope.identity, volume)));
                return write(UploadRecord { is_written: true, ..known.clone() }).await;
            }
            Replaces::Files(paths) => {
                self.merge(claim, paths).await?;
                return write(record.cloned().unwrap_or_default()).await;
            }
            // If the run is cut short, either content is still known to be an upload.
            Replaces::Upload(known) => {
                write(UploadRecord {
                    stamps: known.stamps.iter().chain(&open.stamp).cloned().collect(),
                    ..known.clone()
                })
                .await?;
            }
            Replaces::Rescue { .. } | Replaces::Anything => {}
        }
        self.executor.note(claim, |open| open.work = Work::Swapping);
        helper.swap().await.map_err(|error| open.failure(error))?;
        self.executor.note(claim, |open| open.work = Work::Staging);
        // Only a copy of the folder itself has a stamp.
        if let Some(files) = OptionFuture::from(open.stamp.as_ref().map(|_| self.local_files(claim))).await.flatten() {
            helper.note_uploaded(&files).await.map_err(|error| open.failure(error))?;
        }
        match record {
            Some(record) => write(UploadRecord { stamps: Vec::from_iter(open.stamp), ..record.clone() }).await,
            None => Ok(()),
        }
    }

    pub(super) async fn export(&self, claim: &Text, is_live: bool) -> Result<(), Stop> {
        let (helper, open) = self.executor.helper(claim)?;
        let export =
            self.data.export.as_ref().ok_or_else(|| open.failure(Error::Script("the plan names no archive".into())))?;
        let is_compressed = self.compresses(claim, Direction::Out).await?;
        let progress = Progress::new(self.scope.console, open.claim.volume_name(), None);
        let estimate = async { progress.total.set(helper.used_bytes().await.ok()) };
        let count = |bytes| {
            progress.add(bytes);
        };
        let has_owners = tokio::join!(estimate, export.read_from(&helper, is_live, is_compressed, count))
            .1
            .map_err(|error| open.failure(error))?;
        // Something else may have started a writer, as Argo CD does.
        let writers = ClaimUsers { claims: Vec::from_iter((!is_live).then(|| claim.clone())), with_readers: false };
        refuse(writers.pods(&self.scope.read_kinds([POD]).await?).map(ClaimUsers::in_the_way))?;
        export.finish().map_err(|error| open.failure(error))?;
        progress.show(true);
        if !has_owners {
            let warning = Diagnostic::warning(
                Code::OwnersNotKept,
                "only root can give files to other users, so these files are yours",
            );
            self.scope.console.message(warning.help("a tar file keeps the owners"));
        }
        Ok(())
    }
}
