//! Reads what is in a cluster, and carries out the plans of [`davit_plan`].
//!
//! ```text
//! a command: take the lock  ─ read the ClusterState ─ plan ┬ gate ─ execute
//!                                                          └ describe, in a dry run
//! ```
//!
//! Only the executor has a connection that can write, and it takes only a plan that the gate has approved.
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod addresses;
mod application;
mod commands;
mod console;
mod execute;
mod fullness;
mod gate;
mod networks;
mod nodes;
mod read;
mod scope;
mod stop;
mod wait;

pub use application::{Application, Destination};
pub use commands::{Import, Lifecycle};
pub use console::Console;
pub use execute::registry::{deliver, move_tag};
pub use scope::Scope;
pub use stop::{Stop, cannot_start};

/// How many requests of one step are sent side by side.
const REQUESTS_AT_ONCE: usize = 16;

/// Runs the requests side by side, and stops at the first that fails.
pub async fn all<T, E>(requests: impl IntoIterator<Item = impl Future<Output = Result<T, E>>>) -> Result<Vec<T>, E> {
    use futures::{StreamExt, TryStreamExt};
    futures::stream::iter(requests).buffered(REQUESTS_AT_ONCE).try_collect().await
}
