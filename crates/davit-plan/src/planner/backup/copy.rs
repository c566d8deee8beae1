//! `up --data-from`: one plan reads the other copy while that runs, and one fills the preview's volumes.

use std::collections::{BTreeSet, HashMap};

use davit_backup::copy::{Exchange, read_dump, read_files, write_dump};
use davit_document::{Code, Diagnostic, Text};
use davit_object::backup::{Backup, Disk, Dump, find_workload};
use davit_object::{Object, Release};

use super::Backups;
use super::units::room_for_dump;
use crate::objects::claims::{is_shared_across_nodes, volume_name};
use crate::objects::records::PreviewMark;
use crate::objects::scale;
use crate::operation::{Source, Task, VolumeClaim, Work};
use crate::planner::up::Folder;
use crate::planner::volumes::{Import, Volumes};
use crate::planner::{generated, preview};
use crate::{Operation, Plan, Refused};

/// What one Job reads, by its name in a backup.
#[derive(Clone, PartialEq)]
pub enum Piece {
    Files(Text),
    Dump(Text),
}

/// All that has been read, in that order, each with its number of bytes.
pub struct Copied<'a> {
    pub pieces: &'a [(Piece, u64)],
    /// As the user has named the other copy.
    pub source: &'a str,
    /// By volume, what its bound folder has on this machine.
    pub folders: &'a HashMap<Text, Folder>,
}

fn described(release: &Release) -> Result<&Backup, Refused> {
    let error = || Diagnostic::error(Code::DataNotCopied, "the project's volumes are not known");
    release.copied.as_ref().ok_or_else(|| error().into())
}

fn not_copied(disk: &Disk, cause: &str) -> Diagnostic {
    Diagnostic::note(Code::DataNotCopied, format!("volume `{}` is not copied, since {cause}", disk.volume))
}

impl Backups<'_> {
    /// The names of the preview's disks that get a copy. Singletons and external volumes have their data already.
    pub fn disks_to_copy(
        &self,
        folders: &HashMap<Text, Folder>,
        notes: &mut Vec<Diagnostic>,
    ) -> Result<BTreeSet<Text>, Refused> {
        let (backup, mut names) = (described(self.release)?, BTreeSet::new());
        for disk in backup.disks.iter().filter(|disk| disk.is_backed_up) {
            let volume = self.release.volumes.iter().find(|volume| volume.name == disk.volume);
            let is_singleton = find_workload(&self.release.objects, &disk.workload).is_some_and(|own| own.is_singleton);
            let has_content = folders.get(&disk.volume).is_some_and(|folder| folder.bytes > 0);
            if has_content && backup.dumps_of(disk).next().is_none() {
                notes.push(not_copied(disk, "it gets the files of this checkout"));
            } else if !(is_singleton && self.identity.slug.is_some()) && volume.is_some_and(|own| !own.is_external) {
                names.insert(disk.name.clone());
            }
        }
        Ok(names)
    }

    /// For the copy that has the data. Its release gives only the names; the pods are like those that run.
    pub fn read(&self, wanted: &BTreeSet<Text>) -> Result<(Plan, Vec<Piece>), Refused> {
        let (&Backups { identity, release, state, .. }, mut backup) = (self, described(self.release)?.clone());
        let (running, mut plan, mut pieces) = (state.own_workloads(identity, release), self.plan(&backup), Vec::new());
        for disk in backup.disks.iter_mut() {
            let volume = release.volumes.iter().find(|volume| volume.name == disk.volume);
            let claims = volume.map(|volume| VolumeClaim::all_of(&release.objects, state, &running, volume));
            if let Some(claim) = claims.unwrap_or_default().get(disk.replica.unwrap_or(0) as usize) {
                (disk.claim, disk.folder) = (claim.name.clone(), claim.folder);
            }
        }
        let live = |name: &str| running.iter().copied().rfind(|workload| workload.base_name() == name);
        let (there, lacking): (Vec<_>, Vec<_>) = (backup.disks.iter().filter(|disk| wanted.contains(&disk.name)))
            .partition(|disk| state.claim(identity, &disk.claim).is_some());
        plan.advice.extend(lacking.iter().map(|disk| not_copied(disk, &format!("{identity} has no such volume"))));
        let on_one_node = |disk: &Disk| {
            state
                .claim(identity, &disk.claim)
                .filter(|claim| !is_shared_across_nodes(claim))
                .map(|_| disk.claim.clone())
        };
        for disk in there.iter().filter(|disk| disk.has_files) {
            let workload = running.iter().copied().find(|own| volume_name(own, &disk.claim).is_some());
            let (job, exchange) = read_files(&backup, &self.job_name("read", pieces.len()), disk, workload);
            plan.before.then(self.reading(
                &backup,
                &disk.volume,
                (job, exchange),
                on_one_node(disk).into_iter().collect(),
            ));
            pieces.push(Piece::Files(disk.name.clone()));
        }
        for dump in backup.dumps.iter().filter(|dump| there.iter().any(|disk| dump.fills.contains(&disk.name))) {
            let workload = live(&dump.workload).filter(|workload| !scale::is_stopped(workload));
            let job = workload.and_then(|own| read_dump(&backup, &self.job_name("read", pieces.len()), dump, own));
            let error = || {
                let message = format!("service `{}` of {identity} does not run, so it cannot be dumped", dump.service);
                Diagnostic::error(Code::DataNotCopied, message).help("start it there, and run the same command again")
            };
            let beside = backup.mounted_by(dump).filter_map(on_one_node).collect();
            plan.before.then(self.reading(&backup, &dump.service, job.ok_or_else(error)?, beside));
            pieces.push(Piece::Dump(dump.name.clone()));
        }
        let origin =
            format!("Copying the data of {identity} in the namespace {}; nothing stops there", identity.namespace);
        plan.before.0.insert(0, vec![Task::default().announced(origin)]);
        Ok((plan, pieces))
    }

    /// Nothing of the preview's own release is created beside the other copy.
    fn reading(
        &self,
        backup: &Backup,
        subject: &str,
        (job, exchange): (Object, Exchange),
        beside: Vec<Text>,
    ) -> Vec<Operation> {
        let mut operations = self.running(backup, subject, Work::Read, (job, Some(exchange)), beside);
        operations.retain(|operation| matches!(operation, Operation::RunBackupJob(_)));
        operations
    }

    /// For the preview. It fails unless each of the volumes is empty. The executor's imports are the pieces.
    pub fn fill(&self, copied: &Copied) -> Result<Plan, Refused> {
        let (&Backups { identity, release, state, helper_image, .. }, backup) = (self, described(self.release)?);
        let find =
            |piece: Piece| copied.pieces.iter().position(|(own, _)| *own == piece).map(|at| (at, copied.pieces[at].1));
        let dump_of = |dump: &Dump| find(Piece::Dump(dump.name.clone()));
        let (volumes, mut chosen, mut imports, mut sources) =
            (Volumes { identity, release, state, helper_image }, Vec::new(), Vec::new(), Vec::new());
        for disk in &backup.disks {
            let (files, dump) = (find(Piece::Files(disk.name.clone())), backup.dumps_of(disk).find_map(dump_of));
            let bytes = files.map_or(0, |(_, bytes)| bytes) + dump.map_or(0, |(_, bytes)| room_for_dump(bytes));
            sources.push(match (files, dump) {
                (None, None) => continue,
                (Some((position, _)), _) => Source::Import { position, bytes: Some(bytes) },
                (None, Some(_)) => Source::Backup { bytes, is_database: true },
            });
            let claims = volumes.claims(&disk.volume, Some(disk.replica.unwrap_or(0) as usize + 1))?;
            let fingerprint = copied.folders.get(&disk.volume).map(|own| own.fingerprint.clone()).unwrap_or_default();
            chosen.push((disk, claims[0].name.clone()));
            imports.push(Import { claims, bytes: Some(bytes), fingerprint, is_own_folder: false });
        }
        let mut filling = Vec::new();
        for (dump, input) in backup.dumps.iter().filter_map(|dump| Some((dump, dump_of(dump)?))) {
            let claims = Vec::from_iter(chosen.iter().filter(|(disk, _)| dump.mounts.contains(&disk.name)).cloned());
            let job = find_workload(&release.objects, &dump.workload).and_then(|workload| {
                write_dump(backup, &self.job_name("copy", input.0), (dump, workload), &claims, input)
            });
            let error = || {
                Diagnostic::error(
                    Code::DataNotCopied,
                    format!("an `x-davit` override has removed the container of `{}`", dump.service),
                )
            };
            let (job, exchange) = job.ok_or_else(error)?;
            let beside = claims.into_iter().map(|(_, claim)| claim).collect();
            filling.extend(self.running(backup, &dump.service, Work::Copy, (job, Some(exchange)), beside));
        }
        let filled = match imports.is_empty() {
            true => Plan::default(),
            false => volumes.replace(&imports, |position| sources[position].clone(), filling, false, "Copied")?,
        };
        let mut plan = Plan { secrets: self.plan(backup).secrets, ..filled };
        generated::keep(identity, release, state, true, &mut plan);
        // The first record says that this is a preview, and the second that it has its data.
        let mark = preview::mark_of(identity, state);
        plan.before.0.insert(0, vec![Operation::Record(vec![mark.to_object(identity)]).into()]);
        plan.before.then(Operation::Record(vec![
            PreviewMark { data_from: Some(copied.source.into()), ..mark }.to_object(identity),
        ]));
        Ok(plan)
    }
}
