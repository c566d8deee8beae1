//! Needs nodes on which pods run. Each test looks from inside the pods.

mod addresses;
mod backups;
mod bytes;
mod data;
mod defaults;
mod everyday;
mod images;
mod ingress;
mod migrations;
mod names;
mod networks;
mod operator;
mod order;
mod placement;
mod policies;
mod previews;
mod proxy;
mod rules;
mod secrets;
pub mod up;
mod volumes;

use crate::support::Project;

/// A Compose file in which `<<: *box` makes a service an idle busybox.
fn boxes(rest: &str) -> String {
    format!("x-box: &box {{image: 'busybox:local', command: sleep inf, stop_grace_period: 1s}}\n{rest}")
}

fn project(rest: &str) -> Project {
    Project::new(&boxes(rest))
}
