//! What it takes to get from the objects that run to the ones that are wanted. Nothing here reads or writes anything.
//!
//! ```text
//! Current ┬ compare ┬ fields:    what Kubernetes refuses to change  ┐             ┌ Finding: what is unsafe, and why
//! wanted  ┘         ├ data:      which data each mount shows        ├ ChangeSet ──┼ Step:    what to do before applying
//!                   └ leftovers: what is no longer wanted           ┘             └ Leftovers
//! ```
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod change_set;
mod data;
mod fields;
mod kubectl;
mod leftovers;
mod messages;
mod mounts;
mod outline;
mod pairing;
mod sides;
mod steps;
mod transfer;

pub use change_set::{ChangeSet, Finding, Leftovers, Remedy};
use davit_object::Object;
pub use fields::is_within;
pub use mounts::claim_of_template;
pub use outline::outline;
pub use sides::Current;
pub use steps::{Cascade, Step};
pub use transfer::{Action, Folder, Phase, Transfer};

pub fn compare(current: &Current, wanted: &[&Object]) -> ChangeSet {
    let sides = sides::Sides::new(current, wanted);
    let (of_data, unused_claims) = data::compare(&sides);
    let (findings, needs): (Vec<_>, Vec<_>) = fields::compare(&sides).into_iter().chain(of_data).unzip();
    let steps = steps::in_order(needs.into_iter().flatten().collect(), &sides);
    let needs_server_side = fields::port_merges(&sides);
    ChangeSet { findings, steps, leftovers: Leftovers { unused_claims, ..leftovers::find(&sides) }, needs_server_side }
}
