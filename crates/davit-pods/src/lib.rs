//! Where a pod refers to configuration, how those references are pinned, and how pods differ by ordinal.
//!
//! ```text
//! pod template ─ sites ─ Reference ┬ freeze: a name from the content, offline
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

use davit_document::Diagnostic;

pub use freeze::{Freeze, content_hash, freeze, make_snapshot};
pub use sites::{Holder, Reference, references};

fn operator_needed(message: &str) -> Diagnostic {
    Diagnostic::note("operator-needed", message).help("`davit install --image IMAGE | kubectl apply -f -` installs it")
}
