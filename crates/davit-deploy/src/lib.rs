//! Runs a [`Release`](davit_object::Release) in a cluster.
//!
//! ```text
//! Release ┬ Plan ┬ diff
//!    Live ┘      └ up: take over ─ transfer data ─ record a Revision ─ roll out ─ prune
//!                                                                         └ health: what is ready, and why not
//! ```
//!
//! [`Running`] has the everyday commands, such as `ps` and `exec`, which work on what runs.
//!
//! An [`Identity`] is one project under one ref in one namespace, and labels tell which objects it owns. Everything is
//! read from the cluster at each run, and the writes are ordered so that the next run can go on after any of them.
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod application;
mod apply;
mod catalog;
mod claims;
mod consent;
mod console;
mod deployed;
mod diff;
mod down;
mod end_mark;
mod everyday;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod health;
mod identity;
mod live;
mod lock;
mod managed_fields;
mod namespace;
mod nudge;
mod pipe;
mod plan;
mod preparation;
mod revision;
mod rollback;
mod rollout;
mod scale;
mod script;
mod secrets;
mod single_pod;
mod steps;
mod stop;
mod transfer;
mod up;
mod volumes;

pub use application::{Application, Destination};
pub use consent::Consent;
pub use console::{Console, Event, State};
pub use down::DownOptions;
pub use everyday::{
    Attachment, ContainerRow, CopyOptions, ExecOptions, ForwardOptions, Lacking, LogOptions, Rebuild, RunOptions,
    Running, Streams,
};
pub use identity::Identity;
pub use revision::{Status, Summary};
pub use stop::Stop;
pub use up::{UpOptions, Waiting};
pub use volumes::{Archive, Content, Import, VolumeRow};

/// The field manager of all writes.
const MANAGER: &str = "davit";
/// That of the mounts which `watch` adds, and the next `up` removes.
const WATCH_MANAGER: &str = "davit-watch";
/// How many requests of one step are sent side by side.
const REQUESTS_AT_ONCE: usize = 16;

/// Runs the requests side by side, and stops at the first that fails.
async fn all<T, E>(requests: impl IntoIterator<Item = impl Future<Output = Result<T, E>>>) -> Result<Vec<T>, E> {
    use futures::{StreamExt, TryStreamExt};
    futures::stream::iter(requests).buffered(REQUESTS_AT_ONCE).try_collect().await
}
