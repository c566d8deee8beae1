//! `up` and its sister commands, where no pod has to run.

mod connecting;
mod copies;
mod diff;
mod drift;
mod expiry;
mod gate;
mod generated;
mod logins;
mod ownership;
mod pruning;
mod revisions;
mod secrets;
mod variables;
mod whereabouts;

use crate::support::{Namespace, Project, Run};

#[track_caller]
fn apply(namespace: &Namespace, compose: &str, arguments: &str) -> Run {
    try_apply(namespace, compose, arguments).succeeds()
}

/// From a fresh checkout.
fn try_apply(namespace: &Namespace, compose: &str, arguments: &str) -> Run {
    namespace.davit(&Project::new(compose), &format!("up --no-wait {arguments}"))
}

#[track_caller]
fn diff(namespace: &Namespace, compose: &str, arguments: &str) -> String {
    namespace.davit(&Project::new(compose), &format!("diff {arguments}")).succeeds().stdout
}

const WEB: &str = "services: {web: {image: web}}";
