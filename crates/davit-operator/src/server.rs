//! The webhooks over TLS, and health and metrics over plain HTTP.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::extract::rejection::BytesRejection;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::Listener;
use davit_document::limits;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::certificate::{Served, provider};
use crate::webhook::{self, Hook};
use crate::{Error, Operator};

const HANDSHAKE: Duration = Duration::from_secs(10);

pub(crate) async fn listen(address: SocketAddr) -> Result<TcpListener, Error> {
    // A node may have no IPv6 at all.
    let fallback =
        SocketAddr::from((if address.ip().is_unspecified() { [0; 4].into() } else { address.ip() }, address.port()));
    TcpListener::bind(&[address, fallback][..]).await.map_err(|source| Error::Listen { address, source })
}

pub(crate) fn webhooks(operator: &Arc<Operator>) -> Router {
    let route = |router: Router, hook: Hook| {
        let operator = Arc::clone(operator);
        router.route(hook.path(), post(move |body| admit(operator, hook, body)))
    };
    Hook::ALL.into_iter().fold(Router::new(), route).layer(DefaultBodyLimit::max(limits::ADMISSION_BYTES))
}

async fn admit(operator: Arc<Operator>, hook: Hook, body: Result<Bytes, BytesRejection>) -> Response {
    let start = Instant::now();
    let (outcome, response) = match body {
        Ok(body) => match webhook::answer(&operator, hook, &body).await {
            Some((answer, is_allowed)) => (
                if is_allowed { "allowed" } else { "refused" },
                ([(header::CONTENT_TYPE, "application/json")], answer).into_response(),
            ),
            None => (
                "malformed",
                (StatusCode::BAD_REQUEST, "this is not an AdmissionReview with an object\n").into_response(),
            ),
        },
        Err(rejection) if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE => {
            let message = format!("the request is over the limit of {} MiB\n", limits::ADMISSION_BYTES >> 20);
            ("malformed", (rejection.status(), message).into_response())
        }
        Err(rejection) => ("malformed", rejection.into_response()),
    };
    operator.metrics.count_admission(hook.path(), outcome, start.elapsed());
    response
}

pub(crate) fn probes(operator: &Arc<Operator>, is_ready: impl Fn() -> bool + Clone + Send + Sync + 'static) -> Router {
    const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let operator = Arc::clone(operator);
    let readiness = async move || {
        if is_ready() { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "not ready\n") }
    };
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(async move || ([(header::CONTENT_TYPE, OPEN_METRICS)], operator.metrics.to_text())))
}

/// Handshakes run side by side, so that a slow client holds up no other.
pub(crate) struct TlsListener {
    plain: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl TlsListener {
    pub(crate) fn new(plain: TcpListener, certificate: Arc<Served>) -> Result<Self, Error> {
        let builder =
            rustls::ServerConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| Error::Start(error.to_string()))?;
        let config = builder.with_no_client_auth().with_cert_resolver(certificate);
        Ok(TlsListener { plain, acceptor: Arc::new(config).into(), handshakes: JoinSet::new() })
    }
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.plain) => {
                    // Without it an answer only comes later.
                    let _ = stream.set_nodelay(true);
                    let handshake = tokio::time::timeout(HANDSHAKE, self.acceptor.accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
                }
                Some(outcome) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = outcome {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.plain.local_addr()
    }
}
