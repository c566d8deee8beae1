//! Checks a whole plan before its first write: whose the objects are, whether the user has agreed to what touches data,
//! and whether what stops can start again.
//!
//! It goes by the operations themselves, so a planner that forgets a rule is still stopped here.

mod admission;
mod lost_nodes;
mod quota;

use std::collections::HashSet;

use davit_changes::{Action, Cascade};
use davit_document::{Code, Diagnostic, Severity};
use davit_object::marks::PROJECT;
use davit_object::{Object, Role};

pub use self::admission::Admission;
use crate::objects::claims::volume_name;
use crate::objects::identity::Ownership;
use crate::objects::scale;
use crate::objects::size::SIZE;
use crate::operation::{Consent, Question, Replaces, VolumeClaim};
use crate::{ClusterState, Identity, Operation, Plan, Refused, refuse};

/// What is left to do before a plan may be carried out.
pub struct Review<'p> {
    /// Each needs a yes.
    pub questions: Vec<Question>,
    /// The workloads that take the place of one that runs. The API server must find each valid.
    pub replacements: Vec<&'p Object>,
    /// The pods and claims that controllers will ask for. The API server must admit each.
    pub admissions: Vec<Admission<'p>>,
    /// What a release deletes on its way. The API server must allow each.
    pub deletions: Vec<&'p Object>,
    /// For the user, once all is agreed.
    pub notes: Vec<Diagnostic>,
}

pub fn review<'p>(
    identity: &Identity,
    state: &ClusterState,
    plan: &'p Plan,
    consent: Consent,
) -> Result<Review<'p>, Refused> {
    let (mut errors, mut notes) = (plan.obstacles.clone(), Vec::new());
    for risk in plan.risks.iter().filter(|risk| risk.is_certain) {
        match risk.accepted.as_ref().filter(|_| consent.to_unsafe_changes) {
            Some(note) => notes.push(note.clone()),
            None => errors.push(risk.refusal.clone()),
        }
    }
    refuse(errors)?;
    let gate = Gate { identity, state, consent, has_other_refs: state.has_other_refs(identity) };
    // One cause often stops several operations.
    refuse(plan.operations().find_map(|operation| gate.objection(operation)))?;
    refuse(lost_nodes::in_the_way(identity, state, plan))?;
    let starting = admission::starting(identity, state, plan);
    refuse(quota::exceeded(identity, state, plan, &starting))?;
    let admissions = admission::needed(identity, state, &starting);

    let mut questions = plan.questions.clone();
    if let Some(question) = deleting_data(plan) {
        notes.extend(consent.to_questions.then(|| question.subject.clone().with_severity(Severity::Note)));
        questions.push(question);
    }
    questions.retain(|_| !consent.to_questions);
    notes.extend(plan.advice.iter().cloned());
    let deleted = plan
        .operations()
        .filter(|operation| matches!(operation, Operation::Delete { .. }))
        .flat_map(Operation::deleted);
    let deleted =
        Vec::from_iter(deleted.filter(|object| object.role == Role::Workload && !plan.rollout.groups.is_empty()));
    let gone: HashSet<&str> = deleted.iter().map(|workload| workload.base_name()).collect();
    let moves_data = plan.operations().any(|operation| matches!(operation, Operation::Transfer { .. }));
    let replacements = plan.operations().filter_map(|operation| match operation {
        Operation::Apply(apply) if apply.object.role == Role::Workload => {
            (apply.live.is_some() || gone.contains(apply.object.base_name()) || moves_data).then_some(&apply.object)
        }
        _ => None,
    });
    Ok(Review { questions, replacements: replacements.collect(), admissions, deletions: deleted, notes })
}

/// All that would stop the plan or be asked, as the warnings of a run that only shows it.
pub fn warnings(identity: &Identity, state: &ClusterState, plan: &Plan, consent: Consent) -> Vec<Diagnostic> {
    let messages = match review(identity, state, plan, consent) {
        Ok(review) => {
            let asked = review
                .questions
                .into_iter()
                .map(|question| question.subject.help("davit asks first, unless it gets `--yes`"));
            asked.chain(review.notes).collect()
        }
        Err(Refused(errors)) => {
            let asked = plan
                .questions
                .iter()
                .map(|question| question.subject.clone().help("davit asks first, unless it gets `--yes`"));
            Vec::from_iter(errors.into_iter().chain(asked).chain(plan.advice.iter().cloned()))
        }
    };
    let possible = plan.risks.iter().filter(|risk| !risk.is_certain).map(|risk| risk.refusal.clone());
    let milder = |message: Diagnostic| {
        if message.severity == Severity::Error { message.with_severity(Severity::Warning) } else { message }
    };
    messages.into_iter().chain(possible).map(milder).collect()
}

fn holds_data(object: &Object) -> bool {
    (object.may_hold_data() || object.role == Role::VolumeKey) && !object.is_deleted()
}

fn deleting_data(plan: &Plan) -> Option<Question> {
    let line = |object: &Object| match object.body.dig(&SIZE).as_str() {
        Some(size) => format!("{} ({size})", object.id()),
        None => object.id().to_string(),
    };
    let deleted = plan
        .operations()
        .filter(|operation| !matches!(operation, Operation::DeleteUnbound(_)))
        .flat_map(Operation::deleted);
    let lines = Vec::from_iter(deleted.filter(|object| holds_data(object)).map(line));
    let subject = Diagnostic::warning(Code::DeletesData, "`-v` deletes these for good, with all their data");
    (!lines.is_empty()).then(|| Question::new(subject.output(lines), "Delete them?"))
}

struct Gate<'a> {
    identity: &'a Identity,
    state: &'a ClusterState,
    consent: Consent,
    has_other_refs: bool,
}

impl Gate<'_> {
    fn objection(&self, operation: &Operation) -> Option<Diagnostic> {
        let claim = |name: &str| self.state.claim(self.identity, name);
        match operation {
            Operation::Apply(apply) => self.of_others(self.state.objects.get(&apply.object.id())?),
            Operation::Delete { object, cascade } => self.to_deletion(object, *cascade),
            Operation::Prune(objects) => {
                objects.iter().find_map(|object| self.to_deletion(object, Cascade::Background))
            }
            Operation::Stop { workloads, .. } => {
                workloads.iter().find_map(|workload| self.of_others(workload).or_else(|| scale::refusal(workload)))
            }
            Operation::DeleteUnbound(object)
            | Operation::Grow { claim: object, .. }
            | Operation::Start(object)
            | Operation::Resume(object)
            | Operation::Remount { workload: object, .. }
            | Operation::Restart(object) => self.of_others(object),
            Operation::Transfer { transfer, .. } if !self.consent.to_unsafe_changes => {
                Some(unasked(&transfer.describe()))
            }
            Operation::Transfer { transfer, .. } => {
                // An external claim may have another project's labels.
                let is_move = !matches!(transfer.action, Action::Copy { .. });
                let target = claim(transfer.claims()[1])
                    .filter(|claim| !is_move || self.identity.ownership(claim) != Ownership::OtherProject);
                self.of_others(target?)
            }
            Operation::StartHelper(wanted) => self.to_work_on(wanted),
            Operation::Swap { claim: name, replaces, .. } => {
                let is_allowed = match replaces {
                    Replaces::Nothing | Replaces::Upload(_) | Replaces::Files(_) => true,
                    Replaces::Rescue { pod_uid } => {
                        claim(name).is_none_or(|claim| self.state.may_get_data_of(pod_uid, claim))
                    }
                    Replaces::Anything => self.consent.to_replacing_data,
                };
                (!is_allowed).then(|| unasked(&format!("the data of the PVC {name}")))
            }
            Operation::MoveTag(tag) => self.identity.slug.as_ref().map(|_| unasked(&format!("the image {}", tag.name))),
            // These only look, add something new, or change what davit has made for itself.
            Operation::CreateNamespace
            | Operation::Create(_)
            | Operation::CreateMissing(_)
            | Operation::Mark { .. }
            | Operation::DeletePods { .. }
            | Operation::MountFiles(_)
            | Operation::EndPod(_)
            | Operation::CheckGrowth { .. }
            | Operation::CheckAddresses { .. }
            | Operation::Try(_)
            | Operation::CheckTransfer(_)
            | Operation::RequireUnused(_)
            | Operation::InspectVolume { .. }
            | Operation::RequireEmpty(_)
            | Operation::SetAside(_)
            | Operation::Stage { .. }
            | Operation::Export { .. }
            | Operation::RunBackupJob(_)
            | Operation::StopHelper(_)
            | Operation::InspectPod(_)
            | Operation::Record(_)
            | Operation::DeleteRevision(_)
            | Operation::UnlockSingletons => None,
        }
    }

    fn of_others(&self, object: &Object) -> Option<Diagnostic> {
        let cause = match self.identity.ownership(object) {
            Ownership::Singleton if self.identity.slug.is_some() => return Some(singleton(object)),
            Ownership::OtherRef => "another ref of this project".into(),
            Ownership::OtherProject => format!("the project `{}`", object.label(PROJECT).unwrap_or_default()),
            _ => return None,
        };
        let error = Diagnostic::error(Code::ObjectInTheWay, format!("{} belongs to {cause}", object.id()));
        Some(error.help("nothing has been changed; check `-p`, `-n` and `--ref`"))
    }

    fn to_deletion(&self, object: &Object, cascade: Cascade) -> Option<Diagnostic> {
        let takes_claims =
            object.spec().dig(&["persistentVolumeClaimRetentionPolicy", "whenDeleted"]).text() == "Delete";
        let loses_data = (holds_data(object) && !self.consent.to_deleting_data)
            || (takes_claims && cascade != Cascade::Orphan && !object.is_deleted());
        match self.identity.ownership(object) {
            _ if loses_data => Some(unasked(&format!("the data of {}", object.id()))),
            // They go with the last ref.
            Ownership::Singleton if !self.has_other_refs => None,
            _ => self.of_others(object),
        }
    }

    fn to_work_on(&self, wanted: &VolumeClaim) -> Option<Diagnostic> {
        let claim = self.state.claim(self.identity, &wanted.name)?;
        if wanted.is_shared(self.identity, self.state) {
            return Some(singleton(claim));
        }
        let mut users = self.state.workloads().filter(|workload| volume_name(workload, &wanted.name).is_some());
        let of_main_copy = |workload: &&Object| {
            self.identity.shares(workload) || self.identity.ownership(workload) == Ownership::OtherRef
        };
        if let Some(user) = users.find(of_main_copy).filter(|_| self.identity.slug.is_some()) {
            let message = format!(
                "{} also mounts the PVC `{}`, and a command with `--ref` never changes another copy's data",
                user.id(),
                wanted.name
            );
            return Some(Diagnostic::error(Code::ObjectInTheWay, message).help("run the command without `--ref`"));
        }
        let is_external = wanted.volume.as_ref().is_some_and(|volume| volume.is_external);
        match self.identity.ownership(claim) {
            Ownership::Singleton => None,
            Ownership::OtherProject if is_external && self.identity.slug.is_none() => None,
            _ => self.of_others(claim),
        }
    }
}

fn singleton(object: &Object) -> Diagnostic {
    Diagnostic::error(
        Code::ObjectInTheWay,
        format!("{} is a singleton, which a command with `--ref` never changes", object.id()),
    )
    .help("all refs and the main copy share it; run the command without `--ref`")
}

/// No plan should get this far.
fn unasked(subject: &str) -> Diagnostic {
    Diagnostic::error(Code::UnsafeChange, format!("this would change {subject}, and you have not agreed to that"))
        .help("nothing has been changed; this is a fault in davit, so please report it")
}
