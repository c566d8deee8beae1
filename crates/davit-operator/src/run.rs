//! The operator's process, from its start to its graceful stop.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use davit_cluster::{Access, Api};
use kube_lease_manager::LeaseManagerBuilder;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::cache::{self, Cache};
use crate::certificate::Served;
use crate::metrics::Metrics;
use crate::server::{self, TlsListener};
use crate::{Error, NAME, Operator, TemplateKind, control, kinds};

const LEASE_SECONDS: u64 = 15;
/// How long before its end the holder renews the lease.
const RENEWAL_SECONDS: u64 = 8;
const CERTIFICATE_CHECK: Duration = Duration::from_secs(2);
/// For how long after the signal requests are still taken, while the cluster stops sending them here.
const DRAIN: Duration = Duration::from_secs(3);
const LAST_REQUESTS: Duration = Duration::from_secs(15);

pub struct Settings {
    pub access: Access,
    /// Holds the lease and the certificate.
    pub namespace: String,
    pub webhook_address: SocketAddr,
    pub probe_address: SocketAddr,
    pub has_secrets: bool,
    pub template_kinds: Vec<TemplateKind>,
    /// None if something else keeps the certificate.
    pub rotation: Option<Duration>,
}

/// Returns once it has been told to stop.
pub fn run(settings: Settings) -> Result<(), Error> {
    // Only this crate's lines are written, since a library's may hold a whole object.
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), LevelFilter::INFO);
    let lines =
        tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).with_writer(std::io::stderr);
    tracing_subscriber::registry().with(lines).with(own).init();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    runtime.map_err(|error| Error::Start(error.to_string()))?.block_on(serve(settings))
}

async fn serve(settings: Settings) -> Result<(), Error> {
    let signal = davit_cluster::stop_signal().map_err(|error| Error::Start(error.to_string()))?;
    let (api, workloads) =
        (Api::connect(&settings.access, crate::NAME).await?, kinds::workloads(&settings.template_kinds));
    let operator = Operator {
        api,
        cache: Cache::default(),
        metrics: Metrics::new(),
        workloads,
        has_secrets: settings.has_secrets,
    };
    let (operator, certificate) = (Arc::new(operator), Arc::new(Served::default()));
    let (stop, stopping) = watch::channel(false);
    cache::start(&operator);

    let parts = (Arc::clone(&operator), Arc::clone(&certificate), stopping.clone());
    let is_ready = move || parts.0.cache.is_loaded() && parts.1.get().is_some() && !*parts.2.borrow();
    tokio::spawn(
        axum::serve(server::listen(settings.probe_address).await?, server::probes(&operator, is_ready)).into_future(),
    );
    let listener = TlsListener::new(server::listen(settings.webhook_address).await?, Arc::clone(&certificate))?;
    let drained = stopped(stopping.clone(), DRAIN);
    let webhooks =
        tokio::spawn(axum::serve(listener, server::webhooks(&operator)).with_graceful_shutdown(drained).into_future());
    tokio::spawn(keep_certificate(operator.api.clone(), certificate, settings.namespace.clone(), settings.rotation));
    let election = tokio::spawn(take_turns(operator, settings.namespace, stopping));
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "started");

    signal.await;
    stop.send_replace(true);
    let is_clean = timeout(LAST_REQUESTS, async { tokio::join!(webhooks, election) }).await.is_ok();
    tracing::info!(is_clean, "stopped");
    Ok(())
}

async fn stopped(mut stopping: watch::Receiver<bool>, delay: Duration) {
    // The sender goes only with the process.
    let _ = stopping.wait_for(|is_stopping| *is_stopping).await;
    sleep(delay).await;
}

async fn keep_certificate(api: Api, certificate: Arc<Served>, namespace: String, period: Option<Duration>) {
    loop {
        match certificate.refresh(&api, &namespace, period).await {
            Err(error) if !error.is_conflict() => tracing::warn!(%error, "the certificate was not refreshed"),
            _ => {}
        }
        sleep(CERTIFICATE_CHECK).await;
    }
}

/// Leads while this replica holds the lease, and hands that on when it stops.
async fn take_turns(operator: Arc<Operator>, namespace: String, stopping: watch::Receiver<bool>) {
    let join = async {
        loop {
            let builder = LeaseManagerBuilder::new(operator.api.client.clone(), NAME).with_namespace(&namespace);
            match builder.with_duration(LEASE_SECONDS).with_grace(RENEWAL_SECONDS).build().await {
                Ok(manager) => return manager.watch().await,
                Err(error) => tracing::warn!(%error, "the lease cannot be read"),
            }
            sleep(CERTIFICATE_CHECK).await;
        }
    };
    let (mut holds, renewal) = tokio::select! {
        joined = join => joined,
        () = stopped(stopping.clone(), Duration::ZERO) => return,
    };
    loop {
        let is_leader = *holds.borrow_and_update();
        if operator.metrics.leader.set(is_leader.into()) != i64::from(is_leader) {
            tracing::info!(is_leader, "the Lease has a new holder");
        }
        tokio::select! {
            () = control::lead(&operator), if is_leader => {}
            Ok(()) = holds.changed() => {}
            () = stopped(stopping.clone(), Duration::ZERO) => break,
        }
    }
    // That releases the lease. If it fails, the lease runs out.
    drop(holds);
    let _ = renewal.await;
}
