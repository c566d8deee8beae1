//! Data blocks: they inherit from each other, merge by name, and render to Kubernetes objects.
//!
//! ```text
//! block files ─ Library ─ references ─ inherit ─ block ─ render ┬ defaults ─ check ─ Object
//! values ─────────┘                                             └ Patch ─ merge into an Object ─ check
//! ```
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod check;
mod entries;
mod json_schema;
mod library;
mod patch;
mod references;
mod render;
mod standalone;
mod values;
mod written;

pub use check::check;
pub use json_schema::json_schema;
pub use library::Library;
pub use patch::Patch;
pub use values::{Inputs, read_file};
