//! Why a run ends early.

use davit_cluster::Error;
use davit_document::{Code, Diagnostic, Span};
use davit_object::Object;
use davit_plan::objects::secrets::Secrets;
use davit_plan::{Refused, explain_forbidden};

#[derive(Clone)]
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

impl From<Refused> for Stop {
    fn from(Refused(errors): Refused) -> Self {
        Stop::Failed(errors)
    }
}

impl From<davit_archive::Error> for Stop {
    fn from(error: davit_archive::Error) -> Self {
        use davit_archive::Error::{Changed, File, SameName, Stream};
        let code = if matches!(error, File { .. } | Stream(_) | Changed(_) | SameName(_)) {
            Code::TransferFailed
        } else {
            Code::BadArchive
        };
        Diagnostic::error(code, error.to_string()).into()
    }
}

/// For a failure of the work on the data of this volume.
pub(crate) fn of_volume(volume: &str, error: davit_volume::Error) -> Stop {
    match error {
        davit_volume::Error::Cluster(error) => error.into(),
        davit_volume::Error::Archive(error) => error.into(),
        davit_volume::Error::Unwritable { .. } => Diagnostic::error(Code::OutputUnwritable, error.to_string()).into(),
        davit_volume::Error::Script(said) => {
            let error =
                Diagnostic::error(Code::TransferFailed, format!("davit cannot work on the data of volume `{volume}`"));
            error.output(Secrets::default().quote(&said)).help("no data is lost").into()
        }
    }
}

/// For a failed request about this object, whose secret values the API server may repeat.
pub(crate) fn of_object(object: &Object, error: &Error) -> Stop {
    explain(error, Secrets::of([object].into_iter()).mask(&error.to_string()), object.body.span).into()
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
        Error::Request { status: Some(403), cause, .. } => explain_forbidden(cause),
        Error::Request { status: Some(400 | 413 | 422), .. } => {
            (Code::ObjectRefused, "change the setting that the API server's answer names")
        }
        Error::Output(_) => (Code::OutputUnwritable, "check that there is room where it goes"),
        Error::Request { .. } => (Code::ClusterFailed, "run the same command again; it goes on where it stopped"),
    };
    Diagnostic::error(code, message).at(span, "").help(help)
}

pub fn cannot_start(error: std::io::Error) -> Diagnostic {
    Diagnostic::error(Code::ClusterFailed, format!("cannot start: {error}"))
}
