//! Why something is not done.

use davit_document::{Code, Diagnostic, quoted_list};

/// More names than this are only counted.
pub(crate) const NAMES_SHOWN: usize = 12;

pub struct Refused(pub Vec<Diagnostic>);

impl From<Diagnostic> for Refused {
    fn from(error: Diagnostic) -> Self {
        Refused(vec![error])
    }
}

/// Fails if there are any.
pub fn refuse(errors: impl IntoIterator<Item = Diagnostic>) -> Result<(), Refused> {
    let errors = Vec::from_iter(errors);
    if errors.is_empty() { Ok(()) } else { Err(Refused(errors)) }
}

pub(crate) fn name_list(ids: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let ids = Vec::from_iter(ids);
    let more = ids.len().checked_sub(NAMES_SHOWN).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    quoted_list(ids.iter().take(NAMES_SHOWN)) + &more.unwrap_or_default()
}

/// The code and the fix for what the API server says when it forbids an object.
pub fn explain_forbidden(cause: &str) -> (Code, &'static str) {
    if cause.contains("exceeded quota") {
        (Code::QuotaExceeded, "ask for fewer replicas or resources, or have the namespace's ResourceQuota raised")
    } else if cause.contains("failed quota") {
        (Code::QuotaExceeded, "the namespace has a ResourceQuota, so set `deploy.resources.limits` and `reservations`")
    } else if cause.contains(" usage per ") || cause.contains(" ratio per ") {
        (
            Code::LimitRange,
            "keep `deploy.resources.limits` and `reservations` within what `kubectl describe limitrange` shows",
        )
    } else if cause.contains("violates PodSecurity") {
        let help = "remove what the namespace's Pod Security level forbids. For `restricted`, a service needs:\n\
                    user: \"1000\"\ncap_drop: [ALL]\nsecurity_opt: [\"no-new-privileges:true\"]\n\
                    x-davit: {workload: {securityContext: {runAsNonRoot: true}}}";
        (Code::PodSecurity, help)
    } else if cause.contains(" cannot ") && cause.contains(" resource ") || cause.contains("RBAC") {
        let help = "ask the cluster's administrator for this RBAC permission. The built-in role `edit` is enough, \
                    except for Roles, custom resources and cluster-wide objects";
        (Code::Forbidden, help)
    } else {
        (Code::ObjectRefused, "change the setting that the API server's answer names")
    }
}
