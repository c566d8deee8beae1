//! Where a pod refers to configuration, how those names are pinned, and how pods differ by ordinal.
//!
//! ```text
//! pod template ─ sites ─ ConfigRef ┬ freeze: a name from the content, offline
//!      │                           └ Pins:   the name of a snapshot, from the operator
//!      └ annotations ─ Ordinals ─ one replica's Pod
//! ```
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod freeze;
pub mod marks;
pub mod ordinals;
pub mod pins;
mod sites;

use davit_document::{Code, Diagnostic};
pub use freeze::{Freeze, Freezer, content_hash, make_snapshot, salted_hash};
pub use sites::{ConfigKind, ConfigRef, config_refs, rename as rename_config_refs};

fn operator_needed(message: &str) -> Diagnostic {
    Diagnostic::note(Code::OperatorNeeded, message)
        .help("`davit install --image IMAGE | kubectl apply -f -` installs it")
}
