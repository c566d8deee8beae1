//! The Kubernetes API, spoken to in trees, so that no field is lost to a typed struct.
//!
//! ```text
//! Access ─ connect ─ Api ┬ Collection: the objects of one Resource in one namespace; of pods also logs, programs and ports
//!                        ├ Mirror:     a copy of some kinds that follows the cluster
//!                        └ discovery
//! ```
//!
//! The type of an [`Api`] says whether it can only read, run programs too, or write.
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod access;
mod api;
mod collection;
mod discovery;
mod error;
mod follow;
mod log;
mod mirror;
mod process;
mod resource;
mod rights;
mod signal;
mod tunnel;

pub use access::{Access, Context};
pub use api::{Api, Connection};
pub use collection::Collection;
pub use error::{Error, root_cause};
pub use follow::Change;
pub use kube::api::PropagationPolicy;
pub use log::LogRequest;
pub use mirror::Mirror;
pub use process::{Input, Output, Process};
use resource::Watched;
pub use rights::{Interactive, ReadOnly, ReadWrite, Writer};
pub use signal::{stop_signal, terminal_signal};
