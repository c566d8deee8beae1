//! What is ready, and why the rest is not.

pub mod addresses;
pub mod backups;
mod certificates;
pub mod fullness;
mod index;
mod problem;
mod progress;
mod report;
mod retries;
mod scheduling;

pub use self::index::{KINDS, StateIndex};
pub use self::problem::{Patience, Problem, Suspicions, creation_problem, job_problem, overlooked_claim, pod_problem};
pub use self::progress::Progress;
pub use self::report::Report;
pub use self::retries::{Retries, asking_for_retry};
pub(crate) use self::scheduling::{follows_others, has_disks_apart, lacks_room, scheduler_says};

/// How long it is from `start` to `now`. Zero if `start` is later.
pub(crate) fn elapsed(start: jiff::Timestamp, now: jiff::Timestamp) -> std::time::Duration {
    now.duration_since(start).try_into().unwrap_or_default()
}
pub(crate) use self::problem::AWAITS_PORT;
