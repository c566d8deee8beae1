//! Decides what davit writes to a cluster, and when a rollout has ended. Nothing here reads or writes anything.
//!
//! ```text
//! Release ──────┐                             ┌─ diff
//!               ├─ planner ─ Plan: Operations ┤
//! ClusterState ─┘                             └─ gate ─ (the executor) ─ rollout::step
//! ```
//!
//! Each module uses only those before it: `objects`, `order`, `health`, `state`, `operation`, and then `planner`, `gate`,
//! `diff` and `rollout`. The operations of a plan are ordered so that the next run can go on after any of them.
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

pub mod diff;
mod event;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
pub mod gate;
pub mod health;
pub mod objects;
pub mod operation;
mod order;
pub mod planner;
mod refused;
pub mod rollout;
pub mod state;

pub use event::{Event, State};
pub use objects::identity::Identity;
pub use operation::{Operation, Plan};
pub use refused::{Refused, explain_forbidden, refuse};
pub use state::ClusterState;
