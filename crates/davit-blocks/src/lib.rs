//! Kubernetes objects as trees, and the names and quantities in them.
//!
//! ```text
//! any text ─ legal_name, slug ─┐
//! bytes, cores ─ quantity ─────┴─ Node ─ Object
//! ```
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

pub mod names;
mod object;
pub mod quantity;

pub use object::{MANIFEST_HEADER, Object};
