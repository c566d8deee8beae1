//! What the user has to know or to agree to, and what stops a run for good.

use std::collections::{HashMap, HashSet};

use davit_changes::{ChangeSet, Finding, Remedy, Transfer};
use davit_document::{Code, Diagnostic};
use davit_object::kinds::POD;
use davit_object::marks::{COPY_OF, PROJECT, REF, TRANSFER};
use davit_object::names::{LABEL_LENGTH, legal_name};
use davit_object::{Object, ObjectId, Role};

use super::comparison::{Comparison, deleted_by};
use super::entry::{Action, Entry};
use super::transfers::abandoned_moves;
use crate::objects::claims::is_retired;
use crate::objects::identity::is_singleton;
use crate::objects::status::has_ended;
use crate::operation::{Question, Risk};
use crate::refused::name_list;

impl Comparison<'_> {
    /// None unless it changes which data a container sees, or stops one to copy its data.
    pub(super) fn unsafe_change(&self) -> Option<Risk> {
        let stale = self.stale_claims();
        // Making an object again loses nothing, so that is left out.
        let findings = self.changes.findings.iter().chain(&stale).filter(|finding| finding.remedy > Remedy::Recreate);
        let has = |remedy| findings.clone().any(|finding| finding.remedy == remedy);
        let explained = |message| {
            let message = ChangeSet::explain(findings.clone(), message);
            let has_other_users = self.existing.untouched.iter().any(|object| object.role == Role::Workload);
            let help =
                "davit copies no volume that is still mounted by another ref, or by a service that this run leaves out";
            message.maybe_help((has(Remedy::Accept) && has_other_users).then(|| help.into()))
        };
        let how = match self.transfers().next() {
            _ if has(Remedy::Refuse) => None,
            Some(_) => Some(
                "with `--accept-changes`, davit stops the services that use this data, copies or moves it, checks it, and starts them again. It deletes no data",
            ),
            None if has(Remedy::Accept) => {
                Some("if that is what you want, pass `--accept-changes`. It deletes no data")
            }
            None => return None,
        };
        let error = |text| explained(Diagnostic::error(Code::UnsafeChange, text));
        let refusal = match how {
            Some(how) => error("this change is unsafe, since a container would no longer see its data").help(how),
            None => error("Kubernetes cannot make this change to an object that exists").maybe_help(self.request.rollback_to.map(|_| {
                "davit cannot roll back past this change. Put the old images and settings into today's Compose file, and run `davit up`".into()
            })),
        };
        let accepted = how.map(|_| explained(Diagnostic::note(Code::UnsafeChange, "these changes are accepted")));
        let changes = findings.clone().map(|finding| finding.change.clone()).collect();
        Some(Risk { changes, refusal, accepted, is_certain: true })
    }

    /// What no flag can allow.
    pub(super) fn obstacles(&self) -> Vec<Diagnostic> {
        let (identity, state) = (self.identity, self.state);
        let claims = state.claims();
        let deleted: HashSet<&ObjectId> = self.preparation.iter().filter_map(deleted_by).collect();
        let mut errors = Vec::new();
        for object in self.existing.unpruned.iter().filter(|object| identity.slug.is_some() && is_singleton(object)) {
            if deleted.contains(&object.id()) {
                let message =
                    format!("this ref would move the data of the singleton {}, which all refs share", object.id());
                errors.push(
                    Diagnostic::error(Code::SingletonDiffers, message).help("make that change without `--ref` first"),
                );
            }
        }
        let creates_singleton = |entry: &Entry| {
            entry.action == Action::Create && entry.object.role == Role::Workload && is_singleton(&entry.object)
        };
        let is_of_base =
            |claim: &&Object| claim.label(PROJECT) == Some(&identity.project) && claim.label(REF).is_none();
        if identity.slug.is_some()
            && self.entries.values().any(creates_singleton)
            && let Some(claim) = claims.all().filter(is_of_base).find(|claim| claim.annotation(TRANSFER).is_some())
        {
            let message =
                format!("a run without a ref has stopped the singletons, to bring data to the PVC `{}`", claim.name());
            errors.push(
                Diagnostic::error(Code::SingletonDiffers, message).help("let that run end, or run it again, first"),
            );
        }
        let touched: HashSet<&str> = self.transfers().flat_map(Transfer::claims).collect();
        let runs_pods = |object: &&Object| {
            object.role == Role::Workload
                || (object.is(POD)
                    && object.label(TRANSFER).is_none()
                    && object.body.dig(&["metadata", "ownerReferences"]).is_blank())
        };
        for user in
            state.objects.values().filter(runs_pods).filter(|user| !has_ended(user) && !deleted.contains(&user.id()))
        {
            if let Some(claim) = claims.mounted_by(user).find(|claim| touched.contains(claim.name())) {
                let message = format!(
                    "the data of the PVC `{}` cannot be copied or moved while {} mounts it",
                    claim.name(),
                    user.id()
                );
                errors.push(
                    Diagnostic::error(Code::ClaimInUse, message).help("stop that first; it is not part of this run"),
                );
            }
        }
        for entry in self.entries.values() {
            let mounted = claims.mounted_by(&entry.object).filter(|claim| claim.is_deleted());
            errors.extend(mounted.map(|claim| {
                let message = format!("somebody has deleted the PVC `{}`; its data goes when the last pod that mounts it stops", claim.name());
                let down = self.identity.command("down");
                let help = format!("save its data now if you need it. Then run `{down}`, after which `davit up` starts on an empty volume");
                Diagnostic::error(Code::ClaimInUse, message).at(entry.object.body.span, "").help(help)
            }));
        }
        errors.extend(abandoned_moves(self, &claims));
        errors
    }

    pub(super) fn questions(&self) -> Vec<Question> {
        let mut taken = Vec::from_iter(self.takeover.objects.values());
        taken.sort_by_key(|object| object.role != Role::Workload);
        let takeover = (!taken.is_empty()).then(|| {
            let list = name_list(taken.iter().map(|object| object.id()));
            let message =
                format!("`davit up` did not make these objects, and would take them over with their data: {list}");
            Question::new(Diagnostic::warning(Code::Takeover, message), "Take them over?")
        });
        let pruning = self.replaces_everything().map(|workloads| {
            let message =
                format!("this would remove every workload that the application has now: {}", name_list(workloads));
            Question::new(Diagnostic::warning(Code::PrunesEverything, message), "Remove them?")
        });
        takeover.into_iter().chain(pruning).chain(self.lost_parts()).collect()
    }

    /// Compose leaves a service alone whose profile is not active. That cannot be if it runs in the pod of one that is.
    fn lost_parts(&self) -> impl Iterator<Item = Question> {
        let workloads = self.entries.values().filter(|entry| entry.object.role == Role::Workload && entry.is_applied());
        workloads.filter_map(|Entry { object, live, .. }| {
            let has = |workload: &Object, service: &str| {
                workload.containers().any(|own| own.get("name").text() == legal_name(service, LABEL_LENGTH))
            };
            let mut inactive = self.request.release.inactive.iter().filter(|_| self.request.rollback_to.is_none());
            let part = inactive.find(|name| live.is_some_and(|live| has(live, name)) && !has(object, name))?;
            let message = format!(
                "service `{part}` is in no active profile, but runs in the pod of {}; this would remove it, and restart that pod",
                object.id()
            );
            let help = "nothing has been changed; pass its `--profile` to keep it, or `--yes` to remove it".into();
            Some(Question { subject: Diagnostic::warning(Code::SharesPod, message), prompt: "Remove it?", help })
        })
    }

    /// What the run leaves as it is, although the user may expect otherwise.
    pub(super) fn advice(&self) -> Vec<Diagnostic> {
        let differs = |entry: &Entry| {
            let message =
                "this singleton differs from the one that runs, and a command with `--ref` never changes a singleton";
            Diagnostic::warning(Code::SingletonDiffers, message)
                .at(entry.object.body.span, entry.object.id().to_string())
                .help("to change it for all refs, run `davit up` without `--ref`; it can name just that service")
        };
        let shared = self.entries.values().filter(|entry| entry.action == Action::Share && entry.differs());
        let mut advice = Vec::from_iter(shared.map(differs));
        let deleted: HashSet<&ObjectId> = self.removals().filter_map(deleted_by).collect();
        let neighbours = self.takeover.neighbours.iter().map(|workload| workload.id());
        let left = Vec::from_iter(neighbours.filter(|id| !deleted.contains(id)));
        if !left.is_empty() && (!self.takeover.objects.is_empty() || self.existing.current.is_empty()) {
            let message = format!(
                "these workloads were deployed without `davit up` and are in no service of this project, so they stay: {}",
                name_list(left)
            );
            let help = "if one of them is a service that you have renamed, its data has not been copied; take it over under its old name first";
            advice.push(Diagnostic::warning(Code::WorkloadsLeftAlone, message).help(help));
        }
        advice
    }

    /// A claim whose data was once copied elsewhere, and that nothing has mounted since, has the data of that day.
    fn stale_claims(&self) -> Vec<Finding> {
        let (claims, existing) = (self.state.claims(), &self.existing);
        let before = [existing.current.as_slice(), &existing.untouched, &existing.unpruned].concat();
        let copies: HashMap<&str, &str> =
            claims.all().filter_map(|copy| Some((copy.annotation(COPY_OF)?, copy.name()))).collect();
        let users = before.iter().copied().filter(|workload| !is_retired(workload));
        let in_use: HashSet<&str> = users.flat_map(|workload| claims.mounted_by(workload)).map(Object::name).collect();
        let finding = |workload: &Object, claim: &Object| {
            let copy =
                copies.get(claim.name()).filter(|copy| !in_use.contains(claim.name()) && !in_use.contains(*copy))?;
            let change =
                format!("the data of the PVC `{}` was copied to `{copy}`, which may have newer data", claim.name());
            Some(Finding { span: workload.body.span, change, remedy: Remedy::Accept, advice: Vec::new() })
        };
        let wanted = self.entries.values().filter(|entry| entry.action != Action::Share).map(|entry| &entry.object);
        wanted.flat_map(|workload| claims.mounted_by(workload).filter_map(|claim| finding(workload, claim))).collect()
    }
}
