//! The webhooks over TLS, and health and metrics over plain HTTP.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::{get, post};
use axum::serve::Listener;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::certificate::{Served, provider};
use crate::webhook::{Hook, Intake};
use crate::{Error, Operator};

const HANDSHAKE: Duration = Duration::from_secs(10);

pub(crate) async fn listen(address: SocketAddr) -> Result<TcpListener, Error> {
    // A node may have no IPv6 at all.
    let fallback =
        SocketAddr::from((if address.ip().is_unspecified() { [0; 4].into() } else { address.ip() }, address.port()));
    TcpListener::bind(&[address, fallback][..]).await.map_err(|source| Error::Listen { address, source })
}

pub(crate) fn webhooks(operator: &Arc<Operator>) -> Router {
    let intake = Arc::new(Intake::new(Arc::clone(operator)));
    let route = |router: Router, hook: Hook| {
        let intake = Arc::clone(&intake);
        router.route(hook.path(), post(async move |request| intake.admit(hook, request).await))
    };
    Hook::ALL.into_iter().fold(Router::new(), route)
}

/// The process is healthy before the `operator` has started too.
pub(crate) fn probes(
    operator: Arc<OnceLock<Arc<Operator>>>,
    is_ready: impl Fn(&Operator) -> bool + Clone + Send + Sync + 'static,
) -> Router {
    const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let measured = Arc::clone(&operator);
    let readiness = async move || match operator.get().is_some_and(|operator| is_ready(operator)) {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
    };
    let metrics = async move || {
        (
            [(header::CONTENT_TYPE, OPEN_METRICS)],
            measured.get().map_or("# EOF\n".into(), |operator| operator.metrics.to_text()),
        )
    };
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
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
