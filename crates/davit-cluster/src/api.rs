//! The connection to a cluster, and one request over it.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use davit_document::Node;
use davit_object::Resource;
use kube::Client;

use crate::collection::Collection;
use crate::error::cause_of;
use crate::{Access, Context, Error, ReadOnly};

const PATIENCE: Duration = Duration::from_secs(30);
/// About a minute in all.
const THROTTLED_RETRIES: u32 = 24;
const FIRST_PATIENCE: Duration = Duration::from_secs(8);

/// `R` says what its holder may do.
#[derive(Clone)]
pub struct Api<R = ReadOnly> {
    pub(crate) connection: Connection,
    pub(crate) rights: PhantomData<R>,
}

#[derive(Clone)]
pub struct Connection {
    pub(crate) client: Client,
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

impl<R> Deref for Api<R> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl<R> DerefMut for Api<R> {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}

impl<R> Api<R> {
    pub(crate) fn with_client(client: Client, manager: &'static str) -> Self {
        let (context, warnings) = (Context::default(), None);
        let connection = Connection { client, manager, context, retries: 0, page_size: 10, skipped: &[], warnings };
        Api { connection, rights: PhantomData }
    }

    pub(crate) async fn open(access: &Access, manager: &'static str) -> Result<Self, Error> {
        let (mut config, context) = access.resolve().await?;
        // It would send a POST again after a timeout.
        config.default_retry = false;
        let client = Client::try_from(config).map_err(|error| match error {
            kube::Error::Auth(_) => Error::Login(cause_of(&error)),
            _ => Error::Connect(cause_of(&error)),
        })?;
        let mut api = Api::with_client(client, manager);
        api.context = context;
        Ok(api)
    }

    /// For a command that a person waits for: it outlasts a short break, and keeps the server's warnings.
    pub fn for_command(mut self) -> Self {
        (self.retries, self.page_size, self.warnings) = (5, 500, Some(Arc::default()));
        self
    }

    pub fn of<'a>(&'a self, resource: impl Into<Resource>, namespace: &'a str) -> Collection<'a, R> {
        Collection::new(self, resource.into(), namespace)
    }
}

impl Connection {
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

    /// The warnings that the API server has sent since the last call.
    pub fn take_warnings(&self) -> Vec<String> {
        let take = |list: &Arc<Mutex<_>>| std::mem::take(&mut *list.lock().unwrap_or_else(PoisonError::into_inner));
        self.warnings.as_ref().map(take).unwrap_or_default()
    }

    /// A POST is sent again only if it was throttled, since one whose answer is lost may have been carried out.
    pub(crate) async fn send(&self, request: &Built) -> Result<Vec<u8>, Failure> {
        let is_post = request.as_ref().is_ok_and(|request| request.method() == http::Method::POST);
        let retries = if is_post { 0 } else { self.retries };
        for attempt in 0..THROTTLED_RETRIES {
            match self.send_once(request, PATIENCE).await {
                Err(Failure { status, .. }) if status == Some(429) || (may_pass(status) && attempt < retries) => {
                    pause_after(attempt).await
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

/// Whether a request has failed by a broken connection or a fault of the server.
pub(crate) fn may_pass(status: Option<u16>) -> bool {
    matches!(status, None | Some(500 | 502..=504))
}

pub(crate) async fn pause_after(attempt: u32) {
    tokio::time::sleep(Duration::from_millis(100 << attempt.min(5))).await;
}

pub(crate) fn read(path: &str) -> Built {
    http::Request::get(path).body(Vec::new()).map_err(kube::core::request::Error::BuildRequest)
}

/// From `299 - "TEXT"`.
fn warning_text(header: &http::HeaderValue) -> Option<String> {
    serde_json::from_slice(header.as_bytes().splitn(3, |byte| *byte == b' ').nth(2)?).ok()
}
