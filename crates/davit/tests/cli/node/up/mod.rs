//! `up` and its sister commands, where it matters what the pods do.

mod data;
mod failures;
mod interruptions;
mod releases;
mod takeover;
mod terminal;

use crate::support::Project;

/// `<<: *box` makes a service an idle busybox that is healthy at once and stops at once.
/// Its check is rare after that, since each costs the node a new process in the container.
pub fn boxes(rest: &str) -> String {
    format!(
        "x-box: &box
  image: busybox:local
  command: [sh, -c, 'trap exit TERM; sleep inf & wait']
  healthcheck: {{test: 'true', interval: 20s, retries: 6}}
{rest}"
    )
}

pub fn project(rest: &str) -> Project {
    Project::new(&boxes(rest))
}

/// One service with one volume at `/d`.
fn with_volume(service: &str, volume: &str, labels: &str) -> String {
    boxes(&format!(
        "services:\n  {service}: {{<<: *box, volumes: ['{volume}:/d']}}\nvolumes: {{{volume}: {{labels: {{{labels}}}}}}}"
    ))
}
