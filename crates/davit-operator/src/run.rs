//! The operator's process, from its start to its graceful stop.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use davit_cluster::{Access, Writer};
use kube_lease_manager::LeaseManagerBuilder;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::certificate::Served;
use crate::proof::Key;
use crate::server::{self, TlsListener};
use crate::{Error, NAME, Operator, TemplateKind, cache, control};

const LEASE_SECONDS: u64 = 15;
/// How long before its end the holder renews the lease.
const RENEWAL_SECONDS: u64 = 8;
const CERTIFICATE_CHECK: Duration = Duration::from_secs(2);
/// For how long after the signal requests are still taken, while the cluster stops sending them here.
const DRAIN: Duration = Duration::from_secs(3);
const LAST_REQUESTS: Duration = Duration::from_secs(15);

#[derive(Clone, Default)]
pub struct Settings {
    pub access: Access,
    /// Holds the lease, the certificate and the key.
    pub namespace: String,
    pub has_secrets: bool,
    pub template_kinds: Vec<TemplateKind>,
    /// None if something else keeps the certificate.
    pub rotation: Option<Duration>,
    /// Whether it serves only the namespaces that have its label.
    pub needs_opt_in: bool,
    /// How many snapshots of each map stay, used or not, unless the map says otherwise.
    pub kept: usize,
}

pub struct Addresses {
    pub webhooks: SocketAddr,
    pub probes: SocketAddr,
}

/// Returns once it has been told to stop.
pub fn run(settings: Settings, addresses: Addresses) -> Result<(), Error> {
    // Only this crate's lines are written, since a library's may hold a whole object.
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), LevelFilter::INFO);
    let lines =
        tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).with_writer(std::io::stderr);
    tracing_subscriber::registry().with(lines).with(own).init();
    // So that no stored object, however costly, holds up an admission.
    let runtime = || tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let (of_webhooks, of_controllers) =
        runtime().and_then(|first| Ok((first, runtime()?))).map_err(|error| Error::Start(error.to_string()))?;
    let api = of_controllers.block_on(Writer::connect_for_writing(&settings.access, NAME))?;
    of_webhooks.block_on(serve(settings, addresses, (of_controllers.handle(), api)))
}

async fn serve(
    settings: Settings,
    addresses: Addresses,
    (controllers, their_api): (&Handle, Writer),
) -> Result<(), Error> {
    let mut signal = std::pin::pin!(davit_cluster::stop_signal().map_err(|error| Error::Start(error.to_string()))?);
    let (probes, plain) = (server::listen(addresses.probes).await?, server::listen(addresses.webhooks).await?);
    let (api, certificate, started) = (
        Writer::connect_for_writing(&settings.access, NAME).await?,
        Arc::new(Served::default()),
        Arc::new(OnceLock::new()),
    );
    let (stop, stopping) = watch::channel(false);
    let parts = (Arc::clone(&certificate), stopping.clone());
    let is_ready =
        move |operator: &Operator| operator.cache.is_loaded() && parts.0.get().is_some() && !*parts.1.borrow();
    tokio::spawn(axum::serve(probes, server::probes(Arc::clone(&started), is_ready)).into_future());
    tokio::spawn(keep_certificate(
        api.clone(),
        Arc::clone(&certificate),
        settings.namespace.clone(),
        settings.rotation,
    ));
    let key = tokio::select! {
        key = load_key(&api, &settings.namespace) => Arc::new(key),
        () = &mut signal => return Ok(()),
    };
    let operator = started.get_or_init(|| Arc::new(Operator::new(api, key, settings)));
    let controller = Arc::new(operator.beside(their_api));
    cache::start(&controller, controllers);
    let election = controllers.spawn(take_turns(controller, stopping.clone()));
    let server = axum::serve(TlsListener::new(plain, certificate)?, server::webhooks(operator));
    let webhooks = tokio::spawn(server.with_graceful_shutdown(stopped(stopping, DRAIN)).into_future());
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

async fn load_key(api: &Writer, namespace: &str) -> Key {
    loop {
        match Key::load(api, namespace).await {
            Ok(key) => return key,
            Err(error) if error.is_conflict() => continue,
            Err(error) => {
                tracing::warn!(%error, "the key cannot be read; apply what this version's `davit install` prints")
            }
        }
        sleep(CERTIFICATE_CHECK).await;
    }
}

async fn keep_certificate(api: Writer, certificate: Arc<Served>, namespace: String, period: Option<Duration>) {
    loop {
        match certificate.refresh(&api, &namespace, period).await {
            Err(error) if !error.is_conflict() => tracing::warn!(%error, "the certificate was not refreshed"),
            _ => {}
        }
        sleep(CERTIFICATE_CHECK).await;
    }
}

/// Leads while this replica holds the lease, and hands that on when it stops.
async fn take_turns(operator: Arc<Operator>, stopping: watch::Receiver<bool>) {
    let join = async {
        loop {
            let builder = LeaseManagerBuilder::new(operator.api.client().clone(), NAME)
                .with_namespace(&operator.settings.namespace);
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
