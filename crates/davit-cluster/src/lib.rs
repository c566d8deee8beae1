//! The Kubernetes API, spoken to in trees, so that no field is lost to a typed struct.
//!
//! ```text
//! Access ─ connect ─ Api ┬ Collection: the objects of one Resource in one namespace
//!                        └ watch
//! ```
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod api;
mod collection;
mod error;
mod resource;

pub use api::{Access, Api};
pub use collection::Collection;
pub use error::{Error, root_cause};
pub use resource::{Resource, Watched};
