//! `backup restore`. It is an import whose data comes from Jobs.

use std::collections::HashMap;

use davit_backup::{Catalog, Place, Saved};
use davit_document::{Code, Diagnostic, Text};
use davit_object::backup::Disk;

use super::units::Units;
use super::{Backups, settings};
use crate::objects::size;
use crate::operation::{Question, Source, Task, VolumeClaim, Work};
use crate::planner::generated;
use crate::planner::volumes::{Import, Volumes};
use crate::{Plan, Refused};

pub struct Restore<'a> {
    pub catalog: &'a Catalog,
    pub saved: &'a Saved,
    /// As in the Compose file. Empty for all.
    pub volumes: &'a [String],
    /// By volume, that of its bound folder.
    pub fingerprints: &'a HashMap<Text, Text>,
}

impl Backups<'_> {
    pub fn restore(&self, request: &Restore) -> Result<Plan, Refused> {
        let (&Backups { identity, release, state, helper_image, .. }, backup) = (self, settings(self.release)?);
        let own_name = |name: &String| {
            release
                .volumes
                .iter()
                .find(|volume| volume.is_called(name))
                .map_or(name.into(), |volume| volume.name.clone())
        };
        let units = Units::new(backup, request.saved, &Vec::from_iter(request.volumes.iter().map(own_name)))?;
        let (volumes, mut imports) = (Volumes { identity, release, state, helper_image }, Vec::new());
        for disk in &units.chosen {
            let claims = volumes.claims(&disk.volume, Some(disk.replica.unwrap_or(0) as usize + 1))?;
            let fingerprint = request.fingerprints.get(&disk.volume).cloned().unwrap_or_default();
            imports.push(Import { claims, bytes: Some(units.bytes(disk)), fingerprint, is_own_folder: false });
        }
        let claim_of = |disk: &Disk| {
            let position = units.chosen.iter().position(|own| own.name == disk.name)?;
            Some(imports[position].claims[0].name.clone())
        };

        let (mut filling, mut filled) = (Vec::new(), Vec::new());
        for (unit, number) in units.list.iter().zip(1..) {
            let scratch = |disk: &Disk| Place::Scratch(size::text(size::needed(units.bytes(disk), 0).max(1 << 30)));
            let place = |disk: &Disk| claim_of(disk).map_or_else(|| scratch(disk), Place::Claim);
            let need_files = |disk: &Disk| claim_of(disk).is_none_or(|claim| !filled.contains(&claim));
            let job = unit.job(backup, release, &self.job_name("restore", number), place, need_files)?;
            let claims = Vec::from_iter(unit.disks.iter().filter_map(|disk| claim_of(disk)));
            filled.extend(claims.iter().cloned());
            filling.extend(self.running(backup, &unit.subject, Work::Restore, (job, None), claims));
        }
        let source = |position: usize| {
            let disk = units.chosen[position];
            Source::Backup { bytes: units.bytes(disk), is_database: units.is_database(disk) }
        };
        let mut plan = Plan {
            secrets: self.plan(backup).secrets,
            ..volumes.replace(&imports, source, filling, true, "Restored")?
        };
        let announcement = format!("Restoring the backup {}", request.saved.describe());
        plan.before.0.insert(0, vec![Task::default().announced(announcement)]);
        let mut question = self.question(request, imports.iter().flat_map(|import| &import.claims));
        question.subject = question.subject.output(units.differences());
        plan.questions.push(question);
        plan.advice = units.warnings();
        generated::keep(identity, release, state, true, &mut plan);
        if state.own_workloads(identity, release).is_empty() {
            plan.closing_notes.push(Diagnostic::note(
                Code::NotRunning,
                "the volumes have their data; `davit up -d` starts the services on it",
            ));
        }
        Ok(plan)
    }

    fn question<'c>(&self, request: &Restore, claims: impl Iterator<Item = &'c VolumeClaim>) -> Question {
        let Restore { catalog, saved, .. } = request;
        let line = |claim: &VolumeClaim| {
            let fate = if self.state.claim(self.identity, &claim.name).is_some() {
                "its present data is deleted"
            } else {
                "it is created"
            };
            format!("{} (PVC {}): {fate}", claim.volume_name(), claim.name)
        };
        let others = catalog
            .newest()
            .into_iter()
            .filter(|other| (&other.source, &other.environment) != (&saved.source, &saved.environment));
        let others = others.map(|other| format!("The repository also has {}", other.describe()));
        let subject = Diagnostic::warning(
            Code::DeletesData,
            format!("these volumes get the data of the backup {}", saved.describe()),
        );
        Question::new(subject.output(claims.map(line).chain(others)), "Restore this backup?")
    }
}
