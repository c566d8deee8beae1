//! Tests of the real binary, in one program to keep builds short. A module is a tier, named after what it needs.
//! All but `offline` are ignored by a plain `cargo test`; `tools/test` provides for them and runs them.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, unreachable_pub)]

mod api;
mod corpus;
mod exclusive;
mod helm;
mod node;
mod offline;
mod operator;
mod oracle;
mod scripts;
mod support;
mod twins;
