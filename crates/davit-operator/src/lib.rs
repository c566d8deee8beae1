//! The webhooks and controllers, their installation, and the commands that look at snapshots in a cluster.
//!
//! ```text
//! MutableMap, or a labelled ConfigMap ─ freeze ─ ImmutableMap ─ stamp ─ ConfigMap
//! labelled Secret ───────────────────── freeze ─ Secret
//!
//! API server ┬ admission request ─ webhook ─ freeze, pin, ordinals ─ patch       every replica
//!            └ watches ─ Cache ─ Tasks ─ freeze, stamp, touch, collect           the holder of the lease
//! ```
//!
//! All state is in Kubernetes. Each write is safe against any other replica's, so the lease only saves work.
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

#![expect(clippy::disallowed_methods, reason = "the operator runs in the cluster, and writes by itself")]

mod cache;
mod certificate;
mod control;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod install;
mod kinds;
mod metrics;
mod names;
mod proof;
mod run;
mod server;
mod snapshot;
mod turns;
mod webhook;
mod workload;

use std::sync::Arc;

use davit_cluster::Writer;
pub use install::{Installation, Place};
pub use kinds::TemplateKind;
pub use names::NAMESPACE;
pub use run::{Addresses, Settings, run};
pub use snapshot::commands::{Listed, Snapshots};

use crate::cache::Cache;
use crate::kinds::Kind;
use crate::metrics::Metrics;
use crate::proof::Key;
use crate::turns::Turns;

/// The name of the Deployment and of most that comes with it, and the manager of the operator's writes.
pub const NAME: &str = "davit-operator";

/// What the webhooks and the controllers of one process share. Each of the two has its own threads, connections and turns.
struct Operator {
    api: Writer,
    cache: Arc<Cache>,
    metrics: Arc<Metrics>,
    key: Arc<Key>,
    settings: Settings,
    /// The kinds whose pods are pinned.
    workloads: Vec<Kind>,
    /// For looking up a map.
    lookups: Turns,
    /// For holding the data of one that may be large.
    copies: Turns,
}

impl Operator {
    fn new(mut api: Writer, key: Arc<Key>, settings: Settings) -> Self {
        api.skipped = &["managedFields"];
        let (workloads, lookups, copies) =
            (kinds::workloads(&settings.template_kinds), Turns::new(32, 8), Turns::new(2, 1));
        Operator {
            api,
            cache: Arc::default(),
            metrics: Arc::new(Metrics::new()),
            key,
            settings,
            workloads,
            lookups,
            copies,
        }
    }

    /// Another one for the same process.
    fn beside(&self, api: Writer) -> Self {
        let own = Operator::new(api, Arc::clone(&self.key), self.settings.clone());
        Operator { cache: Arc::clone(&self.cache), metrics: Arc::clone(&self.metrics), ..own }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] davit_cluster::Error),
    #[error("cannot make a snapshot of {0}: others keep taking its name")]
    Contended(String),
    #[error("cannot tell which snapshots {0} uses: its annotations for ordinals are over a limit")]
    UnknownUse(String),
    #[error("cannot use the certificate: {0}")]
    Certificate(String),
    #[error("cannot listen on {address}: {source}")]
    Listen { address: std::net::SocketAddr, source: std::io::Error },
    #[error("cannot start: {0}")]
    Start(String),
    #[error("{0}")]
    NoSnapshot(String),
}

impl Error {
    fn has_status(&self, code: u16) -> bool {
        matches!(self, Error::Cluster(error) if error.has_status(code))
    }

    /// Somebody else wrote first.
    fn is_conflict(&self) -> bool {
        self.has_status(409)
    }
}
