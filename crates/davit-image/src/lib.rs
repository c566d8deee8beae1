//! Images: what is inside them, which digest each tag stands for, and building them. Also the volumes of the user's engine.
//!
//! ```text
//! Project ┬ Wanted ─ Resolver ┬ davit.lock, or the running revision ┐
//!         │                   └ Registry ─ config, layers ──────────┼─ Lock: ImageFacts by name
//!         └ Builds ─ docker or podman ─ push or load ───────────────┘
//! ```
//!
//! This crate is a part of the `davit` binary; its items are public for davit's other crates.

mod accounts;
mod build;
mod cache;
mod engine;
mod engine_volumes;
mod entrypoint;
mod facts;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod inspect;
mod lock;
mod login;
pub mod outdated;
mod registry;
mod resolve;
mod wanted;

pub use build::{BuildOptions, Builds, Built, Delivery, push_as};
pub use engine_volumes::{EngineVolume, EngineVolumes};
pub use entrypoint::entrypoint;
pub use lock::{LOCK_FILE, Lock};
pub use login::{Login, pull_secret};
pub use resolve::{Resolver, USUAL_PLATFORM};
pub use wanted::{Wanted, wanted};

/// Why an image could not be looked up. It reads well after "cannot look up IMAGE: ".
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("this is not the name of an image")]
    Name,
    #[error("the registry does not have it")]
    NotFound,
    #[error("the registry does not have it, or wants a login")]
    Denied,
    #[error("the registry limits how often it may be asked")]
    RateLimited,
    #[error("it is not built for {0}")]
    Platform(String),
    #[error("the registry's reply {0}")]
    Reply(&'static str),
    #[error("{0}")]
    Connection(String),
}
