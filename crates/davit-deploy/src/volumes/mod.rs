//! Moves data into and out of volumes, through a pod of the helper image that mounts the claim.
//!
//! ```text
//! import, or an upload of `up`:  Content ─ stage beside the data ─ check the sum ─ pause ─ swap ─ resume
//! export:                        pause ─ tar ─ check the sum ─ resume
//! ```
//!
//! The old data stays whole until the swap, and a workload that is paused says so itself. So the next run mends any interruption.

mod content;
mod export;
mod helper;
mod import;
mod list;
mod pause;
mod place;
mod record;
mod rescue;
mod size;
mod staging;
mod upload;

use davit_object::Object;
use davit_object::marks::{NEEDED_SIZE, UPLOAD};

pub use self::content::Content;
pub use self::export::Archive;
pub(crate) use self::export::export;
pub use self::import::Import;
pub(crate) use self::import::import;
pub use self::list::VolumeRow;
pub(crate) use self::list::list;
pub(crate) use self::pause::clean_up;
pub(crate) use self::place::Choice;
pub(crate) use self::rescue::rescue;
pub(crate) use self::upload::{Folders, Uploads};

/// Gives the copy of a claim what its original says about the data.
pub(crate) fn inherit(copy: &mut Object, original: &Object) {
    copy.body.branch("metadata").branch("annotations").set(UPLOAD, original.annotation(UPLOAD));
    size::raise(copy, original.annotation(NEEDED_SIZE).map_or(0, size::parse));
}
