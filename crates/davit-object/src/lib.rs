//! Kubernetes objects as trees.
//!
//! ```text
//! Release ┬ Service: its workload, container, ports and dependencies
//!         └ Object ┬ ObjectId: group, kind, namespace, name
//!                  ├ Owner:    what in the project it was made for
//!                  ├ Role:     what it does there
//!                  └ body:     its fields, with their types in `schema` and their one `merge`
//! ```
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

pub mod affinity;
pub mod backup;
pub mod certificate;
mod graph;
pub mod helper;
mod id;
pub mod image;
pub mod kinds;
pub mod marks;
pub mod merge;
pub mod names;
mod object;
mod own_mark;
mod plain_secrets;
mod provenance;
pub mod quantity;
mod recognize;
pub mod release;
pub mod schedule;
pub mod schema;
pub mod shared_network;

pub use graph::dependencies_first;
pub use id::ObjectId;
pub use kinds::{Kind, Resource, Served};
pub use object::{Object, Owner, Role};
pub use own_mark::{OwnMark, STAGING_FOLDER};
pub use plain_secrets::check_plain_secrets;
pub use provenance::{leaves, provenance};
pub use release::Release;
