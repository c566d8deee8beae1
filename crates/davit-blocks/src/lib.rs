//! Data blocks, and Kubernetes objects as trees: their names, their types, and the one merge of them.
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
mod merge;
pub mod names;
mod object;
mod own_mark;
mod patch;
mod provenance;
pub mod quantity;
mod references;
mod render;
pub mod schedule;
mod schema;
mod standalone;
mod values;

pub use check::check;
pub use json_schema::json_schema;
pub use library::Library;
pub use object::{CLAIM_ROOT, Component, KEEP, Object};
pub use own_mark::{OwnMark, STAGING_FOLDER};
pub use patch::Patch;
pub use provenance::{leaves, provenance};
pub use schema::fit::{drop_unknown_fields, quote_numbers};
pub use values::{Inputs, read_file};
