//! From a project to the release that `up` applies.
//!
//! ```text
//! Project ─ complete the lock ─ (build) ─ keep the images that are not built ─ convert ─ Release
//! ```
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod conversion;
mod docker_volumes;
mod home;
mod images;
mod lock_file;
mod pinned;
mod variables;

pub use conversion::{convert, with_lock};
pub use docker_volumes::docker_volumes;
pub use home::{context, helper_image};
pub use images::{Images, Purpose, entrypoint};
pub use lock_file::{ImageOptions, LockFile, Lookups, Update, new_salt};
pub use pinned::{pinned_by_project, pinned_by_revision};
pub use variables::{KnownValues, Variables};
