//! What stops a run before it writes anything.

use std::collections::{HashMap, HashSet};

use davit_changes::{ChangeSet, Finding, Remedy, Step};
use davit_document::{Code, Diagnostic};
use davit_object::kinds::POD;
use davit_object::marks::{COPY_OF, PROJECT, REF, TRANSFER};
use davit_object::{Object, ObjectId, Role};

use super::{Action, Entry, Plan};
use crate::Identity;
use crate::claims::{Claims, is_retired};
use crate::health::has_ended;
use crate::identity::is_singleton;
use crate::live::Live;
use crate::transfer::{self, claims_of};

impl Plan<'_> {
    /// Whether it changes which data a container sees, or stops one to copy its data.
    pub(crate) fn is_unsafe(&self) -> bool {
        self.transfers().next().is_some()
            || self.changes.findings.iter().any(|finding| finding.remedy >= Remedy::Accept)
    }

    /// The message that names the unsafe changes. It is an error unless they are accepted and can be made.
    pub(crate) fn unsafe_change(&self, is_accepted: bool) -> Option<Diagnostic> {
        let has = |remedy| self.changes.findings.iter().any(|finding| finding.remedy == remedy);
        let message = match has(Remedy::Refuse) {
            _ if !self.is_unsafe() => return None,
            true => Diagnostic::error(Code::UnsafeChange, "Kubernetes cannot make this change to what runs"),
            false if is_accepted => Diagnostic::note(Code::UnsafeChange, "these changes are accepted"),
            false => Diagnostic::error(
                Code::UnsafeChange,
                "this change is unsafe, since a container would no longer see its data",
            ),
        };
        let mut message = explain(&self.changes, message);
        if has(Remedy::Accept) && self.sides.bystanders.iter().any(|object| object.role == Role::Workload) {
            message = message.help(
                "davit copies no volume that is still mounted by another ref, or by a service that this run leaves out",
            );
        }
        if self.request.rollback_to.is_some() && has(Remedy::Refuse) {
            message = message.help("no rollback can cross this change. Take the old images and settings into today's Compose file, and run `davit up`");
        }
        let how = match self.transfers().next() {
            _ if is_accepted || has(Remedy::Refuse) => None,
            Some(_) => Some(
                "with `--accept-changes`, davit stops the services that use this data, copies or moves it, checks it, and starts them again. It deletes no data",
            ),
            None => Some("if that is what you want, pass `--accept-changes`. It deletes no data"),
        };
        Some(message.maybe_help(how.map(String::from)))
    }

    /// What no flag can allow.
    pub(crate) fn obstacles(&self, identity: &Identity, live: &Live) -> Vec<Diagnostic> {
        let claims = Claims::of(live.objects.values());
        let deleted: HashSet<&ObjectId> = self.preparation.iter().filter_map(super::deleted_by).collect();
        let mut errors = Vec::new();
        for object in self.sides.followed.iter().filter(|object| identity.slug.is_some() && is_singleton(object)) {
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
        let touched: HashSet<&str> = self.transfers().flat_map(claims_of).collect();
        let runs_pods = |object: &&Object| {
            object.role == Role::Workload
                || (object.is(POD)
                    && object.label(TRANSFER).is_none()
                    && object.body.dig(&["metadata", "ownerReferences"]).is_blank())
        };
        for user in
            live.objects.values().filter(runs_pods).filter(|user| !has_ended(user) && !deleted.contains(&user.id()))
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
                let help = "save its data now if you need it. Then run `davit down`, after which `davit up` starts on an empty volume";
                Diagnostic::error(Code::ClaimInUse, message).at(entry.object.body.span, "").help(help)
            }));
        }
        errors.extend(transfer::abandoned_moves(identity, self, &claims));
        errors
    }

    pub(crate) fn transfers(&self) -> impl Iterator<Item = &davit_changes::Transfer> {
        self.preparation
            .iter()
            .filter_map(|step| if let Step::Transfer(transfer) = step { Some(transfer) } else { None })
    }
}

/// A claim whose data was once copied elsewhere, and that nothing has mounted since, has the data of that day.
pub(super) fn stale_claims(wanted: &[&Object], before: &[&Object], live: &Live) -> Vec<Finding> {
    let claims = Claims::of(live.objects.values());
    let copies: HashMap<&str, &str> =
        claims.all().filter_map(|copy| Some((copy.annotation(COPY_OF)?, copy.name()))).collect();
    let users = before.iter().copied().filter(|workload| !is_retired(workload));
    let in_use: HashSet<&str> = users.flat_map(|workload| claims.mounted_by(workload)).map(Object::name).collect();
    let finding = |workload: &Object, claim: &Object| {
        let copy = copies.get(claim.name()).filter(|copy| !in_use.contains(claim.name()) && !in_use.contains(*copy))?;
        let change =
            format!("the data of the PVC `{}` was copied to `{copy}`, which may have newer data", claim.name());
        Some(Finding { span: workload.body.span, change, remedy: Remedy::Accept, advice: Vec::new() })
    };
    wanted
        .iter()
        .flat_map(|workload| claims.mounted_by(workload).filter_map(|claim| finding(workload, claim)))
        .collect()
}

/// Making an object again loses nothing, so that is left out.
fn explain(changes: &ChangeSet, message: Diagnostic) -> Diagnostic {
    ChangeSet::explain(changes.findings.iter().filter(|finding| finding.remedy > Remedy::Recreate), message)
}
