//! What runs again or restarts although it has not changed: because a dependency gets new pods, or because the user asks.
//!
//! A Job notes the pods of its dependencies in an annotation. A hash in its name would restart all that wait for it.

use std::collections::HashSet;

use davit_changes::{Cascade, Step};
use davit_document::{Code, Diagnostic, Map, Text};
use davit_object::Object;
use davit_object::kinds::{CRON_JOB, JOB};
use davit_object::marks::{ROLLED_BACK, STARTED_AFTER};
use davit_object::names::short_hash;
use davit_object::release::Origin;

use super::comparison::Comparison;
use super::entry::{Action, Entry};
use super::rollout::ForClaims;
use crate::objects::claims::volume_name;
use crate::objects::identity::service_of;
use crate::objects::scale::is_marked;
use crate::objects::status::has_ended;
use crate::operation::{ClaimUsers, VolumeClaim};
use crate::order::Group;
use crate::planner::down::deleting;
use crate::planner::pausing::Pause;
use crate::{Operation, Plan};

impl Entry<'_> {
    fn start_again(&mut self) {
        match self.action {
            Action::Keep | Action::Update if self.object.is(JOB) => self.recreate(),
            Action::Keep | Action::Update if !self.object.is(CRON_JOB) => {
                (self.action, self.restarts) = (Action::Update, true);
            }
            _ => {}
        }
    }

    /// Whatever its template says.
    fn gets_new_pods(&self) -> bool {
        let keeps_pods = matches!(self.removals[..], [Step::Delete { cascade: Cascade::Orphan, .. }]);
        let is_new = self.action == Action::Create || (self.action == Action::Recreate && !keeps_pods);
        is_new || self.restarts || self.live.is_some_and(is_marked)
    }
}

impl Comparison<'_> {
    pub(super) fn schedule_recreation(&mut self) {
        let options = self.request.options;
        for group in &self.groups.list {
            let is_asked = match self.is_named(group) {
                true => options.recreation.of_named,
                false => options.recreation.of_dependencies,
            };
            let (hash, has_new_dependency) = self.dependencies(group);
            let Some(entry) = self.entries.get_mut(&group.workload) else { continue };
            // A Job that fills a volume has no service.
            if (is_asked && !group.services.is_empty()) || has_new_dependency {
                entry.start_again();
            }
            entry.object.body.branch("metadata").branch("annotations").set(STARTED_AFTER, hash);
        }
    }

    /// `start` and `restart` take a service's newest Job, which must not be that of a release that has been left.
    pub(super) fn mark_rolled_back_jobs(&self) -> Vec<Operation> {
        let mark = |job: &Object, is_left: bool| {
            let metadata = Map::of("annotations", Map::from_iter([(ROLLED_BACK, is_left.then_some("true"))]));
            (job.annotation(ROLLED_BACK).is_some() != is_left)
                .then(|| Operation::Mark { object: job.clone(), metadata })
        };
        let stays = |entry: &&Entry| {
            entry.object.is(JOB) && matches!(entry.action, Action::Keep | Action::Update | Action::Skip)
        };
        let mut marks = Vec::new();
        for Entry { object, live, .. } in self.entries.values().filter(stays) {
            let created = live.map_or("", |job| job.metadata("creationTimestamp"));
            let is_newer = |job: &&&Object| {
                job.is(JOB) && job.base_name() == object.base_name() && job.metadata("creationTimestamp") > created
            };
            let others = self.existing.earlier.iter().chain(&self.existing.current);
            marks.extend(others.filter(is_newer).filter_map(|job| mark(job, true)));
            marks.extend(live.and_then(|job| mark(job, false)));
        }
        marks
    }

    fn is_named(&self, group: &Group) -> bool {
        let named = &self.request.options.services;
        named.is_empty() || group.services.iter().any(|service| named.iter().any(|name| service.name == name))
    }

    /// A hash of the pods that the group follows, and whether they are new. The hash tells that also after a run that has left
    /// this group out, or was cut short.
    fn dependencies(&self, group: &Group) -> (Option<Text>, bool) {
        let entry = &self.entries[&group.workload];
        let before = entry.live.and_then(|live| live.annotation(STARTED_AFTER));
        if self.request.options.skips_dependencies || self.request.rollback_to.is_some() {
            return (before.map(Text::from), false);
        }
        let needs = group.needs.iter().filter(|need| need.restarts || entry.object.is(JOB));
        let needed = needs.map(|need| (need, &self.entries[&self.groups.list[need.group].workload]));
        let needed = Vec::from_iter(needed.filter(|(_, other)| other.action != Action::Share));
        let templates = String::from_iter(needed.iter().map(|(_, other)| other.object.pod_template().to_json()));
        let hash = (!needed.is_empty()).then(|| short_hash(templates));
        let is_new = match before.zip(hash.as_deref()) {
            Some((before, now)) => before != now || needed.iter().any(|(_, other)| other.gets_new_pods()),
            None => needed.iter().any(|(_, other)| other.gets_new_pods() || other.action == Action::Update),
        };
        // Compose starts only a container that has ended.
        let follows = needed.iter().any(|(need, _)| need.restarts) || entry.live.is_some_and(has_ended);
        (hash, is_new && follows)
    }

    /// For `-V`. As under Docker, the old data stays where no container sees it.
    pub(super) fn renew_anonymous_volumes(&mut self, plan: &mut Plan) -> ForClaims {
        let (release, mut renewals) = (self.request.release, Vec::new());
        let is_due = |group: &&Group| self.request.options.recreation.renews_anonymous_volumes && self.is_named(group);
        let services = self.groups.list.iter().filter(is_due).flat_map(|group| &group.services);
        let services: HashSet<&Text> = services.map(|service| &service.name).collect();
        for volume in &release.volumes {
            let command = match &volume.origin {
                Origin::Anonymous { service, .. } if services.contains(service) => deleting(self.identity, &[service]),
                _ => continue,
            };
            for name in volume.claims.iter().filter(|name| self.state.claim(self.identity, name).is_some()) {
                let claim = VolumeClaim::planned(&release.objects, volume, name);
                if claim.folder.is_empty() {
                    let message =
                        format!("`-V` cannot keep the old data of volume `{}`, which fills its whole PVC", volume.name);
                    let help = format!("`{command}` deletes all volumes of that service");
                    plan.obstacles.push(Diagnostic::error(Code::UnsafeChange, message).at(volume.span, "").help(help));
                }
                let users = ClaimUsers { claims: vec![name.clone()], with_readers: true };
                let pause = Pause::of(self.identity, release, self.state, users);
                plan.obstacles.extend(pause.obstacles);
                // Applying starts them again, so that the new image fills the volume.
                for entry in self.entries.values_mut().filter(|entry| volume_name(&entry.object, name).is_some()) {
                    if service_of(&entry.object).is_some() {
                        entry.start_again();
                        entry.restarts = false;
                    }
                }
                let work = vec![
                    Operation::StartHelper(Box::new(claim)),
                    Operation::SetAside(name.clone()),
                    Operation::StopHelper(name.clone()),
                ];
                renewals.push((name.clone(), [pause.operations, work].concat()));
                let message =
                    format!("the old data of volume `{}` stays in its PVC, and takes room there", volume.name);
                let help = format!(
                    "it is in a folder `.davit-before-TIME`; `{command}` deletes it with all volumes of that service"
                );
                plan.closing_notes.push(Diagnostic::note(Code::DataLeftOver, message).help(help));
            }
        }
        renewals
    }
}
