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
//! Each part has its own CronJob, since a pod can read a disk only on the node that has it. The pods find each other
//! through receipts in the repository, and so need no RBAC permissions.
//!
//! Only a snapshot that names all parts makes a backup, and counts for `keep`. restic also keeps an empty or partial
//! snapshot, and may exit with 0 for it.
//!
//! An installation is known by its service account's uid. A copy in another cluster can have all the same names, and
//! must not prune production's backups.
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
