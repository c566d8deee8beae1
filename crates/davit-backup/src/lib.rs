//! The pods that save and restore volumes with restic, and the layout of a backup. Nothing here reads or writes anything.
//!
//! ```text
//! Backup ┬ cron_jobs:   one for each part, which is the files of a claim or the dump of a database
//!        ├ list_job ─ its output ─ Catalog ─ Saved: one complete backup, with its parts
//!        ├ restore_job: parts into the folders beside the volumes' data, or into scratch volumes
//!        └ copy:        the same parts through davit itself, for a preview
//! ```
//!
//! A dump is restored by starting the service's own container on that new folder, and loading the dump into it.
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod catalog;
pub mod copy;
mod output;
mod pod;
mod restore;
mod save;
mod service;

pub use catalog::{Catalog, Content, Part, Saved, Wanted};
pub use output::{Outcome, progress};
pub use restore::{Filling, Place, list_job, list_job_like, restore_job};
pub use save::{creates_repository, cron_jobs, revision_map, subject};
