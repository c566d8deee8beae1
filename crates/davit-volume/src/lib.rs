//! Moves files into and out of containers and volumes, through programs that it runs in pods which are there already.
//!
//! ```text
//! Content ─ Helper::stage beside the data ─ check the sum ─ Helper::swap
//! Helper::export ─ check the sum ─ Archive
//! a folder of a pod ─ save_folder ─ Content
//! ```
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod archive;
mod content;
mod end_mark;
mod helper;
mod link;
mod merging;
pub mod pipe;
mod pod_folder;
mod script;
mod spool;
mod staging;

use std::path::PathBuf;

pub use archive::{Archive, Export};
pub use content::Content;
pub use end_mark::{EndMark, remove_mark};
pub use helper::{Helper, Stamp};
pub use link::Direction;
pub use pod_folder::save_folder;
pub use script::{Script, start_failure};
pub use spool::Spool;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] davit_cluster::Error),
    #[error(transparent)]
    Archive(#[from] davit_archive::Error),
    /// With what the script has said.
    #[error("{0}")]
    Script(String),
    #[error("cannot write `{}`: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: String },
}
