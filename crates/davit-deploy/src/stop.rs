//! Why a run ends early.

use davit_cluster::Error;
use davit_document::{Code, Diagnostic, Span};

pub enum Stop {
    Failed(Vec<Diagnostic>),
    /// By Ctrl-C or SIGTERM.
    Interrupted,
}

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Self {
        Stop::Failed(vec![error])
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        explain(&error, error.to_string(), Span::NOWHERE).into()
    }
}

/// Fails if there are any.
pub(crate) fn refuse(errors: impl IntoIterator<Item = Diagnostic>) -> Result<(), Stop> {
    let errors = Vec::from_iter(errors);
    if errors.is_empty() { Ok(()) } else { Err(Stop::Failed(errors)) }
}

/// `span` is where the object comes from that the request was about.
pub(crate) fn explain(error: &Error, message: String, span: Span) -> Diagnostic {
    let (code, help) = match error {
        Error::Connect(_) => (Code::ClusterFailed, "name one with `--kubeconfig` or `--context`"),
        Error::Unreachable { .. } => {
            (Code::ClusterFailed, "check that the cluster runs, and the network or proxy on the way to it")
        }
        Error::Login(_) | Error::Request { status: Some(401), .. } => {
            (Code::LoginFailed, "the login may have expired; log in again, or choose another context with `--context`")
        }
        Error::Request { status: Some(403), cause, .. } => refusal(cause),
        Error::Request { status: Some(400 | 413 | 422), .. } => {
            (Code::ObjectRefused, "change what the API server names")
        }
        Error::Output(_) => (Code::OutputUnwritable, "check that there is room where it goes"),
        Error::Request { .. } => (Code::ClusterFailed, "run the same command again; it goes on where it stopped"),
    };
    Diagnostic::error(code, message).at(span, "").help(help)
}

/// The code and the fix for what the API server says when it forbids an object.
pub(crate) fn refusal(cause: &str) -> (Code, &'static str) {
    if cause.contains("exceeded quota") {
        (Code::QuotaExceeded, "ask for fewer replicas or resources, or have the namespace's ResourceQuota raised")
    } else if cause.contains("failed quota") {
        (Code::QuotaExceeded, "the namespace has a ResourceQuota, so set `deploy.resources.limits` and `reservations`")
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
        (Code::ObjectRefused, "change what the API server names")
    }
}
