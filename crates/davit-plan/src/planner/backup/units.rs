//! Matches the parts of a backup with the project as it is now.

use std::collections::BTreeSet;

use davit_backup::{Content, Filling, Part, Place, Saved, restore_job};
use davit_document::{Code, Diagnostic, Text, did_you_mean, quoted_list};
use davit_object::backup::{Backup, Disk, Dump};
use davit_object::{Object, Release};

use crate::Refused;

/// A file takes at least one block.
const BLOCK_BYTES: u64 = 4096;
/// What a database takes beyond its dump, with nothing in it.
const EMPTY_DATABASE_BYTES: u64 = 128 << 20;

/// What one Job restores: a dump with the volumes of its service, or the files of one volume.
pub(super) struct Unit<'a> {
    pub(super) subject: Text,
    pub(super) disks: Vec<&'a Disk>,
    pub(super) dump: Option<(&'a Dump, &'a Part)>,
    saved: &'a Saved,
}

pub(super) struct Units<'a> {
    backup: &'a Backup,
    saved: &'a Saved,
    pub(super) list: Vec<Unit<'a>>,
    /// The disks that get new data.
    pub(super) chosen: Vec<&'a Disk>,
    /// Whether the user has named no volume.
    is_whole: bool,
}

pub(super) fn room_for_dump(bytes: u64) -> u64 {
    2 * bytes + EMPTY_DATABASE_BYTES
}

fn differs(message: String) -> Diagnostic {
    Diagnostic::error(Code::BackupDiffers, message)
}

impl<'a> Units<'a> {
    /// For the `named` volumes, or else for all that both the backup and the project have.
    pub(super) fn new(backup: &'a Backup, saved: &'a Saved, named: &[Text]) -> Result<Self, Refused> {
        let has_data = |disk: &&Disk| saved.disks().contains(&disk.name) && (disk.is_backed_up || !named.is_empty());
        let known = || backup.disks.iter().filter(has_data);
        if let Some(name) = named.iter().find(|name| known().all(|disk| disk.volume != **name)) {
            let names = || known().map(|disk| disk.volume.as_str());
            let error = Diagnostic::error(
                Code::UndefinedVolume,
                format!("the backup {} has no volume `{name}` of this project", saved.snapshot),
            );
            return Err(error
                .help(did_you_mean(name, names()).unwrap_or_else(|| format!("it has {}", quoted_list(names()))))
                .into());
        }
        let mut chosen = BTreeSet::from_iter(
            known().filter(|disk| named.is_empty() || named.contains(&disk.volume)).map(|disk| &disk.name),
        );
        let mut list = Vec::new();
        for part in &saved.parts {
            let Content::Dump { program, fills } = &part.content else { continue };
            if !fills.iter().any(|name| chosen.contains(name)) {
                continue;
            }
            let dump = dump_for(backup, (part, program), fills)?;
            // The volumes of a database fit only together.
            chosen.extend(dump.fills.iter().filter(|_| dump.program.is_some()));
            let disks = backup
                .mounted_by(dump)
                .filter(|disk| dump.fills.contains(&disk.name) || saved.files_of(&disk.name).is_some());
            list.push(Unit { subject: dump.service.clone(), disks: disks.collect(), dump: Some((dump, part)), saved });
        }
        let chosen = Vec::from_iter(backup.disks.iter().filter(|disk| chosen.contains(&disk.name)));
        if chosen.is_empty() {
            let error = differs(format!("the backup {} has none of this project's volumes", saved.snapshot));
            return Err(error.help(format!("it has {}", quoted_list(saved.disks()))).into());
        }
        let is_alone = |disk: &&&Disk| !list.iter().flat_map(|unit| &unit.disks).any(|own| own.name == disk.name);
        let alone = |disk: &&'a Disk| Unit { subject: disk.volume.clone(), disks: vec![disk], dump: None, saved };
        let alone = Vec::from_iter(chosen.iter().filter(is_alone).map(alone));
        list.extend(alone);
        Ok(Units { backup, saved, list, chosen, is_whole: named.is_empty() })
    }

    pub(super) fn is_database(&self, disk: &Disk) -> bool {
        self.saved
            .parts
            .iter()
            .any(|part| matches!(part.content, Content::Dump { .. }) && part.disks().contains(&disk.name))
    }

    /// Only an estimate, since a database also has indexes and a log.
    pub(super) fn bytes(&self, disk: &Disk) -> u64 {
        let bytes = |part: &Part| match part.content {
            Content::Files { .. } => part.bytes + part.files * BLOCK_BYTES,
            Content::Dump { .. } => room_for_dump(part.bytes),
        };
        self.saved.parts.iter().filter(|part| part.disks().contains(&disk.name)).map(bytes).sum()
    }

    /// What only the backup has, and what only the project has.
    pub(super) fn differences(&self) -> Vec<String> {
        let (disks, in_backup) = (&self.backup.disks, self.saved.disks());
        let gone = in_backup.iter().filter(|name| disks.iter().all(|disk| disk.name != ***name));
        let gone = gone.map(|name| format!("The backup also has `{name}`, but the project has no such volume."));
        let new = disks.iter().filter(|disk| disk.is_backed_up && !in_backup.contains(&disk.name));
        let new = new.map(|disk| format!("The backup has no data for volume `{}`.", disk.volume));
        gone.chain(new).filter(|_| self.is_whole).collect()
    }

    pub(super) fn warnings(&self) -> Vec<Diagnostic> {
        let warning = Diagnostic::warning(
            Code::BackupDiffers,
            "the backup and the project differ in their volumes, so some are left out",
        );
        let help = "the Compose file from the time of the backup restores all of it";
        Vec::from_iter(
            Some(self.differences()).filter(|lines| !lines.is_empty()).map(|lines| warning.output(lines).help(help)),
        )
    }
}

/// The service that can load a dump. It may have got another name since.
fn dump_for<'a>(backup: &'a Backup, (part, program): (&Part, &str), fills: &[Text]) -> Result<&'a Dump, Refused> {
    let fitting = backup
        .dumps
        .iter()
        .filter(|dump| dump.program_name() == program && fills.iter().all(|name| dump.fills.contains(name)));
    let error = || {
        let made_by = if program == "labels" { "the label `davit.backup.dump`" } else { program };
        differs(format!(
            "the backup has a dump of `{}` by {made_by}, but no service of the project loads that into {}",
            part.name,
            quoted_list(fills)
        ))
        .help("use the Compose file of that time, or leave those volumes out with `--volume`")
    };
    fitting.max_by_key(|dump| dump.name == part.name).ok_or_else(|| error().into())
}

impl Unit<'_> {
    /// Only the disks that still `need_files` get those.
    pub(super) fn job(
        &self,
        backup: &Backup,
        release: &Release,
        name: &str,
        place: impl Fn(&Disk) -> Place,
        need_files: impl Fn(&Disk) -> bool,
    ) -> Result<Object, Refused> {
        let files = |disk: &Disk| self.saved.files_of(&disk.name).filter(|_| need_files(disk));
        let fillings =
            Vec::from_iter(self.disks.iter().map(|disk| Filling { disk, place: place(disk), files: files(disk) }));
        let job = restore_job(backup, &release.objects, name, &fillings, self.dump);
        job.ok_or_else(|| {
            differs(format!("an `x-davit` override has removed the container of `{}`", self.subject)).into()
        })
    }
}
