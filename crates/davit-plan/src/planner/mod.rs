//! One function for each command, from what is wanted and what is there to a [`Plan`](crate::Plan).

pub mod backup;
mod bound_files;
mod down;
mod expected_claims;
mod generated;
pub mod lifecycle;
mod names;
pub mod networks;
mod pausing;
pub mod preview;
mod rollback;
pub mod up;
mod volume_list;
pub mod volumes;

pub use self::down::{DownOptions, down, nothing_to_remove};
pub use self::rollback::{keep_grown_sizes, rollback_target};
pub use self::volume_list::{VolumeRow, list_volumes};
