//! What can go wrong with the API server.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot find the cluster: {0}")]
    Connect(String),
    #[error("cannot {verb} {object}: {cause}")]
    Request { verb: &'static str, object: String, status: Option<u16>, cause: String },
}

impl Error {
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
