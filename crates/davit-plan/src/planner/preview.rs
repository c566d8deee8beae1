//! A preview's end, and the rules that keep `--expires` and `--data-from` away from a main copy.

use davit_document::{Code, Diagnostic, Text};
use davit_object::marks::MOUNTED_BY;
use jiff::Timestamp;

use crate::objects::identity::Ownership;
use crate::objects::records::PreviewMark;
use crate::operation::Task;
use crate::state::Installation;
use crate::{ClusterState, Identity, Operation, Plan, Refused};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Expiry {
    #[default]
    Unchanged,
    At(Timestamp),
    /// By `up` without `--expires`.
    NotGiven,
}

/// Refuses `flag` unless the command line makes a preview: by a ref, or by a namespace that is none of the project's `homes`.
pub fn require(identity: &Identity, is_namespace_given: bool, homes: &[Text], flag: &str) -> Result<(), Refused> {
    if identity.slug.is_some() || (is_namespace_given && !homes.contains(&identity.namespace)) {
        return Ok(());
    }
    Err(not_a_preview(identity, flag, "that is the project's own namespace").into())
}

fn not_a_preview(identity: &Identity, flag: &str, cause: &str) -> Diagnostic {
    let message =
        format!("`{flag}` is only for a preview, but the namespace `{}` has a main copy: {cause}", identity.namespace);
    Diagnostic::error(Code::NotAPreview, message)
        .help("name the preview with `--ref`, or give it a new namespace with `-n`")
}

/// Empty for a copy that has none.
pub(super) fn mark_of(identity: &Identity, state: &ClusterState) -> PreviewMark {
    PreviewMark::read(state.objects.get(&PreviewMark::id(identity)))
}

/// Whether it has ever run here, or has been given another copy's data.
pub fn has_started(identity: &Identity, state: &ClusterState) -> bool {
    let is_own = |object| identity.ownership(object) == Ownership::Own;
    state.workloads().any(is_own)
        || state.claims().all().any(|claim| is_own(claim) && claim.annotation(MOUNTED_BY).is_some())
        || mark_of(identity, state).data_from.is_some()
}

/// Only a copy that has started as a preview can get an end. Without a ref, only the command line tells it from a main copy.
pub(super) fn note_end(
    identity: &Identity,
    expiry: Expiry,
    state: &ClusterState,
    plan: &mut Plan,
) -> Result<(), Refused> {
    let (mark, has_ref) = (mark_of(identity, state), identity.slug.is_some());
    let is_marked = state.objects.contains_key(&PreviewMark::id(identity));
    let is_of_any_copy = |object| identity.has_claim(object) || identity.has_converted(object);
    let is_new = state.history.latest().is_none() && !state.claims().all().chain(state.workloads()).any(is_of_any_copy);
    let (expires, text) = match expiry {
        Expiry::At(_) if !has_ref && !is_marked && !is_new => {
            return Err(not_a_preview(identity, "--expires", "it was not started as a preview").into());
        }
        Expiry::At(end) => (Some(end), format!("The preview expires at {}", end.strftime("%F %T UTC"))),
        Expiry::NotGiven if !has_ref && mark.expires.is_some() => {
            (None, "This copy no longer expires, since it has no ref and this run has no --expires".into())
        }
        _ => return Ok(()),
    };
    let record = Operation::Record(vec![PreviewMark { expires, ..mark }.to_object(identity)]);
    plan.before.0.insert(0, vec![Task::from(record).announced(text)]);
    Ok(())
}

/// The copy that `--data-from` names. `slug` is None for the main one.
pub fn choose_source<'i>(
    identity: &Identity,
    (slug, namespace): (Option<&str>, Option<&str>),
    homes: &[Text],
    found: &'i [Installation],
) -> Result<&'i Installation, Refused> {
    let is_it = |other: &&Installation| {
        let is_own = (&other.namespace, &other.slug) == (&identity.namespace, &identity.slug);
        // A preview in a namespace of its own goes by the name of that.
        let is_named =
            other.slug.as_deref() == slug || (other.slug.is_none() && Some(other.namespace.as_str()) == slug);
        !is_own && is_named && other.project == identity.project && namespace.is_none_or(|name| other.namespace == name)
    };
    let mut candidates = Vec::from_iter(found.iter().filter(is_it));
    let preferences: [&dyn Fn(&Installation) -> bool; 4] = [
        &|other| other.namespace == identity.namespace,
        &|other| slug.is_some() || other.mark == PreviewMark::default(),
        &|other| homes.contains(&other.namespace),
        &|other| other.environment == identity.environment,
    ];
    for is_preferred in preferences {
        if candidates.iter().any(|other| is_preferred(other)) {
            candidates.retain(|other| is_preferred(other));
        }
    }
    let name = slug.map_or("main copy".into(), |slug| format!("preview `{slug}`"));
    let message = match candidates[..] {
        [only] => return Ok(only),
        [] => format!("davit finds no {name} of project `{}` to take the data from", identity.project),
        _ => format!("project `{}` has a {name} in each of several namespaces", identity.project),
    };
    let lines = candidates.iter().map(|other| other.identity().flags());
    let error = Diagnostic::error(Code::DataNotCopied, message).output(lines);
    Err(error.help("name its namespace with `--data-namespace`; `davit ls` lists the copies").into())
}
