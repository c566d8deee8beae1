//! Checks objects and writes them. Owns the output folder.
//!
//! ```text
//! Objects ─ Manifests ─ check ┬ to_stream, to_json_list
//!                             └ the files of a Format ─ previous output ─ ChangeSet ─ Update ─ commit, or diff
//! ```
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod chart;
mod check;
mod diff;
mod export;
mod folder;
mod manifest;
mod previous;
mod staging;
mod stale;

pub use chart::Application;
pub use diff::{data_diff, replica_diff};
pub use export::{Format, Secrets, to_json_list};
pub use folder::{Destination, Origin, Update};
pub use manifest::{Manifest, manifests, to_stream};
