//! The planner's decisions, without a cluster: against states that were recorded from one, and against a model of its volumes.

#![allow(clippy::panic, clippy::unwrap_used)]

mod model;
mod recorded;
mod support;
