//! What can go wrong with the API server.

use kube::client::AuthError;

use crate::api::Failure;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot find the cluster: {0}")]
    Connect(String),
    #[error("cannot reach the cluster at {server}: {cause}")]
    Unreachable { server: String, cause: String },
    #[error("cannot log in to the cluster: {0}")]
    Login(String),
    #[error("cannot {verb} {object}: {cause}")]
    Request { verb: &'static str, object: String, status: Option<u16>, cause: String },
    #[error("cannot pass on a program's output: {0}")]
    Output(std::io::Error),
}

impl Error {
    pub(crate) fn of_request(verb: &'static str, object: String, Failure { status, cause }: Failure) -> Self {
        Error::Request { verb, object, status, cause }
    }

    pub fn has_status(&self, code: u16) -> bool {
        matches!(self, Error::Request { status, .. } if *status == Some(code))
    }

    /// Somebody else wrote first.
    pub fn is_conflict(&self) -> bool {
        self.has_status(409)
    }
}

pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// What a login program prints is left out, since it may hold a token.
pub(crate) fn cause_of(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        kube::Error::Auth(AuthError::AuthExecRun { cmd, out }) => format!("`{cmd}` ended with {}", out.status),
        kube::Error::Auth(AuthError::AuthExecParse(_)) => "the login program printed no valid credential".into(),
        kube::Error::Auth(AuthError::AuthExecStart(cause)) => format!("the login program cannot be run: {cause}"),
        _ => root_cause(error),
    }
}
