//! What the user is told before a run changes anything, and has to agree to.

use std::collections::HashSet;

use davit_document::{Code, Diagnostic, Severity, quoted_list};
use davit_object::{ObjectId, Role};

use crate::Stop;
use crate::application::Scope;
use crate::live::Live;
use crate::plan::{Action, Plan, deleted_by};
use crate::stop::refuse;

/// More names than this are only counted.
pub(crate) const NAMES_SHOWN: usize = 12;

/// What the user has agreed to beforehand.
#[derive(Clone, Copy, Default)]
pub struct Consent {
    pub to_unsafe_changes: bool,
    pub to_another_environment: bool,
    /// Yes to each question.
    pub to_questions: bool,
}

/// Stops unless the plan can be carried out, and the user wants that.
pub(crate) async fn agree(scope: &Scope<'_>, live: &Live, plan: &Plan<'_>, consent: Consent) -> Result<(), Stop> {
    let (refusal, accepted): (Vec<_>, Vec<_>) = plan
        .unsafe_change(consent.to_unsafe_changes)
        .into_iter()
        .partition(|message| message.severity == Severity::Error);
    refuse(plan.obstacles(&scope.identity, live).into_iter().chain(refusal))?;
    for (code, message, question) in questions(plan) {
        if !consent.to_questions && !scope.console.confirm(Diagnostic::warning(code, &message), question).await {
            return Err(Diagnostic::error(code, message).help("nothing has been changed; `--yes` agrees to it").into());
        }
    }
    accepted.into_iter().for_each(|note| scope.console.message(note));
    Ok(())
}

/// Each with its code, what it is about, and how it is asked.
pub(crate) fn questions(plan: &Plan) -> Vec<(Code, String, &'static str)> {
    let mut taken = Vec::from_iter(plan.takeover.objects.values());
    taken.sort_by_key(|object| object.role != Role::Workload);
    let takeover = (!taken.is_empty()).then(|| {
        let list = name_list(taken.iter().map(|object| object.id()));
        (
            Code::Takeover,
            format!("`davit up` did not make these objects, and would take them over with their data: {list}"),
            "Take them over?",
        )
    });
    let pruning = plan.replaces_everything().map(|workloads| {
        let message =
            format!("this would remove every workload that the application has now: {}", name_list(workloads));
        (Code::PrunesEverything, message, "Remove them?")
    });
    takeover.into_iter().chain(pruning).collect()
}

pub(crate) fn name_list(ids: impl IntoIterator<Item = ObjectId>) -> String {
    let ids = Vec::from_iter(ids);
    let more = ids.len().checked_sub(NAMES_SHOWN).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    quoted_list(ids.iter().take(NAMES_SHOWN)) + &more.unwrap_or_default()
}

/// Says what the run leaves as it is, although the user may expect otherwise.
pub(crate) fn advise(scope: &Scope<'_>, plan: &Plan) {
    for entry in plan.entries.values().filter(|entry| entry.action == Action::Share && entry.differs()) {
        let message = "this singleton differs from the one that runs, and a ref never changes a singleton";
        let warning = Diagnostic::warning(Code::SingletonDiffers, message)
            .at(entry.object.body.span, entry.object.id().to_string());
        scope.console.message(
            warning.help("to change it for all refs, run `davit up` without `--ref`; it can name just that service"),
        );
    }
    let deleted: HashSet<&ObjectId> = plan.removals().filter_map(deleted_by).collect();
    let left = Vec::from_iter(
        plan.takeover.neighbours.iter().map(|workload| workload.id()).filter(|id| !deleted.contains(id)),
    );
    if !left.is_empty() && (!plan.takeover.objects.is_empty() || plan.sides.current.is_empty()) {
        let message = format!(
            "these workloads were deployed without `davit up` and are in no service of this project, so they stay: {}",
            name_list(left)
        );
        let help = "if one of them is a service that you have renamed, its data has not been copied; take it over under its old name first";
        scope.console.message(Diagnostic::warning(Code::WorkloadsLeftAlone, message).help(help));
    }
}
