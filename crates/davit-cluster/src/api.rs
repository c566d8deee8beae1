//! The connection to a cluster, and one request over it.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use davit_document::Node;
use kube::Client;

use crate::collection::Collection;
use crate::error::cause_of;
use crate::{Access, Context, Error, Resource};

const PATIENCE: Duration = Duration::from_secs(30);
const FIRST_PATIENCE: Duration = Duration::from_secs(8);

#[derive(Clone)]
pub struct Api {
    pub client: Client,
    /// The field manager of its writes.
    pub manager: &'static str,
    pub context: Context,
    /// How often a request is sent again after a broken connection or a fault of the server.
    /// Throttled requests are always sent again.
    pub retries: u32,
    /// How many objects of a list are fetched at once, which bounds the memory that it takes.
    pub page_size: u32,
    /// The keys that are left out of answers, to save memory.
    pub skipped: &'static [&'static str],
    /// None unless somebody will take them.
    pub(crate) warnings: Option<Arc<Mutex<Vec<String>>>>,
}

pub(crate) type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// Why a request failed.
pub(crate) struct Failure {
    /// None if no answer came.
    pub(crate) status: Option<u16>,
    pub(crate) cause: String,
}

impl Api {
    pub fn new(client: Client, manager: &'static str) -> Self {
        Api { client, manager, context: Context::default(), retries: 0, page_size: 10, skipped: &[], warnings: None }
    }

    /// It sends no request yet.
    pub async fn connect(access: &Access, manager: &'static str) -> Result<Api, Error> {
        let (config, context) = access.resolve().await?;
        let client = Client::try_from(config).map_err(|error| match error {
            kube::Error::Auth(_) => Error::Login(cause_of(&error)),
            _ => Error::Connect(cause_of(&error)),
        })?;
        Ok(Api { context, ..Api::new(client, manager) })
    }

    /// For a command that a person waits for: it outlasts a short break, and keeps the server's warnings.
    pub fn for_command(self) -> Self {
        Api { retries: 5, page_size: 500, warnings: Some(Arc::default()), ..self }
    }

    /// Fails within seconds if the server does not answer, or does not take the login.
    pub async fn check(&self) -> Result<(), Error> {
        match self.send_once(&read("/api"), FIRST_PATIENCE).await {
            Err(Failure { status: Some(401), cause }) => Err(Error::Login(cause)),
            Err(Failure { status: None, cause }) => {
                Err(Error::Unreachable { server: self.context.server.clone(), cause })
            }
            _ => Ok(()),
        }
    }

    pub fn of<'a>(&'a self, resource: impl Into<Resource>, namespace: &'a str) -> Collection<'a> {
        Collection::new(self, resource.into(), namespace)
    }

    /// The warnings that the API server has sent since the last call.
    pub fn take_warnings(&self) -> Vec<String> {
        let take = |list: &Arc<Mutex<_>>| std::mem::take(&mut *list.lock().unwrap_or_else(PoisonError::into_inner));
        self.warnings.as_ref().map(take).unwrap_or_default()
    }

    pub(crate) async fn send(&self, request: &Built) -> Result<Vec<u8>, Failure> {
        for attempt in 0..self.retries {
            match self.send_once(request, PATIENCE).await {
                Err(Failure { status: None | Some(500 | 502), .. }) => {
                    tokio::time::sleep(Duration::from_millis(100 << attempt)).await;
                }
                outcome => return outcome,
            }
        }
        self.send_once(request, PATIENCE).await
    }

    pub(crate) async fn send_for_tree(&self, request: &Built) -> Result<Node, Failure> {
        let unreadable = |_| Failure { status: None, cause: "the answer is not JSON".into() };
        Node::from_json_without(&self.send(request).await?, self.skipped, usize::MAX).map_err(unreadable)
    }

    async fn send_once(&self, request: &Built, patience: Duration) -> Result<Vec<u8>, Failure> {
        let request = request.as_ref().map_err(|error| Failure { status: Some(400), cause: error.to_string() })?;
        let exchange = async {
            let (head, body) = self.client.send(request.clone().map(Into::into)).await?.into_parts();
            Ok::<_, kube::Error>((head, body.collect_bytes().await?))
        };
        let (head, body) = match tokio::time::timeout(patience, exchange).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(error)) => return Err(Failure::from(error)),
            Err(_) => return Err(Failure { status: None, cause: "the API server does not answer".into() }),
        };
        if let Some(warnings) = &self.warnings {
            let texts = head.headers.get_all(http::header::WARNING).into_iter().filter_map(warning_text);
            warnings.lock().unwrap_or_else(PoisonError::into_inner).extend(texts);
        }
        if head.status.is_success() {
            return Ok(body.into());
        }
        let status: Node = serde_json::from_slice(&body).unwrap_or_default();
        let cause = status.get("message").as_str().map_or_else(|| head.status.to_string(), String::from);
        Err(Failure { status: Some(head.status.as_u16()), cause })
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        let status = match &error {
            kube::Error::Api(status) => Some(status.code),
            kube::Error::Auth(_) => Some(401),
            _ => None,
        };
        Failure { status, cause: cause_of(&error) }
    }
}

pub(crate) fn read(path: &str) -> Built {
    http::Request::get(path).body(Vec::new()).map_err(kube::core::request::Error::BuildRequest)
}

/// From `299 - "TEXT"`.
fn warning_text(header: &http::HeaderValue) -> Option<String> {
    serde_json::from_slice(header.as_bytes().splitn(3, |byte| *byte == b' ').nth(2)?).ok()
}
