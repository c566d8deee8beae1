//! Each command: what it reads, and which planner it calls.

mod backup;
mod down;
mod installations;
mod lifecycle;
mod preview;
mod up;
mod volumes;

pub use self::lifecycle::Lifecycle;
pub use self::volumes::Import;
