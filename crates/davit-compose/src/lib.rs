//! Compose files to a typed [`Project`], loaded as `docker compose` loads them. Knows no Kubernetes.
//!
//! ```text
//! discover ─ for each file: interpolate ─ expand to long syntax ─ include ─ extends ─ merge
//!          ─ complete ─ profiles ─ consistency ─ env files ─ Model ┬ config JSON
//!                                                                  └ Project
//! ```
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod bare_keys;
mod complete;
mod conflicts;
mod consistency;
mod discover;
mod discover_k8ify;
mod env_files;
mod expand;
mod extends;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod include;
mod json;
mod key;
mod load;
mod merge;
mod project;
mod refused;
mod schema;
mod suggest;
mod syntax;
mod typed;
mod variables;

pub use discover::environments;
pub use env_files::read_env_file;
pub use key::Key;
pub use load::{Model, Options, load};
pub use project::*;
pub use schema::keys;

/// The words of a command that is written as one text. None if it is no plain command.
pub fn split_command(text: &str) -> Option<Vec<String>> {
    syntax::command::split(text).ok().filter(|split| split.cut_at.is_none()).map(|split| split.words)
}
