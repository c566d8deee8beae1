//! Checks objects and writes them. Owns the output folder.
//!
//! ```text
//! Objects ─ Manifests ─ check ┬ to_stream
//!                             └ Folder ─ previous output ─ changes ─ Update ─ commit
//! ```
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod changes;
mod check;
mod diff;
mod folder;
mod manifest;
mod parallel;
mod previous;
mod staging;

pub use diff::{data_diff, replica_diff};
pub use folder::{Destination, Update};
pub use manifest::{Manifest, manifests, to_stream};
